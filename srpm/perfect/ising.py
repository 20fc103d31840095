"""Exact draws from the Ising model."""

import numpy as np
from numpy.typing import ArrayLike

from srpm.arrays import Array
from srpm.kernels.ising import LOWER, Graph, couple_from_past, field_of
from srpm.kernels.patches import gather
from srpm.kernels.random import new_stream
from srpm.kernels.simd import LANES
from srpm.lattice import FLAT_PATCH, LINE_PATCH, VOLUME_PATCH, lattice_of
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

    grid = (1, 1, *odds.shape)[-3:]
    lattice = lattice_of(grid, (LINE_PATCH, FLAT_PATCH, VOLUME_PATCH)[odds.ndim - 1])
    patches, inside = np.flatnonzero(lattice.inside), lattice.inside
    graph = Graph(lattice.axes, lattice.black, patches, inside, 2.0 * beta)
    blocks = gather(lattice, patches, inside, odds.reshape(1, *grid))
    alone = field_of(graph, inside, blocks.reshape(len(patches), -1))
    state, words = np.zeros((2, len(inside)), np.int64), np.empty((draws, len(patches)), "<i8")
    first_key = int(new_stream(seed)[0]) // 2
    horizon = 2
    for index, draw in enumerate(words):
        horizons = min(horizon, max_sweeps), max_sweeps
        horizon = couple_from_past(graph, alone, first_key + index, horizons, state)
        if not horizon:
            raise CoalescenceError(
                f"no exact Ising draw within {max_sweeps} sweeps at beta {beta:g}: "
                "lower beta or raise max_sweeps"
            )
        draw[:] = state[LOWER, patches]
    patch, lane = lattice.locate(np.indices(grid).reshape(3, -1).T)
    bits = np.unpackbits(words.view(np.uint8), axis=1, bitorder="little")
    at = np.searchsorted(patches, patch) * LANES + lane
    return bits.take(at, axis=1).view(np.int8).reshape(draws, *odds.shape)
