"""Streams in order of acquisition."""

import random

import numpy as np
import pytest
from scipy import ndimage

from monitor.images.writing import write_image
from tests.monitor.daemon.rig import QUICK, Rig

BAD_DAYS = {5, 6, 7, 8, 17, 18}
DAYS = range(1, 19)


@pytest.fixture
def scenes(any_rig):
    (good := any_rig.root / "good").mkdir()
    for number in range(30):
        (good / f"{number}.png").write_bytes(any_rig.picture())
    any_rig.stream |= {"order": "acquisition", "baseline": str(good), "baseline_frames": None}
    # Names alone would sort them the other way round.
    return {
        day: (f"s{99 - day}_202403{day:02}.png", any_rig.picture(day in BAD_DAYS)) for day in DAYS
    }


def drop(rig, scenes, days):
    """One at a time. No alert may be withdrawn or rewritten on the way."""
    sent = []
    with rig.running():
        before = rig.recorded()
        for count, day in enumerate(days, start=before + 1):
            (rig.folder / scenes[day][0]).write_bytes(scenes[day][1])
            rig.wait_until_recorded(count)
            earlier, sent = sent, [(each["id"], each["frame"]) for each in rig.rows("alerts")]
            assert sent[: len(earlier)] == earlier


def charted(rig):
    return [[row[name] for name in ("path", "psi", "alarm", "charts")] for row in rig.rows()]


def test_shuffled_arrival_ends_like_ordered_arrival(any_rig, scenes):
    ordered = Rig(any_rig.root / "ordered", **any_rig.stream | QUICK)
    ordered.stream["folder"] = str(ordered.folder)
    for name, data in scenes.values():
        (ordered.folder / name).write_bytes(data)
    ordered.run_once()
    drop(any_rig, scenes, random.Random(3).sample(DAYS, len(DAYS)))
    assert charted(any_rig) == charted(ordered)
    assert any_rig.column("path") == [name for name, _ in scenes.values()]
    assert ordered.column("cleared", "alerts").count(None) == 1
    assert any_rig.column("cleared", "alerts").count(None) == 1


def test_a_late_scene_that_moves_an_episodes_start_sends_no_second_alert(any_rig, scenes):
    drop(any_rig, scenes, [3, 4, 7, 8, 6, 5])
    assert [(each["frame"], each["cleared"]) for each in any_rig.rows("alerts")] == [
        (scenes[7][0], None)
    ]
    drop(any_rig, scenes, range(9, 17))
    (alert,) = any_rig.rows("alerts")
    assert alert["cleared"]


def test_a_late_scene_can_reveal_a_change_that_is_over(any_rig, scenes):
    drop(any_rig, scenes, [4, *range(9, 17), 6])
    (alert,) = any_rig.rows("alerts")
    assert alert["frame"] == scenes[6][0]
    assert alert["cleared"]


def test_a_late_change_on_neighbouring_ground_is_an_alert_of_its_own(rig):
    chance = np.random.default_rng(0)
    ground = 0.6 + 0.3 * ndimage.gaussian_filter(chance.standard_normal((100, 100)), 2)

    def scene(day, *cleared_columns):
        values = ground + 0.01 * chance.standard_normal(ground.shape)
        for left in cleared_columns:
            values[40:55, left : left + 15] -= 0.3
        write_image(rig.folder / f"202403{day:02}.tif", values.astype(np.float32))

    rig.stream |= {"preset": "satellite", "baseline_frames": 16}
    for day in range(1, 19):
        scene(day)
    scene(22, 20)
    scene(25, 20, 46)
    rig.run_once()
    assert len(rig.rows("alerts")) == 1
    scene(24, 20, 46)
    rig.run_once()
    assert [round(place["left"], 1) for place in rig.column("place", "alerts")] == [0.2, 0.5]
    assert rig.column("cleared", "alerts") == [None, None]
