"""What a frame's chain starts from: its open patches as points, and their tiles' priors."""

import numpy as np

from srpm.arrays import Array, Float32
from srpm.kernels.jit import inline, kernel
from srpm.kernels.lanes import LANES, aligned_rows, load, maximum, minimum, store, where_bits
from srpm.lattice import Lattice
from srpm.mixture import Mixture
from srpm.niw import Gaussians
from srpm.tile_priors import TilePriors, Units

# A value further than this many spreads from its tile's mean is as foreign as it can be.
FARTHEST = 1e3


@kernel
def standardise(
    lattice: Lattice, patches: Array, opened: Array, tiles: Array, units: Units, intensity: Float32
) -> Float32:
    """Return the locations, and rescale `intensity` in place. `tiles` holds each patch's."""
    dimensions = len(lattice.axes)
    location = aligned_rows(len(patches) * dimensions).reshape(len(patches), dimensions, LANES)
    for block, patch in enumerate(patches):
        origin, unit = units.origin[tiles[block]], units.unit[tiles[block]]
        for axis in range(dimensions):
            along = 3 - dimensions + axis
            offset = load(lattice.places, along) + (lattice.corners[patch, along] - origin[axis])
            store(location, (block, axis), offset * (1 / unit[axis]))
        for channel in range(intensity.shape[1]):
            # In two parts, as the origin is known more finely than float32 holds it.
            near = np.float32(origin[dimensions + channel])
            offset = load(intensity, (block, channel)) - near
            offset -= origin[dimensions + channel] - np.float64(near)
            standard = minimum(maximum(offset / unit[dimensions + channel], -FARTHEST), FARTHEST)
            store(intensity, (block, channel), where_bits(opened[patch], standard, 0.0))
    return location


@inline
def _copied(gaussians: Gaussians, rows: Array) -> Gaussians:
    natural, nu_less_kappa, whitening = gaussians
    copies, side = np.empty((len(rows), *natural.shape[1:])), natural.shape[1]
    for index, row in enumerate(rows):
        for one in range(side):
            for other in range(side):
                copies[index, one, other] = natural[row, one, other]
    return Gaussians(
        copies, nu_less_kappa[rows], np.zeros((len(rows), *whitening.shape[1:]), np.float32)
    )


@kernel
def copy_priors(priors: TilePriors, tiles: Array) -> tuple[Mixture, Array, Array]:
    """For the sorted `tiles` of the blocks: a mixture, and each tile's first block and cluster."""
    first_block, first_cluster = (
        np.zeros(len(tiles) + 1, np.int64),
        np.zeros(len(tiles) + 1, np.int64),
    )
    rows, count, clusters = np.empty(len(priors.mass), np.int64), 0, 0
    for block, tile in enumerate(tiles):
        if block == 0 or tile != tiles[block - 1]:
            count += 1
            for row in range(priors.first[tile], priors.first[tile + 1]):
                rows[clusters], clusters = row, clusters + 1
        first_block[count], first_cluster[count] = block + 1, clusters
    rows = rows[:clusters]
    mixture = Mixture(
        _copied(priors.location, rows),
        _copied(priors.intensity, rows),
        priors.mass[rows],
        np.zeros(clusters, np.int64),
        np.zeros(clusters, np.float32),
    )
    return mixture, first_block[: count + 1], first_cluster[: count + 1]
