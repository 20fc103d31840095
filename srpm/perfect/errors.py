"""What the exact samplers raise in place of an inexact draw."""

import math


class CoalescenceError(RuntimeError):
    """The upper and lower chains cannot be brought together within the bound on work."""


def check_request(beta: float, draws: int) -> None:
    if not 0 <= beta < math.inf:
        raise ValueError(f"beta must be finite and not negative, not {beta}")
    if draws < 0:
        raise ValueError(f"draws must not be negative, not {draws}")
