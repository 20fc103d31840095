"""Halving, smoothing and enlarging planes of shape (channels, depth, rows, columns).

An axis of length one is left alone, so that pictures and volumes share these kernels. At an edge
the last sample is repeated.
"""

import numpy as np

from srpm.arrays import Float32
from srpm.kernels.jit import borrowing, inline, kernel


@borrowing
def halve_row(plane: Float32, z: int, y: int, target: Float32) -> None:
    """Row (z, y) of `plane` at half size."""
    depth, rows, columns = plane.shape
    quarter, eighth = np.float32(0.25), np.float32(0.125)
    lower, behind = min(2 * y + 1, rows - 1), min(2 * z + 1, depth - 1)
    a, b, c, d = (
        plane[2 * z, 2 * y],
        plane[2 * z, lower],
        plane[behind, 2 * y],
        plane[behind, lower],
    )
    for x in range(columns // 2):
        target[x] = (a[2 * x] + a[2 * x + 1] + b[2 * x] + b[2 * x + 1]) * quarter
    if depth > 1:
        for x in range(columns // 2):
            back = c[2 * x] + c[2 * x + 1] + d[2 * x] + d[2 * x + 1]
            target[x] = target[x] * np.float32(0.5) + back * eighth
    if columns % 2:
        target[-1] = (a[-1] + b[-1] + c[-1] + d[-1]) * quarter


@borrowing
def halve_into(plane: Float32, halved: Float32) -> None:
    """`halve` for one channel."""
    for z in range(len(halved)):
        for y in range(halved.shape[1]):
            halve_row(plane, z, y, halved[z, y])


@borrowing
def smooth_into(plane: Float32, smoothed: Float32, padded: Float32) -> None:
    """`smooth` for one channel. `padded` is scratch space, two longer than a row or more."""
    depth, rows, columns = plane.shape
    weight, sums = np.float32(1 / 27 if depth > 1 else 1 / 9), padded[1:]
    for z in range(depth):
        for y in range(rows):
            up, down = max(y - 1, 0), min(y + 1, rows - 1)
            above, row, below = plane[z, up], plane[z, y], plane[z, down]
            for x in range(columns):
                sums[x] = above[x] + row[x] + below[x]
            for side in range(2 if depth > 1 else 0):
                near = plane[min(max(z + 2 * side - 1, 0), depth - 1)]
                above, row, below = near[up], near[y], near[down]
                for x in range(columns):
                    sums[x] += above[x] + row[x] + below[x]
            padded[0], padded[columns + 1] = padded[1], padded[columns]
            target = smoothed[z, y]
            for x in range(columns):
                target[x] = (padded[x] + padded[x + 1] + padded[x + 2]) * weight


@inline
def half_grid(grid: tuple[int, int, int]) -> tuple[int, int, int]:
    return (grid[0] + 1) // 2, (grid[1] + 1) // 2, (grid[2] + 1) // 2


@kernel
def halve(planes: Float32) -> Float32:
    """The mean of each block of two samples a side."""
    halved = np.empty((len(planes), *half_grid(planes.shape[1:])), np.float32)
    for channel in range(len(planes)):
        halve_into(planes[channel], halved[channel])
    return halved


@kernel
def smooth(planes: Float32) -> Float32:
    """The mean of each window of three samples a side."""
    smoothed, padded = np.empty_like(planes), np.empty(planes.shape[3] + 2, np.float32)
    for channel in range(len(planes)):
        smooth_into(planes[channel], smoothed[channel], padded)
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
