"""Split R-hat and effective sample size, as in Gelman and others' *Bayesian Data Analysis*."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from srpm.arrays import Float64


class Diagnostics(NamedTuple):
    effective_sample_size: float
    r_hat: float


def diagnose(chains: Sequence[Float64]) -> Diagnostics:
    """Both are NaN when a chain has fewer than four draws."""
    length = min(map(len, chains)) // 2
    if length < 2:
        return Diagnostics(math.nan, math.nan)
    halves = np.array([half for chain in chains for half in (chain[:length], chain[-length:])])
    if not np.ptp(halves):
        return Diagnostics(float(halves.size), 1.0)
    means = halves.mean(axis=1)
    within = halves.var(axis=1, ddof=1).mean()
    pooled = within * (length - 1) / length + means.var(ddof=1)
    power = np.abs(np.fft.rfft(halves - means[:, None], 2 * length)) ** 2
    covariance = np.fft.irfft(power)[:, :length].mean(axis=0) / length
    correlation = 1 - (within - covariance) / pooled
    correlation[0] = 1
    # Geyer's initial monotone sequence of sums of neighbouring lags.
    pairs = correlation[: length // 2 * 2].reshape(-1, 2).sum(axis=1)
    steps = 2 * np.minimum.accumulate(pairs).clip(0).sum() - 1
    r_hat = math.sqrt(pooled / within) if within else math.inf
    return Diagnostics(float(halves.size / max(steps, 1.0)), r_hat)
