"""Limits far beyond the range of a short, skewed and autocorrelated sample."""

import numpy as np

from srpm.arrays import Float64

TAIL_SHARE = 0.3  # Of the sample: the peaks over the threshold.
WIDENING = 0.15  # Of a limit by the error of estimation, at which a baseline is long enough.
# The generalised Pareto shape: 0 is the exponential tail of a Gumbel maximum, and more is heavier.
# Lighter tails are ruled out, since a short sample that suggests one cannot be trusted that far.
SHAPES = np.linspace(0.001, 0.6, 31)[:, None]
SHAPE_PRIOR_MEAN = 0.05
# The tail's scale, as a share of the level where it starts, with a weak log-normal prior. It keeps
# the limit of a very short baseline within reason, and a few dozen frames overrule it.
SCALE_PRIOR_MEDIAN, SCALE_PRIOR_WIDTH = 0.06, 0.5
RELATIVE_SCALES = np.geomspace(0.05, 20, 121)[None, :]
# A sample without spread is taken to vary by this share of its level.
SMALLEST_SPREAD = 0.02


def correlation_time(values: Float64) -> float:
    """The integrated autocorrelation time, 1 + 2 Σ ρ_k: frames for each independent one.

    The sum runs over ranks, so that one outlier does not hide the rest, and stops at the first
    lag that is within noise of zero.
    """
    count = len(values)
    ranks = np.searchsorted(np.sort(values), values).astype(np.float64)
    ranks -= ranks.sum() / max(count, 1)
    total = 1.0
    for lag in range(1, count // 4 if ranks.any() else 0):
        correlation = float(ranks[lag:] @ ranks[:-lag] / (ranks @ ranks))
        if correlation < count**-0.5:
            break
        total += 2 * correlation
    return total


def frames_needed(values: Float64, rate: float) -> int:
    """The length of such a series at which estimation error widens the limit by `WIDENING`.

    With m independent values in an exponential tail, the widening is about log(odds) / 2m.
    """
    independent = np.log(TAIL_SHARE / rate) / (2 * WIDENING)
    return int(10 * np.ceil(independent / TAIL_SHARE * _frames_per_value(values) / 10))


def upper_limit(values: Float64, rate: float) -> float:
    """The level that a new value exceeds with posterior predictive probability `rate`.

    The largest values are given a generalised Pareto tail. Averaging over its scale and shape is
    what allows for the error of estimation: the fewer independent values, the higher the limit.
    """
    from scipy.optimize import brentq  # Slow to import, and needed once a baseline.

    ordered = np.sort(values)
    count = max(round(TAIL_SHARE * len(values)), min(len(values) - 1, 10))
    threshold = float(ordered[-count - 1])
    excesses = ordered[-count:] - threshold
    level = max(threshold, 1e-6)
    excesses += max(SMALLEST_SPREAD * level - excesses.mean(), 0.0)
    scales = RELATIVE_SCALES * excesses.mean()

    growth = np.log1p((SHAPES / scales)[..., None] * excesses).sum(axis=-1)
    likelihood = -count * np.log(scales) - (1 + 1 / SHAPES) * growth
    independent = max(count / _frames_per_value(values), 2)
    posterior = likelihood * independent / count - SHAPES / SHAPE_PRIOR_MEAN
    posterior -= (np.log(scales / SCALE_PRIOR_MEDIAN / level) / SCALE_PRIOR_WIDTH) ** 2 / 2
    weights = np.exp(posterior - posterior.max())
    weights *= count / len(values) / weights.sum()

    def surplus(excess: float) -> float:
        return float((weights * (1 + SHAPES * excess / scales) ** (-1 / SHAPES)).sum()) - rate

    return threshold + float(brentq(surplus, 0, 1e12 * excesses.mean()))


def _frames_per_value(values: Float64) -> float:
    """How many frames in the tail count as one independent value.

    Extremes cluster less than the bulk of a series does, hence the root. The factor is for the
    score's own scale, which was set on these same frames and so makes them look tidier than
    new ones.
    """
    return float(2 * correlation_time(values) ** 0.5)
