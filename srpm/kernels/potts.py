"""Gibbs sampling of the Potts model."""

import numpy as np

from srpm.arrays import Array, Float64
from srpm.kernels.jit import kernel


@kernel
def sweep_potts(states: Array, count: int, weight: float, chances: Float64) -> None:
    """Redraw each pixel with probability ∝ exp(weight × agreeing neighbours of its eight)."""
    height, width = states.shape
    factor = np.exp(weight)
    odds = np.empty(count)
    for row in range(height):
        for column in range(width):
            odds.fill(1.0)
            for near_row in range(max(row - 1, 0), min(row + 2, height)):
                for near_column in range(max(column - 1, 0), min(column + 2, width)):
                    if near_row != row or near_column != column:
                        odds[states[near_row, near_column]] *= factor
            rest = chances[row, column] * odds.sum()
            state = 0
            while state < count - 1 and rest >= odds[state]:
                rest -= odds[state]
                state += 1
            states[row, column] = state
