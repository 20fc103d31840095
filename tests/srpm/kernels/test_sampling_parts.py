"""The small kernels that the samplers are built from."""

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from srpm.kernels import elementary, random
from srpm.kernels.allocate import relabel
from srpm.kernels.conjugate import draw_gaussian
from srpm.kernels.partition import least_squares_draw
from srpm.kernels.simd import LANES, load, store
from srpm.mixture import Mixture, Points
from srpm.niw import Niw
from tests.naive.partitions import Belief, dahl_losses

quick = settings(derandomize=True, deadline=None, max_examples=30)


@numba.njit
def exp_and_log(powers, positives):
    for row in range(len(powers)):
        store(powers, row, elementary.exp(load(powers, row)))
        store(positives, row, elementary.log(load(positives, row)))


@numba.njit
def variates(stream, shape, rows):
    uniforms, others = np.empty((rows, LANES), np.float32), np.empty((2, rows * LANES))
    for row in range(rows):
        store(uniforms, row, random.uniform_lanes(stream[0], row))
    for index in range(rows * LANES):
        others[0, index], others[1, index] = random.normal(stream), random.gamma(stream, shape)
    return uniforms, others


def test_exp_and_log_are_good_to_float32():
    powers = np.linspace(-80, 80, 100 * LANES, dtype=np.float32).reshape(-1, LANES)
    exps, logs = powers.copy(), np.exp(powers)
    exp_and_log(exps, logs)
    # Without fused multiply-add, the error grows with the power, as its own rounding does.
    assert np.allclose(exps, np.exp(powers.astype(float)), rtol=1e-6 + 1e-7 * abs(powers), atol=0)
    assert np.allclose(logs, powers, rtol=3e-7, atol=3e-7)


@pytest.mark.parametrize("shape", [0.03, 0.5, 1.0, 7.5, 3000.0])
def test_variates_have_their_distributions(shape):
    uniforms, (normals, gammas) = variates(random.new_stream(int(100 * shape)), shape, 2000)
    for draws, law in (
        (uniforms, stats.uniform),
        (normals, stats.norm),
        (gammas, stats.gamma(shape)),
    ):
        assert stats.kstest(draws.ravel(), law.cdf).pvalue > 1e-4
    assert np.abs(np.corrcoef(uniforms.T) - np.eye(LANES)).max() < 5 / np.sqrt(2000)


def test_normals_have_their_tails():
    normals = variates(random.new_stream(0), 1.0, 60_000)[1][0]
    edges = [-np.inf, -4, -random.TAIL, *np.linspace(-3.4, 3.4, 69), random.TAIL, 4, np.inf]
    expected = np.diff(stats.norm.cdf(edges)) * len(normals)
    assert stats.chisquare(np.histogram(normals, edges)[0], expected).pvalue > 1e-4


def random_belief(generator, dimensions):
    root = generator.normal(size=(dimensions, dimensions + 2))
    return Belief(generator.normal(size=dimensions), 0.7, dimensions + 3.0, root @ root.T)


def mixture_of(belief, copies):
    niw = Niw(*map(np.array, zip(*[belief] * copies, strict=True)))
    return Mixture.of(niw.to_gaussians(), niw.to_gaussians(), np.ones(copies))


@quick
@given(st.integers(1, 5), st.integers(1, 150), st.integers(0, 1000))
def test_relabelling_gives_the_conjugate_update(dimensions, count, seed):
    generator = np.random.default_rng(seed)
    belief = random_belief(generator, dimensions)
    rows = generator.normal(size=(count, dimensions)).astype(np.float32)
    points, mixture = Points.pack(rows, rows), mixture_of(belief, 2)
    labels = points.no_labels()
    for _ in range(3):
        relabel(points, mixture, labels, generator.integers(-1, 2, labels.shape, np.int32))
    inside = rows[labels.ravel()[:count] == 1]
    for row in inside:
        belief = belief.after(row)
    assert mixture.members[1] == len(inside)
    for found, expected in zip(Niw.from_gaussians(mixture.intensity), belief, strict=True):
        assert np.allclose(found[1], expected)


@pytest.mark.parametrize("dimensions", [1, 2, 5])
def test_gaussians_are_drawn_from_the_niw(dimensions):
    generator = np.random.default_rng(0)
    belief = random_belief(generator, dimensions)
    mixture = mixture_of(belief, 20_000)
    stream, work = random.new_stream(0), np.empty((dimensions + 2, dimensions + 2))
    draw = numba.njit(draw_gaussian)
    for cluster in range(20_000):
        draw(mixture.intensity, cluster, stream, work)
    shift, root = np.split(mixture.intensity.whitening.astype(float), [1], axis=2)
    direction = generator.normal(size=dimensions)
    ratio = direction @ np.linalg.inv(belief.scale) @ direction
    laws = [
        (np.square(root @ direction).sum(axis=1) / ratio, stats.chi2(belief.nu)),
        ((root @ belief.mean + shift[..., 0]).ravel() * np.sqrt(belief.kappa), stats.norm),
    ]
    for draws, law in laws:
        assert stats.kstest(draws, law.cdf).pvalue > 1e-4


@quick
@given(st.integers(1, 9), st.integers(1, 30), st.integers(0, 1000))
def test_dahls_estimate_has_the_least_loss(count, points, seed):
    draws = np.random.default_rng(seed).integers(0, 4, (count, points), np.int32)
    losses = dahl_losses(draws)
    assert losses[least_squares_draw(draws, 4)] == pytest.approx(losses.min())
