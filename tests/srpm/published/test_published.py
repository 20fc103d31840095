import io

import numpy as np
import pytest

import srpm
from srpm.potts import Potts
from srpm.published import PublishedComparison

IMAGES = Potts(side=60, states=16).simulate(1)


@pytest.fixture(scope="module")
def reference():
    return srpm.fit_published(IMAGES.reference)


def test_similar_and_different_images_are_told_apart(reference):
    similar, different = reference.compare(IMAGES.similar), reference.compare(IMAGES.different)
    assert similar.psi < 0.12
    assert similar.psi_new < 0.01
    assert (similar.bayes_factor, similar.bayes_factor_bound) == (1 / 400, "upper")
    assert not similar.different
    assert not similar.poor
    assert different.psi > 0.4
    assert (different.bayes_factor, different.bayes_factor_bound) == (400, "lower")
    assert different.different


def test_a_new_cluster_is_born_where_the_image_changed(reference):
    image = IMAGES.similar.copy()
    image[10:22, 30:45] += 5
    result = reference.compare(image)
    assert result.psi_new == pytest.approx(0.05, abs=0.005)
    assert result.change_map[10:22, 30:45].min() > 0.99
    assert result.change_map.mean() == pytest.approx(result.psi)


@pytest.mark.parametrize(("sweeps", "chains"), [(1, 2), (7, 3), (200, 1)])
def test_sweeps_is_the_number_of_draws_and_the_seed_fixes_them(reference, sweeps, chains):
    one, again = (reference.compare(IMAGES.similar, sweeps=sweeps, chains=chains) for _ in range(2))
    assert len(one.draws) == sweeps
    assert np.array_equal(one.draws, again.draws)


def test_nan_pixels_of_either_image_are_left_out():
    first, second = IMAGES.reference.copy(), IMAGES.similar.copy()
    first[:10], second[:, :25] = np.nan, np.nan
    result = srpm.fit_published(first).compare(second)
    assert np.array_equal(np.isnan(result.change_map), np.isnan(first + second))
    assert result.psi == pytest.approx(np.nanmean(result.change_map))
    assert result.psi < 0.15


@pytest.mark.parametrize(
    ("shape", "channel_axis"), [((12, 12, 12), None), ((30, 30, 5), -1), ((6, 6, 6, 6, 2), -1)]
)
def test_volumes_and_channels(shape, channel_axis):
    random = np.random.default_rng(0)
    signal = np.zeros(shape)
    signal[: shape[0] // 2] = 100
    reference = srpm.fit_published(random.normal(signal), channel_axis=channel_axis)
    flipped = reference.compare(random.normal(100 - signal))
    assert flipped.change_map.shape == shape[:channel_axis]
    assert flipped.psi > 0.9
    assert reference.compare(random.normal(signal)).psi < 0.3


def test_irregular_pixels_give_what_the_grid_gives(reference):
    coordinates = np.argwhere(np.ones((60, 60)))
    listed = srpm.fit_published(IMAGES.reference.ravel(), coordinates=coordinates)
    assert np.array_equal(listed.labels, reference.labels.ravel())
    assert listed.compare(IMAGES.similar.ravel()).psi == reference.compare(IMAGES.similar).psi


@pytest.mark.parametrize("coordinates", [None, np.random.default_rng(0).random((60, 2))])
def test_a_stored_reference_gives_the_same_draws(coordinates):
    priors = {"location_scale": 0.1 * np.eye(2), "components": np.int64(20)}
    first, second = (each[:, : 60 if coordinates is None else 2] for each in IMAGES[:2])
    reference = srpm.fit_published(first, coordinates=coordinates, **priors)
    file = io.BytesIO()
    np.savez(file, **reference.to_arrays())
    file.seek(0)
    loaded = srpm.PublishedReference.from_arrays(np.load(file, allow_pickle=False))
    assert np.array_equal(loaded.compare(second).draws, reference.compare(second).draws)
    assert list(loaded.rows()) == list(reference.rows())


def test_rows_are_in_the_images_units():
    image = 1000 + 50 * IMAGES.reference
    reference = srpm.fit_published(image)
    row = max(reference.rows(), key=lambda row: row.size)
    inside = reference.labels == row.index
    assert row.size == inside.sum()
    assert row.location_mean == pytest.approx(np.argwhere(inside).mean(axis=0), abs=0.1)
    assert row.intensity_mean == pytest.approx([image[inside].mean()], abs=0.1)
    assert np.sqrt(row.intensity_scale[0][0] / row.intensity_nu) == pytest.approx(5, rel=0.1)


@pytest.mark.parametrize("second", [7.0, 9.0, 3e38])
def test_constant_and_wild_images_give_finite_results(second):
    result = srpm.fit_published(np.full((20, 20), 7.0)).compare(np.full((20, 20), second))
    assert result.different == (second != 7)


def test_the_bayes_factor_is_the_posterior_odds():
    draws = np.array([0.1, 0.2, 0.3, 0.4])
    result = PublishedComparison((draws,), draws, np.zeros(1, np.float32))
    assert (result.bayes_factor, result.bayes_factor_bound) == (3, None)
    assert result.probability_above(0.3) == 0.25
    assert result.poor


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (np.zeros((60, 61)), "shape"),
        (np.zeros((60, 60, 3)), "1 channels"),
        (np.full((60, 60), np.nan), "no pixel"),
    ],
)
def test_a_bad_image_is_named(reference, image, cause):
    with pytest.raises(ValueError, match=cause):
        reference.compare(image)


@pytest.mark.parametrize(
    "bad",
    [
        {"mass": 0},
        {"location_nu": 1},
        {"location_scale": -1},
        {"intensity_mean": [0, 0]},
        {"sweeps": 0},
    ],
)
def test_a_bad_setting_is_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        srpm.fit_published(IMAGES.reference, **bad)
