"""Ordinary cameras that must neither blind the monitor nor make it cry wolf."""

from datetime import datetime, timedelta

import cv2
import numpy as np
import pytest
from scipy import signal

import srpm
from benchmarks.planted import smooth_noise
from monitor import charts
from monitor.images import Image
from monitor.pipeline import analyse, learn, missed_share
from monitor.report import discounted_places
from monitor.settings import AnalysisSettings
from monitor.simulate import Conditions, Defect, LineCamera
from srpm.accepting import accept
from srpm.preprocess.bayer import mosaic_of
from tests.srpm.test_parts import part

FAINT = Defect(80, 70, 12, 12, 2)


@pytest.fixture
def camera():
    return LineCamera(Conditions(128, 192), seed=2)


def learned(frames, **settings):
    return learn([Image(np.atleast_3d(each)) for each in frames], AnalysisSettings(**settings))


def alerts(baseline, frames):
    limits = charts.set_limits(baseline.phase_one, charts.ChartSettings(), "camera")
    state, raised = charts.start(limits), []
    for number, frame in enumerate(frames):
        observation = analyse(baseline, Image(np.atleast_3d(frame))).observation
        state, *_, new, _, _ = charts.advance(state, limits, observation, number)
        raised += [(each.kind, each.frame) for each in new]
    return raised


def dated(frame, second):
    frame, text = frame.values.copy(), datetime(2026, 3, 9, 23, 58) + timedelta(seconds=second)
    frame[:18, :150] = 30
    return cv2.putText(frame, str(text), (4, 13), 0, 0.38, 255, 1)


def test_a_clock_raises_nothing_at_midnight_widens_no_limit_and_is_reported(camera):
    baseline = learned([dated(camera.shoot(), second) for second in range(100)])
    frames = list(map(dated, [*camera.frames(60), camera.shoot(FAINT)], range(100, 200)))
    assert alerts(baseline, frames) == [("change", 60)]
    (_, top, width, _), factor = discounted_places(baseline)[0]
    assert top < 8 and width > 100 and factor == np.inf


def test_an_accepted_clock_goes_on_ticking_and_hides_nothing(camera):
    reference = srpm.fit([each.values for each in camera.frames(60)])
    shown = [dated(camera.shoot(), second) for second in range(8)]
    reference = accept(reference, shown, reference.compare(shown[0]).sites.probability > 0.5)
    later = [reference.compare(dated(camera.shoot(), 100 + 9 * at)).verdict for at in range(20)]
    assert later.count("pass") >= 19
    assert reference.compare(dated(camera.shoot(FAINT), 500)).verdict == "fail"


def test_a_lamp_that_comes_on_late_in_the_baseline_widens_only_its_own_place(camera):
    def lit(frame):
        return cv2.rectangle(frame.values.copy(), (8, 8), (20, 20), 250, -1)

    baseline = learned([each.values for each in camera.frames(85)] + [*map(lit, camera.frames(15))])
    assert alerts(baseline, map(lit, [*camera.frames(20), camera.shoot(FAINT)])) == [("change", 20)]


def test_bad_parts_that_are_alike_are_left_out_of_a_baseline():
    random = np.random.default_rng(0)
    bad = set(range(5, 80, 10))
    baseline = learned([part(random, index in bad)[0] for index in range(80)])
    cracked = [analyse(baseline, Image(part(random, True)[0][..., None])) for _ in range(20)]
    assert set(baseline.left_out) <= bad
    assert sum(each.verdict == "fail" for each in cracked) >= 16


def test_a_codecs_repeats_are_neither_frames_nor_a_frozen_camera(camera):
    def video(pictures):
        return [
            each.values
            for at, each in enumerate(camera.frames(pictures))
            for _ in range(1 + at % 8)
        ]

    baseline = learned(video(40))
    assert len(baseline.phase_one.observations) == 40
    assert alerts(baseline, video(30)) == []
    assert alerts(baseline, [camera.shoot().values] * 60) == [("frozen", 50)]


@pytest.mark.parametrize("seed", range(3))
def test_a_scene_that_drifts_keeps_the_budget_from_a_short_baseline(seed):
    random, shape = np.random.default_rng(seed), (96, 128)
    scene = 120 + 40 * smooth_noise(random, shape, 5)
    steps = np.array([smooth_noise(random, shape, 8) for _ in range(500)])
    drift = signal.lfilter([0.25], [1, -0.98], steps, axis=0)[100:]
    frames = np.rint(random.normal(scene + drift, 2)).clip(0, 255).astype(np.uint8)
    frames[-1, 40:52, 60:72] //= 2
    assert alerts(learned(frames[:60]), frames[60:]) == [("change", 339)]


@pytest.mark.parametrize("corner", [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_raw_bayer_frames_are_recognised_in_any_phase(corner):
    camera = LineCamera(Conditions(128, 128, 3, shake=2), seed=1)

    def raw(frame):
        colours = np.tile([[0, 1], [1, 2]], (65, 65))[corner[0] :, corner[1] :][:128, :128, None]
        return np.take_along_axis(np.uint8(frame.values * [0.6, 1, 0.7]), colours, 2)

    frames = [raw(each) for each in camera.frames(40)]
    reference = srpm.fit(frames)
    planes = reference.steps.geometry.to_sites(frames[0])
    assert len(planes) == 3 and planes[1].mean() > 1.2 * max(planes[0].mean(), planes[2].mean())
    assert reference.compare(raw(camera.shoot(Defect(60, 60, 12, 12, 2)))).verdict == "fail"
    assert mosaic_of(camera.shoot().values[..., :1]) is None


@pytest.mark.parametrize("bits", [8, 10, 12, 14])
def test_a_dim_baseline_takes_more_light_and_still_knows_saturation(camera, bits):
    top, kind = 2**bits - 1, np.uint8 if bits == 8 else np.uint16

    def shoot(gain):
        values = camera.shoot().values.astype(float)
        return (values / values.max() * (top // 4) * gain).round().clip(0, top).astype(kind)

    baseline = learned([shoot(1) for _ in range(40)])
    frames = [shoot(1.15) for _ in range(10)] + [shoot(40)]
    assert alerts(baseline, frames) == [("saturated", 10)]


def test_a_baseline_that_can_detect_little_is_known_for_it(camera):
    random = np.random.default_rng(0)
    frames = [each.values[..., 0] for each in camera.frames(40)]
    busy = [
        np.uint8((each + 90 * smooth_noise(random, each.shape, 8)).clip(0, 255)) for each in frames
    ]
    assert missed_share(learned(frames)) == 0
    assert missed_share(learned(busy, features="pixels")) > 1 / 3


def test_more_bits_in_the_same_type_are_told_from_a_glint(camera):
    def shoot(gain):
        return camera.shoot().values.astype(np.uint16) * gain

    baseline, glint = learned([shoot(4) for _ in range(40)]), shoot(4)
    glint[40:70, 60:100] = 4095
    assert set(alerts(baseline, [glint])) == {("change", 0)}
    assert alerts(baseline, [shoot(16)]) == alerts(baseline, [shoot(256)]) == [("bit_depth", 0)]
