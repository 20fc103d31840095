"""Pixel descriptors: a frame's residuals from each site's own mean, in windows that double in size.

A window is described by its signed mean, which shows what is faint and coherent, and by its energy,
which shows what is sparse or rough. The first layer's windows are single cells of 4 sites a side.
The others are 3 cells wide, with cells of 4, 8, 16, … sites.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from srpm.arrays import Array, Bools, Float32, GridShape
from srpm.descriptors.texture import innovations
from srpm.filters import box_mean, halve
from srpm.kernels.linear import transform
from srpm.kernels.quantile import rough_quantile
from srpm.kernels.residuals import (
    CELL,
    ENERGY,
    SHARE,
    residual_cells,
    standardise_windows,
    window_features,
)

# Under spiky noise a residual counts up to its typical length plus this, so that no spike overrules
# its window. Otherwise it counts up to the second.
BOUND_MARGIN = 2.5
LOOSE_BOUND = 50.0
COARSEST_CELLS = 10  # Along the longer side.
MOST_PLACES = 24
BULK, SAMPLED_SITES = 0.85, 1000  # The quantile of energy that tells how noisy a frame is.


class Standard(NamedTuple):
    """Each site's mean, and one over its deviation: (dimensions, depth, rows, columns)."""

    mean: Float32
    gain: Float32


class Windows(NamedTuple):
    features: Float32  # (signed channels + 1, depth, rows, columns)
    shares: Float32  # The valid share of each.


@dataclass(frozen=True)
class Residuals:
    """From a frame's planes to residuals of unit variance."""

    rotation: Float32  # Onto the principal components of the channels' noise.
    standard: Standard  # Of those components. The mean is NaN where a site is not judged.
    signed: int  # How many components count by their sign as well.
    autoregression: Float32 | None = None  # For moving material.
    # Some good frames vary more all over, as under a passing cloud. A frame's deviations grow
    # with its `bulk`, but by no more than held-out frames needed, so a change of all still counts.
    most_inflation: float = 1.0
    spiky: bool = False  # Whether lone sites far out are usual.
    layers: int | None = None  # By default, until the windows are about as large as the frame.

    @property
    def least_energy(self) -> float:
        """In deviations. Less noise than usual is no change, but a loss of material's grain is."""
        return -1.0 if self.autoregression is None else -np.inf

    def standardised(self, planes: Float32) -> Callable[[tuple[slice, ...]], Float32]:
        """Gives the residuals of the sites in any box."""
        planes = innovations(planes, self.autoregression)
        (mean, gain), inflation = self.standard, self._inflation(planes)

        def in_box(box: tuple[slice, ...]) -> Float32:
            offsets = rotated(planes[:, *box], self.rotation) - mean[:, *box]
            return np.asarray(offsets * gain[:, *box] / inflation)

        return in_box

    def bulk(self, planes: Float32) -> float:
        """How many times its usual deviation most of a frame shows. `planes` are innovations."""
        mean, gain = self._sample
        squares = np.square((rotated(_sampled(planes), self.rotation) - mean) * gain).sum(axis=0)
        return float(np.sqrt(rough_quantile(squares, BULK) / chdtri(len(mean), 1 - BULK)))

    @cached_property
    def _sample(self) -> Standard:
        return Standard(*map(_sampled, self.standard))

    def _inflation(self, planes: Float32) -> float:
        return (
            min(max(self.bulk(planes), 1.0), self.most_inflation)
            if self.most_inflation > 1
            else 1.0
        )

    def pooled(self, planes: Float32) -> tuple[list[Windows], Bools, Float32]:
        """Each layer's windows, the valid sites, and the signed means by place."""
        channels, depth, _, columns = planes.shape
        planes = innovations(planes, self.autoregression)
        lines, mean, gain = (
            each.reshape(channels, -1, columns) for each in (planes, *self.standard)
        )
        bound = tight_bound(channels) if self.spiky else LOOSE_BOUND
        cells, valid = residual_cells(
            lines, self.rotation, mean, gain, depth, self.signed, bound, self._inflation(planes)
        )
        pyramid = [cells]
        while (
            len(pyramid) + 1 < self.layers
            if self.layers
            else max(pyramid[-1].shape[:3]) > COARSEST_CELLS
        ):
            pyramid.append(halve(pyramid[-1]))
        layers = [_windows(cells, channels)]
        layers += [_windows(box_mean(each), channels) for each in pyramid]
        coarse = next((each for each in pyramid if max(each.shape[:3]) <= MOST_PLACES), pyramid[-1])
        return layers, valid.reshape(depth, -1, columns), _seen_from_above(coarse)


def layer_grids(grid: GridShape, layers: int) -> list[GridShape]:
    sides = [CELL, *(CELL << level for level in range(layers - 1))]
    return [(-(-grid[0] // side), -(-grid[1] // side), -(-grid[2] // side)) for side in sides]


def tight_bound(channels: int) -> float:
    return float(channels**0.5 + BOUND_MARGIN)


def is_spiky(frames: Iterable[Float32]) -> bool:
    """Whether the residuals at twice the bound, where Gaussian noise has none, are mostly alone.

    Those inside a patch are not counted, so that a large change cannot outvote the spikes.
    """
    alone = outermost = 0
    for residuals in frames:
        bound, sizes = tight_bound(len(residuals)), np.nan_to_num(np.square(residuals).sum(axis=0))
        shares = box_mean((sizes > bound**2).astype(np.float32))[sizes > 4 * bound**2]
        alone += int(np.sum(shares * 3 ** (2 + (len(sizes) > 1)) < 1.5))
        outermost += int(np.sum(shares < 0.99))
    return bool(alone > max(outermost / 2, 1))


def rotated(planes: Float32, rotation: Float32) -> Float32:
    matrix = np.column_stack([np.zeros(len(rotation), np.float32), rotation])
    return transform(matrix, np.ascontiguousarray(_flat(planes))).reshape(planes.shape)


def _windows(sums: Float32, channels: int) -> Windows:
    features, shares = window_features(sums.reshape(-1, sums.shape[3]), channels)
    return Windows(features.reshape(-1, *sums.shape[:3]), shares.reshape(sums.shape[:3]))


def _seen_from_above(cells: Float32) -> Float32:
    means = (cells[0] if len(cells) == 1 else cells.mean(axis=0)).transpose(2, 0, 1)
    return np.where(means[SHARE] > 0, means[:ENERGY], np.float32(np.nan))


def _sampled(planes: Float32) -> Float32:
    return np.ascontiguousarray(_flat(planes)[:, :: planes[0].size // SAMPLED_SITES | 1])


def _flat(values: Array) -> Array:
    return values.reshape(len(values), -1)


@dataclass(frozen=True)
class PixelDescriptor:
    residuals: Residuals
    windows: list[Standard]  # Of each layer.

    def describe(self, planes: Float32) -> tuple[list[Float32], Bools, Float32]:
        """Like `Residuals.pooled`, with each window standardised."""
        layers, valid, places = self.residuals.pooled(planes)
        least = self.residuals.least_energy
        for (features, shares), (mean, gain) in zip(layers, self.windows, strict=True):
            standardise_windows(_flat(features), shares.ravel(), _flat(mean), _flat(gain), least)
        return [each.features for each in layers], valid, places

    def deviations(self) -> Float32:
        """Of each cell's mean in good frames, along the main component. Infinite if not judged."""
        (mean, gain), windows = self.residuals.standard, self.windows[0]
        sites = halve(halve(np.where(np.isnan(mean[0]), np.float32(0), gain[0])))
        with np.errstate(divide="ignore"):
            return np.asarray(1 / (sites * windows.gain[0]))
