"""The conditional sampler: which sites of a failed frame leave the reference's clusters.

The evidence opens some areas. In each, the sites that move (x_i = 1) form a new cluster, and those
that stay carry on the reference's. With a_i a site's amplitude and e_i its prior log odds,

    p(x, μ, σ² | a) ∝ Ising(x) · Π_i exp(e_i x_i) N(a_i | μ_{area, x_i}, σ²_area) · p(μ, σ²)

under a normal-inverse-gamma prior, the NIW of one dimension. A round draws μ and σ², and then all
of x exactly. The two clusters share their variance, so they part half-way between their means: the
new one draws in what is like it, and releases the halo that pooled evidence has around a change.
"""

import math
from dataclasses import dataclass

import numpy as np

from srpm.arrays import Array, Bools, Float32, Float64
from srpm.kernels.ising import Graph, field_of
from srpm.kernels.move_rounds import run_rounds
from srpm.kernels.patches import gather, scatter, survey
from srpm.kernels.random import new_stream
from srpm.lattice import FLAT_PATCH, VOLUME_PATCH, lattice_of

# For spins of ±1. The critical values are 0.44 and 0.22.
FLAT_COUPLING, VOLUME_COUPLING = 0.35, 0.17
HORIZON_LIMIT = 256
BURN_IN, FEWEST_ROUNDS, MOST_ROUNDS = 3, 4, 16
# Rounds stop once ψ's standard error is under this share of ψ.
RELATIVE_ERROR = 0.02
PRIOR_DEVIATION = 0.1  # Of a cluster, as a share of its area's peak.


@dataclass(frozen=True)
class Areas:
    """Maps of (depth, rows, columns)."""

    labels: Array  # Each open site's area, counted from 0.
    amplitudes: Float32  # Over the peak of the site's area.
    log_odds: Float32  # NaN at an invalid site, and −inf at one that is settled to stay.
    # The reference says that what stays has no amplitude, with this share of an area's weight.
    # None if the clusters were learned beforehand, and `log_odds` hold all that they say.
    stay_weight: float | None

    @classmethod
    def settled(cls, log_odds: Float32) -> "Areas":
        return cls(np.zeros(log_odds.shape, np.int32), np.zeros_like(log_odds), log_odds, None)


@dataclass(frozen=True, eq=False)
class Moves:
    """`movers` counts the sites that moved in each kept round.

    `inexact_draws` counts the rounds in which coupling from the past reached its bound on work;
    the sites still undecided then stay.
    """

    movers: Float64
    probability: Float32  # Each site's chance of a move; NaN if it is invalid.
    inexact_draws: int = 0


def priors_of(sizes: Array, stay_weight: float) -> Float64:
    """For areas of so many sites, in the columns of `srpm.kernels.move_rounds`."""
    one = np.ones(len(sizes))
    stay, move, variance = (0 * one, 1 + stay_weight * sizes), (one, one), PRIOR_DEVIATION**2 * one
    return np.column_stack([*stay, *move, variance, 4 * one])


def sample_moves(
    areas: Areas, *, seed: int, sweeps: int | None = None, counted: Bools | None = None
) -> Moves:
    """`sweeps` is the exact number of kept rounds; None stops when ψ is known well enough.

    Only the `counted` sites are among the movers, so that tiles can overlap.
    """
    if sweeps is not None and sweeps < 1:
        raise ValueError(f"sweeps must be at least 1, not {sweeps}")
    grid, is_flat = areas.log_odds.shape, len(areas.log_odds) == 1
    lattice = lattice_of(grid, FLAT_PATCH if is_flat else VOLUME_PATCH)
    planes = [
        np.ascontiguousarray(each[None], np.float32)
        for each in (areas.amplitudes, areas.labels, areas.log_odds)
    ]
    valid, opened, probability = survey(lattice, planes[2][0], planes[0])
    patches = np.flatnonzero(opened)
    pull = 4.0 * (FLAT_COUPLING if is_flat else VOLUME_COUPLING)
    graph = Graph(lattice.axes, lattice.black, patches, opened, pull)
    values, labels, odds = (gather(lattice, patches, opened, each)[:, 0] for each in planes)
    values, labels = np.ascontiguousarray(values), labels.astype(np.int32)
    sites = values, labels, field_of(graph, valid, np.ascontiguousarray(odds))
    priors, is_settled = np.empty((0, 6)), areas.stay_weight is None
    if areas.stay_weight is not None:
        sizes = np.bincount(labels[_lanes(opened[patches])], minlength=1)
        priors = priors_of(sizes, areas.stay_weight)
    moving, stream = np.zeros((2, len(opened)), np.int64), new_stream(seed)
    moving[:, patches] = _words(values > 0.5)
    chances, counts = np.zeros_like(values), opened[patches]
    if counted is not None:
        counts = _words(
            gather(lattice, patches, opened, counted[None].astype(np.float32))[:, 0] > 0
        )

    def run(rounds: int, total: Float32) -> tuple[list[int], int]:
        words = np.empty((rounds, len(patches)), np.int64)
        inexact = run_rounds(graph, sites, priors, moving, stream, HORIZON_LIMIT, total, words)
        return np.bitwise_count((words & counts).view(np.uint64)).sum(axis=1).tolist(), inexact

    run(0 if is_settled else BURN_IN, np.zeros_like(values))
    movers, inexact = run(sweeps or FEWEST_ROUNDS, chances)
    while not sweeps and len(movers) < MOST_ROUNDS and not _precise(movers):
        more, undecided = run(2, chances)
        movers, inexact = movers + more, inexact + undecided
    scatter(lattice, patches, opened, chances / np.float32(len(movers)), probability)
    return Moves(np.array(movers, float), probability, inexact)


def _words(lanes: Bools) -> Array:
    return np.packbits(lanes, axis=-1, bitorder="little").view("<i8")[..., 0]


def _lanes(words: Array) -> Bools:
    return np.unpackbits(words[:, None].view(np.uint8), axis=1, bitorder="little").view(bool)


def _precise(draws: list[int]) -> bool:
    mean = sum(draws) / len(draws)
    variance = sum((each - mean) ** 2 for each in draws) / (len(draws) - 1)
    return math.sqrt(variance / len(draws)) <= RELATIVE_ERROR * mean
