import itertools
from collections import Counter

import numpy as np
import pytest
from scipy import ndimage

from srpm import sampler
from srpm.kernels import move_rounds
from srpm.sampler import Areas, priors_of, sample_moves
from tests.naive.monte_carlo import AGREES, DISAGREES, discrepancy, with_planted_error

AMPLITUDES = np.float32([[[0.7, 0.55, 0.3], [0.5, 0.4, 0.45]]])
ODDS = np.float32([[[0.5, 0, 0], [0, -0.4, 0]]])
STAY_WEIGHT = 0.15


def exact_movers(areas):
    """The posterior of the count of movers, with each area's means and variance integrated out."""
    weights, opened = Counter(), areas.log_odds > -np.inf
    priors = priors_of(np.bincount(areas.labels[opened]), areas.stay_weight)
    for bits in itertools.product((0, 1), repeat=int(opened.sum())):
        moved = np.zeros(opened.shape, int)
        moved[opened] = bits
        apart = sum(np.count_nonzero(np.diff(moved, axis=axis)) for axis in range(3))
        log = areas.log_odds[moved == 1].sum() - 2 * sampler.FLAT_COUPLING * apart
        for area, (*means, variance, nu) in enumerate(priors):
            inside, scatter = opened & (areas.labels == area), nu * variance
            for side in (0, 1):
                values, (mean, kappa) = (
                    areas.amplitudes[inside & (moved == side)],
                    means[2 * side :][:2],
                )
                total, weight = kappa * mean + values.sum(), kappa + len(values)
                scatter += kappa * mean**2 + np.square(values).sum() - total**2 / weight
                log -= np.log(weight) / 2
            log -= (nu + inside.sum()) / 2 * np.log(scatter)
        weights[sum(bits)] += np.exp(log)
    return weights


def designs():
    one = np.zeros(ODDS.shape, int)
    settled = np.where([[[0, 0, 0], [0, 0, 1]]], np.float32(-np.inf), ODDS)
    two = np.array([[[0, 0, 1], [0, 1, 1]]])
    return [
        Areas(labels, AMPLITUDES, odds, STAY_WEIGHT)
        for labels, odds in ((one, ODDS), (two, settled))
    ]


def error_of(areas):
    movers = sample_moves(areas, seed=1, sweeps=40_000).movers
    return discrepancy(movers.astype(int).tolist(), exact_movers(areas))


@pytest.fixture(autouse=True)
def wide_clusters(monkeypatch):
    """So that every state is visited."""
    monkeypatch.setattr(sampler, "PRIOR_DEVIATION", 0.4)


@pytest.mark.parametrize("areas", designs())
def test_the_draws_follow_the_exact_posterior(areas):
    assert error_of(areas) < AGREES


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("(2 * gamma(stream, nu / 2))", "gamma(stream, nu / 2)"),
        ("normal(stream) * np.sqrt", "0 * np.sqrt"),
        ("(own), ratio, 0.0)", "(own), ratio / 2, 0.0)"),
    ],
)
def test_a_broken_sampler_is_seen(monkeypatch, right, wrong):
    broken = with_planted_error(move_rounds, right, wrong)
    monkeypatch.setattr(sampler, "run_rounds", broken.run_rounds)
    assert error_of(designs()[0]) > DISAGREES


def test_the_sampler_beats_any_threshold_on_noisy_amplitudes(monkeypatch):
    monkeypatch.undo()
    random, truth = np.random.default_rng(0), np.zeros((1, 64, 64), bool)
    truth[:, 16:40, 20:50] = True
    amplitudes = np.abs(
        ndimage.gaussian_filter(1.0 * truth, 1) + random.normal(0, 0.4, truth.shape)
    )
    amplitudes = np.float32(amplitudes / amplitudes.max())
    areas = Areas(np.zeros(truth.shape, int), amplitudes, np.zeros_like(amplitudes), 0.0)
    wrong = np.mean((sample_moves(areas, seed=0).probability > 0.5) != truth)
    assert wrong < min(np.mean((amplitudes > cut) != truth) for cut in np.linspace(0, 1, 50)) * 0.75


def test_settled_and_invalid_sites_never_move_and_a_halo_is_not_counted():
    odds = np.zeros((1, 12, 12), np.float32)
    odds[:, 0], odds[:, 1] = np.nan, -np.inf
    areas, counted = Areas(np.zeros(odds.shape, int), np.ones_like(odds), odds, 1.0), odds > -1
    counted[:, 7:] = False
    moves = sample_moves(areas, seed=0, counted=counted)
    assert np.isnan(moves.probability[:, 0]).all()
    assert not moves.probability[:, 1].any()
    assert moves.movers.mean() == pytest.approx(5 * 12, abs=3)
