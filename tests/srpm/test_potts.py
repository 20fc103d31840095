import itertools

import numpy as np
import pytest

from srpm.kernels.potts import sweep_potts
from srpm.potts import Potts
from tests.naive.monte_carlo import AGREES, discrepancy


def test_sweeps_keep_the_potts_distribution():
    random, states, seen = np.random.default_rng(0), np.zeros((2, 2), int), []
    for _ in range(20_000):
        sweep_potts(states, 3, 0.6, random.random((2, 2)))
        seen.append(tuple(states.ravel().tolist()))
    # On a 2 × 2 grid every pixel is among the eight neighbours of every other.
    exact = {
        state: np.exp(0.6 * sum(one == other for one, other in itertools.combinations(state, 2)))
        for state in itertools.product(range(3), repeat=4)
    }
    assert discrepancy(seen, exact) < AGREES


def test_a_set_is_as_described():
    images = Potts().simulate(0)
    assert len(np.unique(images.states)) == 46
    assert np.std(images[:3], axis=(1, 2)) == pytest.approx(1)
    assert np.mean(images.reference * images.similar) == pytest.approx(0.99, abs=0.002)
    assert np.mean(images.states != images.different_states) > 0.5
    assert np.array_equal(Potts().simulate(0).different, images.different)
