"""Means over cells and windows. Each kernel does in one call what OpenCV would do in many, since
every call lets go of the GIL and has to get it back."""

import numpy as np

from srpm.arrays import Array, Float32
from srpm.kernels.jit import jitable, kernel
from srpm.kernels.residuals import SHARE

MOST_PLACES = 24


@kernel
def cell_means(planes: Float32, side: int) -> Float32:
    """(channels, cells): the means over whole squares of (channels, rows, columns)."""
    rows, columns = planes.shape[1] // side, planes.shape[2] // side
    means = np.empty((len(planes), rows * columns), np.float32)
    sums, weight = np.empty(columns * side, np.float32), np.float32(1 / side**2)
    for channel in range(len(planes)):
        for row in range(rows):
            for step in range(side):
                line = planes[channel, row * side + step]
                for x in range(sums.size):
                    sums[x] = line[x] + (sums[x] if step else np.float32(0))
            for column in range(columns):
                total = np.float32(0)
                for step in range(side):
                    total += sums[np.uint64(column * side + step)]
                means[channel, row * columns + column] = weight * total
    return means


@jitable
def _halved(values: Float32, length: int, stride: int) -> Float32:
    """A flat array, linearly interpolated to half its `length` along the axis of this `stride`."""
    half, outer = -(-length // 2), values.size // (length * stride)
    halved = np.empty(outer * half * stride, np.float32)
    for step in range(half):
        place = (step + 0.5) * length / half - 0.5
        below, share = int(place), np.float32(place - int(place))
        near, far = values[below * stride :], values[min(below + 1, length - 1) * stride :]
        target = halved[step * stride :]
        for line in range(outer):
            source, at = np.uint64(line * length * stride), np.uint64(line * half * stride)
            if stride == 1:  # Setting up the vectorised loop would take longer.
                target[at] = near[source] + share * (far[source] - near[source])
                continue
            for i in range(np.uint64(stride)):
                target[at + i] = near[source + i] + share * (far[source + i] - near[source + i])
    return halved


@jitable
def _box_means(values: Float32, length: int, stride: int) -> Float32:
    """Of a flat array, over three sites along such an axis, with zeros beyond its ends."""
    means, third, span = np.empty_like(values), np.float32(1 / 3), length * stride
    before, middle, after, inner = values, values[stride:], values[2 * stride :], means[stride:]
    for i in range(after.size):
        inner[i] = third * (before[i] + middle[i] + after[i])
    for start in range(0, values.size, span):
        for first in range(start, start + stride):
            last = first + span - stride
            means[first] = third * (values[first] + (values[first + stride] if length > 1 else 0))
            means[last] = third * (values[last] + (values[last - stride] if length > 1 else 0))
    return means


@jitable
def _fill_in(sums: Float32, channels: int, windows: Float32, start: int) -> None:
    """From a flat array of cell channels: signed means, the root mean energy, and valid shares."""
    last, count = len(windows) - 1, sums.size // len(windows)
    shares, inverse = windows[last, start:], np.empty(count, np.float32)
    source = sums[last * count :]
    for i in range(count):
        shares[i] = max(source[i], np.float32(0))
        inverse[i] = np.float32(1) / max(source[i], np.float32(1e-6))
    for row in range(last):
        source, target = sums[row * count :], windows[row, start:]
        for i in range(count):
            target[i] = source[i] * inverse[i]
    for i in range(count):
        target[i] = np.sqrt(max(target[i], np.float32(0)) / np.float32(channels))


@jitable
def _seen_from_above(level: Float32, shape: tuple[int, int, int, int]) -> Float32:
    channels, depth, rows, columns = shape
    cells, means = (
        level.reshape(channels, depth, -1),
        np.empty((channels - 2, rows * columns), np.float32),
    )
    for channel in range(len(means)):
        for i in range(rows * columns):
            total = share = 0.0
            for z in range(depth):
                total, share = total + cells[channel, z, i], share + cells[SHARE, z, i]
            means[channel, i] = total / depth if share > 0 else np.nan
    return means.reshape(-1, rows, columns)


@kernel
def pooled_windows(
    cells: Float32, channels: int, ends: Array, mean: Float32, gain: Float32, least_energy: float
) -> tuple[Float32, Float32]:
    """(cell channels, windows), with the layers one after the other up to their `ends`; and the
    signed means of the finest level that has at most MOST_PLACES a side.

    The first layer is the cells. The others are 3 × 3 box means of a pyramid that starts with them.
    Unless `mean` is empty, windows are standardised. One that is partly invalid varies no more.
    """
    windows = np.empty((len(cells), ends[-1]), np.float32)
    one = int(np.int64(1))  # For a literal, numba would compile each kernel once more.
    level, (depth, rows, columns) = cells.ravel(), cells.shape[1:]
    coarse, shape = level, cells.shape
    _fill_in(level, channels, windows, 0 * one)
    for layer in range(1, len(ends)):
        if layer > 1:
            if depth > 1:
                level, depth = _halved(level, depth, rows * columns), -(-depth // 2)
            level, rows = _halved(level, rows, columns), -(-rows // 2)
            level, columns = _halved(level, columns, one), -(-columns // 2)
        if max(shape[1:]) > MOST_PLACES:
            coarse, shape = level, (len(cells), depth, rows, columns)
        means = _box_means(_box_means(level, rows, columns), columns, one)
        if depth > 1:
            means = _box_means(means, depth, rows * columns)
        _fill_in(means, channels, windows, ends[layer - 1])
    shares = windows[SHARE]
    for row in range(len(mean)):
        least = np.float32(least_energy if row == len(mean) - 1 else -np.inf)
        values, centre, factor = windows[row], mean[row], gain[row]
        for i in range(values.size):
            values[i] = max((values[i] - centre[i]) * factor[i] * np.sqrt(shares[i]), least)
    return windows, _seen_from_above(coarse, shape)
