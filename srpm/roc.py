"""ROC curves of scores that should be higher for different images than for similar ones."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from srpm.arrays import Float64

RESAMPLES = 1000


class Roc(NamedTuple):
    """Sensitivity at each false-positive rate, with a pointwise 95% bootstrap band."""

    false_positive_rate: Float64
    sensitivity: Float64
    low: Float64
    high: Float64


def roc_curve(similar: ArrayLike, different: ArrayLike, seed: int = 0) -> Roc:
    negatives, positives = np.ravel(similar), np.ravel(different)
    rates = np.linspace(0, 1, 501)

    def sensitivity(negatives: Float64, positives: Float64) -> Float64:
        limits = np.quantile(negatives, 1 - rates, method="inverted_cdf")
        return np.asarray(1 - np.sort(positives).searchsorted(limits, "right") / len(positives))

    random = np.random.default_rng(seed)
    curves = [
        sensitivity(
            random.choice(negatives, len(negatives)), random.choice(positives, len(positives))
        )
        for _ in range(RESAMPLES)
    ]
    low, high = np.quantile(curves, [0.025, 0.975], axis=0)
    return Roc(rates, sensitivity(negatives, positives), low, high)
