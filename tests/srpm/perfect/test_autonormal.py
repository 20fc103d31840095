import itertools

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import srpm
from srpm.kernels import autonormal as kernels
from srpm.perfect import autonormal
from srpm.perfect.autonormal import Autonormal, Block, sweep_keys
from tests.naive.lattices import autonormal_weights
from tests.naive.monte_carlo import AGREES, DISAGREES, discrepancy, with_planted_error

NEAR_EDGES = np.array([[0.02, 0.97]])

truncated_quantile = numba.njit(kernels.truncated_quantile)


def error_of(draws, observed, beta, kappa, bins):
    steps = int(3e6 ** (1 / observed.size)) // bins
    cells = (draws.reshape(len(draws), -1) * bins).astype(int)
    exact = autonormal_weights(observed, beta, kappa, bins, steps)
    return discrepancy(map(tuple, cells.tolist()), exact)


def stressed_error():
    """With one sweep of each kind and wide proposals, most draws rest on the delicate steps."""
    stressed = Autonormal(NEAR_EDGES, 1.0, 0.15)
    stressed.block = Block(1, 1)
    stressed.posterior.reach[:] = 0.4
    keys = sweep_keys(0)
    draws = np.array([stressed.image(stressed.draw(keys, 10_000)) for _ in range(20_000)])
    return error_of(draws, NEAR_EDGES, 1.0, 0.15, bins=5)


@pytest.mark.parametrize(
    ("observed", "beta", "kappa", "bins"),
    [
        (NEAR_EDGES, 4.0, 0.05, 8),
        (np.array([[-0.1, 0.0]]), 30.0, 0.004, 40),
        (np.array([1.0, 1.2, 0.9]), 10.0, 0.01, 12),
        (np.array([[0.0, 0.3], [0.6, 1.0]]), 4.0, 0.05, 4),
    ],
)
def test_draws_match_quadrature(observed, beta, kappa, bins):
    draws = srpm.sample_autonormal(observed, beta=beta, kappa=kappa, draws=8000, seed=2)
    assert error_of(draws, observed, beta, kappa, bins) < AGREES


def test_far_from_the_bounds_draws_are_gaussian():
    observed, beta, kappa = np.array([0.4, 0.45, 0.6]), 2000.0, 4e-4
    precision = 2 * beta * np.array([[1, -1, 0], [-1, 2, -1], [0, -1, 1]]) + np.eye(3) / kappa
    draws = srpm.sample_autonormal(observed, beta=beta, kappa=kappa, draws=3000)
    standard = (draws - np.linalg.solve(precision, observed / kappa)) @ np.linalg.cholesky(
        precision
    )
    for axis in standard.T:
        assert stats.kstest(axis, stats.norm.cdf).pvalue > 1e-4


def test_draws_are_exact_when_blocks_often_fail():
    assert stressed_error() < AGREES


@pytest.mark.parametrize(
    ("right", "wrong"),
    [("math.log(hastings /", "math.log(1 /"), ("margin = log_ratio", "margin = -log_ratio")],
    ids=["dropped Hastings ratio", "wrong sign"],
)
def test_a_planted_error_is_caught(monkeypatch, right, wrong):
    planted = with_planted_error(kernels, right, wrong)
    monkeypatch.setattr(autonormal, "metropolis_sweep", planted.metropolis_sweep)
    assert stressed_error() > DISAGREES


def agreement_with_the_far_past(kind):
    """How often a draw is where a chain ends that starts 100 blocks back with the same numbers."""
    model = kind(NEAR_EDGES, 1.0, 0.15)
    model.block = Block(1, 1)
    model.posterior.reach[:] = 0.4
    agreed = []
    for keys in np.random.default_rng(0).integers(2**63, size=(100, 100, 2)):
        state = np.zeros((1, model.valid.size))
        for block_keys in keys[::-1].tolist():
            model.run_block(state, block_keys, lambda: None)
        agreed.append(
            np.array_equal(model.draw(itertools.cycle(keys.ravel().tolist()), 200), state)
        )
    return np.mean(agreed)


def test_going_further_back_reuses_the_same_numbers():
    assert agreement_with_the_far_past(Autonormal) == 1


def test_fresh_numbers_on_restart_are_caught():
    wrong = "failed.append([next(keys) for _ in block_keys])"
    planted = with_planted_error(autonormal, "failed.append(block_keys)", wrong)
    assert agreement_with_the_far_past(planted.Autonormal) < 0.7


def test_a_block_that_succeeds_sends_every_state_to_the_same_image():
    random = np.random.default_rng(0)
    model = Autonormal(random.random((3, 3)), 2.0, 0.05)
    model.block = Block(3, 3)
    sites, successes = model.posterior.sites, 0
    for _ in range(300):
        keys = random.integers(2**63, size=5).tolist()
        chains = np.zeros((2, model.valid.size))
        chains[1, sites] = 1
        if model.run_block(chains, keys, lambda: None) and np.array_equal(*chains):
            successes += 1
            between = np.zeros((1, model.valid.size))
            between[0, sites] = random.random(9)
            model.run_block(between, keys, lambda: None)
            assert np.array_equal(between[0], chains[0])
    assert 20 < successes < 280


@settings(derandomize=True, deadline=None)
@given(st.floats(-0.5, 1.5), st.floats(0.02, 5), st.floats(1e-6, 1 - 1e-6))
def test_the_quantile_is_scipys(mean, deviation, chance):
    exact = stats.truncnorm(-mean / deviation, (1 - mean) / deviation, mean, deviation).ppf(chance)
    assert truncated_quantile(mean, deviation, chance) == pytest.approx(exact, abs=1e-8)


def test_nan_pixels_are_out_of_the_graph():
    draws = srpm.sample_autonormal([0.1, np.nan, 0.9], beta=50, kappa=0.01, draws=2000)
    assert np.isnan(draws[:, 1]).all()
    assert stats.kstest(draws[:, 0], stats.truncnorm(-1, 9, 0.1, 0.1).cdf).pvalue > 1e-3


def test_too_much_work_is_an_error():
    with pytest.raises(srpm.CoalescenceError, match="lower beta"):
        srpm.sample_autonormal(np.zeros((50, 50)), beta=1e7, kappa=1)


def test_an_image_on_another_scale_is_refused():
    with pytest.raises(ValueError, match=r"scale it to \[0, 1\]"):
        srpm.sample_autonormal([[0, 255]], beta=1, kappa=0.01)
