"""The fixed tiles of a site grid, numbered in C order."""

from functools import lru_cache

import numpy as np

from srpm.arrays import Array
from srpm.lattice import FLAT_PATCH, VOLUME_PATCH, Grid, Lattice, lattice_of

FLAT_TILE = (1, 32, 32)
VOLUME_TILE = (8, 16, 16)


def tile_shape(grid: Array) -> Array:
    """The (depth, rows, columns) of a tile of `grid`."""
    return np.array(FLAT_TILE if grid[0] == 1 else VOLUME_TILE)


def location_axes(grid: Array) -> slice:
    """Which of (depth, row, column) make a location."""
    return slice(1 if grid[0] == 1 else 0, 3)


def tile_corners(grid: Array) -> Array:
    """The first site of every tile, (tiles, 3)."""
    shape = tile_shape(grid)
    corners: Array = np.indices((-(-grid // shape)).tolist()).reshape(3, -1).T * shape
    return corners


@lru_cache(maxsize=16)
def tiled_lattice(grid: Grid) -> tuple[Lattice, Array, Array]:
    """The lattice, the patches on the grid in order of tile, and the tile of each."""
    lattice = lattice_of(grid, FLAT_PATCH if grid[0] == 1 else VOLUME_PATCH)
    patches, shape = np.flatnonzero(lattice.inside), tile_shape(np.array(grid))
    tiles = np.ravel_multi_index((lattice.corners[patches] // shape).T, -(-np.array(grid) // shape))
    order = np.argsort(tiles, kind="stable")
    return lattice, patches[order], tiles[order]
