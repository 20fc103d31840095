import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

import srpm
from benchmarks.measures import confusion, f1
from benchmarks.simulated_pairs import NOISES, photograph, planted, scene
from srpm.errors import AlignmentError
from srpm.noise.pair import PAIR_LIMIT as LIMIT
from srpm.noise.robust import fit_gaussian
from srpm.noise.template import DOUBT
from tests.storing import stored


@pytest.fixture
def random():
    return np.random.default_rng(5)


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("shape", [(48, 64), (160, 200), (90, 120, 3)])
def test_an_unchanged_pair_stays_under_the_limit(random, noise, shape):
    clean = scene(random, shape)
    before, after = (photograph(random, clean, noise, 4) for _ in range(2))
    result = srpm.fit(before).compare(after)
    assert 0.5 < result.score < LIMIT
    assert result.psi < 0.005


@given(st.integers(1, 40), st.integers(1, 40), st.integers(1, 4), st.sampled_from([1, 2, 256]))
@settings(max_examples=25)
def test_a_picture_equals_itself(rows, columns, channels, levels):
    picture = np.random.default_rng(0).integers(levels, size=(rows, columns, channels), dtype="u1")
    result = srpm.fit(picture).compare(picture)
    assert result.psi == 0
    assert result.score < LIMIT


@pytest.mark.parametrize("noise", ["gaussian", "heavy", "spikes", "jpeg"])
@pytest.mark.parametrize(("contrast", "share"), [(2, 0.05), (6, 0.01), (6, 0.3), (15, 0.02)])
def test_a_change_is_outlined(random, noise, contrast, share):
    clean = scene(random, (160, 200))
    truth = planted(random, clean.shape, "ball", share)
    reference = srpm.fit(photograph(random, clean, noise, 3))
    result = reference.compare(photograph(random, clean + 3 * contrast * truth, noise, 3))
    assert result.score > LIMIT
    assert f1(confusion(result.change_map > 0.5, truth)) > 0.85


@pytest.mark.parametrize("ground", ["flat", "textured"])
@pytest.mark.parametrize("patch", ["plain", "random"])
def test_a_patch_pasted_on_a_copy_is_found(random, ground, patch):
    before = np.full((96, 96), 90.0) if ground == "flat" else scene(random, (96, 96))
    before = before.astype(np.uint8)
    after = before.copy()
    after[30:50, 40:60] = 250 if patch == "plain" else random.integers(256, size=(20, 20))
    assert srpm.fit(before).compare(after).psi == pytest.approx(400 / 96**2, rel=0.25)


def test_a_scratch_one_pixel_wide_is_found(random):
    clean = scene(random, (128, 128))
    after = photograph(random, clean, "gaussian", 2)
    after[60, 30:90] += 60
    result = srpm.fit(photograph(random, clean, "gaussian", 2)).compare(after)
    assert result.score > LIMIT
    assert (result.change_map[60, 30:90] > 0.5).mean() > 0.9


def test_the_score_rises_with_contrast(random):
    clean = scene(random, (96, 96))
    truth = planted(random, clean.shape, "box", 0.02)
    reference, after = (photograph(random, clean, "gaussian", 1) for _ in range(2))
    scores = [srpm.fit(reference).compare(after + step * truth).score for step in (3, 10, 30, 90)]
    assert scores == sorted(scores)


@pytest.mark.parametrize(("kind", "contrast"), [("box", 2), ("blobs", 4), ("sheet", 20)])
def test_psi_is_the_changed_share_of_a_volume(random, kind, contrast):
    clean = scene(random, (56, 56, 56))
    truth = planted(random, clean.shape, kind, 0.02)
    reference = srpm.fit(photograph(random, clean, "gaussian", 3), channel_axis=None)
    result = reference.compare(photograph(random, clean + 3 * contrast * truth, "gaussian", 3))
    assert result.psi == pytest.approx(truth.mean(), abs=0.005)


def test_edges_may_jitter_where_flat_areas_may_not(random):
    field = ndimage.gaussian_filter(random.standard_normal((200, 200)), 9)
    board = np.where(field > 0, 230, 20)
    wobble = np.indices(board.shape) + random.uniform(-1.4, 1.4, (2, *board.shape))
    after = ndimage.map_coordinates(board, wobble, order=0, mode="nearest")
    reference = srpm.fit(photograph(random, board, "gaussian", 1))
    assert reference.compare(photograph(random, after, "gaussian", 1)).psi == 0
    row, column = np.unravel_index(field[20:-20, 20:-20].argmax(), (160, 160))
    after[row + 18 : row + 22, column + 18 : column + 22] = 20
    found = reference.compare(photograph(random, after, "gaussian", 1)).change_map > 0.5
    assert found[row + 20, column + 20]
    assert ndimage.label(found)[1] == 1


