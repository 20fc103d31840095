"""From files to rows, alerts and metrics."""

import io
import json
import shutil

import httpx
import PIL.Image
import pytest

from benchmarks.plant import wait_for
from monitor import pipeline
from monitor.daemon import learning
from monitor.errors import UserError
from monitor.images import list_frames, read_image
from monitor.settings import AnalysisSettings
from monitor.store import evidence
from monitor.store.alerts import get_alert
from monitor.store.sources import source_from_bytes
from tests.monitor.daemon.rig import QUICK, Rig, metric


def test_a_defect_is_one_episode_with_the_numbers_of_the_pipeline(any_rig):
    any_rig.stream["regions"] = {"hub": [20, 16, 24, 24]}
    any_rig.with_open_alert()
    any_rig.shoot(12)
    any_rig.run_once()
    assert any_rig.column("status") == ["baseline"] * 30 + ["scored"] * 20
    (alert,) = any_rig.rows("alerts")
    assert (alert["kind"], alert["frame"], alert["change_point"]) == (
        "change",
        *["frame_36.png"] * 2,
    )
    assert alert["cleared"]
    images = [read_image(path) for path in list_frames(any_rig.folder)]
    baseline = pipeline.learn(images[:30], AnalysisSettings(regions=any_rig.stream["regions"]))
    expected, row = pipeline.analyse(baseline, images[35]), any_rig.rows()[35]
    assert (row["psi"], row["score"], row["alarm"]) == (expected.psi, expected.score, True)
    assert row["regions"]["hub"]["psi"] == expected.observation.regions["hub"].psi > 0
    assert row["changed_regions"][0]["area"] == expected.changed_regions[0].area


def test_frames_dropped_one_by_one_give_the_same_history_and_show_in_the_metrics(rig):
    rig.with_open_alert()
    with Rig(rig.root / "live", **QUICK) as live, live.running() as daemon:
        wait_for(lambda: metric(daemon, "alerts_total") == 0)
        for count, path in enumerate(list_frames(rig.folder), start=1):
            shutil.copy(path, live.folder)
            if count > 28:
                live.wait_until_recorded(count)
        with httpx.Client(base_url=f"http://127.0.0.1:{daemon.port}", trust_env=False) as client:
            text = client.get("/metrics").text
            assert client.get("/healthz").is_success
            assert client.get("/readyz").is_success
        assert metric(daemon, "psi") == rig.column("psi")[-1]
        assert metric(daemon, "frames_total", status="scored") == 8
        assert metric(daemon, "frames_total", status="rejected") == 0
        assert metric(daemon, "chart_statistic", chart="score") > metric(
            daemon, "chart_limit", chart="score"
        )
    assert 'srpm_alarm{stream="line"} 1' in text
    assert ".png" not in text
    assert live.history() == rig.history()


def test_a_bad_frame_between_two_scrapes_shows_even_after_a_restart(rig):
    rig.shoot(32)
    rig.shoot(1, bad=True)
    rig.shoot(12)
    rig.run_once()
    with rig.running() as daemon:
        wait_for(lambda: metric(daemon, "alarm") == 0)
        assert metric(daemon, "alerts_total") == metric(daemon, "last_alert_id") == 1
        assert metric(daemon, "last_alert_timestamp_seconds") > 0


def test_a_restart_refits_nothing(rig, monkeypatch):
    rig.with_open_alert()
    monkeypatch.delattr(learning, "learn")
    rig.shoot(1, bad=True)
    rig.run_once()
    assert rig.column("status")[-1] == "scored"
    assert len(rig.rows("alerts")) == 1


