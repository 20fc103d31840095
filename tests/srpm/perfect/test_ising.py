import numpy as np
import pytest
from scipy import ndimage

import srpm
from srpm.kernels import ising as kernels
from srpm.perfect import ising
from tests.naive.lattices import ising_weights
from tests.naive.monte_carlo import AGREES, DISAGREES, discrepancy, with_planted_error

FIELD = np.array([[0.9, -0.4, 0.1], [-1.2, 0.3, 0.6]])


def error_of(field, beta, draws=30_000):
    states = srpm.sample_ising(field, beta=beta, draws=draws, seed=1).reshape(draws, -1)
    return discrepancy(map(tuple, states.tolist()), ising_weights(field, beta))


@pytest.mark.parametrize(
    ("field", "beta"),
    [
        (FIELD, 0.7),
        (FIELD, 0.0),
        (FIELD.ravel(), 1.5),
        (np.linspace(-1, 0.8, 9).reshape(3, 3), 1.0),
        (np.linspace(-1, 0.8, 8).reshape(2, 2, 2), 0.4),
    ],
)
def test_draws_match_enumeration(field, beta):
    assert error_of(field, beta) < AGREES


@pytest.mark.parametrize(
    ("shape", "corner"), [((70,), (61,)), ((9, 18), (7, 14)), ((5, 6, 9), (3, 3, 7))]
)
def test_sites_on_both_sides_of_a_patchs_edges_match_enumeration(shape, corner):
    inner = np.linspace(-1, 0.8, 8)[: 8 if len(shape) > 2 else 6]
    inner = inner.reshape({1: (6,), 2: (2, 3), 3: (2, 2, 2)}[len(shape)])
    window = tuple(map(slice, corner, np.add(corner, inner.shape)))
    # Sites that are surely 0 lie around them, and each lowers a neighbour's field by beta.
    field, beta = np.full(shape, -200.0), 0.5
    field[window] = 0
    field[window] = inner + beta * ndimage.laplace(field / -200, mode="nearest")[window]
    states = srpm.sample_ising(field, beta=beta, draws=20_000)[:, *window].reshape(20_000, -1)
    assert discrepancy(map(tuple, states.tolist()), ising_weights(inner, beta)) < AGREES


def test_a_wrong_sign_is_caught(monkeypatch):
    planted = with_planted_error(kernels, "+ count * graph.pull", "- count * graph.pull")
    monkeypatch.setattr(ising, "couple_from_past", planted.couple_from_past)
    assert error_of(FIELD, 0.7) > DISAGREES


def test_fresh_numbers_on_restart_are_caught(monkeypatch):
    right = "run_from_past(graph, chances, key, horizon, state)"
    planted = with_planted_error(kernels, right, right.replace("key", "random_bits(key, -horizon)"))
    monkeypatch.setattr(ising, "couple_from_past", planted.couple_from_past)
    assert error_of(np.array([2.0, -1.0]), 2.0) > DISAGREES


def test_the_first_horizon_does_not_change_a_draw(monkeypatch):
    field = np.random.default_rng(0).normal(size=(20, 30))
    usual = srpm.sample_ising(field, beta=0.6, draws=5)

    def from_far_back(graph, field, key, horizons, state):
        return kernels.couple_from_past(graph, field, key, (500, 500), state)

    monkeypatch.setattr(ising, "couple_from_past", from_far_back)
    assert np.array_equal(srpm.sample_ising(field, beta=0.6, draws=5), usual)


def test_a_large_grid_has_onsagers_share_of_agreeing_neighbours():
    # At coupling 0.3, neighbouring spins of the infinite lattice have correlation 0.3522.
    spins = 2 * srpm.sample_ising(np.zeros((150, 150)), beta=0.6, draws=20)[:, 8:-8, 8:-8] - 1
    assert np.mean(spins[:, 1:] * spins[:, :-1]) == pytest.approx(0.3522, abs=0.008)


def test_too_much_work_is_an_error():
    with pytest.raises(srpm.CoalescenceError, match="within 100 sweeps"):
        srpm.sample_ising(np.zeros((40, 40)), beta=3, max_sweeps=100)


@pytest.mark.parametrize(
    ("field", "beta", "cause"),
    [([np.nan], 1, "finite"), (FIELD, -1, "beta"), (np.zeros((2,) * 4), 1, "three axes")],
)
def test_bad_input_is_named(field, beta, cause):
    with pytest.raises(ValueError, match=cause):
        srpm.sample_ising(field, beta=beta)
