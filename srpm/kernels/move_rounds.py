"""The rounds of the conditional sampler; see `srpm.sampler`."""

import numpy as np

from srpm.arrays import Array, Float32, Float64
from srpm.kernels.elementary import chance_of
from srpm.kernels.ising import LOWER, Graph, couple_from_past, neighbours_set
from srpm.kernels.jit import inline, jitable, kernel
from srpm.kernels.random import gamma, next_key, normal
from srpm.kernels.simd import count_bits, lane_sum, less_bits, load, lowest_bit, store, where_bits

FIRST_HORIZON = 4
# The columns of an area's prior: each cluster's mean and its weight, then the variance's.
STAY_MEAN, STAY_KAPPA, MOVE_MEAN, MOVE_KAPPA, VARIANCE, NU = range(6)


@inline
def _first_area(areas: Array, block: int, sites: np.uint64) -> tuple[int, np.uint64]:
    """The area of the first of a patch's `sites`, and those of them that are in it."""
    area = areas[block, lowest_bit(sites)]
    step = load(areas, block) - area
    return area, sites & less_bits(step * step, 0.5)


@jitable
def _draw_lines(
    graph: Graph, moving: Array, values: Float32, areas: Array, priors: Float64, stream: Array
) -> Float32:
    """Draw each area's clusters. Return the slope and intercept of its log likelihood ratio."""
    sums = np.zeros((len(priors), 2, 3))
    for block, patch in enumerate(graph.patches):
        left, moved = np.uint64(graph.opened[patch]), np.uint64(moving[patch])
        while left:
            area, own = _first_area(areas, block, left)
            left ^= own
            for side in range(2):
                chosen = own & (moved if side else ~moved)
                value = where_bits(np.int64(chosen), load(values, block), 0.0)
                sums[area, side, 0] += count_bits(chosen)
                sums[area, side, 1] += lane_sum(value)
                sums[area, side, 2] += lane_sum(value * value)
    lines, means, kappas = np.empty((len(priors), 2), np.float32), np.empty(2), np.empty(2)
    for area in range(len(priors)):
        nu = priors[area, NU]
        scatter = nu * priors[area, VARIANCE]
        for side in range(2):
            mean, kappa = priors[area, 2 * side], priors[area, 2 * side + 1]
            kappas[side] = kappa + sums[area, side, 0]
            means[side] = (kappa * mean + sums[area, side, 1]) / kappas[side]
            scatter += kappa * mean**2 + sums[area, side, 2] - kappas[side] * means[side] ** 2
            nu += sums[area, side, 0]
        variance = scatter / (2 * gamma(stream, nu / 2))
        for side in range(2):
            means[side] += normal(stream) * np.sqrt(variance / kappas[side])
        slope = (means[1] - means[0]) / variance
        lines[area, 0], lines[area, 1] = slope, -slope * (means[0] + means[1]) / 2
    return lines


@kernel
def run_rounds(
    graph: Graph,
    sites: tuple[Float32, Array, Float32],
    priors: Float64,
    moving: Array,
    stream: Array,
    horizon_limit: int,
    chances: Float32,
    words: Array,
) -> int:
    """Do a round for each row of `words` and leave its moves there. Return the inexact draws.

    `sites` are (patches, LANES): each one's value, its area, and its field without the clusters.
    Its chance of a move in each round is added to `chances`.
    """
    values, areas, fixed_field = sites
    field, horizon, inexact = fixed_field.copy(), FIRST_HORIZON, 0
    for index in range(len(words)):
        if len(priors):
            lines = _draw_lines(graph, moving[LOWER], values, areas, priors, stream)
            for block, patch in enumerate(graph.patches):
                left, total = np.uint64(graph.opened[patch]), load(fixed_field, block)
                while left:
                    area, own = _first_area(areas, block, left)
                    left ^= own
                    ratio = lines[area, 0] * load(values, block) + lines[area, 1]
                    total += where_bits(np.int64(own), ratio, 0.0)
                store(field, block, total)
        horizons = min(horizon, horizon_limit), horizon_limit
        met = couple_from_past(graph, field, next_key(stream), horizons, moving)
        # Starting too near costs the work three times over.
        horizon = met + met // 2 + 1 if met else horizon_limit
        inexact += met == 0
        for block, patch in enumerate(graph.patches):
            words[index, block] = moving[LOWER, patch]
            pull = graph.pull * neighbours_set(moving[LOWER], patch, graph.axes)
            store(chances, block, load(chances, block) + chance_of(load(field, block) + pull))
    return inexact
