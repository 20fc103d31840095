import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from srpm.verdict import FAR_OUT, GoodScores, outliers


def scores(seed, count):
    return np.sort(np.random.default_rng(seed).gumbel(0.94, 0.05, count))


@given(st.integers(0, 99), st.integers(1, 300), st.integers(5, 10**6), st.floats(1, 1.2))
def test_the_limit_is_where_the_p_value_crosses(seed, count, rarity, margin):
    good = GoodScores(scores(seed, count), margin)
    assert good.p_value(good.limit(rarity)) == pytest.approx(1 / rarity)
    falling = [good.p_value(score) for score in np.linspace(0, 3, 200)]
    assert falling == sorted(falling, reverse=True)
    assert falling[0] == 1


@pytest.mark.parametrize("count", [20, 150])
def test_one_good_score_in_a_hundred_is_over_the_limit(count):
    later = scores(10**6, 50_000)
    rates = [np.mean(later > GoodScores(scores(seed, count)).limit(100)) for seed in range(300)]
    assert 0.005 < np.mean(rates) < 0.013


def test_up_to_a_tenth_are_outliers():
    good = scores(0, 100).clip(max=1.15)
    assert outliers(np.append(good, [3] * 9), FAR_OUT).sum() == 9
    assert not outliers(np.append(good, [3] * 20), FAR_OUT).any()
