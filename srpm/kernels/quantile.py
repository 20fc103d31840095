"""Quantiles without sorting."""

import numpy as np

from srpm.arrays import Float32
from srpm.kernels.jit import brief


@brief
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
