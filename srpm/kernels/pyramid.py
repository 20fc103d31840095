"""Halving, smoothing and enlarging planes of shape (channels, depth, rows, columns).

An axis of length one is left alone, so that pictures and volumes share these kernels. At an edge
the last sample is repeated.
"""

import numpy as np

from srpm.arrays import Float32
from srpm.kernels.jit import borrowing, inline, jitable, kernel
from srpm.kernels.lanes import LANES, aligned_rows, fill
from srpm.kernels.runs import read, write

STRIP = 2048  # Sites that are smoothed at a time, within the first-level cache.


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
def _smooth_rows(
    plane: Float32, z: int, top: int, bottom: int, sums: Float32, smoothed: Float32
) -> None:
    """Either inner rows or one at an edge. They are taken as one run, since rows may be short."""
    depth, rows, columns = plane.shape
    count, weight = (bottom - top) * columns, np.float32(1 / 27 if depth > 1 else 1 / 9)
    up, down = columns * (top > 0), columns * (bottom < rows)
    for at in range(0, count, LANES):
        total = fill(0.0)
        for side in range(-(depth > 1), 1 + (depth > 1)):
            here = (min(max(z + side, 0), depth - 1) * rows + top) * columns + at
            total += read(plane, here - up, count - at) + read(plane, here, count - at)
            total += read(plane, here + down, count - at)
        write(sums, LANES + at, LANES, total * weight)
    for at in range(0, count, LANES):
        beside = read(sums, LANES + at - 1, LANES) + read(sums, LANES + at + 1, LANES)
        to = (z * rows + top) * columns + at
        write(smoothed, to, count - at, beside + read(sums, LANES + at, LANES))
    inward = min(columns - 1, 1)
    for y in range(top, bottom):
        first = LANES + (y - top) * columns
        last = first + columns - 1
        smoothed[z, y, 0] = sums[first] + sums[first] + sums[first + inward]
        smoothed[z, y, columns - 1] = sums[last] + sums[last] + sums[last - inward]


@borrowing
def smooth_into(plane: Float32, smoothed: Float32, scratch: Float32) -> None:
    """`smooth` for one channel, with the `smoothing_scratch` of rows at least as long."""
    depth, rows, columns = plane.shape
    for z in range(depth):
        top = 0
        while top < rows:
            bottom = max(min(top + STRIP // columns, rows - 1), top + 1) if top else 1
            _smooth_rows(plane, z, top, bottom, scratch, smoothed)
            top = bottom


@inline
def smoothing_scratch(columns: int) -> Float32:
    return aligned_rows(max(columns, STRIP) // LANES + 3).reshape(-1)


@jitable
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
    planes = np.ascontiguousarray(planes)
    smoothed, scratch = np.empty_like(planes), smoothing_scratch(planes.shape[3])
    for channel in range(len(planes)):
        smooth_into(planes[channel], smoothed[channel], scratch)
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
