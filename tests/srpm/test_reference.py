import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import ndimage

import srpm
from benchmarks import ablations
from benchmarks.measures import confusion, f1
from monitor.simulate import Conditions, Defect, LineCamera
from srpm import fitting
from srpm.errors import AlignmentError
from srpm.fitting import Fitting
from srpm.lazy import Mapped
from srpm.options import Options
from tests.storing import stored

SIDE = 128


def trained(frames=60, **conditions):
    camera = LineCamera(Conditions(SIDE, SIDE, **conditions), seed=3)
    return camera, srpm.fit([image.values for image in camera.frames(frames)])


@pytest.fixture(scope="module")
def line():
    return trained(channels=3, flicker=0.04, shake=2)


def overlap(result, truth):
    found = result.change_map > 0.5
    return (found & truth).sum() / (found | truth).sum()


def test_good_frames_have_no_change(line):
    camera, reference = line
    results = [reference.compare(image.values) for image in camera.frames(30)]
    assert np.mean([result.psi for result in results]) < 0.001
    assert 0.9 < np.median([result.score for result in results]) < 1.15


@pytest.mark.parametrize(("side", "contrast"), [(12, 3), (24, 10), (40, 0.7), (64, -5)])
def test_psi_is_the_changed_share(side, contrast):
    camera, reference = trained()
    defect = Defect(30, 40, side, side, contrast)
    result = reference.compare(camera.shoot(defect).values)
    assert result.psi == pytest.approx(side**2 / SIDE**2, rel=0.3)
    assert result.interval[0] <= result.psi <= result.interval[1]
    assert overlap(result, defect.coverage(SIDE, SIDE) > 0) > 0.7
    assert result.probability_above(0.15) == (side == 64)


def test_a_speck_is_found(line):
    camera, reference = line
    result = reference.compare(camera.shoot(Defect(20, 70, 3, 3, -12)).values)
    assert result.score > 2
    assert 0 < result.psi < 0.003


def test_the_map_is_in_the_frames_own_pixels():
    camera, reference = trained()
    defect = Defect(50, 50, 16, 16, -8)
    result = reference.compare(np.roll(camera.shoot(defect).values, (7, -5), (0, 1)))
    assert overlap(result, np.roll(defect.coverage(SIDE, SIDE) > 0, (7, -5), (0, 1))) > 0.75


def test_shake_and_light_that_the_baseline_never_saw_are_no_change():
    camera, reference = trained(noise=1.5)
    for shift in np.random.default_rng(0).uniform(-4, 4, (8, 2)):
        frame = ndimage.shift(camera.shoot().values[..., 0] * 0.85, shift, order=1, mode="nearest")
        assert reference.compare(frame).score < 1.5


def test_shake_is_no_change_at_sharp_edges_and_a_mark_on_one_still_is():
    random = np.random.default_rng(0)
    rows, columns = np.mgrid[:480, :480]
    scene = 60.0 + 120 * (np.hypot(rows - 230, columns - 250) % 90 < 45)

    def shot(picture, shift):
        moved = ndimage.shift(picture, shift, order=1, mode="nearest")
        return random.normal(moved.reshape(240, 2, 240, 2).mean(axis=(1, 3)), 1)

    reference = srpm.fit([shot(scene, 0) for _ in range(40)])
    for shift in [(1, 1), (-3, 1), (0.7, 2.9)]:
        assert reference.compare(shot(scene, shift)).verdict == "pass"
    scene[220:236, 288:304] -= 20
    assert reference.compare(shot(scene, (1, 1))).verdict == "fail"


def test_another_scene_cannot_be_aligned(line):
    with pytest.raises(AlignmentError):
        line[1].compare(np.random.default_rng(0).integers(0, 255, (SIDE, SIDE, 3), np.uint8))


def test_another_shape_is_refused(line):
    with pytest.raises(ValueError, match="shape"):
        line[1].compare(np.zeros((SIDE, SIDE + 1, 3)))


def test_a_change_of_the_whole_image_is_not_explained_away():
    random = np.random.default_rng(0)
    reference = srpm.fit(list(random.normal(100, 2, (30, 64, 64))))
    assert reference.compare(random.normal(100, 12, (64, 64))).psi > 0.9


def test_heavy_tailed_noise_leaves_faint_defects_visible():
    camera, reference = trained(frames=100, heavy_tails=True)
    good = max(reference.compare(image.values).score for image in camera.frames(50))
    assert reference.compare(camera.shoot(Defect(30, 40, 12, 12, 2)).values).score > 1.5 * good


def test_invalid_and_ignored_pixels_are_out_of_psi():
    camera = LineCamera(Conditions(SIDE, SIDE))
    ignore = np.zeros((SIDE, SIDE), bool)
    ignore[:32] = True
    reference = srpm.fit([image.values for image in camera.frames(40)], ignore=ignore)
    frame = camera.shoot(Defect(4, 4, 20, 20, 9), Defect(50, 50, 24, 24, 9)).values.astype(float)
    frame[96:] = np.nan
    result = reference.compare(frame)
    assert np.isnan(result.change_map[:32]).all()
    assert np.isnan(result.change_map[96:]).all()
    assert result.valid_share == pytest.approx(2 / 3, abs=0.02)
    assert result.psi == pytest.approx(24**2 / (64 * SIDE), rel=0.2)


