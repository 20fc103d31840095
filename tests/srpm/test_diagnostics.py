import numpy as np
import pytest
from scipy.signal import lfilter

from srpm.diagnostics import diagnose

NOISE = np.random.default_rng(0).normal(size=(4, 5000))


@pytest.mark.parametrize("memory", [0.0, 0.5, 0.9])
def test_the_sample_size_of_an_autoregression(memory):
    found = diagnose(lfilter([1], [1, -memory], NOISE))
    assert found.effective_sample_size == pytest.approx(
        20_000 * (1 - memory) / (1 + memory), rel=0.2
    )
    assert found.r_hat < 1.01


@pytest.mark.parametrize("offset", [np.arange(4)[:, None], np.linspace(0, 4, 5000)])
def test_chains_that_disagree_or_drift_are_found_out(offset):
    found = diagnose(NOISE + offset)
    assert found.r_hat > 1.2
    assert found.effective_sample_size < 20


def test_constant_and_short_chains():
    assert diagnose(np.zeros((2, 10))) == (20, 1)
    assert np.isnan(diagnose(NOISE[:, :3])).all()
