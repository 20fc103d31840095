"""Halving, smoothing and enlarging planes of shape (channels, depth, rows, columns).

An axis of length one is left alone, so that pictures and volumes share these kernels. At an edge
the last sample is repeated.
"""

import numpy as np

from srpm.arrays import Float32
from srpm.kernels.jit import inline, kernel


@inline
def _add_pairs(row: Float32, weight: np.float32, target: Float32) -> None:
    for x in range(row.size // 2):
        target[x] += (row[2 * x] + row[2 * x + 1]) * weight
    if row.size % 2:
        target[-1] += (row[-1] + row[-1]) * weight


@kernel
def halve(planes: Float32) -> Float32:
    """The mean of each block of two samples a side."""
    channels, depth, rows, columns = planes.shape
    halved = np.zeros((channels, (depth + 1) // 2, (rows + 1) // 2, (columns + 1) // 2), np.float32)
    slices = min(depth, 2)
    weight = np.float32(0.25 / slices)
    for channel in range(channels):
        for z in range(halved.shape[1]):
            for y in range(halved.shape[2]):
                for step in range(slices):
                    source = planes[channel, min(2 * z + step, depth - 1)]
                    _add_pairs(source[2 * y], weight, halved[channel, z, y])
                    _add_pairs(source[min(2 * y + 1, rows - 1)], weight, halved[channel, z, y])
    return halved


@kernel
def smooth(planes: Float32) -> Float32:
    """The mean of each window of three samples a side."""
    channels, depth, rows, columns = planes.shape
    smoothed = np.empty_like(planes)
    reach = 1 if depth > 1 else 0
    weight = np.float32(1 / (9 * (2 * reach + 1)))
    padded = np.empty(columns + 2, np.float32)
    sums = padded[1:-1]
    for channel in range(channels):
        for z in range(depth):
            for y in range(rows):
                padded[:] = 0
                for near in range(z - reach, z + reach + 1):
                    source = planes[channel, min(max(near, 0), depth - 1)]
                    above, row, below = (
                        source[max(y - 1, 0)],
                        source[y],
                        source[min(y + 1, rows - 1)],
                    )
                    for x in range(columns):
                        sums[x] += above[x] + row[x] + below[x]
                padded[0], padded[-1] = padded[1], padded[-2]
                target = smoothed[channel, z, y]
                for x in range(columns):
                    target[x] = (padded[x] + padded[x + 1] + padded[x + 2]) * weight
    return smoothed


@inline
def _farther(index: int, count: int) -> int:
    """Of the two coarse samples around a fine one, the farther."""
    return min(max(index // 2 + 2 * (index % 2) - 1, 0), count - 1)


@kernel
def enlarge(planes: Float32, shape: tuple[int, int, int]) -> Float32:
    """Linear interpolation onto the grid of `shape` from which `planes` was halved."""
    channels, depth, rows, columns = planes.shape
    enlarged = np.empty((channels, *shape), np.float32)
    padded = np.empty(columns + 2, np.float32)
    blend = padded[1:-1]
    near, far = np.float32(0.75), np.float32(0.25)
    for channel in range(channels):
        for z in range(shape[0]):
            front, back = planes[channel, z // 2], planes[channel, _farther(z, depth)]
            for y in range(shape[1]):
                first, second = front[y // 2], front[_farther(y, rows)]
                third, fourth = back[y // 2], back[_farther(y, rows)]
                for x in range(columns):
                    blend[x] = near * (near * first[x] + far * second[x]) + far * (
                        near * third[x] + far * fourth[x]
                    )
                padded[0], padded[-1] = padded[1], padded[-2]
                target = enlarged[channel, z, y]
                for x in range(shape[2] // 2):
                    target[2 * x] = near * padded[x + 1] + far * padded[x]
                    target[2 * x + 1] = near * padded[x + 1] + far * padded[x + 2]
                if shape[2] % 2:
                    target[-1] = near * padded[-2] + far * padded[-3]
    return enlarged