def test_units_do_not_matter():
    camera = LineCamera(Conditions(SIDE, SIDE))
    frames = [
        image.values for image in [*camera.frames(30), camera.shoot(Defect(30, 40, 20, 20, 4))]
    ]
    results = []
    for unit in (np.uint8(1), np.uint16(16), np.uint16(257), 1 / 255):
        scaled = [frame * unit for frame in frames]
        results.append(srpm.fit(scaled[:-1]).compare(scaled[-1]))
    assert [each.psi for each in results] == pytest.approx([results[0].psi] * 4, rel=0.05)
    assert [each.score for each in results] == pytest.approx([results[0].score] * 4, rel=0.15)


def test_volumes():
    frames = np.random.default_rng(0).normal(0, 1, (13, 32, 32, 32))
    frames[-1, 4:16, 8:20, 10:22] += 3
    result = srpm.fit(list(frames[:-1]), channel_axis=None).compare(frames[-1])
    assert result.change_map.shape == (32, 32, 32)
    assert result.psi == pytest.approx(12**3 / 32**3, rel=0.3)


def test_binned_frames_give_full_size_maps():
    camera = LineCamera(Conditions(SIDE + 1, SIDE + 3))
    reference = srpm.fit([image.values for image in camera.frames(30)], options=Options(binning=2))
    defect = Defect(30, 40, 30, 30, 3)
    assert (
        overlap(
            reference.compare(camera.shoot(defect).values), defect.coverage(SIDE + 1, SIDE + 3) > 0
        )
        > 0.7
    )


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (5, 3), (17, 17, 2), (30, 26, 5)])
@pytest.mark.parametrize("count", [4, 7])
def test_small_and_short_baselines(shape, count):
    frames = np.random.default_rng(0).normal(50, 1, (count + 1, *shape))
    reference = srpm.fit(list(frames[:-1]), options=Options(correct_light=False))
    assert reference.compare(frames[-1]).psi < 0.3
    assert reference.compare(frames[-1] + 40).psi > 0.7


def test_frames_without_noise():
    frame = LineCamera(Conditions(SIDE, SIDE)).shoot().values
    reference = srpm.fit([frame] * 8)
    assert reference.compare(frame).psi == 0
    changed = frame.copy()
    changed[40:60, 40:60] //= 2
    assert reference.compare(changed).psi == pytest.approx(400 / SIDE**2, rel=0.3)


def test_a_scratch_on_moving_material():
    random = np.random.default_rng(0)
    web = 128 + 60 * ndimage.gaussian_filter(random.standard_normal((4000, 96)), 1.5)
    frames = [random.normal(web[top : top + 96], 2) for top in range(0, 3900, 50)]
    reference = srpm.fit(frames[:60], options=Options(features="pixels"))
    good = max(reference.compare(frame).score for frame in frames[60:])
    frames[-1][np.arange(30, 60), np.arange(40, 70)] += 25
    result = reference.compare(frames[-1])
    assert result.score > 1.3 * good
    assert result.change_map[45, 55] > 0.5
    bare_roller = random.normal(128, 2, (96, 96))
    assert reference.compare(bare_roller).psi > 0.5


def test_bad_baseline_frames_are_left_out():
    camera = LineCamera(Conditions(SIDE, SIDE))
    frames = [image.values for image in camera.frames(80)]
    for index in (7, 50):
        frames[index] = camera.shoot(Defect(60, 60, 14, 14, 5)).values
    frames[20] = np.rot90(np.roll(frames[20], 40, 0))
    assert sorted(Fitting(frames, 0, Options()).left_out) == [7, 20, 50]


def test_a_drifting_scene_gets_a_bounded_margin():
    scene = LineCamera(Conditions(64, 64)).scene[..., 0]

    def wander(step):
        random = np.random.default_rng(0)
        drift = ndimage.gaussian_filter(random.normal(0, step, (100, 64, 64)), (0, 3, 3)).cumsum(
            axis=0
        )
        return Fitting(
            list(random.normal(scene + drift, 2)[..., None]), 0, Options(features="pixels")
        ).reference.good.margin

    assert wander(0) < 1.04
    assert 1.1 < wander(3) <= 1.6


def test_the_same_numbers_on_any_threads_and_after_storing():
    camera = LineCamera(Conditions(SIDE, SIDE, channels=3, shake=1))
    frames = [image.values for image in camera.frames(25)]
    changed = camera.shoot(Defect(30, 40, 20, 20, 4)).values
    first = srpm.fit(frames, seed=5)
    expected = first.compare(changed, seed=1, sweeps=9)
    assert len(expected.draws) == 9
    for reference in (
        srpm.fit(frames, seed=5, threads=3),
        stored(first),
    ):
        result = reference.compare(changed, seed=1, sweeps=9)
        assert_array_equal(result.draws, expected.draws)
        assert_array_equal(result.change_map, expected.change_map)
    assert not np.array_equal(first.compare(changed, seed=2, sweeps=9).draws, expected.draws)


