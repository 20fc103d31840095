"""The default model's samplers against enumeration."""

import itertools

import numpy as np
import pytest

from srpm import moves
from srpm.clusters import Clusters
from srpm.kernels import move_rounds, tile_gibbs
from srpm.kernels.random import new_stream
from srpm.mixture import Mixture, Points
from srpm.niw import Niw
from srpm.tiles import tiled_lattice
from tests.naive.lattices import roughness
from tests.naive.monte_carlo import AGREES, DISAGREES, discrepancy, with_planted_error
from tests.naive.partitions import Belief, canonical, labellings, tile_weight

COUPLING = 0.25
SIZES = [2.0, 1.0]
KNOWN = [
    (
        Belief(np.array([0.2, 0.4]), 1.5, 5.0, np.array([[3.0, 0.5], [0.5, 2.0]])),
        Belief(np.array([10.0, 20.0]), 2.0, 5.0, np.array([[8.0, 3.0], [3.0, 6.0]])),
    ),
    (
        Belief(np.array([0.8, 1.3]), 1.0, 4.0, np.array([[2.0, 0.0], [0.0, 3.0]])),
        Belief(np.array([13.0, 21.0]), 1.0, 4.5, np.array([[5.0, -1.0], [-1.0, 7.0]])),
    ),
]
LOG_ODDS = np.array([[0.8, -0.3, -np.inf], [0.2, 1.0, np.nan]])
VALUES = np.array([[[10.5, 12, 0], [16, 17, 0]], [[20.5, 21, 0], [19, 18.5, 0]]], np.float32)
OPEN = np.isfinite(LOG_ODDS)


def stacked(beliefs):
    return Niw(*map(np.array, zip(*beliefs, strict=True)))


CLUSTERS = Clusters(
    np.array([1, 2, 3]), np.zeros(2, int), np.array(SIZES), *map(stacked, zip(*KNOWN, strict=True))
)


def spare_beliefs():
    """The documented prior of a new cluster, from the tile's pooled mean and variance."""
    middle, centre = (np.average([each[part].mean for each in KNOWN], 0, SIZES) for part in (0, 1))
    parts = [np.diag(like.scale) / like.nu + (like.mean - centre) ** 2 for _, like in KNOWN]
    return (
        Belief(middle, 0.5, 8.0, 8 * 8.0**2 * np.eye(2)),
        Belief(centre, 0.01, 4.0, 3 * np.diag(np.average(parts, 0, SIZES))),
    )


@pytest.fixture(scope="module")
def exact():
    """The weight of the four open sites' labels, with −1 for a stay."""
    beliefs = [*KNOWN, spare_beliefs()]
    joint = tile_weight(np.argwhere(OPEN), VALUES[:, OPEN].T, beliefs, SIZES, 1.0, 3)
    predictive = np.array(
        [sum(joint(np.where(alone, name, -1).tolist()) for name in range(3)) for alone in np.eye(4)]
    )
    stay_weight = predictive * np.exp(-LOG_ODDS[OPEN])

    def weight(labels):
        moving = np.where(np.isnan(LOG_ODDS), np.nan, 0)
        moving[OPEN] = np.array(labels) >= 0
        ising = np.exp(-2 * COUPLING * roughness(moving))
        return ising * stay_weight[moving[OPEN] == 0].prod() * joint(labels)

    states = {canonical(labels, 2) for labels in itertools.product(range(-1, 5), repeat=4)}
    return {labels: weight(labels) for labels in states}


def sample(sweeps):
    return moves.sample_moves(
        CLUSTERS, VALUES[:, None], LOG_ODDS[None], seed=0, sweeps=sweeps, coupling=COUPLING
    )


def labels_of_rounds(monkeypatch, kernels, count=30_000):
    _, lanes = tiled_lattice((1, 2, 3))[0].locate(np.argwhere(OPEN[None]))
    seen = []

    def record(frame, chain, probability, movers):
        for _ in movers:
            kernels.run_rounds(frame, chain, probability, np.empty(5, int))
            seen.append(canonical(chain.labels[0, lanes].tolist(), 2))
        return 0

    monkeypatch.setattr(moves, "run_rounds", record)
    sample(count)
    return seen[-count:]


def test_moves_and_labels_match_enumeration(monkeypatch, exact):
    assert discrepancy(labels_of_rounds(monkeypatch, move_rounds), exact) < AGREES


def test_a_wrong_sign_is_caught(monkeypatch, exact):
    planted = with_planted_error(move_rounds, "- greatest - log(total)", "- greatest + log(total)")
    assert discrepancy(labels_of_rounds(monkeypatch, planted), exact) > DISAGREES


def test_psi_and_the_map_match_enumeration(exact):
    moving, weights = np.array(list(exact)) >= 0, list(exact.values())
    result = sample(300_000)
    counts = dict(enumerate(np.bincount(moving.sum(axis=1), weights)))
    assert discrepancy(np.rint(5 * result.draws).astype(int), counts) < AGREES
    assert result.probability[0, OPEN] == pytest.approx(np.average(moving, 0, weights), abs=0.02)
    assert result.inexact_draws == 0


@pytest.mark.parametrize("planted", [False, True])
def test_a_tiles_fit_matches_enumeration_unless_an_error_is_planted(planted):
    locations, values = np.argwhere(OPEN), np.array([[10, 20], [11, 22], [13, 19], [8, 21.0]])
    joint = tile_weight(locations, values, [KNOWN[0]], [], 1.0, 4)
    location, intensity = (stacked([belief] * 4).to_gaussians() for belief in KNOWN[0])
    points, draws = Points.pack(locations, values), np.empty((50_000, 1, 64), np.int32)
    kernels = tile_gibbs
    if planted:
        kernels = with_planted_error(tile_gibbs, "cluster, log_density", "cluster, 2 * log_density")
    mixture = Mixture.of(location, intensity, np.full(4, 0.25))
    kernels.sweep_tile(points, mixture, points.no_labels(), new_stream(0), draws)
    exact = {labels: joint(labels) for labels in labellings(4)}
    error = discrepancy(map(canonical, draws[:, 0, :4].tolist()), exact)
    assert error > DISAGREES if planted else error < AGREES
