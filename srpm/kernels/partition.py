"""A partition to start a chain from, and one to sum a chain up."""

import numpy as np

from srpm.arrays import Array, Float32
from srpm.kernels.jit import inline, kernel
from srpm.kernels.random import uniform
from srpm.kernels.simd import (
    Lanes,
    aligned_rows,
    fill,
    filled_bits,
    lane_sum,
    less_bits,
    load,
    minimum,
    store,
    where_bits,
    where_less,
)
from srpm.mixture import Points


@inline
def _distance_from(points: Float32, block: int, seed_block: int, seed_lane: int) -> Lanes:
    total = fill(0.0)
    for axis in range(points.shape[1]):
        step = load(points, (block, axis)) - points[seed_block, axis, seed_lane]
        total += step * step
    return total


@inline
def _pick(weights: Array, stream: Array) -> int:
    total, picked = 0.0, 0
    for index in range(len(weights)):
        total += weights[index]
    rest = total * uniform(stream)
    for index in range(len(weights)):
        if weights[index] > 0 and rest >= 0:
            picked = index
        rest -= weights[index]
    return picked


@kernel
def scatter_seeds(
    points: Points, labels: Array, blocks: tuple[int, int], clusters: tuple[int, int], stream: Array
) -> None:
    """Share out the points whose label is in the range `clusters`, around k-means++ seeds."""
    first, stop = blocks
    # Points that take no part are at distance zero, so no seed is nearer and none is picked.
    nearest, totals = aligned_rows(stop - first), np.empty(stop - first)
    for block in range(first, stop):
        label = load(labels, block)
        inside = less_bits(clusters[0] - 1, label) & less_bits(label, clusters[1])
        inside &= filled_bits(points.filled[block])
        store(nearest, block - first, where_bits(inside, 1e30, 0.0))
    for cluster in range(clusters[0], clusters[1]):
        for row in range(len(nearest)):
            totals[row] = lane_sum(load(nearest, row))
        if not totals.any():
            return
        row = _pick(totals, stream)
        seed_block, seed_lane = first + row, _pick(nearest[row], stream)
        for block in range(first, stop):
            new = _distance_from(points.location, block, seed_block, seed_lane)
            new += _distance_from(points.intensity, block, seed_block, seed_lane)
            old = load(nearest, block - first)
            store(labels, block, where_less(new, old, cluster, load(labels, block)))
            store(nearest, block - first, minimum(new, old))


@kernel
def least_squares_draw(draws: Array, clusters: int) -> int:
    """Dahl's estimate: the row of labels whose adjacency matrix is nearest the mean of all.

    The inner product of two adjacency matrices is the sum of squares of the draws' contingency
    table, so no matrix over pairs of points is formed.
    """
    count, points = draws.shape
    loss = np.zeros(count, np.int64)
    table = np.zeros((clusters, clusters), np.int64)
    for one in range(count):
        for other in range(one + 1):
            for point in range(points):
                table[draws[one, point], draws[other, point]] += 1
            product = 0
            for row in range(clusters):
                for column in range(clusters):
                    product += table[row, column] ** 2
                    table[row, column] = 0
            loss[one] -= 2 * product
            loss[other] += count * product if other == one else -2 * product
    best = 0
    for one in range(count):
        if loss[one] < loss[best]:
            best = one
    return best
