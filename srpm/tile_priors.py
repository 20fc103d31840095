"""The prior of a new frame: each tile's reference clusters, then its spare ones; equation (4).

It follows from the stored clusters alone. Locations are measured in tiles from the centre of a
tile's sites, and intensities in the tile's spread from its mean.
"""

from typing import NamedTuple

import numpy as np

from srpm.arrays import Array, Float64
from srpm.niw import Gaussians, Niw
from srpm.tiles import location_axes, tile_corners, tile_shape

# The Dirichlet process's α.
MASS = 1.0
SPARE_CLUSTERS = 3
# A new cluster is about as wide as its tile's intensities, and may lie ten times as far off.
SPARE_KAPPA = 0.01


class Units(NamedTuple):
    """For each tile, the origin and unit of (location..., intensity...)."""

    origin: Float64
    unit: Float64


class TilePriors(NamedTuple):
    """Tile t has the clusters first[t] to first[t + 1], or none if it was not fitted."""

    first: Array
    mass: Float64
    location: Gaussians
    intensity: Gaussians
    units: Units


def location_prior(count: int, dimensions: int) -> Niw:
    """Knots anywhere in the tile, and bandwidths of about a quarter of its side."""
    nu = dimensions + 6
    return Niw.diagonal(np.zeros((count, dimensions)), 0.5, nu, np.array(nu / 4**2))


def carry_forward(
    grid: Array, tile: Array, size: Float64, location: Niw, intensity: Niw
) -> TilePriors:
    tiles = len(tile_corners(grid))
    share = (size / np.bincount(tile, size, tiles)[tile])[:, None]

    def pooled(values: Array) -> Float64:
        total = np.zeros((tiles, values.shape[1]))
        np.add.at(total, tile, share * values)
        return total

    middle, centre = pooled(location.mean), pooled(intensity.mean)
    within = np.diagonal(intensity.covariance, axis1=1, axis2=2)
    spread = np.sqrt(pooled(within + (intensity.mean - centre[tile]) ** 2))
    extent = np.broadcast_to(tile_shape(grid)[location_axes(grid)], middle.shape)

    spare_tile = np.repeat(np.unique(tile), SPARE_CLUSTERS)
    spares, channels = len(spare_tile), centre.shape[1]
    spare_intensity = Niw.diagonal(
        np.zeros((spares, channels)), SPARE_KAPPA, channels + 2, np.array(3.0)
    )
    all_tiles = np.concatenate([tile, spare_tile])
    order = np.argsort(all_tiles, kind="stable")

    def with_spares(known: Niw, origin: Array, unit: Array, spare: Niw) -> Gaussians:
        standard = known.rescaled(1 / unit[tile], -origin[tile] / unit[tile])
        return Niw.join(standard, spare).take(order).to_gaussians()

    return TilePriors(
        np.searchsorted(all_tiles[order], np.arange(tiles + 1)),
        np.concatenate([size, np.full(spares, MASS / SPARE_CLUSTERS)])[order],
        with_spares(location, middle, extent, location_prior(spares, middle.shape[1])),
        with_spares(intensity, centre, spread, spare_intensity),
        Units(np.hstack([middle, centre]), np.hstack([extent, spread])),
    )