def test_only_a_summary_of_each_frame_stays_in_memory(monkeypatch):
    monkeypatch.setattr(fitting, "CACHED_BYTES", 1 << 19)

    def peak(count):
        frames = Mapped(
            lambda seed: np.random.default_rng(seed).normal(0, 1, (96, 96)), range(count)
        )
        tracemalloc.start()
        srpm.fit(frames, options=Options(texture=False))
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    peak(30)  # Loads the kernels.
    assert (peak(400) - peak(40)) / 360 < 10_000  # A frame has 36,864 bytes as float32.


def test_a_dimmer_lamp_on_a_part_against_black_is_no_change():
    random = np.random.default_rng(0)
    part = np.zeros((SIDE, SIDE))
    part[30:90, 40:100] = 150 + 100 * ndimage.gaussian_filter(random.standard_normal((60, 60)), 2)
    reference = srpm.fit([random.normal(10 + part, 2) for _ in range(40)])
    assert reference.compare(random.normal(10 + 0.9 * part, 2)).score < 1.4


def test_frames_too_large_to_learn_are_refused_at_once():
    frame = np.broadcast_to(np.uint8(0), (3000, 3000, 40))
    with pytest.raises(ValueError, match="GB"):
        srpm.fit([frame] * 10)


def test_many_channels_with_shared_noise_show_what_a_full_covariance_would():
    random = np.random.default_rng(0)
    channels, side = 24, 48
    loadings = ndimage.gaussian_filter1d(random.normal(0, 12, (4, channels)), 3, axis=1)
    scene = (
        100 + ndimage.gaussian_filter(random.normal(0, 30, (side, side, 4)), (4, 4, 0)) @ loadings
    )

    def shoot(contrast=0):
        frame = random.normal(scene + random.normal(size=(side, side, 4)) @ loadings, 1)
        frame[20:26, 20:26] += contrast * np.sin(0.6 * np.arange(channels))
        frame[:2, :2] = np.nan
        return frame

    frames, good, bad = ([shoot(each) for _ in range(40)] for each in (0, 0, 2))
    margins = []
    for options in (Options(), Options(band=7)):
        reference = srpm.fit(frames, options=options)
        low, high = ([reference.compare(each).score for each in part] for part in (good, bad))
        margins.append(np.median(high) / max(low))
    assert margins[0] > max(margins[1], 1.1)


def test_good_frames_fail_at_the_rate_that_is_asked_for():
    failed = []
    for seed in range(6):
        camera = LineCamera(Conditions(64, 64), seed)
        reference = srpm.fit([image.values for image in camera.frames(150)])
        results = [reference.compare(image.values) for image in camera.frames(300)]
        failed += [(each.p_value < 0.2, each.verdict == "fail") for each in results]
        assert all(
            (each.verdict == "fail") == (each.p_value < 0.01) == (each.psi > 0) for each in results
        )
    often, seldom = np.mean(failed, axis=0)
    assert 0.1 < often < 0.26
    assert 0.001 < seldom < 0.02


def test_a_lower_limit_fails_more_frames_and_each_has_a_change(line):
    camera, reference = line
    results = [
        reference.compare(each.values, frames_per_false_reject=5) for each in camera.frames(60)
    ]
    failed = [each for each in results if each.verdict == "fail"]
    assert 3 <= len(failed) <= 25
    assert all(each.psi > 0 and (each.change_map > 0.5).any() for each in failed)


@pytest.mark.parametrize("preset", ["satellite", "radar"])
def test_fit_reaches_the_presets_for_scenes(preset):
    random = np.random.default_rng(0)
    ground = 100 + 80 * ndimage.gaussian_filter(random.standard_normal((96, 96)), 3)
    reference = srpm.fit([random.normal(ground, 2) for _ in range(5)], preset=preset)
    assert reference.compare(random.normal(ground, 2)).verdict == "pass"
    ground[20:44, 30:54] /= 2
    result = stored(reference).compare(random.normal(ground, 2))
    assert result.verdict == "fail"
    assert result.interval[0] < 24**2 / 96**2 < result.interval[1]


def test_the_sampler_outlines_weak_and_strong_changes_better_than_one_threshold(line):
    camera, reference = line
    marks = [Defect(30, 40, side, side, size) for side in (14, 30) for size in (1.5, 4, 12)]
    truth = np.array([mark.coverage(*reference.shape[:2]) > 0.5 for mark in marks])
    results = [reference.compare(camera.shoot(mark).values) for mark in marks]
    sampled = f1(confusion(np.array([each.change_map > 0.5 for each in results]), truth))
    for threshold in ablations.THRESHOLDS:
        masks = np.array([ablations.thresholded(each, threshold) for each in results])
        assert f1(confusion(masks, truth)) < sampled - 0.03
