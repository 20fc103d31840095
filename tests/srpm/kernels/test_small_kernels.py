import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from srpm.filters import box_mean, halve
from srpm.kernels.components import components
from srpm.kernels.least_squares import normal_equations, solve_symmetric
from srpm.kernels.linear import least_over_clusters, lowest_rows, transform, whitened_squares
from srpm.kernels.pooling import MOST_PLACES, cell_means, pooled_windows
from srpm.kernels.quantile import highest_at, quantile, rough_quantile
from srpm.kernels.residuals import residual_cells

grids = st.tuples(st.integers(1, 4), st.integers(1, 13), st.integers(1, 40))


def noise(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


@given(grids, st.floats(-1, 3))
def test_components(grid, level):
    mask = noise(*grid) > level
    labels = ndimage.label(mask, np.ones((3, 3, 3)) if len(mask) == 1 else None)[0]
    counts, boxes = components(mask)
    assert counts.tolist() == np.bincount(labels.ravel())[1:].tolist()
    assert boxes.tolist() == [
        [down.start, down.stop, across.start, across.stop]
        for _, down, across in ndimage.find_objects(labels)
    ]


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


@given(st.integers(1, 9), st.integers(1, 9), st.integers(1, 150))
def test_linear_maps_and_their_lowest_rows(outputs, dimensions, count):
    matrix, points = noise(outputs, dimensions + 1), noise(dimensions, count)
    mapped = transform(matrix, points)
    assert_allclose(mapped, matrix[:, :1] + matrix[:, 1:] @ points, atol=1e-4)
    most = min(outputs, 3)
    assert_array_equal(lowest_rows(mapped.copy(), most), np.argsort(mapped, axis=0)[:most])


@given(st.integers(1, 5), st.integers(3, 9), st.integers(1, 150))
def test_whitened_squares(clusters, dimensions, count):
    points, whitening = (
        noise(dimensions, count),
        np.tril(noise(clusters, dimensions, dimensions + 1), 1),
    )
    whitening[:, 2:, 1:3] = 0
    squares = np.square(whitening @ np.vstack([np.ones(count), points])).sum(axis=1)
    labels = np.random.default_rng(0).integers(clusters, size=(2, count), dtype=np.int32)
    expected = np.take_along_axis(squares, labels, 0)
    assert_allclose(whitened_squares(points, labels, whitening, 2), expected, rtol=1e-3)
    terms = np.abs(noise(clusters))
    bounds = np.array([0, len(terms)]), np.array([0, points.shape[1]])
    least = least_over_clusters(points[:2], points[2:], (whitening, terms, *bounds))
    assert_allclose(least, (squares + terms[:, None]).min(axis=0), rtol=1e-3)


@given(st.tuples(st.integers(1, 6), st.integers(1, 9), st.integers(1, 70)), st.integers(1, 4))
def test_residuals_are_bounded_and_summed_in_cells(grid, channels):
    planes, mean, rotation = (
        3 * noise(channels, *grid),
        noise(*grid, channels).T.copy(),
        noise(channels, channels),
    )
    mean = mean.reshape(planes.shape)
    gain = 0.5 + np.abs(mean)
    planes[:, planes[0] > 4] = np.nan
    cells, valid = residual_cells(planes, rotation, mean, gain, channels, 2.0, 1.5)
    cells = np.moveaxis(cells, 0, -1)
    residuals = np.nan_to_num((np.tensordot(rotation, planes, 1) - mean) * gain / 1.5)
    squares, seen = np.square(residuals).sum(axis=0), np.isfinite(planes[0])
    over = np.maximum(squares / 4, 1)
    sites = np.stack(
        [*residuals / np.sqrt(over), np.minimum(squares, 4) + 4 * np.log(over), seen], -1
    )
    deep, expected = 4 if grid[0] > 1 else 1, np.zeros(cells.shape)
    z, y, x = np.indices(grid)
    np.add.at(expected, (z // deep, y // 4, x // 4), sites / (16 * deep))
    assert_allclose(cells, expected, atol=2e-3)
    assert_array_equal(valid.reshape(grid), seen)


@given(st.tuples(st.integers(1, 7), st.integers(1, 30), st.integers(1, 60)), st.booleans())
def test_windows_are_box_means_of_opencvs_pyramid(grid, standardised):
    cells = np.abs(noise(4, *grid)) + np.float32(0.1)
    levels = [np.moveaxis(cells, 0, -1)]
    levels += [halve(levels[0]), halve(halve(levels[0]))]
    layers = [each.reshape(-1, 4).T for each in (levels[0], *map(box_mean, levels))]
    ends, sums = np.cumsum([each.shape[1] for each in layers]), np.hstack(layers)
    expected = np.vstack([sums[:2] / sums[3], np.sqrt(sums[2] / sums[3] / 2), sums[3]])
    mean, gain = noise(2, 3 * standardised, ends[-1])
    if standardised:
        expected[:3] = (expected[:3] - mean) * gain * np.sqrt(sums[3])
        expected[2] = np.maximum(expected[2], -1)
    windows, places = pooled_windows(cells, 2, ends, mean, gain, -1.0)
    assert_allclose(windows, expected, rtol=1e-4, atol=1e-4)
    coarse = next(each for each in levels if max(each.shape[:3]) <= MOST_PLACES)
    assert_allclose(places, coarse.mean(axis=0).transpose(2, 0, 1)[:2], rtol=1e-4)


@given(st.integers(5, 20), st.integers(5, 20), st.integers(1, 5))
def test_cell_means_leave_out_partial_cells(rows, columns, side):
    planes = noise(2, rows, columns)
    whole = planes[:, : rows // side * side, : columns // side * side]
    expected = whole.reshape(2, rows // side, side, -1, side).mean(axis=(2, 4))
    assert_allclose(cell_means(planes, side), expected.reshape(2, -1), atol=1e-5)


@given(st.lists(st.floats(width=32).filter(bool), min_size=1, max_size=100))
def test_highest_at_is_argmax(values):
    values = np.array(values, np.float32)
    assert highest_at(values) == values.argmax()
