"""Exact draws from the Ising model."""

import numpy as np
from numpy.typing import ArrayLike

from srpm.arrays import Array
from srpm.kernels.ising import BOTH, couple_from_past
from srpm.kernels.lanes import LANES
from srpm.kernels.open_sites import assign_slots, link_sites
from srpm.kernels.random import new_stream
from srpm.perfect.errors import CoalescenceError, check_request

# By default a draw looks back until it has this many site updates, within these counts of sweeps.
MOST_UPDATES = 2**31
SWEEP_LIMITS = 256, 2**20


def sample_ising(
    field: ArrayLike, *, beta: float, draws: int = 1, seed: int = 0, max_sweeps: int | None = None
) -> Array:
    """Draw x in {0, 1} with probability ∝ exp(Σ field_i x_i − β Σ_edges (x_i − x_j)²).

    `field` is a grid of one to three dimensions, and edges join nearest neighbours. The result is
    int8 of shape (draws, *grid). Raises CoalescenceError if the chains have not met when started
    `max_sweeps` back, as happens above the critical β (0.88 in 2-D, 0.44 in 3-D) in a weak field.
    """
    check_request(beta, draws)
    odds = np.array(field, np.float32, order="C")
    if not 1 <= odds.ndim <= 3 or odds.size == 0:
        raise ValueError(f"field must have one to three axes, none empty, not shape {odds.shape}")
    if not np.isfinite(odds).all():
        raise ValueError("field must be finite")
    if max_sweeps is not None and max_sweeps < 1:
        raise ValueError(f"max_sweeps must be at least 1, not {max_sweeps}")
    if max_sweeps is None:
        max_sweeps = int(np.clip(MOST_UPDATES // odds.size, *SWEEP_LIMITS))

    grid, sites = np.array((1, 1, *odds.shape)[-3:]), np.arange(odds.size)
    slots, _ = assign_slots(sites, grid, grid)
    padded = -(-odds.size // LANES) * LANES
    neighbours = np.full((padded, 6 if odds.ndim == 3 else 4), padded, np.uint32)
    alone = link_sites(odds.ravel(), sites, slots, grid, float(beta), neighbours).reshape(-1, LANES)
    state = np.empty(padded + 1, np.uint8)
    result = np.empty((draws, odds.size), np.int8)
    first_key = int(new_stream(seed)[0]) // 2
    horizon = 2
    for index, draw in enumerate(result):
        horizons = min(max(horizon // 2, 1), max_sweeps), max_sweeps
        horizon = couple_from_past(
            alone, neighbours, 2.0 * beta, first_key + index, horizons, state
        )
        if not horizon:
            raise CoalescenceError(
                f"no exact Ising draw within {max_sweeps} sweeps at beta {beta:g}: "
                "lower beta or raise max_sweeps"
            )
        draw[:] = state[slots] == BOTH
    return result.reshape(draws, *odds.shape)
