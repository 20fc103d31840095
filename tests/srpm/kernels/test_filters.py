import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from srpm.evidence.maps import bounds, halved_by_most, highest, resized
from srpm.kernels.components import components
from srpm.kernels.grain import CENTRE_AND_RING, grain_features
from srpm.kernels.least_squares import normal_equations, solve_symmetric
from srpm.kernels.neighbourhood import blur, close, dilate, erode
from srpm.kernels.pooling import level_maxima, pool
from srpm.kernels.pyramid import enlarge, halve, smooth
from srpm.kernels.quantile import quantile, rough_quantile
from srpm.prepare.planes import halved_grey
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
    cells = np.hstack([levels[0].reshape(3, -1), 0 * levels[1].reshape(3, -1)])
    windows = pool(cells, levels[0].shape[1:])
    assert_allclose(cells, np.hstack([level.reshape(3, -1) for level in levels]), atol=1e-5)
    expected = [naive.box_mean(level, 1).reshape(3, -1) for level in levels]
    assert_allclose(windows, np.hstack(expected), atol=1e-5)


def test_level_maxima_stop_at_zero():
    values = np.float32([[1, 5, -7, -2, -1, 3]])
    assert level_maxima(values, np.array([3, 5, 6])).tolist() == [[5, 0, 3]]


@given(st.integers(1, 4), st.integers(1, 9), st.integers(1, 300))
def test_grey_at_half_size(channels, rows, columns):
    planes = noise(channels, rows, columns)
    assert_allclose(halved_grey(planes), naive.halve(planes[:, None]).mean(axis=0)[0], atol=1e-5)


@given(st.integers(1, 45), st.integers(1, 140))
def test_grain_features(rows, columns):
    plane, weights, line_weights = noise(rows, columns), noise(len(CENTRE_AND_RING)), noise(16)
    plane[rows // 2, columns // 3] = np.nan
    surprise, activity, line = grain_features(plane, weights, line_weights)
    ring = np.full((9, 9), 1e-9)
    ring[*(CENTRE_AND_RING.T + 4)] = weights
    expected = ndimage.correlate(plane, ring, mode="constant", cval=np.nan)
    known = np.isfinite(expected)
    assert_allclose(surprise[known], expected[known], atol=1e-4)
    # Only diagonal neighbours of the invalid pixel do without it.
    assert np.isfinite(surprise[~known]).sum() <= 4
    assert_array_equal(np.isnan(activity), np.isnan(surprise))
    assert_allclose(line, naive.strongest_line(surprise, line_weights), rtol=1e-4)


@given(grids)
def test_the_most_at_half_size_and_over_levels(grid):
    values = noise(*grid)
    coarse = naive.box_maximum(values, 1)[::2, ::2, ::2].copy()
    assert_array_equal(halved_by_most(values), coarse)
    flat = np.concatenate([values.ravel(), coarse.ravel() - 1])
    expected = np.maximum(values, resized(coarse - 1, grid))
    assert_allclose(highest(flat, np.array([grid, coarse.shape])), expected, atol=1e-5)


@given(grids, st.floats(-1, 3))
def test_closing_a_mask_is_closing_its_values(grid, level):
    assert_array_equal(close(noise(*grid) > level, 2, 1), close(noise(*grid), 2, 1) > level)


@given(grids, st.floats(-1, 3), st.sampled_from([np.float16, np.float32]))
def test_bounds_and_components(grid, level, precision):
    values = noise(*grid).astype(precision)
    mask = values > level
    assert bounds(mask) == (ndimage.find_objects(mask.astype(int)) or [None])[0]
    labels, count = ndimage.label(mask, np.ones((3, 3, 3)) if len(mask) == 1 else None)
    counts, boxes, heights = components(mask, values)
    assert counts.tolist() == np.bincount(labels.ravel())[1:].tolist()
    assert boxes.tolist() == [
        [down.start, down.stop, across.start, across.stop]
        for _, down, across in ndimage.find_objects(labels)
    ]
    assert heights.tolist() == [values[labels == n + 1].max(initial=0) for n in range(count)]


@given(st.floats(0, 1), st.integers(1, 50))
def test_quantile(share, count):
    assert_allclose(
        quantile(noise(3, count), share), np.quantile(noise(3, count), share, 1), atol=1e-5
    )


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
