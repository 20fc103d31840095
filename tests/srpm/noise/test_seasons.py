import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.simulated_pairs import scene
from srpm.noise.seasons import learn_seasons, light_of

FLOOR, ALL = np.array([1e-3]), np.s_[:, :]


@given(st.integers(1, 12), st.integers(0, 100))
@settings(max_examples=20)
def test_without_seasons_the_ground_is_the_median_of_the_valid_dates(count, seed):
    random = np.random.default_rng(seed)
    dates = random.normal(size=(count, 1, 1, 6, 7)).astype(np.float32)
    dates[random.random(dates.shape) < 0.3] = np.nan
    seasons = learn_seasons(dates, np.arange(count) * 5.0, FLOOR, np.ones(count, bool))
    expected = np.ma.median(np.ma.masked_invalid(dates), axis=0).filled(np.nan)
    np.testing.assert_allclose(seasons.on(100, ALL)[0], expected, atol=1e-5)


def test_a_year_of_dates_gives_each_day_its_own_ground():
    days = np.arange(0, 730, 20.0)
    wave = np.cos(2 * np.pi * days / 365.25).astype(np.float32)
    dates = np.tile(wave.reshape(-1, 1, 1, 1, 1), (1, 1, 1, 4, 4))
    dates[9] = 5  # Haze in summer.
    seasons = learn_seasons(dates, days, FLOOR, np.ones(len(days), bool))
    for day in (0, 100, 180, 360, 3652):
        expected = np.cos(2 * np.pi * day / 365.25)
        assert seasons.on(day, ALL)[0].mean() == pytest.approx(expected, abs=0.15)


def test_normalisation_is_not_dragged_by_the_change():
    random = np.random.default_rng(0)
    clean = scene(random, (120, 120))[None, None]
    before, after = (
        (values + random.normal(0, 2, clean.shape)).astype(np.float32)
        for values in (clean, 1.3 * clean - 12)
    )
    after[..., :36, :] += 70
    offset, gain = light_of(before, after, radar=False).terms[0, :2]
    assert gain == pytest.approx(1.3, abs=0.02)
    assert offset == pytest.approx(-12, abs=2)
