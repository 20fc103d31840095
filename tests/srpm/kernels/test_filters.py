import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from srpm.kernels.least_squares import normal_equations, solve_symmetric
from srpm.kernels.neighbourhood import blur, dilate, erode
from srpm.kernels.pooling import bound_residuals, level_maxima, pool
from srpm.kernels.pyramid import enlarge, halve, smooth
from srpm.kernels.quantile import rough_quantile
from srpm.kernels.whiten import CHUNK, add_moments, factorise, whiten
from tests.naive import filters as naive

grids = st.tuples(st.integers(1, 4), st.integers(1, 13), st.integers(1, 40))


def noise(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


@given(grids)
def test_halving_and_smoothing(grid):
    planes = noise(2, *grid)
    assert_allclose(halve(planes), naive.halve(planes), atol=1e-5)
    assert_allclose(smooth(planes), naive.box_mean(planes, 1), atol=1e-5)


@given(grids)
def test_enlarging(grid):
    planes = halve(noise(2, *grid))
    assert_allclose(enlarge(planes, grid), naive.enlarge(planes, grid), atol=1e-5)


@given(grids, st.integers(0, 4))
def test_neighbourhoods(grid, reach):
    values = noise(*grid)
    assert_array_equal(dilate(values, reach), naive.box_maximum(values, reach))
    assert_array_equal(erode(values, reach), -naive.box_maximum(-values, reach))
    assert_allclose(
        blur(values, reach), naive.box_mean(naive.box_mean(values, reach), reach), atol=1e-5
    )


@given(grids)
def test_pooling_lays_levels_end_to_end(grid):
    levels = [naive.halve(noise(3, *grid))]
    levels.append(naive.halve(levels[0]))
    cells, windows = pool(noise(3, *grid), 2, levels[0][0].size + levels[1][0].size)
    assert_allclose(cells, np.hstack([level.reshape(3, -1) for level in levels]), atol=1e-5)
    expected = [naive.box_mean(level, 1).reshape(3, -1) for level in levels]
    assert_allclose(windows, np.hstack(expected), atol=1e-5)


def test_level_maxima_stop_at_zero():
    values = np.float32([1, 5, -7, -2, -1, 3])
    assert level_maxima(values, np.array([3, 5, 6])).tolist() == [5, 0, 3]


@given(st.integers(1, 6), st.sampled_from([1, 7, CHUNK, 2 * CHUNK + 5]))
def test_whitening(channels, sites):
    roots = noise(sites, channels, channels + 3)
    covariances = roots @ roots.transpose(0, 2, 1) + np.eye(channels, dtype=np.float32)
    packed = np.ascontiguousarray(covariances[:, *np.tril_indices(channels)].T)
    values, mean = noise(2, channels, sites)
    expected = naive.whiten(values, mean, covariances)
    residuals, factor = np.empty_like(values), factorise(packed, channels)
    assert_allclose(whiten(values, mean, factor, residuals), (expected**2).sum(axis=0), rtol=1e-3)
    assert_allclose(residuals, expected, atol=1e-4)
    scratch = np.empty((channels, CHUNK), np.float32)
    assert_allclose(whiten(values, mean, factor, scratch), (expected**2).sum(axis=0), rtol=1e-3)


def test_moments_leave_out_invalid_sites():
    frames, centre = noise(9, 2, CHUNK + 3), noise(2, CHUNK + 3)
    frames[::2, :, 5] = np.nan
    count, sums, products = (np.zeros((*rows, CHUNK + 3), np.float32) for rows in ((), (2,), (3,)))
    for frame in frames:
        add_moments(frame, centre, count, sums, products)
    offsets = frames - centre
    assert_array_equal(count, np.isfinite(frames[:, 0]).sum(axis=0))
    assert_allclose(sums, np.nansum(offsets, axis=0), atol=1e-4)
    assert_allclose(
        products, np.nansum(offsets[:, [0, 1, 1]] * offsets[:, [0, 0, 1]], axis=0), atol=1e-4
    )


def test_residuals_are_cut_and_invalid_ones_are_zero():
    residuals = np.float32([[6, 60, np.nan], [8, 80, np.nan], [0, 0, 0]])
    bound_residuals(residuals, (residuals**2).sum(axis=0), 10.0, 100.0, 4.0)
    assert_allclose(residuals, [[3, 6, 0], [4, 8, 0], [12.5, 100, 0]], rtol=1e-5)


@given(st.floats(0.05, 0.95), st.integers(-6, 6))
def test_rough_quantile(share, power):
    values = np.exp(noise(501)) * np.float32(10.0**power)
    expected = np.quantile(values, share, method="inverted_cdf")
    assert_allclose(
        rough_quantile(np.append(values, np.float32([np.nan] * 90)), share), expected, rtol=2e-3
    )


@given(st.integers(1, 7))
def test_weighted_least_squares(terms):
    design, (target, weights) = noise(terms, 200), np.abs(noise(2, 200))
    expected = np.linalg.lstsq((design * weights**0.5).T, target * weights**0.5)[0]
    assert_allclose(
        solve_symmetric(*normal_equations(design, weights, target)), expected, atol=1e-4
    )
