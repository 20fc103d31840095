"""Quick quantiles."""

import numpy as np

from srpm.arrays import Array, Float32
from srpm.kernels.jit import gil_kernel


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
