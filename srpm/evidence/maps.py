"""Maps of shape (depth, rows, columns): moving them between levels, and cutting them."""

import numpy as np

from srpm.arrays import Array, Bools, Float32
from srpm.kernels.jit import jitable, kernel
from srpm.kernels.pyramid import enlarge, half_grid, halve
from srpm.lattice import Grid

Box = tuple[slice, ...]


def halved(values: Float32) -> Float32:
    return halve(values[None])[0, ...]


def resized(values: Float32, grid: tuple[int, ...]) -> Float32:
    """Onto another level's grid: means going down, linear interpolation going up."""
    grid = grid[0], grid[1], grid[2]
    while values.size > grid[0] * grid[1] * grid[2]:
        values = halved(values)
    if values.shape == grid:
        return values
    half = resized(values, half_grid(grid))
    return enlarge(np.ascontiguousarray(half)[None], grid)[0, ...]


@kernel
def halved_by_most(values: Float32) -> Float32:
    """The largest in the window of three a side around every other sample."""
    depth, rows, columns = values.shape
    halves, padded = (
        np.empty(half_grid(values.shape), np.float32),
        np.empty(columns + 2, np.float32),
    )
    most = padded[1:-1]
    for z in range(len(halves)):
        for y in range(halves.shape[1]):
            padded[:] = -np.inf
            for near in range(max(2 * z - 1, 0), min(2 * z + 2, depth)):
                for line in range(max(2 * y - 1, 0), min(2 * y + 2, rows)):
                    row = values[near, line]
                    for x in range(columns):
                        most[x] = max(most[x], row[x])
            target = halves[z, y]
            for x in range(target.size):
                target[x] = max(padded[2 * x], padded[2 * x + 1], padded[2 * x + 2])
    return halves


@jitable
def level_of(values: Float32, grids: Array | list[Grid], level: int) -> Float32:
    """One of the levels that lie end to end in `values`."""
    start = size = 0
    for index in range(level + 1):
        grid = grids[index][0], grids[index][1], grids[index][2]
        start, size = start + size, grid[0] * grid[1] * grid[2]
    return values[start : start + size].reshape(grid)


@kernel
def highest(values: Float32, grids: Array) -> Float32:
    """On the first level's grid, the largest value that any level has there."""
    top = level_of(values, grids, len(grids) - 1).copy()
    for level in range(len(grids) - 2, -1, -1):
        own = level_of(values, grids, level)
        top = enlarge(top.reshape((1, *top.shape)), own.shape)[0]
        raised, others = top.ravel(), own.ravel()
        for i in range(raised.size):
            raised[i] = max(raised[i], others[i])
    return top


@kernel
def _extent(mask: Bools) -> tuple[int, int, int, int, int, int]:
    depth, rows, columns = mask.shape
    front, back, top, bottom = depth, 0, rows, 0
    flags, in_column = mask.view(np.uint8), np.zeros(columns, np.uint8)
    for z in range(depth):
        for y in range(rows):
            row, in_row = flags[z, y], np.uint8(0)
            for x in range(columns):
                in_column[x] |= row[x]
                in_row = np.uint8(in_row | row[x])
            if in_row:
                front, back, top, bottom = min(front, z), z + 1, min(top, y), max(bottom, y + 1)
    left, right = 0, columns
    while left < right and not in_column[left]:
        left += 1
    while left < right and not in_column[right - 1]:
        right -= 1
    return front, back, top, bottom, left, right


def bounds(mask: Bools) -> Box | None:
    """The smallest box that holds all of `mask`, or None if it is empty."""
    ends = _extent(mask)
    return tuple(map(slice, ends[::2], ends[1::2])) if ends[1] else None


def widened(box: Box, margin: int) -> Box:
    return tuple([slice(max(side.start - margin, 0), side.stop + margin) for side in box])
