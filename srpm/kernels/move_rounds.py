"""The rounds of the default model's conditional sampler; see `srpm.moves`."""

import math
from typing import NamedTuple

import numpy as np

from srpm.arrays import Array, Float32
from srpm.kernels.allocate import (
    draw_candidate,
    draw_parameters,
    log_density,
    new_workspace,
    relabel,
    squared_distance,
)
from srpm.kernels.conjugate import set_predictive
from srpm.kernels.elementary import exp, log
from srpm.kernels.ising import BOTH, LOWER, count_neighbours, couple_from_past
from srpm.kernels.jit import kernel
from srpm.kernels.lanes import LANES, load, store, where_less
from srpm.kernels.partition import scatter_seeds
from srpm.kernels.random import next_key, uniform_lanes
from srpm.mixture import NO_CLUSTER, Mixture, Points
from srpm.tile_priors import SPARE_CLUSTERS


class Frame(NamedTuple):
    """The open sites. Open tile t has the blocks and clusters from its `first_` to the next."""

    points: Points
    first_block: Array
    first_cluster: Array
    neighbours: Array
    pull: float
    horizon_limit: int


class Chain(NamedTuple):
    """The sampler's state. Arrays are (blocks, LANES), but for `moving` and `horizon`.

    `field` holds the log odds of a move when no neighbour moves, and `fixed_field` is that less
    log m_i. `offers` holds the cluster that each site joins if it moves.
    """

    mixture: Mixture
    fixed_field: Float32
    field: Float32
    offers: Array
    labels: Array
    moving: Array
    horizon: Array
    stream: Array


@kernel
def offer_predictive(frame: Frame, chain: Chain) -> None:
    """Take the log predictive out of `fixed_field`, and draw the offers from the predictive."""
    points, mixture = frame.points, chain.mixture
    work = new_workspace(mixture)
    key = next_key(chain.stream)
    for tile in range(len(frame.first_block) - 1):
        first, stop = frame.first_cluster[tile], frame.first_cluster[tile + 1]
        if first == stop:
            continue
        blocks = frame.first_block[tile], frame.first_block[tile + 1]
        scores = np.empty((blocks[1] - blocks[0], stop - first, LANES), np.float32)
        total_mass = 0.0
        for cluster in range(first, stop):
            total_mass += mixture.mass[cluster]
        for cluster in range(first, stop):
            near_constant, near_power = set_predictive(mixture.location, cluster, work)
            like_constant, like_power = set_predictive(mixture.intensity, cluster, work)
            constant = math.log(mixture.mass[cluster] / total_mass) + near_constant + like_constant
            for block in range(*blocks):
                near = squared_distance(points.location, block, mixture.location.whitening, cluster)
                like = squared_distance(
                    points.intensity, block, mixture.intensity.whitening, cluster
                )
                score = constant - near_power * log(1.0 + near) - like_power * log(1.0 + like)
                store(scores, (block - blocks[0], cluster - first), score)
        for block in range(*blocks):
            chance = uniform_lanes(key, block)
            row, greatest, total = draw_candidate(scores[block - blocks[0]], stop - first, chance)
            store(chain.offers, block, row + first)
            store(chain.fixed_field, block, load(chain.field, block) - greatest - log(total))
        scatter_seeds(points, chain.offers, blocks, (stop - SPARE_CLUSTERS, stop), chain.stream)


@kernel
def _offer(frame: Frame, chain: Chain) -> None:
    """Put log m_i into the field, and draw the offers, given the weights and parameters."""
    key = next_key(chain.stream)
    for tile in range(len(frame.first_block) - 1):
        first, stop = frame.first_cluster[tile], frame.first_cluster[tile + 1]
        if first == stop:
            continue
        scores = np.empty((stop - first, LANES), np.float32)
        for block in range(frame.first_block[tile], frame.first_block[tile + 1]):
            for cluster in range(first, stop):
                score = log_density(frame.points, block, chain.mixture, cluster)
                store(scores, cluster - first, score)
            row, greatest, total = draw_candidate(scores, stop - first, uniform_lanes(key, block))
            store(chain.offers, block, row + first)
            store(chain.field, block, load(chain.fixed_field, block) + greatest + log(total))


@kernel
def _settle(frame: Frame, chain: Chain, probability: Float32) -> int:
    """Withdraw the offers to sites that stay, add up the chances, and count the movers."""
    moving, neighbours = chain.moving, frame.neighbours
    tally = np.empty((2, LANES), np.int8)
    movers = 0
    for block in range(len(probability)):
        for lane in range(LANES):
            site = np.uint64(block * LANES + lane)
            # Where the chains did not meet, the lower one stands in.
            tally[0, lane] = moving[site] == BOTH
            tally[1, lane] = count_neighbours(moving, neighbours, site) // LOWER
            movers += tally[0, lane]
        odds_against = exp(0.0 - load(chain.field, block) - frame.pull * load(tally, 1))
        store(probability, block, load(probability, block) + 1.0 / (1.0 + odds_against))
        offers = load(chain.offers, block)
        store(chain.offers, block, where_less(0.0, load(tally, 0), offers, NO_CLUSTER))
    return movers


@kernel
def run_rounds(frame: Frame, chain: Chain, probability: Float32, movers: Array) -> int:
    """Run a round for each of `movers` and write its count there. Return the inexact draws."""
    inexact = 0
    for index in range(len(movers)):
        horizons = min(chain.horizon[0], frame.horizon_limit), frame.horizon_limit
        key = next_key(chain.stream)
        met = couple_from_past(
            chain.field, frame.neighbours, frame.pull, key, horizons, chain.moving
        )
        inexact += met == 0
        # Start the next draw a little nearer than this one needed.
        chain.horizon[0] = max(2, met - max(1, met // 8)) if met else frame.horizon_limit
        movers[index] = _settle(frame, chain, probability)
        relabel(frame.points, chain.mixture, chain.labels, chain.offers)
        draw_parameters(chain.mixture, frame.first_cluster, chain.stream)
        _offer(frame, chain)
    return inexact
