"""One view of a frame, measured at every scale.

Residuals are whitened site by site and bounded, then averaged in windows that double in size.
Each window gives two distances from its own in-control distribution: one of the signed mean, which
finds what is faint and coherent, and one of the energy, which finds what is sparse or rough.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from srpm.arrays import Array, Float32
from srpm.evidence.site_model import SiteModel, sample_sites
from srpm.kernels.pooling import level_maxima, pool
from srpm.kernels.pyramid import half_grid
from srpm.kernels.quantile import rough_quantile
from srpm.kernels.whiten import halved_residuals, window_squares
from srpm.lattice import Grid

SIGNED, ENERGY = 0, 1  # The kinds of distance.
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
            grids.append(half_grid(grids[-1]))
        return grids[1:]

    @cached_property
    def ends(self) -> Array:
        return np.cumsum([math.prod(grid) for grid in self.grids])

    @cached_property
    def shapes(self) -> Array:
        return np.array(self.grids)

    def first_level_within(self, cells: int) -> int:
        return next(level for level, grid in enumerate(self.grids) if max(grid) <= cells)


@dataclass(frozen=True)
class Unrest:
    """Some good frames are restless all over, as under a passing cloud, and are judged as such.

    A frame's variances grow with its `bulk_energy` over the usual one, but never by more than
    held-out frames needed, so a change of the whole image still counts.
    """

    usual: float = 1.0
    most: float = 1.0

    def of(self, features: Float32, sites: SiteModel) -> float:
        if self.most == 1:
            return 1.0
        energy = bulk_energy(sites.sampled_squares(features)) / len(features)
        return min(max(energy / self.usual, 1.0), self.most)


def bulk_energy(energy: Float32) -> float:
    return rough_quantile(sample_sites(energy), BULK)


class Residuals(NamedTuple):
    """Whitened and bounded, and zero where invalid. Energy is their mean square over channels."""

    energy: Float32  # Of each site.
    cells: Float32  # (channels + 1, windows), with energy last.
    windows: Float32  # Their means over three cells a side.


def pooled_residuals(
    features: Float32, pyramid: Pyramid, sites: SiteModel, cap: float, unrest: Unrest
) -> Residuals:
    limits = len(features) ** 0.5 + RESIDUAL_MARGIN, cap, unrest.of(features, sites)
    cells = np.empty((len(features) + 1, pyramid.ends[-1]), np.float32)
    energy = halved_residuals(features, sites.gaussians, limits, cells)
    return Residuals(energy, cells, pool(cells, pyramid.grids[0]))


def distances_of(squares: Float32, kind: int) -> Float32:
    """Energy stays a square, on which scale its largest value has an exponential tail."""
    return np.sqrt(squares) if kind == SIGNED else np.fmax(squares, np.float32(0))


@dataclass(frozen=True)
class Measurement:
    pyramid: Pyramid
    energy: Float32
    cells: Float32
    squares: Float32
    peaks: Float32  # (2, levels): the largest distance of each kind at each scale.


@dataclass(frozen=True)
class ViewModel:
    pyramid: Pyramid
    sites: SiteModel
    cap: float  # On a site's energy, so that under heavy-tailed noise no pixel overrules the rest.
    unrest: Unrest
    signed: SiteModel  # Of each window's signed mean.
    energy: SiteModel  # Of each window's energy.

    def measure(self, features: Float32) -> Measurement:
        pyramid = self.pyramid
        found = pooled_residuals(features, pyramid, self.sites, self.cap, self.unrest)
        squares = window_squares(found.windows, self.signed.gaussians, self.energy.gaussians)
        peaks = level_maxima(squares, pyramid.ends)
        peaks[SIGNED] = distances_of(peaks[SIGNED], SIGNED)
        return Measurement(pyramid, found.energy, found.cells, squares, peaks)
