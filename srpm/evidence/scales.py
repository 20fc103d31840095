"""One view of a frame, measured at every scale.

Residuals are whitened site by site and bounded, then averaged in windows that double in size.
Each window gives two distances from its own in-control distribution: one of the signed mean, which
finds what is faint and coherent, and one of the energy, which finds what is sparse or rough.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from srpm.arrays import Array, Float32
from srpm.evidence.site_model import Grid, SiteModel, split
from srpm.kernels.pooling import bound_residuals, level_maxima, pool
from srpm.kernels.quantile import rough_quantile
from srpm.kernels.whiten import CHUNK, whiten

COARSEST_CELLS = 10
# How far past its typical length a residual may reach in a signed mean.
RESIDUAL_MARGIN = 2.5
BULK = 0.85  # The quantile of energy that tells how restless a frame is.


@dataclass(frozen=True)
class Pyramid:
    """The grids of a view's windows, finest first."""

    grid: Grid

    @cached_property
    def grids(self) -> list[Grid]:
        grids = [self.grid]
        while len(grids) == 1 or max(grids[-1]) > COARSEST_CELLS:
            depth, rows, columns = grids[-1]
            grids.append(((depth + 1) // 2, (rows + 1) // 2, (columns + 1) // 2))
        return grids[1:]

    @cached_property
    def ends(self) -> Array:
        return np.cumsum([math.prod(grid) for grid in self.grids])

    def pool(self, residuals: Float32) -> tuple[Float32, Float32]:
        return pool(residuals, len(self.grids), int(self.ends[-1]))

    def level(self, values: Float32, level: int) -> Float32:
        """A view (channels, *grid) of one level of (channels, windows)."""
        start = self.ends[level - 1] if level else 0
        return values[:, start : self.ends[level]].reshape(len(values), *self.grids[level])

    def levels(self, values: Float32) -> list[Float32]:
        return split(values, self.grids)


@dataclass(frozen=True)
class Unrest:
    """Some good frames are restless all over, as under a passing cloud, and are judged as such.

    A frame's variances grow with its `bulk_energy` over the usual one, but never by more than
    held-out frames needed, so a change of the whole image still counts.
    """

    usual: float = 1.0
    most: float = 1.0

    def of(self, squares: Float32, channels: int) -> float:
        if self.most == 1:
            return 1.0
        return min(max(bulk_energy(squares) / channels / self.usual, 1.0), self.most)


def bulk_energy(energy: Float32) -> float:
    return rough_quantile(energy[:: energy.size // 1000 | 1].copy(), BULK)


def bounded_residuals(
    features: Float32, sites: SiteModel, cap: float, unrest: Unrest = Unrest()
) -> Float32:
    """(channels + 1, *grid): whitened and bounded residuals, then energy. Zero where invalid."""
    channels = len(features)
    residuals = np.empty((channels + 1, sites.mean.shape[1]), np.float32)
    squares = whiten(features.reshape(channels, -1), sites.mean, sites.factor, residuals[:-1])
    reach = channels**0.5 + RESIDUAL_MARGIN
    bound_residuals(residuals, squares, reach, cap, unrest.of(squares, channels))
    return residuals.reshape(channels + 1, *features.shape[1:])


@dataclass(frozen=True)
class WindowModel:
    """The in-control distribution of every window's signed mean and energy."""

    signed: SiteModel
    energy: SiteModel

    def squares(self, windows: Float32) -> Float32:
        """(2, windows): the signed mean's squared distance, and the standardised energy."""
        squares = np.empty((2, windows.shape[1]), np.float32)
        scratch = np.empty((len(windows) - 1, CHUNK), np.float32)
        squares[0] = whiten(windows[:-1], self.signed.mean, self.signed.factor, scratch)
        np.subtract(windows[-1], self.energy.mean[0], out=squares[1])
        squares[1] *= self.energy.factor[0]
        return squares


def to_distances(squares: Float32) -> Float32:
    """In place. Energy stays a square, on which scale its largest value has an exponential tail."""
    np.sqrt(squares[0], out=squares[0])
    return squares


@dataclass(frozen=True)
class Measurement:
    pyramid: Pyramid
    residuals: Float32
    cells: Float32
    squares: Float32

    @cached_property
    def peaks(self) -> Float32:
        """(2, levels): the largest distance of each kind at each scale."""
        return to_distances(
            np.array([level_maxima(each, self.pyramid.ends) for each in self.squares])
        )


@dataclass(frozen=True)
class ViewModel:
    pyramid: Pyramid
    sites: SiteModel
    cap: float  # On a site's energy, so that under heavy-tailed noise no pixel overrules the rest.
    unrest: Unrest
    windows: WindowModel

    def measure(self, features: Float32) -> Measurement:
        residuals = bounded_residuals(features, self.sites, self.cap, self.unrest)
        cells, windows = self.pyramid.pool(residuals)
        return Measurement(self.pyramid, residuals, cells, self.windows.squares(windows))
