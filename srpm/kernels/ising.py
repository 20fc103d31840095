"""Exact draws from an Ising model on a graph, by monotone coupling from the past.

Site i is 1 with log odds `field[i] + pull × (neighbours that are 1)`. Sites come in blocks of
LANES. `neighbours` is (sites, 4 or more); a missing neighbour is the index one past the last site.
The upper and lower chains share a byte for each site, so one sum counts both chains' neighbours.
"""

import numpy as np

from srpm.arrays import Array, Float32
from srpm.kernels.elementary import log
from srpm.kernels.jit import borrowing, kernel
from srpm.kernels.lanes import LANES, floor, load, maximum, minimum, store
from srpm.kernels.random import random_bits, uniform_lanes

UPPER, LOWER = 0x01, 0x10
BOTH = UPPER | LOWER
# A count of neighbours plus 8 less the count needed must fit in half a byte.
MOST_NEIGHBOURS = 7


@borrowing
def count_neighbours(state: Array, neighbours: Array, site: np.uint64) -> int:
    total = state[neighbours[site, 0]] + state[neighbours[site, 1]]
    total += state[neighbours[site, 2]] + state[neighbours[site, 3]]
    if neighbours.shape[1] > 4:
        total += state[neighbours[site, 4]] + state[neighbours[site, 5]]
    return int(total)


@kernel
def run_from_past(
    field: Float32, neighbours: Array, pull: float, key: int, horizon: int, state: Array
) -> bool:
    """Run both chains from `horizon` sweeps ago to now, and say whether they met."""
    sites = len(neighbours)
    for index in range(sites):
        state[index] = UPPER
    state[sites] = 0
    spare = np.empty((1, LANES), np.int8)
    per_pull = 1 / max(pull, 1e-20)
    for age in range(horizon, 0, -1):
        sweep_key = random_bits(key, age)
        for block in range(len(field)):
            chance = uniform_lanes(sweep_key, block)
            needed = floor((log(chance / (1.0 - chance)) - load(field, block)) * per_pull) + 1.0
            store(spare, 0, 8.0 - minimum(maximum(needed, 0.0), MOST_NEIGHBOURS))
            for lane in range(LANES):
                site = np.uint64(block * LANES + lane)
                # Bit 3 of each half is set where that chain has the neighbours it needs.
                total = count_neighbours(state, neighbours, site) + spare[0, lane] * BOTH
                state[site] = (total >> 3) & BOTH
    apart = 0
    for index in range(sites):
        apart += state[index] == UPPER
    return apart == 0


@kernel
def couple_from_past(
    field: Float32,
    neighbours: Array,
    pull: float,
    key: int,
    horizons: tuple[int, int],
    state: Array,
) -> int:
    """Leave a draw in `state` as 0 or BOTH, and return the horizon at which the chains met.

    The horizon doubles from the first of `horizons`, which does not affect the draw. Past the
    second, the result is 0, and `state` is UPPER at the sites that are still undecided.
    """
    horizon, limit = horizons
    while not run_from_past(field, neighbours, pull, key, horizon, state):
        if horizon >= limit:
            return 0
        horizon = min(2 * horizon, limit)
    return horizon
