import numpy as np
import pytest

import srpm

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
