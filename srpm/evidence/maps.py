"""Moving maps of shape (depth, rows, columns) between the levels of a pyramid."""

import numpy as np

from srpm.arrays import Float32
from srpm.kernels.pyramid import enlarge, halve


def halved(values: Float32) -> Float32:
    return halve(values[None])[0, ...]


def resized(values: Float32, grid: tuple[int, ...]) -> Float32:
    """Onto another level's grid: means going down, linear interpolation going up."""
    while values.size > grid[0] * grid[1] * grid[2]:
        values = halved(values)
    if values.shape == grid:
        return values
    half = resized(values, tuple((length + 1) // 2 for length in grid))
    return enlarge(np.ascontiguousarray(half)[None], (grid[0], grid[1], grid[2]))[0, ...]


def highest(levels: list[Float32]) -> Float32:
    """On the first level's grid, the largest value that any level has there."""
    top = levels[-1]
    for level in levels[-2::-1]:
        top = np.maximum(level, resized(top, level.shape))
    return top
