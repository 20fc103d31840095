"""One Gaussian for a whole scene, fitted so that its changed part cannot stretch it."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from srpm.arrays import Array, Bools, Float32, Float64
from srpm.kernels.linear import transform
from srpm.kernels.quantile import median, quantile

MOST_SAMPLES = 20_000
MAD_TO_DEVIATION = 1.4826  # 1 / Φ⁻¹(3 / 4)
GOLDEN_RATIO = (5**0.5 - 1) / 2  # Its multiples modulo 1 spread evenly, in step with no row.
# The fit closes in on the tightest CORE of the samples, then takes back all that this explains.
CORE, EXPLAINED = 0.45, 0.99
CORE_ROUNDS, WIDENING_ROUNDS = 5, 4


@dataclass(frozen=True)
class Gaussian:
    centre: Float64
    covariance: Float64  # Includes the floor.
    freedom: float  # How many channels really vary. Three copies of one grey channel make 1.

    def squares(self, samples: Float32) -> Float32:
        """Mahalanobis's squared distance of each of (channels, samples)."""
        whitening = np.linalg.inv(np.linalg.cholesky(self.covariance))
        matrix = np.column_stack([-whitening @ self.centre, whitening]).astype(np.float32)
        return np.asarray(np.square(transform(matrix, np.ascontiguousarray(samples))).sum(axis=0))


def sample_of(values: Array, chosen: Bools, most: int = MOST_SAMPLES) -> Float32:
    """(channels, samples): a bounded number of the chosen sites, always the same ones."""
    sites = np.flatnonzero(chosen)
    if len(sites) > most:
        sites = sites[(np.arange(most) * GOLDEN_RATIO % 1 * len(sites)).astype(int)]
    return values.reshape(len(values), -1).take(sites, axis=1).astype(np.float32, copy=False)


def deviations(samples: Array) -> Float64:
    """Each channel's median absolute deviation (MAD), scaled to a normal's standard deviation."""
    if not samples.size:
        return np.zeros(len(samples))
    distances = np.abs(samples - median(samples)[:, None])
    return np.asarray(MAD_TO_DEVIATION * median(distances), float)


def fit_gaussian(samples: Float32, floor: Float64) -> Gaussian:
    """A reweighted minimum covariance determinant (MCD), with the covariance `floor` added.

    Each concentration step refits to the samples of least Mahalanobis distance.
    """
    channels, count = samples.shape
    if count <= 2 * channels + 2:  # The core would hold too few for a covariance.
        return _floored(np.zeros(channels), np.diag(deviations(samples) ** 2), floor)
    fitted = _floored(median(samples), np.diag(deviations(samples) ** 2), floor)
    for share in (CORE,) * CORE_ROUNDS + (EXPLAINED,) * WIDENING_ROUNDS:
        squares = fitted.squares(samples)
        limit = quantile(squares, CORE)
        if share == EXPLAINED:
            limit = max(limit, special.chdtri(fitted.freedom, 1 - share))
        kept = squares <= limit
        # What trimming takes from a Gaussian's variance.
        loss = special.chdtr(fitted.freedom + 2, special.chdtri(fitted.freedom, 1 - share)) / share
        inside = samples.compress(kept, axis=1)
        covariance = np.atleast_2d(np.cov(inside)) / loss
        fitted = _floored(inside.mean(axis=1, dtype=float), covariance, floor)
    return fitted


def _floored(centre: Array, covariance: Float64, floor: Float64) -> Gaussian:
    total = covariance + floor + 1e-6 * np.diag(np.diag(covariance))
    return Gaussian(centre, total, max(float(np.trace(np.linalg.solve(total, covariance))), 1.0))
