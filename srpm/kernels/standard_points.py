"""The sites of a frame's open patches as points, in the units of their tiles."""

import numpy as np

from srpm.arrays import Array, Float32
from srpm.kernels.jit import kernel
from srpm.kernels.lanes import LANES, aligned_rows, load, maximum, minimum, store, where_bits
from srpm.lattice import Lattice
from srpm.tile_priors import Units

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
