"""A grid of sites cut into patches of LANES, so that one word holds a bit for each site of a patch.

Patches are numbered in C order with an empty one beyond every edge, so a neighbour's number is
always a fixed step away.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from srpm.arrays import Array, GridShape

LINE_PATCH, FLAT_PATCH, VOLUME_PATCH = (1, 1, 64), (1, 8, 8), (4, 4, 4)
# The columns of `Lattice.axes`: from a patch and from a lane to the next one along the axis, from a
# patch's first lane on it to its last, and the bits of those two faces.
PATCH_STEP, LANE_STEP, SPAN, FIRST_FACE, LAST_FACE = range(5)


class Lattice(NamedTuple):
    patch: Array  # Its (depth, rows, columns).
    places: Array  # (3, LANES): where each lane lies in a patch.
    corners: Array  # (patches, 3): each patch's first site.
    steps: Array  # From a patch's number to the next, by depth, row and column.
    lane_steps: Array  # The same from a lane to the next.
    origin: int  # The number of the patch that holds the grid's first site.
    axes: Array  # A row for each axis along which sites have neighbours.
    black: int  # The bits of one colour of a chequerboard.
    inside: Array  # For each patch, the bits that lie on the grid.

    def locate(self, sites: Array) -> tuple[Array, Array]:
        """The patch and the lane of each (depth, row, column)."""
        patches, places = np.divmod(sites, self.patch)
        return self.origin + patches @ self.steps, places @ self.lane_steps


def _bits(lanes: Array) -> Array:
    return np.packbits(lanes, axis=-1, bitorder="little").view("<i8")[..., 0]


@lru_cache(maxsize=16)
def lattice_of(grid: GridShape, patch: GridShape) -> Lattice:
    shape = np.array(patch)
    margin = (shape > 1).astype(int)
    counts = -(-np.array(grid) // shape) + 2 * margin
    corners = (np.indices(counts.tolist()).reshape(3, -1).T - margin) * shape
    places = np.indices(patch).reshape(3, -1)
    steps, lane_steps = (np.array([each[1] * each[2], each[2], 1]) for each in (counts, shape))
    faces = _bits(places == 0), _bits(places == shape[:, None] - 1)
    axes = np.column_stack([steps, lane_steps, lane_steps * (shape - 1), *faces])[shape > 1]
    inside = np.full(len(corners), -1)
    for axis, length in enumerate(grid):
        fitting = _bits(places[axis] < np.arange(shape[axis] + 1)[:, None])
        inside &= fitting[
            (length - corners[:, axis]).clip(0, shape[axis]) * (corners[:, axis] >= 0)
        ]
    black = int(_bits(places.sum(axis=0) % 2 == 0))
    return Lattice(
        shape, places, corners, steps, lane_steps, int(steps @ margin), axes, black, inside
    )
