import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from srpm.kernels.lanes import LANES
from srpm.kernels.moments import add_moments, band_entries, whitening_of
from srpm.kernels.runs import to_bfloat
from srpm.kernels.whiten import (
    bound_residuals,
    halved_residuals,
    squared_distances,
    window_squares,
)
from tests.naive import filters as naive

site_counts = st.sampled_from([1, 7, LANES, 2 * LANES + 5])
# What rounding the model to 8 binary digits may do to a residual of a few deviations.
ROUNDING = {"rtol": 0.02, "atol": 0.02}


def noise(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def case(channels, sites, band):
    """Values, a model, and their exact residuals."""
    roots = noise(sites, channels, channels + 3)
    covariances = roots @ roots.mT + np.eye(channels, dtype=np.float32)
    packed = np.ascontiguousarray(covariances[:, *band_entries(channels, band)].T)
    values, mean = noise(2, channels, sites)
    model = mean, to_bfloat(whitening_of(packed, channels, band)), band
    return values, model, naive.whiten(values, mean, covariances, band)


@given(st.integers(1, 7), site_counts, st.integers(0, 7))
def test_distances(channels, sites, band):
    values, model, residuals = case(channels, sites, band)
    assert_allclose(squared_distances(values, model), (residuals**2).sum(axis=0), **ROUNDING)


@given(site_counts)
def test_a_windows_energy_keeps_its_sign(sites):
    (means, signed, residuals), (energies, energy, standard) = case(3, sites, 3), case(1, sites, 3)
    found = window_squares(np.vstack([means, energies]), signed, energy)
    assert_allclose(found, [(residuals**2).sum(axis=0), standard[0]], **ROUNDING)


@given(st.integers(1, 5), st.tuples(st.integers(1, 3), st.integers(1, 5), st.integers(2, 140)))
def test_residuals_are_calmed_cut_and_halved_and_invalid_ones_are_zero(channels, grid):
    values, model, residuals = case(channels, np.prod(grid), 3)
    values[:, 1] = residuals[:, 1] = np.nan
    reach, cap, unrest = 0.9, 0.4, 2.0
    residuals /= unrest**0.5
    length = np.linalg.norm(residuals, axis=0)
    planes = [*(residuals * np.minimum(reach / length, 1)), np.minimum(length**2 / channels, cap)]
    expected = np.nan_to_num(planes).reshape(-1, *grid)
    halves = naive.halve(expected).reshape(channels + 1, -1)
    cells = np.zeros(halves.shape, np.float32)
    energy = halved_residuals(values.reshape(-1, *grid), model, (reach, cap, unrest), cells)
    assert_allclose(energy, expected[-1], **ROUNDING)
    assert np.flatnonzero(energy == 0).tolist() == [1]
    assert_allclose(cells, halves, **ROUNDING)


def test_whitened_residuals_are_cut_above_a_row_of_validity():
    residuals = np.float32([[6, 60, np.nan], [8, 80, np.nan], [0, 0, 0]])
    bound_residuals(residuals, (residuals**2).sum(axis=0), 20.0)
    assert_allclose(residuals, [[6, 12, 0], [8, 16, 0], [1, 1, 0]], rtol=1e-5)


def test_moments_keep_to_the_band_and_leave_out_invalid_sites():
    frames, centre = noise(9, 3, LANES + 3), noise(3, LANES + 3)
    frames[::2, :, 5] = np.nan
    count, sums, products = (np.zeros((*rows, LANES + 3), np.float32) for rows in ((), (3,), (5,)))
    for frame in frames:
        add_moments(frame, centre, 1, count, sums, products)
    offsets = frames - centre
    assert_array_equal(count, np.isfinite(frames[:, 0]).sum(axis=0))
    assert_allclose(sums, np.nansum(offsets, axis=0), atol=1e-4)
    expected = offsets[:, [0, 1, 1, 2, 2]] * offsets[:, [0, 0, 1, 1, 2]]
    assert_allclose(products, np.nansum(expected, axis=0), atol=1e-4)
