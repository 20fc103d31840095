"""An interval for the true changed share.

Its error lies mostly in where the outline runs, which the sampler's draws hardly show. Blur makes a
change look larger, so the lower bound falls with the share of it that lies in the outline's rim.
"""

import math

import numpy as np

from srpm.arrays import Bools

# From `python -m benchmarks.intervals`, on changes planted in good frames.
RIM_ERROR = 3.5
MOST_RIM = 1.2
# Planted masks are exact. A real change has a soft edge, which leaves this much open either way.
LEAST_ERROR = 0.22


def rim_of(changed: Bools, blur: float) -> float:
    """How many sites lie within `blur` of the outline, on one side of it."""
    lines = changed, changed.swapaxes(0, 1), changed.swapaxes(0, 2)
    return float(sum(np.count_nonzero(each[1:] != each[:-1]) for each in lines) * blur)


def rim_term(psi: float, rim: float) -> float:
    """A change no wider than the blur may be any amount smaller than it looks."""
    return min(rim / psi, MOST_RIM) ** 2


def interval_of(psi: float, rim: float) -> tuple[float, float]:
    """`rim` is a share of the valid sites, as ψ is."""
    if not psi > 0:
        return psi, psi
    below = max(RIM_ERROR * rim_term(psi, rim), LEAST_ERROR)
    return psi * math.exp(-below), min(psi * math.exp(LEAST_ERROR), 1.0)
