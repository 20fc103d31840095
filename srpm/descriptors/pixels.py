"""Pixel descriptors: a frame's residuals from each site's own mean, in windows that double in size.

A window is described by its signed mean, which shows what is faint and coherent, and by its energy,
which shows what is sparse or rough. The first layer's windows are single cells of 4 sites a side.
The others are 3 cells wide, with cells of 4, 8, 16, … sites.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from srpm.arrays import Array, Bools, Float32, GridShape
from srpm.descriptors.texture import innovations
from srpm.filters import box_mean, halve
from srpm.kernels.linear import transform
from srpm.kernels.pooling import pooled_windows
from srpm.kernels.quantile import rough_quantile
from srpm.kernels.residuals import CELL, residual_cells

# Under spiky noise a residual counts up to its typical length plus this, so that no spike overrules
# its window. Otherwise it counts up to the second.
BOUND_MARGIN = 2.5
LOOSE_BOUND = 50.0
COARSEST_CELLS = 10  # Along the longer side.
BULK, SAMPLED_SITES = 0.85, 1000  # The quantile of energy that tells how noisy a frame is.


class Standard(NamedTuple):
    """Each site's mean, and one over its deviation: (dimensions, depth, rows, columns)."""

    mean: Float32
    gain: Float32


class Pyramid(NamedTuple):
    """The grids of the layers of windows, and where each ends in an array that holds them all."""

    grids: list[GridShape]
    ends: Array

    def split(self, values: Float32) -> list[Float32]:
        """Views of each layer's part of the last axis, on its grid."""
        ends, before = self.ends.tolist(), values.shape[:-1]
        return [
            values[..., start:end].reshape(before + grid)
            for start, end, grid in zip([0, *ends], ends, self.grids, strict=False)
        ]


@lru_cache(maxsize=64)
def pyramid_of(grid: GridShape, layers: int | None = None) -> Pyramid:
    """By default, until the windows are about as large as the frame."""
    sides = [CELL, CELL]
    while len(sides) < layers if layers else max(grid) > COARSEST_CELLS * sides[-1]:
        sides.append(2 * sides[-1])
    grids = [(-(-grid[0] // side), -(-grid[1] // side), -(-grid[2] // side)) for side in sides]
    return Pyramid(grids, np.cumsum(np.prod(grids, axis=1)))


class Windows(NamedTuple):
    """Of all the layers of a frame."""

    features: Float32  # (signed channels + 1, windows)
    shares: Float32  # The valid share of each.
    pyramid: Pyramid
    valid: Bools  # The frame's sites that can be judged.
    places: Float32  # Signed means on a coarse grid, channels first.

    @property
    def layers(self) -> list[tuple[Float32, Float32]]:
        """The features and the shares of each."""
        split = self.pyramid.split
        return list(zip(split(self.features), split(self.shares), strict=True))


UNSTANDARDISED = Standard(*np.empty((2, 0, 0), np.float32))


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
    layers: int | None = None  # As in `pyramid_of`.

    @property
    def least_energy(self) -> float:
        """In deviations. Less noise than usual is no change, but a loss of material's grain is."""
        return -1.0 if self.autoregression is None else -np.inf

    def standardised(self, planes: Float32) -> Callable[[tuple[slice, ...]], Float32]:
        """Gives the residuals of the sites in any box."""
        planes = innovations(planes, self.autoregression)
        (mean, gain), inflation = self.standard, self._inflation(planes)

        def in_box(box: tuple[slice, ...]) -> Float32:
            part = (slice(None), *box)
            residuals = rotated(planes[part], self.rotation)
            residuals -= mean[part]
            residuals *= gain[part] if inflation == 1 else gain[part] / inflation
            return residuals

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

    def pooled(self, planes: Float32, standard: Standard = UNSTANDARDISED) -> Windows:
        planes = np.ascontiguousarray(innovations(planes, self.autoregression))
        channels, pyramid = len(planes), pyramid_of(planes.shape[1:], self.layers)
        bound = tight_bound(channels) if self.spiky else LOOSE_BOUND
        cells, valid = residual_cells(
            planes, self.rotation, *self.standard, self.signed, bound, self._inflation(planes)
        )
        windows, places = pooled_windows(
            cells, channels, pyramid.ends, *standard, self.least_energy
        )
        return Windows(windows[:-1], windows[-1], pyramid, valid, places)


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
    matrix = np.zeros((len(rotation), len(planes) + 1), np.float32)
    matrix[:, 1:] = rotation
    return transform(matrix, np.ascontiguousarray(_flat(planes))).reshape(planes.shape)


def _sampled(planes: Float32) -> Float32:
    return np.ascontiguousarray(_flat(planes)[:, :: planes[0].size // SAMPLED_SITES | 1])


def _flat(values: Array) -> Array:
    return values.reshape(len(values), -1)


@dataclass(frozen=True)
class PixelDescriptor:
    residuals: Residuals
    windows: list[Standard]  # Of each layer.

    def describe(self, planes: Float32) -> Windows:
        return self.residuals.pooled(planes, self._standard)

    @cached_property
    def _standard(self) -> Standard:
        parts = zip(*self.windows, strict=True)
        return Standard(*(np.hstack([*map(_flat, each)], dtype=np.float32) for each in parts))

    def deviations(self) -> Float32:
        """Of each cell's mean in good frames, along the main component. Infinite if not judged."""
        (mean, gain), windows = self.residuals.standard, self.windows[0]
        sites = halve(halve(np.where(np.isnan(mean[0]), np.float32(0), gain[0])))
        with np.errstate(divide="ignore"):
            return np.asarray(1 / (sites * windows.gain[0]))