def test_a_noisy_object_on_a_saturated_ground_is_not_a_change(random):
    inside = planted(random, (128, 128), "ball", 0.2)
    clean = scene(random, inside.shape)
    before, after = (np.where(inside, photograph(random, clean, "gaussian", 5), 255) for _ in "ab")
    assert srpm.fit(before.astype(np.uint8)).compare(after.astype(np.uint8)).score < LIMIT


def test_a_part_whose_grain_varies_from_place_to_place_is_unknown_and_not_failed(random):
    clean = scene(random, (200, 200))
    roughness = np.exp(ndimage.gaussian_filter(random.standard_normal(clean.shape), 5) * 10)
    before, after = (
        clean
        + 6 * roughness * ndimage.gaussian_filter(random.standard_normal(clean.shape), 0.8)
        + random.normal(0, 1, clean.shape)
        for _ in range(2)
    )
    result = srpm.fit(before).compare(after)
    assert result.score > LIMIT
    assert (result.verdict, result.problem) == ("unknown", DOUBT)


def test_a_blank_wall_is_compared_without_alignment(random):
    before, after = random.normal(120, 3, (2, 100, 100))
    reference = srpm.fit(before)
    assert reference.compare(after).psi == 0
    after[40:60, 40:60] += 20
    assert reference.compare(after).psi == pytest.approx(0.04, abs=0.005)


def test_another_scene_never_passes_as_noise(random):
    reference = srpm.fit(scene(random, (200, 200)))
    for other in scene(random, (200, 200)), random.normal(120, 2, (200, 200)):
        with pytest.raises(AlignmentError):
            reference.compare(other)
    before, other = (scene(random, (48, 48, 48)).cumsum(axis=0) / 48 for _ in range(2))
    reference = srpm.fit(before, channel_axis=None)
    assert reference.compare(other[::-1]).psi > 0.3
    assert reference.compare(photograph(random, before + 40, "gaussian", 1)).psi > 0.9


def test_invalid_pixels_leave_the_denominator(random):
    clean = scene(random, (100, 100))
    before, after = (photograph(random, clean, "gaussian", 2) for _ in range(2))
    after[10:30, 10:30] += 40
    after[:, 75:], before[:, 50:75] = np.nan, np.nan
    reference = srpm.fit(before)
    assert reference.compare(after).psi == pytest.approx(0.08, abs=0.01)
    assert np.isnan(reference.compare(np.full_like(after, np.nan)).psi)


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_stored_reference_gives_the_same_draws(random, count):
    clean = scene(random, (64, 64))
    reference = srpm.fit([photograph(random, clean, "gaussian", 3) for _ in range(count)])
    after = photograph(
        random, clean + 30 * planted(random, clean.shape, "box", 0.05), "gaussian", 3
    )
    draws = stored(reference).compare(after).draws
    assert draws.mean() == pytest.approx(0.05, abs=0.01)
    np.testing.assert_array_equal(draws, reference.compare(after).draws)


def test_the_robust_gaussian_ignores_a_third_of_outliers_and_repeated_channels(random):
    covariance = np.array([[4.0, 3.0], [3.0, 9.0]])
    samples = random.multivariate_normal([1, -2], covariance, 20_000).T.astype(np.float32)
    samples[:, ::3] += 30
    spread = fit_gaussian(samples, 1e-6 * np.eye(2))
    np.testing.assert_allclose(spread.covariance, covariance, rtol=0.1)
    np.testing.assert_allclose(spread.centre, [1, -2], atol=0.1)
    assert fit_gaussian(samples[[0, 0, 0]], 1e-2 * np.eye(3)).freedom == pytest.approx(1, abs=0.01)


@pytest.mark.filterwarnings("error")
def test_a_pair_of_three_pixels_has_a_score():
    before, after = np.float32([[[100, 103, 98]], [[102, 99, 104]]])
    assert np.isfinite(srpm.fit(before).compare(after).score)
