"""A Gaussian for each site, estimated from any choice of the baseline's blocks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from srpm.arrays import Array, Float32
from srpm.kernels.moments import add_moments, band_entries, whitening_of
from srpm.kernels.neighbourhood import blur
from srpm.kernels.quantile import median
from srpm.kernels.runs import to_bfloat
from srpm.kernels.whiten import SiteGaussians, squared_distances
from srpm.lattice import Grid

# Scenes go on wandering after the baseline, so what differs between its blocks counts extra.
BETWEEN_BLOCKS = 2.0
# Added to every variance, as a share of its channel's median. The second is divided by the frames.
RIDGE, RIDGE_FRAMES = 0.04, 3.0
SAMPLED_SITES = 1000


@dataclass(frozen=True)
class SiteModel:
    mean: Float32  # (channels, sites); NaN where the baseline saw too little.
    whitening: Array  # From `whitening_of`, in bfloat.
    band: int

    @property
    def gaussians(self) -> SiteGaussians:
        return self.mean, self.whitening, self.band

    def sampled_squares(self, features: Float32) -> Float32:
        """The squared distances of sites spread over the frame."""
        return squared_distances(sample_sites(features.reshape(len(features), -1)), self._sample)

    @cached_property
    def _sample(self) -> SiteGaussians:
        return sample_sites(self.mean), sample_sites(self.whitening), self.band


def sample_sites(values: Array) -> Array:
    """Evenly along the last axis."""
    return np.ascontiguousarray(values[..., :: values.shape[-1] // SAMPLED_SITES | 1])


class Moments:
    """Sums by block over the sites of one or more grids, laid end to end."""

    def __init__(self, centre: Float32, grids: Sequence[Grid], blocks: int, band: int) -> None:
        channels, sites = centre.shape
        self.centre, self.grids, self.band = centre, grids, band
        self.entries = band_entries(channels, band)
        self.count = np.zeros((blocks, sites), np.float32)
        self.sums = np.zeros((blocks, channels, sites), np.float32)
        self.products = np.zeros((blocks, len(self.entries[0]), sites), np.float32)

    def add(self, values: Float32, block: int) -> None:
        totals = self.count[block], self.sums[block], self.products[block]
        add_moments(values, self.centre, self.band, *totals)

    def model(self, blocks: Sequence[int], floor: Array) -> SiteModel:
        """Each site's covariance is half its own and half its neighbourhood's.

        `floor` is the least standard deviation, and broadcasts to (channels, sites).
        """
        rows, columns = self.entries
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
        whitening = whitening_of(covariance, len(mean), self.band)
        return SiteModel(mean, to_bfloat(whitening), self.band)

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
                target[...] = median(variance[:, known[0]][:, ::stride]).reshape(-1, 1, 1, 1)
        return typical


def split(values: Array, grids: Sequence[Grid]) -> list[Array]:
    """Views (channels, *grid) of (channels, sites)."""
    parts, start = [], 0
    for depth, rows, columns in grids:
        stop = start + depth * rows * columns
        parts.append(values[:, start:stop].reshape(len(values), depth, rows, columns))
        start = stop
    return parts
