"""The default model's conditional sampler: which sites of a new frame leave their clusters.

With x_i = 1 for a move, the density is

    p(w, θ | reference) · Ising(x) · Π_i h_i^(1 − x_i) · m_i(w, θ)^x_i

where m_i = Σ_k w_k N(s_i | θ_k) N(z_i | θ_k) runs over the clusters of site i's tile, spare ones
included, and h_i = E[m_i | reference] · exp(−e_i) for the site's log odds e_i. A round draws all of
x exactly with the labels summed out, then the movers' labels, then w and θ. The chain starts from
the log odds alone, and movers that no reference cluster explains seed the spare clusters.
"""

import math
from dataclasses import dataclass

import numpy as np

from srpm.arrays import Array, Float32, Float64
from srpm.clusters import Clusters
from srpm.kernels.ising import Graph, field_of
from srpm.kernels.lanes import LANES
from srpm.kernels.move_rounds import Chain, Frame, run_rounds
from srpm.kernels.open_tiles import copy_priors, standardise
from srpm.kernels.patches import gather, scatter, survey
from srpm.kernels.random import new_stream
from srpm.lattice import Lattice
from srpm.mixture import Mixture, Points
from srpm.tiles import tiled_lattice

# For spins of ±1. The critical values are 0.44 and 0.22.
FLAT_COUPLING, VOLUME_COUPLING = 0.3, 0.15
FIRST_HORIZON, HORIZON_LIMIT = 8, 256
FEWEST_ROUNDS, MOST_ROUNDS = 4, 16
# Rounds stop once ψ's standard error is under this share of ψ plus this constant.
RELATIVE_ERROR, ABSOLUTE_ERROR = 0.01, 5e-5


@dataclass(frozen=True, eq=False)
class Moves:
    """`draws` holds ψ for each kept round, and `probability` each site's chance of a move.

    `inexact_draws` counts the kept rounds in which coupling from the past reached
    its bound on work; the sites still undecided then stay.
    """

    draws: Float64
    probability: Float32
    inexact_draws: int


def sample_moves(
    clusters: Clusters,
    values: Float32,
    log_odds: Float32,
    *,
    seed: int,
    sweeps: int | None = None,
    coupling: float | None = None,
) -> Moves:
    """Sample the moves of `values`, (channels, depth, rows, columns).

    `log_odds`, (depth, rows, columns), is NaN at an invalid site and −inf at one that is settled
    to stay. An open site with a value that is not finite is invalid too. In a tile that has no
    clusters the log odds and the Ising prior decide alone. With no valid site, ψ is NaN.
    `sweeps` is the exact number of kept rounds; None stops when ψ is known well enough.
    """
    grid = tuple(clusters.grid.tolist())
    if log_odds.shape != grid or values.shape != (clusters.channels, *grid):
        raise ValueError(
            f"values {values.shape} and log odds {log_odds.shape} do not fit clusters "
            f"of {clusters.channels} channels on a grid of {grid}"
        )
    if sweeps is not None and sweeps < 1:
        raise ValueError(f"sweeps must be at least 1, not {sweeps}")
    if coupling is None:
        coupling = FLAT_COUPLING if grid[0] == 1 else VOLUME_COUPLING
    if not 0 <= coupling < np.inf:
        raise ValueError(f"coupling must be finite and not negative, not {coupling}")

    odds, planes = (np.ascontiguousarray(each, np.float32) for each in (log_odds, values))
    lattice, patches, tiles = tiled_lattice(grid)
    valid_bits, opened, probability = survey(lattice, odds, planes)
    valid = int(np.bitwise_count(valid_bits.view(np.uint64)).sum())
    taking_part = opened[patches] != 0
    patches, tiles = patches[taking_part], tiles[taking_part]
    if not len(patches):
        return Moves(np.full(sweeps or FEWEST_ROUNDS, 0.0 if valid else np.nan), probability, 0)

    graph = Graph(lattice.axes, lattice.black, patches, opened, 4.0 * coupling)
    frame, mixture = _lay_out(clusters, planes, lattice, graph, tiles)
    alone = gather(lattice, patches, opened, odds[None]).reshape(-1, LANES)
    chain = _start_chain(frame, mixture, field_of(graph, valid_bits, alone), seed)
    movers, chances, inexact = _run(frame, chain, sweeps, valid)
    scatter(lattice, patches, opened, chances, probability)
    return Moves(movers / valid, probability, inexact)


def _lay_out(
    clusters: Clusters, planes: Float32, lattice: Lattice, graph: Graph, block_tiles: Array
) -> tuple[Frame, Mixture]:
    """Make points of the open patches, and copy the priors of their tiles."""
    priors, patches = clusters.priors, graph.patches
    intensity = gather(lattice, patches, graph.opened, planes)
    if clusters.projection:
        intensity = clusters.projection.of_points(intensity)
    location = standardise(lattice, patches, graph.opened, block_tiles, priors.units, intensity)
    points = Points(location, intensity, np.full(len(patches), LANES))
    mixture, first_block, first_cluster = copy_priors(priors, block_tiles)
    return Frame(points, first_block, first_cluster, graph, HORIZON_LIMIT), mixture


def _start_chain(frame: Frame, mixture: Mixture, field: Float32, seed: int) -> Chain:
    return Chain(
        mixture,
        fixed_field=field.copy(),
        field=field,
        offers=frame.points.no_labels(),
        labels=frame.points.no_labels(),
        moving=np.zeros((2, len(frame.graph.opened)), np.int64),
        horizon=np.array([FIRST_HORIZON]),
        rounds=np.array([0]),
        stream=new_stream(seed),
    )


def _run(frame: Frame, chain: Chain, sweeps: int | None, valid: int) -> tuple[Array, Float32, int]:
    """Return the movers of each kept round, each site's mean chance, and the inexact draws."""
    chances = np.zeros(chain.field.shape, np.float32)
    movers = np.empty(sweeps or MOST_ROUNDS, np.int64)
    done = sweeps or FEWEST_ROUNDS
    inexact = run_rounds(frame, chain, chances, movers[:done])
    while done < len(movers) and not _precise(movers[:done] / valid):
        inexact += run_rounds(frame, chain, chances, movers[done : done + 2])
        done += 2
    return movers[:done], chances / np.float32(done), inexact


def _precise(draws: Float64) -> bool:
    mean, deviation = mean_and_deviation(draws)
    return bool(deviation / len(draws) ** 0.5 <= RELATIVE_ERROR * mean + ABSOLUTE_ERROR)


def mean_and_deviation(draws: Float64) -> tuple[float, float]:
    """In plain Python, which for so few numbers is ten times as quick."""
    values = draws.tolist()
    mean = math.fsum(values) / len(values)
    return mean, math.sqrt(sum((each - mean) ** 2 for each in values) / max(len(values) - 1, 1))
