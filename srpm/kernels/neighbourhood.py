"""Largest values and means in square windows, over (depth, rows, columns).

An axis of length one is left alone. At an edge the last sample is repeated.
"""

import numpy as np

from srpm.arrays import Float32
from srpm.kernels.jit import inline, kernel


@inline
def _merge(target: Float32, source: Float32, largest: bool, weight: np.float32) -> None:
    if largest:
        for x in range(target.size):
            target[x] = source[x] if source[x] > target[x] else target[x]
    else:
        for x in range(target.size):
            target[x] += source[x] * weight


@kernel
def _filter(values: Float32, reach: int, largest: bool) -> Float32:
    depth, rows, columns = values.shape
    start, weight = np.float32(-np.inf if largest else 0), np.float32(1 / (2 * reach + 1))
    if depth > 1:
        merged = np.full_like(values, start)
        for z in range(depth):
            for near in range(z - reach, z + reach + 1):
                _merge(
                    merged[z].ravel(), values[min(max(near, 0), depth - 1)].ravel(), largest, weight
                )
        values = merged
    filtered = np.full_like(values, start)
    padded = np.empty(columns + 2 * reach, np.float32)
    inner = padded[reach : reach + columns]
    for z in range(depth):
        for y in range(rows):
            inner[:] = start
            for near in range(y - reach, y + reach + 1):
                _merge(inner, values[z, min(max(near, 0), rows - 1)], largest, weight)
            padded[:reach], padded[reach + columns :] = inner[0], inner[-1]
            for step in range(2 * reach + 1):
                _merge(filtered[z, y], padded[step:], largest, weight)
    return filtered


def dilate(values: Float32, reach: int) -> Float32:
    return _filter(np.ascontiguousarray(values), reach, True)


def erode(values: Float32, reach: int) -> Float32:
    return -dilate(-values, reach)


def blur(values: Float32, reach: int) -> Float32:
    """Two box means, which is close to a Gaussian of deviation 0.8 × (reach + ½)."""
    return _filter(_filter(np.ascontiguousarray(values), reach, False), reach, False)
