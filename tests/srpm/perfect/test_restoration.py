import numpy as np
import pytest

import srpm
from srpm.kernels import autonormal
from srpm.perfect import restoration
from tests.naive.monte_carlo import with_planted_error

ROWS, COLUMNS = np.indices((64, 64))
CLEAN = 0.5 + 0.2 * np.sin(ROWS / 7) * np.cos(COLUMNS / 9)


@pytest.mark.parametrize("noise", [0.02, 0.1])
def test_the_noise_is_found_and_mostly_removed(noise):
    noisy = np.random.default_rng(0).normal(CLEAN, noise)
    shares = []
    result = srpm.restore(noisy, progress=shares.append)
    assert result.kappa[0] == pytest.approx(noise**2, rel=0.2)
    assert np.std(result.mean - CLEAN) < noise / 2.5
    assert np.std((result.draw - result.mean) / result.deviation) == pytest.approx(1, abs=0.1)
    assert shares == sorted(shares)
    assert shares[-1] == 1


@pytest.mark.parametrize("planted", [False, True])
def test_averages_near_the_bounds_match_exact_draws_unless_values_are_clipped(monkeypatch, planted):
    if planted:
        right = "truncated_quantile(mean, posterior.deviation[index], uniform_at(bits, -1))"
        wrong = with_planted_error(autonormal, right, "min(max(value, 0.0), 1.0)")
        monkeypatch.setattr(restoration, "tallied_sweep", wrong.tallied_sweep)
    observed, model = np.array([[0.0, 0.1, 0.5], [0.02, 0.9, 1.0]]), {"beta": 2.0, "kappa": 0.03}
    draws = srpm.sample_autonormal(observed, draws=4000, **model)
    result = srpm.restore(observed, sweeps=20_000, **model)
    error = np.abs([result.mean - draws.mean(axis=0), result.deviation - draws.std(axis=0)]).max()
    assert error > 0.02 if planted else error < 0.01


def test_channels_and_gaps_keep_their_places():
    noisy = np.random.default_rng(0).normal([CLEAN, 1 - CLEAN], [[[0.02]], [[0.08]]])
    noisy[:, 5:9, 5:9] = np.nan
    result = srpm.restore(noisy, channel_axis=0, sweeps=20)
    assert np.array_equal(np.isnan(result.mean), np.isnan(noisy))
    assert result.kappa[1] > 9 * result.kappa[0]
    assert np.nanmax(np.abs(result.mean[0] - CLEAN)) < 0.05


@pytest.mark.parametrize("image", [np.zeros((9, 9)), np.eye(30), np.full((1, 1), 0.5)])
def test_an_image_without_noise_is_left_alone(image):
    assert np.allclose(srpm.restore(image).mean, image, atol=1e-3)
