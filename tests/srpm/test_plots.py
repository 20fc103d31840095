import io
from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.stats import norm

from srpm import plots
from srpm.niw import Niw
from srpm.roc import roc_curve


@pytest.fixture
def axes():
    figure = Figure()
    yield figure.subplots()
    figure.savefig(io.BytesIO())


def test_an_ellipse_has_its_knots_place_and_its_bandwidths_axes(axes):
    location = Niw.diagonal(np.array([[10.0, 30.0]]), 1, 1, np.array([1.0, 25.0]))
    plots.plot_clusters(axes, SimpleNamespace(location=location), np.zeros((20, 60)))
    ellipses = axes.collections[0]
    assert ellipses.get_offsets().tolist() == [[30, 10]]
    shape = ellipses.get_widths()[0], ellipses.get_heights()[0], ellipses.get_angles()[0] % 180
    assert shape == pytest.approx((4, 20, 90))


@pytest.mark.parametrize("draws", [np.zeros(6), np.linspace(0.1, 0.3, 50)])
def test_the_posterior_is_a_density(axes, draws):
    plots.plot_posterior(axes, draws)
    assert sum(bar.get_width() * bar.get_height() for bar in axes.containers[0]) == pytest.approx(1)


def test_the_probability_falls_at_each_draw(axes):
    plots.plot_probability_above(axes, np.array([0.4, 0.2]))
    assert axes.lines[0].get_xydata().tolist() == [[0, 1], [0.2, 0.5], [0.4, 0], [0.5, 0]]


def test_the_roc_band_holds_the_true_curve(axes):
    scores = np.random.default_rng(0).normal([[0], [1]], size=(2, 400))
    roc = roc_curve(*scores)
    truth = norm.cdf(1 + norm.ppf(roc.false_positive_rate))
    assert np.mean((roc.low <= truth) & (truth <= roc.high)) > 0.8
    assert np.mean(roc.high - roc.low) < 0.15
    plots.plot_roc(axes, {"shifted": scores})
    assert np.array_equal(axes.lines[0].get_ydata(), roc.sensitivity)
