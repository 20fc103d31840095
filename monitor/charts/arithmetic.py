"""Cumulative sums and moving averages, and a CUSUM's run length on normal data."""

import numpy as np
from scipy.optimize import brentq

from srpm.kernels.jit import kernel

# Siegmund's allowance for a sum's overshoot, at both of its barriers.
OVERSHOOT = 1.166


@kernel
def cusum(total: float, value: float, allowance: float) -> float:
    """One step of Page's one-sided sum, S ← max(0, S + x − k)."""
    return max(total + value - allowance, 0.0)


def ewma(average: float, value: float, weight: float) -> float:
    """One step of Roberts's moving average, Z ← Z + λ (x − Z)."""
    return average + weight * (value - average)


def run_length(allowance: float, limit: float, shift: float = 0.0) -> float:
    """Siegmund's approximation to a one-sided CUSUM's mean run length on N(shift, 1)."""
    drift, barrier = shift - allowance, limit + OVERSHOOT
    if abs(drift) < 1e-6:
        return barrier**2
    exponent = min(-2 * drift * barrier, 700.0)
    return float((np.expm1(exponent) - exponent) / (2 * drift**2))


def cusum_limit(allowance: float, rate: float, frames: int) -> float:
    """The limit for `rate` false alarms a frame, when the centre is a mean of `frames` values.

    The centre's error is a lasting shift, so the rate is averaged over it.
    """
    errors = np.linspace(-8, 8, 65)
    weights = np.exp(-(errors**2) / 2)

    def surplus(limit: float) -> float:
        rates = [1 / run_length(allowance, limit, error / frames**0.5) for error in errors]
        return float(np.log(np.average(rates, weights=weights) / rate))

    return float(brentq(surplus, 0, 1e9)) if surplus(0) > 0 else 0.0
