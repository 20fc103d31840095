"""Extremes and means in square windows, over (depth, rows, columns).

An axis of length one is left alone. At an edge the last sample is repeated.
"""

from typing import cast

import numpy as np

from srpm.arrays import Array, Bools, Float32
from srpm.kernels.jit import borrowing, jitable, kernel

# Not Python's integers, for each of which numba would compile the filter again.
LARGEST, SMALLEST, SUM = cast(list[int], list(np.arange(3)))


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
def _filter(values: Array, reach: int, how: int) -> Array:
    depth, rows, columns = values.shape
    filtered, padded = np.empty_like(values), np.empty(columns + 2 * reach, values.dtype)
    merged = np.empty((rows if depth > 1 else 0, columns), values.dtype)
    for z in range(depth):
        if depth > 1:
            _merge_down(values.reshape(depth, -1), z, reach, how, merged.ravel())
        _filter_slice(merged if depth > 1 else values[0], reach, how, padded, filtered[z])
    return filtered


@jitable
def dilate(values: Float32, reach: int) -> Float32:
    return _filter(np.ascontiguousarray(values), reach, LARGEST)


def erode(values: Float32, reach: int) -> Float32:
    return _filter(np.ascontiguousarray(values), reach, SMALLEST)


def grow(mask: Bools, reach: int) -> Bools:
    return _filter(np.ascontiguousarray(mask).view(np.uint8), reach, LARGEST).view(bool)


def close(values: Array, reach: int, trim: int = 0) -> Array:
    """Fill narrow gaps, then take `trim` off the edge. A mask gives a mask, at a byte a site."""
    if values.dtype == bool:
        return close(values.view(np.uint8), reach, trim).view(bool)
    return erode(dilate(values, reach), reach + trim)


@kernel
def _blur(values: Float32, reach: int) -> Float32:
    sums = _filter(_filter(values, reach, SUM), reach, SUM)
    flat, weight = sums.ravel(), np.float32((2 * reach + 1.0) ** (-6 if len(values) > 1 else -4))
    for i in range(flat.size):
        flat[i] *= weight
    return sums


def blur(values: Float32, reach: int) -> Float32:
    """Two box means, which is close to a Gaussian of deviation 0.8 × (reach + ½)."""
    return _blur(np.ascontiguousarray(values), reach)