def test_bad_files_are_rejected_and_the_stream_goes_on(any_rig):
    for count in (5, 30):
        any_rig.shoot(count)
        any_rig.next_path().write_bytes(b"junk")
        PIL.Image.effect_noise((40, 50), 20).save(any_rig.next_path())
    any_rig.shoot(1)
    any_rig.run_once()
    rows = any_rig.rows()
    assert [index for index, row in enumerate(rows) if row["status"] == "rejected"] == [
        5,
        6,
        37,
        38,
    ]
    assert all(rows[index]["reason"] and rows[index]["psi"] is None for index in (5, 6, 37, 38))
    # The user vouched for the first 30 files, and no later one takes a rejected one's place.
    assert [row["status"] for row in rows[29:31]] == ["baseline", "scored"]
    assert json.loads(any_rig.cli("status", "--json"))["frames"]["rejected"] == 4


def test_a_frozen_camera_is_a_fault_of_its_own(rig):
    rig.shoot(31)
    picture = rig.picture()
    for _ in range(6):
        rig.next_path().write_bytes(picture)
    rig.run_once()
    assert rig.column("kind", "alerts") == ["frozen"]


def test_a_silent_stream_alerts_once_and_clears_with_the_next_frame(any_rig):
    any_rig.shoot(31)
    any_rig.run_once()
    any_rig.stream["silent_seconds"] = 0.2
    for _ in range(2):
        with any_rig.running() as daemon:
            wait_for(lambda: metric(daemon, "open_alerts", kind="silent") == 1)
    any_rig.shoot(1)
    any_rig.run_once()
    (alert,) = any_rig.rows("alerts")
    assert (alert["kind"], alert["frame"], alert["cleared"]) == (
        "silent",
        "frame_31.png",
        "frame_32.png",
    )


def test_evidence_outlives_the_inputs_and_replays_to_the_same_numbers(any_rig):
    any_rig.with_open_alert()
    any_rig.shoot(1, bad=True)
    any_rig.run_once()
    original = (any_rig.folder / "frame_36.png").read_bytes()
    shutil.rmtree(any_rig.folder)
    with any_rig.store() as store, store.reading() as connection:
        alert = get_alert(connection, 1)
        names = [evidence.CHANGE_MAP, evidence.SOURCE, evidence.PICTURE, evidence.preview_name(39)]
        change_map, source, *pictures = (evidence.get_evidence(connection, alert, n) for n in names)
        assert evidence.get_result(connection, alert)["draws"]
    assert source_from_bytes(source).data == original
    assert [each["number"] for each in alert.previews] == list(range(33, 40))
    assert all(PIL.Image.open(io.BytesIO(each)).size == (64, 64) for each in pictures)
    levels = PIL.Image.open(io.BytesIO(change_map))
    assert levels.getpixel((30, 27)) > 200 > 50 > levels.getpixel((5, 60))
    again = json.loads(any_rig.cli("replay", 1))
    assert again["identical"]
    assert again["psi"] == any_rig.rows()[35]["psi"]
    assert not json.loads(any_rig.cli("replay", 1, "--set", "binning=2"))["identical"]


def test_an_alert_is_raised_even_if_its_pictures_cannot_be_made(rig, monkeypatch):
    monkeypatch.setattr("monitor.daemon.snapshots.jpeg", None)
    rig.with_open_alert()
    assert rig.column("frame", "alerts") == ["frame_36.png"]


def test_replay_of_past_frames_leaves_the_history_alone(rig):
    rig.with_open_alert()
    before = rig.rows()
    rows = [json.loads(line) for line in rig.cli("replay", "--first", "frame_34.png").splitlines()]
    assert [row["psi"] for row in rows] == [row["psi"] for row in before[33:]]
    assert [row["raised"] for row in rows] == [[], [], ["change"], [], []]
    assert rig.rows() == before
    with pytest.raises(UserError, match="nearest valid one is 'seed'"):
        rig.cli("replay", "--set", "sead=1")


def test_another_folder_of_the_same_name_is_not_scored_by_this_baseline(rig):
    rig.run_once()
    other = rig.root / "elsewhere" / "line"
    other.mkdir(parents=True)
    rig.stream["folder"] = str(other)
    with pytest.raises(UserError, match="another --state"):
        rig.run_once()
    rig.stream["name"] = "line"
    rig.run_once()
