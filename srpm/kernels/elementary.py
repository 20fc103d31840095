"""exp and log of lanes, by series that are good to float32's rounding."""

import math

from srpm.kernels.jit import inline
from srpm.kernels.simd import Lanes, binary_exponent, floor, maximum, minimum, power_of_two

LOG_TWO = math.log(2.0)
# Results stay clear of the subnormal numbers, which are slow, and of infinity.
EXPONENT_LIMIT = 80.0


@inline
def exp(power: Lanes) -> Lanes:
    """e to the `power`, which is first clipped to ±80."""
    power = minimum(maximum(power, -EXPONENT_LIMIT), EXPONENT_LIMIT)
    whole = floor(power * (1 / LOG_TWO) + 0.5)
    rest = power - whole * LOG_TWO
    series = ((rest * (1 / 720) + 1 / 120) * rest + 1 / 24) * rest + 1 / 6
    return (((series * rest + 0.5) * rest + 1.0) * rest + 1.0) * power_of_two(whole)


@inline
def log(positive: Lanes) -> Lanes:
    """The logarithm of numbers from 1e-37 to 1e37, through the series of artanh."""
    whole = binary_exponent(positive * math.sqrt(2.0))
    near_one = positive * power_of_two(0.0 - whole)
    ratio = (near_one - 1.0) / (near_one + 1.0)
    square = ratio * ratio
    series = ((square * (2 / 7) + 2 / 5) * square + 2 / 3) * square + 2.0
    return series * ratio + whole * LOG_TWO


@inline
def chance_of(log_odds: Lanes) -> Lanes:
    return 1.0 / (1.0 + exp(0.0 - log_odds))
