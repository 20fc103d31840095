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
from srpm.kernels.elementary import chance_of, log
from srpm.kernels.ising import LOWER, Graph, couple_from_past, neighbours_set
from srpm.kernels.jit import kernel
from srpm.kernels.lanes import LANES, aligned_rows, count_bits, load, store, where_bits
from srpm.kernels.partition import scatter_seeds
from srpm.kernels.random import next_key, uniform_lanes
from srpm.mixture import NO_CLUSTER, Mixture, Points
from srpm.tile_priors import SPARE_CLUSTERS

BURN_IN = 2
START_SWEEPS = 4  # The first round only gives the chain a start, and need not be exact.


class Frame(NamedTuple):
    """A block for each patch that has an open site, in order of tile.

    Open tile t has the blocks and clusters from its `first_` to the next.
    """

    points: Points
    first_block: Array
    first_cluster: Array
    graph: Graph
    horizon_limit: int


class Chain(NamedTuple):
    """The sampler's state. Arrays are (blocks, LANES), but for `moving`, `horizon` and `rounds`.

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
    rounds: Array
    stream: Array


@kernel
def _offer_predictive(frame: Frame, chain: Chain) -> None:
    """Take the log predictive out of `fixed_field`, and draw the offers from the predictive."""
    points, mixture = frame.points, chain.mixture
    work = new_workspace(mixture)
    key = next_key(chain.stream)
    for tile in range(len(frame.first_block) - 1):
        first, stop = frame.first_cluster[tile], frame.first_cluster[tile + 1]
        if first == stop:
            continue
        blocks = frame.first_block[tile], frame.first_block[tile + 1]
        scores = aligned_rows((blocks[1] - blocks[0]) * (stop - first)).reshape(
            -1, stop - first, LANES
        )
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
            opened = frame.graph.opened[frame.graph.patches[block]]
            store(chain.offers, block, where_bits(opened, row + first, NO_CLUSTER))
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
        scores = aligned_rows(stop - first)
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
    # Where the chains did not meet, the lower one stands in.
    graph, moving, movers = frame.graph, chain.moving[LOWER], 0
    for block, patch in enumerate(graph.patches):
        movers += count_bits(np.uint64(moving[patch]))
        pull = graph.pull * neighbours_set(moving, patch, graph.axes)
        chance = chance_of(load(chain.field, block) + pull)
        store(probability, block, load(probability, block) + chance)
        store(chain.offers, block, where_bits(moving[patch], load(chain.offers, block), NO_CLUSTER))
    return movers


@kernel
def run_rounds(frame: Frame, chain: Chain, probability: Float32, movers: Array) -> int:
    """Keep a round for each of `movers` and write its count there. Return the inexact draws.

    A new chain is started and burned in first.
    """
    inexact = 0
    for index in range(0 if chain.rounds[0] else -BURN_IN, len(movers)):
        if chain.rounds[0] == BURN_IN:
            probability[:] = 0
        if chain.rounds[0]:
            # A round's last steps wait for the next, since after the last one nothing needs them.
            relabel(frame.points, chain.mixture, chain.labels, chain.offers)
            draw_parameters(chain.mixture, frame.first_cluster, chain.stream)
            _offer(frame, chain)
            horizons = min(chain.horizon[0], frame.horizon_limit), frame.horizon_limit
        else:
            _offer_predictive(frame, chain)
            horizons = START_SWEEPS, START_SWEEPS
        key = next_key(chain.stream)
        met = couple_from_past(frame.graph, chain.field, key, horizons, chain.moving)
        if met:  # Starting too near costs the work three times over.
            chain.horizon[0] = met + met // 2 + 1
        elif chain.rounds[0]:
            chain.horizon[0] = frame.horizon_limit
        inexact += met == 0 and index >= 0
        chain.rounds[0] += 1
        movers[max(index, 0)] = _settle(frame, chain, probability)
    return inexact
