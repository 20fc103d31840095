"""Quick quantiles."""

import numpy as np

from srpm.arrays import Array, Float32
from srpm.kernels.jit import gil_kernel, inline

LAST_RANK = 2**31 - 1


def quantile(values: Array, share: float) -> Array:
    """NumPy's along the last axis, of finite values. Its sort is vectorised, and that is not."""
    ordered, (rank, rest) = np.sort(values), divmod(share * (values.shape[-1] - 1), 1)
    below, above = ordered[..., int(rank)], ordered[..., int(rank) + (rest > 0)]
    between: Array = below + rest * (above - below)
    return between


def median(values: Array) -> Array:
    return quantile(values, 0.5)


def weighted_quantile(values: Array, weights: Array, share: float) -> float:
    return float(np.quantile(values, share, method="inverted_cdf", weights=weights))


@gil_kernel
def rough_quantile(values: Float32, share: float) -> float:
    """Of positive values, within 0.1%, by bisection on the logarithm. NaN is left out."""
    count = 0
    for i in range(values.size):
        count += values[i] == values[i]
    low, high = 1e-12, 1e12
    for _ in range(16):
        middle = (low * high) ** 0.5
        limit, below = np.float32(middle), np.float32(0)
        for i in range(values.size):
            below += np.float32(values[i] < limit)
        low, high = (middle, high) if below < share * count else (low, middle)
    return high


@inline
def _rank(value: np.float32, bits: np.int32) -> np.int32:
    """An integer that sorts as the number does, with NaN last. Only maxima of those vectorise."""
    return np.int32(bits ^ (bits >> 31 & LAST_RANK) if value == value else LAST_RANK)


@gil_kernel
def highest_at(values: Float32) -> int:
    """`argmax`, which would let go of the GIL for a microsecond's work."""
    bits, highest, at = values.view(np.int32), np.int32(-LAST_RANK), values.size
    for i in range(values.size):
        highest = max(highest, _rank(values[i], bits[i]))
    for i in range(values.size):
        at = min(at, i if _rank(values[i], bits[i]) == highest else values.size)
    return at
