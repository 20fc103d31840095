"""Score a block of points against only the clusters that can matter to it.

A cluster is left out when a bound on its density over the block's bounding box is under
`omitted_mass / clusters` of every point's best density. So all that are left out hold less than
`omitted_mass` of any point's full conditional.
"""

from typing import NamedTuple

import numpy as np

from srpm.arrays import Array, Float32
from srpm.kernels.allocate import log_density
from srpm.kernels.jit import inline
from srpm.kernels.simd import (
    LANES,
    Lanes,
    aligned_zeros,
    fill,
    less_bits,
    load,
    lowest_bit,
    maximum,
    smallest,
    store,
)
from srpm.mixture import Mixture, Points


class Boxes(NamedTuple):
    """Each block's bounding box in location or intensity, and a whitening with a cluster a lane."""

    centre: Float32
    half_width: Float32
    whitening: Float32

    @classmethod
    def around(cls, points: Float32, groups: int) -> "Boxes":
        low, high = points.min(axis=2), points.max(axis=2)
        dimensions = points.shape[1]
        whitening = aligned_zeros(groups, dimensions, dimensions + 1)
        return cls((low + high) / 2, (high - low) / 2, whitening)


class Pruner(NamedTuple):
    """`level` is the log density that a cluster had to reach in each block's last sweep.

    `scores` and `names` receive one block's candidates.
    """

    location: Boxes
    intensity: Boxes
    log_peak: Float32
    bound: Float32
    level: Float32
    margin: float
    scores: Float32
    names: Array

    @classmethod
    def of(cls, points: Points, clusters: int, omitted_mass: float) -> "Pruner":
        groups = -(-clusters // LANES)
        return cls(
            Boxes.around(points.location, groups),
            Boxes.around(points.intensity, groups),
            np.full((groups, LANES), -np.inf, np.float32),
            aligned_zeros(groups),
            np.full(len(points.filled), -np.inf, np.float32),
            float(np.log(clusters / omitted_mass)) if omitted_mass else np.inf,
            aligned_zeros(clusters),
            np.empty(clusters, np.float32),
        )


@inline
def _transpose(whitening: Float32, boxes: Boxes) -> None:
    for cluster in range(len(whitening)):
        for row in range(whitening.shape[1]):
            for column in range(row + 2):
                term = whitening[cluster, row, column]
                boxes.whitening[cluster // LANES, row, column, cluster % LANES] = term


@inline
def prepare_bounds(mixture: Mixture, pruner: Pruner) -> None:
    """Take note of a new draw of the parameters."""
    _transpose(mixture.location.whitening, pruner.location)
    _transpose(mixture.intensity.whitening, pruner.intensity)
    for cluster in range(len(mixture.log_peak)):
        pruner.log_peak[cluster // LANES, cluster % LANES] = mixture.log_peak[cluster]


@inline
def _least_distance(boxes: Boxes, block: int, group: int) -> Lanes:
    """A lower bound on each cluster's squared distance from the box, by interval arithmetic."""
    total = fill(0.0)
    for row in range(boxes.centre.shape[1]):
        centre, reach = load(boxes.whitening, (group, row, 0)), fill(0.0)
        for column in range(row + 1):
            term = load(boxes.whitening, (group, row, column + 1))
            centre += term * boxes.centre[block, column]
            reach += maximum(term, 0.0 - term) * boxes.half_width[block, column]
        gap = maximum(maximum(centre, 0.0 - centre) - reach, 0.0)
        total += gap * gap
    return total


@inline
def score_candidates(points: Points, block: int, mixture: Mixture, pruner: Pruner) -> int:
    """Fill `pruner.scores` and `pruner.names` for a block, and return how many there are."""
    for group in range(len(pruner.bound)):
        distance = _least_distance(pruner.location, block, group)
        distance += _least_distance(pruner.intensity, block, group)
        store(pruner.bound, group, load(pruner.log_peak, group) - 0.5 * distance)
    # The last sweep's level finds the best densities; these give the level that must hold now.
    level, done_above = pruner.level[block], np.float32(np.inf)
    greatest = fill(-np.inf)
    count = 0
    for _ in range(2):
        for group in range(len(pruner.bound)):
            bound = load(pruner.bound, group)
            waiting = less_bits(level, bound) & ~less_bits(done_above, bound)
            while waiting:
                cluster = group * LANES + lowest_bit(waiting)
                waiting &= waiting - np.uint64(1)
                score = log_density(points, block, mixture, cluster)
                greatest = maximum(score, greatest)
                store(pruner.scores, count, score)
                pruner.names[count] = cluster
                count += 1
        best = smallest(greatest)
        # The relative term keeps the margin from being rounded away under a huge distance.
        done_above, level = level, np.float32(best - pruner.margin - 1e-3 * abs(best))
    pruner.level[block] = level
    return _drop_faint(pruner, count, greatest - pruner.margin)


@inline
def _drop_faint(pruner: Pruner, count: int, needed: Lanes) -> int:
    """Drop the candidates that prove too faint at every point, to save their exponentials."""
    kept = 0
    for row in range(count):
        score = load(pruner.scores, row)
        store(pruner.scores, kept, score)
        pruner.names[kept] = pruner.names[row]
        kept += ~less_bits(score, needed) != 0
    return kept
