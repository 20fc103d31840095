"""A Gaussian for each site, estimated from any choice of the baseline's blocks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from srpm.arrays import Array, Float32
from srpm.kernels.neighbourhood import blur
from srpm.kernels.whiten import add_moments, factorise

Grid = tuple[int, int, int]

# Scenes go on wandering after the baseline, so what differs between its blocks counts extra.
BETWEEN_BLOCKS = 2.0
# Added to every variance, as a share of its channel's median. The second is divided by the frames.
RIDGE, RIDGE_FRAMES = 0.04, 3.0


@dataclass(frozen=True)
class SiteModel:
    mean: Float32  # (channels, sites); NaN where the baseline saw too little.
    factor: Float32  # From `factorise`.


class Moments:
    """Sums by block over the sites of one or more grids, laid end to end."""

    def __init__(self, centre: Float32, grids: Sequence[Grid], blocks: int) -> None:
        channels, sites = centre.shape
        self.centre, self.grids = centre, grids
        self.count = np.zeros((blocks, sites), np.float32)
        self.sums = np.zeros((blocks, channels, sites), np.float32)
        self.products = np.zeros((blocks, channels * (channels + 1) // 2, sites), np.float32)

    def add(self, values: Float32, block: int) -> None:
        add_moments(values, self.centre, self.count[block], self.sums[block], self.products[block])

    def model(self, blocks: Sequence[int], floor: Array) -> SiteModel:
        """Each site's covariance is half its own and half its neighbourhood's.

        `floor` is the least standard deviation, and broadcasts to (channels, sites).
        """
        channels = len(self.centre)
        rows, columns = np.tril_indices(channels)
        count = self.count[list(blocks)].sum(axis=0) + np.float32(1e-6)
        offset = self.sums[list(blocks)].sum(axis=0) / count
        scatter = -count * offset[rows] * offset[columns]
        for block in blocks:
            drift = self.sums[block] - self.count[block] * offset
            weight = np.float32(BETWEEN_BLOCKS) / np.maximum(self.count[block], 1)
            scatter += self.products[block] + weight * drift[rows] * drift[columns]
        freedom = np.maximum(count - 1, 0)[None]
        near = self._smooth(scatter) / np.maximum(self._smooth(freedom), np.float32(1e-3))
        own = np.minimum(freedom / 20, np.float32(0.5))
        covariance = own * scatter / np.maximum(freedom, 1) + (1 - own) * near
        seen = count > min(2, count.max() - 0.5)
        variances = np.maximum(covariance[rows == columns], 0)
        ridge = (RIDGE + RIDGE_FRAMES / np.maximum(count, 1)) * self._typical(variances, seen)
        covariance[rows == columns] = variances + ridge + floor**2
        mean = np.where(seen, self.centre + offset, np.float32(np.nan))
        return SiteModel(mean, factorise(covariance, channels))

    def _smooth(self, values: Float32) -> Float32:
        smoothed = np.empty_like(values)
        for source, target in zip(
            split(values, self.grids), split(smoothed, self.grids), strict=True
        ):
            for entry, plane in enumerate(source):
                target[entry] = blur(plane, 2)
        return smoothed

    def _typical(self, variances: Float32, seen: Array) -> Float32:
        """Each channel's median over each grid."""
        typical = np.zeros_like(variances)
        parts = (split(array, self.grids) for array in (variances, seen[None], typical))
        for variance, known, target in zip(*parts, strict=True):
            if known.any():
                stride = known.sum() // 5000 | 1
                target[...] = np.median(variance[:, known[0]][:, ::stride], axis=1)[
                    :, None, None, None
                ]
        return typical


def split(values: Array, grids: Sequence[Grid]) -> list[Array]:
    """Views (channels, *grid) of (channels, sites)."""
    parts, start = [], 0
    for depth, rows, columns in grids:
        stop = start + depth * rows * columns
        parts.append(values[:, start:stop].reshape(len(values), depth, rows, columns))
        start = stop
    return parts
