"""Exact draws from an Ising model on a lattice, by monotone coupling from the past.

Site i is 1 with log odds `field[i] + pull × (neighbours that are 1)`. A state has a word for each
patch, so the sites of one colour in a patch count their neighbours and change all at once. Only
the listed patches take part, and `field` has a row for each. Everywhere else the state is 0.
"""

from typing import NamedTuple

import numpy as np

from srpm.arrays import Array, Float32
from srpm.kernels.elementary import chance_of
from srpm.kernels.jit import inline, kernel
from srpm.kernels.random import random_bits, uniform_lanes
from srpm.kernels.simd import LANES, Lanes, aligned_rows, less_bits, load, store, where_bits
from srpm.lattice import FIRST_FACE, LANE_STEP, LAST_FACE, PATCH_STEP, SPAN

UPPER, LOWER = 0, 1
MOST_NEIGHBOURS = 6

Count = tuple[int, int, int]  # For each site, as binary digits: the ones, twos and fours.


class Graph(NamedTuple):
    """`axes` and `black` are the lattice's. Only the `opened` bits of a patch can be 1."""

    axes: Array
    black: int
    patches: Array
    opened: Array
    pull: float


@inline
def _either(choice: int, unset: int, is_set: int) -> int:
    return unset ^ (choice & (unset ^ is_set))


@inline
def _count_neighbours(words: Array, patch: int, axes: Array) -> Count:
    own, ones, twos, fours = words[np.uint64(patch)], 0, 0, 0
    for axis in range(len(axes)):
        step, lane_step, span = axes[axis, PATCH_STEP], axes[axis, LANE_STEP], axes[axis, SPAN]
        earlier, later = words[np.uint64(patch - step)], words[np.uint64(patch + step)]
        before = _either(axes[axis, FIRST_FACE], own << lane_step, earlier >> span)
        after = _either(axes[axis, LAST_FACE], own >> lane_step, later << span)
        carry = _either(before ^ after, before, ones)
        ones, twos, fours = ones ^ before ^ after, twos ^ carry, fours | (twos & carry)
    return ones, twos, fours


@inline
def neighbours_set(words: Array, patch: int, axes: Array) -> Lanes:
    """For each site of a patch, how many of its neighbours have their bit set in `words`."""
    ones, twos, fours = _count_neighbours(words, patch, axes)
    return where_bits(ones, 1.0, 0.0) + where_bits(twos, 2.0, 0.0) + where_bits(fours, 4.0, 0.0)


@kernel
def field_of(graph: Graph, valid: Array, log_odds: Float32) -> Float32:
    """From the log odds that a site would have alone. Each `valid` neighbour is a bond."""
    field = np.empty_like(log_odds)
    for block, patch in enumerate(graph.patches):
        bonds = graph.pull / 2 * neighbours_set(valid, patch, graph.axes)
        store(field, block, where_bits(graph.opened[patch], load(log_odds, block) - bonds, -np.inf))
    return field


@inline
def _update(words: Array, patch: int, axes: Array, colour: int, rises: Array) -> None:
    """`rises[k]` holds the sites that become 1 if k of their neighbours are."""
    ones, twos, fours = _count_neighbours(words, patch, axes)
    few = _either(twos, _either(ones, rises[0], rises[1]), _either(ones, rises[2], rises[3]))
    many = _either(twos, _either(ones, rises[4], rises[5]), rises[6])
    words[patch] = _either(colour, words[patch], _either(fours, few, many))


@kernel
def run_from_past(graph: Graph, chances: Float32, key: int, horizon: int, state: Array) -> int:
    """Run both chains from `horizon` sweeps ago to now. Return the sweeps until they met, or 0.

    `chances[block, k]` is each site's of becoming 1 if k of its neighbours are.
    """
    patches, upper, lower = graph.patches, state[UPPER], state[LOWER]
    for patch in patches:
        upper[patch], lower[patch] = graph.opened[patch], 0
    rises, met = np.zeros((len(patches), MOST_NEIGHBOURS + 1), np.int64), 0
    for age in range(horizon, 0, -1):
        sweep_key = random_bits(key, age)
        for block in range(len(patches)):
            uniform = uniform_lanes(sweep_key, block)
            for count in range(chances.shape[1]):
                rises[block, count] = np.int64(less_bits(uniform, load(chances, (block, count))))
        for chain in range(LOWER if met else UPPER, LOWER + 1):
            for colour in (graph.black, ~graph.black):
                for block in range(len(patches)):
                    _update(state[chain], patches[block], graph.axes, colour, rises[block])
        if not met:
            apart = 0
            for patch in patches:
                apart |= upper[patch] ^ lower[patch]
            met = 0 if apart else horizon - age + 1
    return met


@kernel
def couple_from_past(
    graph: Graph, field: Float32, key: int, horizons: tuple[int, int], state: Array
) -> int:
    """Leave a draw in `state[LOWER]`, and return the sweeps that the chains took to meet.

    The horizon doubles from the first of `horizons`, which does not affect the draw. Past the
    second, the result is 0, and the sites that are still undecided are 0 too.
    """
    (horizon, limit), counts = horizons, 2 * len(graph.axes) + 1
    chances = aligned_rows(len(field) * counts).reshape(len(field), counts, LANES)
    for block in range(len(field)):
        for count in range(counts):
            store(chances, (block, count), chance_of(load(field, block) + count * graph.pull))
    while True:
        met = run_from_past(graph, chances, key, horizon, state)
        if met or horizon >= limit:
            return met
        horizon = min(2 * horizon, limit)
