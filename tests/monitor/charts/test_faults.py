from dataclasses import replace

import pytest

from monitor.analysis import Analysis
from monitor.charts import ChartSettings, set_limits, verdict_of

BLACK = {"brightness": 2.0, "contrast": 1.0, "sharpness": 0.1}


@pytest.mark.parametrize(
    ("kind", "delay", "fault"),
    [
        ("black", 0, {"vitals": BLACK, "score": 9, "light": 0.02}),
        ("black", 0, {"vitals": BLACK, "whole": None, "fault": "camera_moved"}),
        ("black", 0, {"vitals": BLACK | {"fingerprint": 1}}),
        ("saturated", 0, {"vitals": {"saturated_share": 0.7, "brightness": 240.0}, "score": 9}),
        ("camera_moved", 0, {"whole": None, "fault": "camera_moved"}),
        ("unjudged", 19, {"whole": None, "places": None}),
        ("blurred", 2, {"vitals": {"sharpness": 0.4}}),
        ("light", 4, {"light": 0.7}),
        ("light", 4, {"light": 1.3}),
    ],
)
def test_each_fault_is_one_alert_of_its_own_kind(stream, kind, delay, fault):
    stream.feed(10)
    assert not stream.feed(20, **fault).in_control
    assert stream.feed(3).in_control
    [episode] = stream.raised
    assert (episode.kind, episode.frame, episode.change_point) == (kind, 10 + delay, 10)


def test_five_identical_frames_are_a_frozen_camera_and_two_are_not(stream):
    assert not stream.feed(2, vitals={"fingerprint": 1}).alarm
    assert not stream.feed(4, vitals={"fingerprint": 2}).alarm
    assert stream.feed(vitals={"fingerprint": 2}).alarm
    assert [episode.kind for episode in stream.raised] == ["frozen"]


def test_a_codec_that_repeated_frames_in_the_baseline_may_go_on(stream):
    stream.limits = set_limits(replace(stream.phase_one, repeats=12), ChartSettings(), "camera")
    assert not stream.feed(60, vitals={"fingerprint": 1}).alarm
    frozen = stream.feed(vitals={"fingerprint": 1})
    assert [episode.kind for episode in frozen.raised] == ["frozen"]
    passed = Analysis("scored", stream.observe(), 0.0, verdict="pass")
    assert verdict_of(stream.limits, passed, frozen) == "unknown"


def test_scenes_that_stay_clouded_raise_an_alert(make_stream):
    stream = make_stream(frames=0, preset="satellite")
    stream.feed(40, whole=None, vitals=None)
    assert [episode.kind for episode in stream.raised] == ["unjudged"]


def test_a_repeated_frame_is_not_evidence_of_a_lasting_shift(stream):
    stream.feed(4, vitals={"fingerprint": 1}, shifts=[(3, 3, 5)], psi=0.1, score=0.3)
    assert not stream.raised


def test_a_change_stays_open_while_the_camera_is_black(stream):
    stream.feed(3, score=3)
    stream.feed(10, vitals=BLACK)
    stream.feed(5, score=3)
    assert [episode.kind for episode in stream.raised] == ["change", "black"]
    assert [episode.kind for episode in stream.state.episodes] == ["change"]


def test_light_alerts_only_when_it_stays_beyond_the_tolerance(make_stream):
    stream = make_stream(light_tolerance=0.35)
    stream.feed(20, light=0.7)
    stream.feed(4, light=0.5)
    stream.feed(20)
    assert not stream.raised


@pytest.mark.parametrize("frames", [0, 200])
def test_a_blind_frame_does_not_pass(make_stream, frames):
    stream = make_stream(frames=frames)

    def verdict(**vitals):
        analysis = Analysis("scored", stream.observe(vitals=vitals), 0.0, verdict="pass")
        return verdict_of(stream.limits, analysis)

    assert verdict() == "pass"
    assert verdict(brightness=0.0, contrast=0.0) == verdict(saturated_share=1.0) == "unknown"
