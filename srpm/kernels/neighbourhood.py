"""Extremes and means in square windows, over (depth, rows, columns).

An axis of length one is left alone. At an edge the last sample is repeated.
"""

import numpy as np

from srpm.arrays import Float32
from srpm.kernels.jit import borrowing, kernel

LARGEST, SMALLEST, SUM = range(3)


@borrowing
def _copy(target: Float32, source: Float32) -> None:
    for x in range(target.size):
        target[x] = source[x]


@borrowing
def _merge(target: Float32, one: Float32, other: Float32, how: int) -> None:
    if how == LARGEST:
        for x in range(target.size):
            pair = one[x] if one[x] > other[x] else other[x]
            target[x] = pair if pair > target[x] else target[x]
    elif how == SMALLEST:
        for x in range(target.size):
            pair = one[x] if one[x] < other[x] else other[x]
            target[x] = pair if pair < target[x] else target[x]
    else:
        for x in range(target.size):
            target[x] += one[x] + other[x]


@borrowing
def _merge_down(rows: Float32, y: int, reach: int, how: int, target: Float32) -> None:
    _copy(target, rows[y])
    for step in range(1, reach + 1):
        _merge(target, rows[max(y - step, 0)], rows[min(y + step, len(rows) - 1)], how)


@borrowing
def _filter_slice(values: Float32, reach: int, how: int, padded: Float32, target: Float32) -> None:
    columns = values.shape[1]
    inner = padded[reach : reach + columns]
    for y in range(len(values)):
        _merge_down(values, y, reach, how, inner)
        for step in range(reach):
            padded[step], padded[reach + columns + step] = inner[0], inner[columns - 1]
        row = target[y]
        _copy(row, inner)
        for step in range(1, reach + 1):
            _merge(row, padded[reach - step :], padded[reach + step :], how)


@kernel
def _filter(values: Float32, reach: int, how: int) -> Float32:
    depth, rows, columns = values.shape
    filtered, padded = np.empty_like(values), np.empty(columns + 2 * reach, np.float32)
    merged = np.empty((rows if depth > 1 else 0, columns), np.float32)
    for z in range(depth):
        if depth > 1:
            _merge_down(values.reshape(depth, -1), z, reach, how, merged.ravel())
        _filter_slice(merged if depth > 1 else values[0], reach, how, padded, filtered[z])
    return filtered


def dilate(values: Float32, reach: int) -> Float32:
    return _filter(np.ascontiguousarray(values), reach, LARGEST)


def erode(values: Float32, reach: int) -> Float32:
    return _filter(np.ascontiguousarray(values), reach, SMALLEST)


def blur(values: Float32, reach: int) -> Float32:
    """Two box means, which is close to a Gaussian of deviation 0.8 × (reach + ½)."""
    sums = _filter(_filter(np.ascontiguousarray(values), reach, SUM), reach, SUM)
    sums *= np.float32((2 * reach + 1.0) ** (-6 if len(values) > 1 else -4))
    return sums
