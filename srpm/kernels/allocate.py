"""The steps of blocked Gibbs sampling that every sampler shares."""

import numpy as np

from srpm.arrays import Array, Float32
from srpm.kernels.borrowing import borrowed
from srpm.kernels.conjugate import observe
from srpm.kernels.elementary import exp
from srpm.kernels.jit import inline, kernel
from srpm.kernels.simd import (
    Lanes,
    fill,
    filled_bits,
    less_bits,
    load,
    lowest_bit,
    maximum,
    store,
    where_less,
)
from srpm.mixture import NO_CLUSTER, Mixture, Points


@inline
def squared_distance(points: Float32, block: int, whitening: Float32, cluster: int) -> Lanes:
    """The squared Mahalanobis distance of a block's points from a cluster."""
    # With the usual dimensions as constants, the compiler unrolls the loops.
    if points.shape[1] == 1:
        return _distance_in(1, points, block, whitening, cluster)
    if points.shape[1] == 2:
        return _distance_in(2, points, block, whitening, cluster)
    if points.shape[1] == 3:
        return _distance_in(3, points, block, whitening, cluster)
    return _distance_in(points.shape[1], points, block, whitening, cluster)


@inline
def _distance_in(
    dimensions: int, points: Float32, block: int, whitening: Float32, cluster: int
) -> Lanes:
    total = fill(0.0)
    for row in range(dimensions):
        whitened = fill(whitening[cluster, row, 0])
        for column in range(row + 1):
            whitened += load(points, (block, column)) * whitening[cluster, row, column + 1]
        total += whitened * whitened
    return total


@inline
def log_density(points: Points, block: int, mixture: Mixture, cluster: int) -> Lanes:
    """log(w_k N(s | θ_k) N(z | θ_k)) for a block's points."""
    distance = squared_distance(points.location, block, mixture.location.whitening, cluster)
    distance += squared_distance(points.intensity, block, mixture.intensity.whitening, cluster)
    return mixture.log_peak[cluster] - 0.5 * distance


@inline
def draw_candidate(scores: Float32, count: int, chance: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """Draw one of the first `count` rows of log `scores` in each lane, overwriting them.

    Returns the row, the greatest score, and the sum of exp(score − greatest).
    """
    greatest = load(scores, 0)
    for row in range(1, count):
        greatest = maximum(load(scores, row), greatest)
    total = fill(0.0)
    for row in range(count):
        total += exp(load(scores, row) - greatest)
        store(scores, row, total)
    target = chance * total
    chosen = fill(0.0)
    for row in range(count - 1):
        chosen = where_less(load(scores, row), target, row + 1, chosen)
    return chosen, greatest, total


@inline
def _count_point(
    points: Points, at: tuple[int, int], mixture: Mixture, cluster: int, sign: int
) -> None:
    if cluster != NO_CLUSTER:
        mixture.members[cluster] += sign
        observe(mixture.location.natural, cluster, points.location, at, float(sign))
        observe(mixture.intensity.natural, cluster, points.intensity, at, float(sign))


@kernel
def relabel(points: Points, mixture: Mixture, labels: Array, new_labels: Array) -> None:
    """Copy `new_labels` to `labels`, and move the points that change between the posteriors."""
    points, mixture = borrowed(points), borrowed(mixture)
    for block in range(len(labels)):
        step = load(new_labels, block) - load(labels, block)
        changed = less_bits(0.0, step * step) & filled_bits(points.filled[block])
        while changed:
            lane = lowest_bit(changed)
            changed &= changed - np.uint64(1)
            _count_point(points, (block, lane), mixture, labels[block, lane], -1)
            _count_point(points, (block, lane), mixture, new_labels[block, lane], 1)
            labels[block, lane] = new_labels[block, lane]
