"""The default model's conditional sampler: which sites of a new frame leave their clusters.

With x_i = 1 for a move, the density is

    p(w, θ | reference) · Ising(x) · Π_i h_i^(1 − x_i) · m_i(w, θ)^x_i

where m_i = Σ_k w_k N(s_i | θ_k) N(z_i | θ_k) runs over the clusters of site i's tile, spare ones
included, and h_i = E[m_i | reference] · exp(−e_i) for the site's log odds e_i. A round draws all of
x exactly with the labels summed out, then the movers' labels, then w and θ. The chain starts from
the log odds alone, and movers that no reference cluster explains seed the spare clusters.
"""

from dataclasses import dataclass

import numpy as np

from srpm.arrays import Array, Float32, Float64
from srpm.clusters import Clusters
from srpm.kernels import open_sites
from srpm.kernels.lanes import LANES
from srpm.kernels.move_rounds import Chain, Frame, offer_predictive, run_rounds
from srpm.kernels.random import new_stream
from srpm.mixture import Mixture, Points
from srpm.tile_priors import Units
from srpm.tiles import tile_shape

# For spins of ±1. The critical values are 0.44 and 0.22.
FLAT_COUPLING, VOLUME_COUPLING = 0.3, 0.15
HORIZON_LIMIT = 256
BURN_IN, FEWEST_ROUNDS, MOST_ROUNDS = 2, 4, 16
# Rounds stop once ψ's standard error is under this share of ψ plus this constant.
RELATIVE_ERROR, ABSOLUTE_ERROR = 0.01, 5e-5


@dataclass(frozen=True, eq=False)
class Moves:
    """`draws` holds ψ for each kept round, and `probability` each site's chance of a move.

    `inexact_draws` counts the rounds, burn-in included, in which coupling from the past reached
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

    odds = np.ascontiguousarray(log_odds, np.float32).reshape(-1)
    probability = np.empty_like(odds)
    valid, opened = open_sites.survey(odds, probability)
    if not opened:
        draws = np.full(sweeps or FEWEST_ROUNDS, 0.0 if valid else np.nan)
        return Moves(draws, probability.reshape(grid), 0)

    planes = np.ascontiguousarray(values, np.float32).reshape(len(values), -1)
    sites = np.flatnonzero(odds > -np.inf)
    readable = np.isfinite(planes.take(sites, axis=1)).all(axis=0)
    if not readable.all():
        odds = odds.copy()
        odds[sites[~readable]] = np.nan
        masked = odds.reshape(grid)
        return sample_moves(clusters, values, masked, seed=seed, sweeps=sweeps, coupling=coupling)

    slots, frame, mixture = _lay_out(clusters, planes, sites, coupling)
    field = open_sites.link_sites(
        odds, sites, slots, clusters.grid, 2.0 * coupling, frame.neighbours
    )
    chain = _start_chain(frame, mixture, field.reshape(-1, LANES), seed)
    movers, chances, inexact = _run(frame, chain, sweeps, valid)
    probability[sites] = chances.reshape(-1)[slots]
    return Moves(movers / valid, probability.reshape(grid), inexact)


def _lay_out(
    clusters: Clusters, planes: Float32, sites: Array, coupling: float
) -> tuple[Array, Frame, Mixture]:
    """Put the open sites in blocks, and copy the priors of their tiles."""
    grid, priors = clusters.grid, clusters.priors
    slots, counts = open_sites.assign_slots(sites, grid, tile_shape(grid))
    tiles = np.flatnonzero(counts)
    first_block, owner, place = _runs(-(-counts[tiles] // LANES))
    block_tile = tiles[owner]
    blocks, dimensions = len(block_tile), clusters.location.mean.shape[1]
    filled = np.minimum(counts[block_tile] - place * LANES, LANES)
    points = Points.empty(filled, dimensions, len(planes))
    units = Units(priors.units.origin[block_tile], priors.units.unit[block_tile])
    open_sites.gather_points(planes, sites, slots, grid, units, points)

    first_cluster, owner, place = _runs(priors.first[tiles + 1] - priors.first[tiles])
    rows = priors.first[tiles[owner]] + place
    mixture = Mixture.of(priors.location.take(rows), priors.intensity.take(rows), priors.mass[rows])
    neighbours = np.full((blocks * LANES, 2 * dimensions), blocks * LANES, np.uint32)
    frame = Frame(points, first_block, first_cluster, neighbours, 4.0 * coupling, HORIZON_LIMIT)
    return slots, frame, mixture


def _runs(lengths: Array) -> tuple[Array, Array, Array]:
    """For runs laid end to end: where each starts, and each item's run and place in it."""
    first = np.concatenate([[0], lengths.cumsum()])
    owner = np.repeat(np.arange(len(lengths)), lengths)
    return first, owner, np.arange(len(owner)) - first[owner]


def _start_chain(frame: Frame, mixture: Mixture, field: Float32, seed: int) -> Chain:
    chain = Chain(
        mixture,
        fixed_field=field.copy(),
        field=field,
        offers=frame.points.no_labels(),
        labels=frame.points.no_labels(),
        moving=np.empty(field.size + 1, np.uint8),
        horizon=np.array([4]),
        stream=new_stream(seed),
    )
    offer_predictive(frame, chain)
    return chain


def _run(frame: Frame, chain: Chain, sweeps: int | None, valid: int) -> tuple[Array, Float32, int]:
    """Return the movers of each kept round, each slot's mean chance, and the inexact draws."""
    inexact = run_rounds(frame, chain, np.zeros_like(chain.field), np.empty(BURN_IN, np.int64))
    chances = np.zeros_like(chain.field)
    movers = np.empty(sweeps or MOST_ROUNDS, np.int64)
    done = sweeps or FEWEST_ROUNDS
    inexact += run_rounds(frame, chain, chances, movers[:done])
    while done < len(movers) and not _precise(movers[:done] / valid):
        inexact += run_rounds(frame, chain, chances, movers[done : done + 2])
        done += 2
    return movers[:done], chances / np.float32(done), inexact


def _precise(draws: Float64) -> bool:
    error = draws.std(ddof=1) / np.sqrt(len(draws))
    return bool(error <= RELATIVE_ERROR * draws.mean() + ABSOLUTE_ERROR)
