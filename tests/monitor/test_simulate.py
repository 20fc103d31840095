import numpy as np
import pytest
from scipy import stats

from monitor.simulate import Conditions, Defect, LineCamera


def residuals(camera, count, *defects):
    return np.array([frame.values - camera.scene for frame in camera.frames(count, *defects)])


def test_a_seed_fixes_the_frames():
    conditions = Conditions(33, 50, channels=3, shake=2, flicker=0.05)
    first, again, other = (LineCamera(conditions, seed).shoot().values for seed in (1, 1, 2))
    assert first.shape == (33, 50, 3) and first.dtype == np.uint8 and first.flags.c_contiguous
    assert (first == again).all() and (first != other).any()


@pytest.mark.parametrize(("heavy_tails", "correlation"), [(False, 0.0), (True, 0.0), (False, 0.8)])
def test_noise_is_as_asked(heavy_tails, correlation):
    camera = LineCamera(Conditions(48, 48, heavy_tails=heavy_tails, correlation=correlation))
    noise = residuals(camera, 60)
    assert noise.std() == pytest.approx(4, rel=0.07)
    assert (stats.kurtosis(noise, axis=None) > 3) == heavy_tails
    assert (noise[1:] * noise[:-1]).mean() / noise.var() == pytest.approx(correlation, abs=0.02)


def test_a_defect_has_its_contrast_in_its_box_and_nowhere_else():
    mean = residuals(LineCamera(Conditions(48, 48)), 100, Defect(10, 20, 6, 12, -2)).mean(axis=0)
    expected = np.zeros_like(mean)
    expected[10:16, 20:32] = -8
    assert abs(mean - expected).max() < 2
