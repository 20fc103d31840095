"""One Gaussian for a whole scene, fitted so that its changed part cannot stretch it."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from srpm.arrays import Array, Bools, Float32, Float64
from srpm.kernels.jit import kernel
from srpm.kernels.lanes import LANES, fill
from srpm.kernels.quantile import median, quantile
from srpm.kernels.runs import read, write

MOST_SAMPLES = 20_000
# The fit closes in on the tightest CORE of the samples, then takes back all that this explains.
CORE, EXPLAINED = 0.45, 0.99
CORE_ROUNDS, WIDENING_ROUNDS = 5, 4


@dataclass(frozen=True)
class Spread:
    centre: Float64
    covariance: Float64  # Includes the floor.
    freedom: float  # How many channels really vary. Three copies of one grey channel make 1.

    def whiten(self, values: Float32) -> tuple[Float32, Float32]:
        """Whitened `values` (channels, sites) above a spare row, and their squared lengths."""
        whitening = np.linalg.inv(np.linalg.cholesky(self.covariance)).astype(np.float32)
        return _whiten(np.ascontiguousarray(values), self.centre.astype(np.float32), whitening)

    def sizes(self, squares: Array) -> Float32:
        """Lengths in deviations, less what the noise of the other channels adds to them."""
        sizes: Float32 = np.sqrt(np.maximum(squares - np.float32(self.freedom - 1), 0))
        return sizes

    def size_at(self, chance: float) -> float:
        """The size that Gaussian noise exceeds with this chance."""
        return float(self.sizes(special.chdtri(self.freedom, chance)))

    def chance_of(self, size: float) -> float:
        return float(special.chdtrc(self.freedom, size**2 + self.freedom - 1))


def sample_of(values: Array, chosen: Bools) -> Float32:
    """(channels, samples): a bounded number of the chosen sites, always the same ones."""
    sites = np.flatnonzero(chosen)
    if len(sites) > MOST_SAMPLES:
        sites = sites[(np.arange(MOST_SAMPLES) * (5**0.5 - 1) / 2 % 1 * len(sites)).astype(int)]
    return values.reshape(len(values), -1).take(sites, axis=1).astype(np.float32, copy=False)


def deviations(samples: Array) -> Float64:
    """Each channel's, from the median distance to its median."""
    if not samples.size:
        return np.zeros(len(samples))
    distances = np.abs(samples - median(samples)[:, None])
    return np.asarray(1.4826 * median(distances), float)


def fit_spread(samples: Float32, floor: Float64) -> tuple[Spread, Bools]:
    """The Gaussian, with the covariance `floor` added, and the samples that it explains."""
    channels, count = samples.shape
    if count <= 2 * channels + 2:  # The core would hold too few for a covariance.
        spread = _floored(np.zeros(channels), np.diag(deviations(samples) ** 2), floor)
        return spread, np.ones(count, bool)
    spread = _floored(median(samples), np.diag(deviations(samples) ** 2), floor)
    for share in (CORE,) * CORE_ROUNDS + (EXPLAINED,) * WIDENING_ROUNDS:
        squares = spread.whiten(samples)[1]
        limit = quantile(squares, CORE)
        if share == EXPLAINED:
            limit = max(limit, special.chdtri(spread.freedom, 1 - share))
        kept = squares <= limit
        # What trimming takes from a Gaussian's variance.
        loss = special.chdtr(spread.freedom + 2, special.chdtri(spread.freedom, 1 - share)) / share
        inside = samples.compress(kept, axis=1)
        covariance = np.atleast_2d(np.cov(inside)) / loss
        spread = _floored(inside.mean(axis=1, dtype=float), covariance, floor)
    return spread, kept


def _floored(centre: Array, covariance: Float64, floor: Float64) -> Spread:
    total = covariance + floor + 1e-6 * np.diag(np.diag(covariance))
    return Spread(centre, total, max(float(np.trace(np.linalg.solve(total, covariance))), 1.0))


@kernel
def _whiten(values: Float32, centre: Float32, whitening: Float32) -> tuple[Float32, Float32]:
    channels, sites = values.shape
    whitened, squares = np.empty((channels + 1, sites), np.float32), np.empty(sites, np.float32)
    for site in range(0, sites, LANES):
        count, square = sites - site, fill(0.0)
        for row in range(channels):
            total = fill(0.0)
            for column in range(row + 1):
                offset = read(values, column * sites + site, count) - centre[column]
                total += offset * whitening[row, column]
            write(whitened, row * sites + site, count, total)
            square += total * total
        write(squares, site, count, square)
    return whitened, squares
