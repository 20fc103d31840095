"""Versions of the baseline."""

import json
import shutil

import pytest
from sqlalchemy import select

from benchmarks.plant import wait_for
from monitor.errors import UserError
from monitor.images import read_image, write_image
from monitor.store import tables
from tests.monitor.daemon.rig import QUICK, Rig, metric


def listed(rig, what="list"):
    return [json.loads(line) for line in rig.cli("baseline", what, "--json").splitlines()]


def save_pictures(rig, name, count, bad):
    (folder := rig.root / name).mkdir()
    for number in range(count):
        (folder / f"{number}.png").write_bytes(rig.picture(bad))
    return folder


def test_a_baseline_folder_gives_clusters_that_can_be_queried(any_rig):
    good = save_pictures(any_rig, "line/good", 20, bad=False)
    (good / "junk.png").write_bytes(b"junk")
    any_rig.stream |= {"baseline": str(good), "baseline_frames": None}
    any_rig.shoot(2)
    any_rig.run_once()
    assert any_rig.column("status") == ["scored"] * 2
    with any_rig.store() as store, store.reading() as connection:
        clusters = connection.execute(
            select(tables.clusters).where(tables.clusters.c.size > 0)
        ).all()
    assert clusters
    assert all(len(each.location_scale) == 2 and each.intensity_nu > 0 for each in clusters)


def test_baseline_frames_may_be_deleted_before_they_are_learned(rig):
    rig.shoot(20)
    rig.run_once()
    for path in rig.folder.iterdir():
        path.unlink()
    rig.shoot(11)
    rig.run_once()
    assert listed(rig)[0]["frames"] == 30


def test_a_changeover_and_a_rollback_while_the_daemon_runs(any_rig):
    rig = any_rig
    rig.shoot(32)
    with rig.running():
        rig.wait_until_recorded()
        rig.cli("baseline", "learn", save_pictures(rig, "b", 30, bad=True), "--name", "marked")
        rig.cli("baseline", "activate", "marked")
        rig.shoot(3, bad=True)
        rig.wait_until_recorded()
        rig.cli("baseline", "rollback")
        rig.shoot(3)
        rig.wait_until_recorded()
    assert rig.column("baseline_version")[30:] == [1, 1, 2, 2, 2, 1, 1, 1]
    assert not rig.rows("alerts")
    actions = [each["action"] for each in listed(rig, "history")]
    assert actions == ["learn", "activate", "learn", "activate", "rollback"]


def test_accepting_an_alert_makes_later_frames_in_control(any_rig):
    rig = any_rig
    rig.with_open_alert()
    with rig.running() as daemon:
        rig.cli("ack", "--note", "=new supplier")
        wait_for(lambda: metric(daemon, "unacknowledged_alerts", kind="change") == 0)
        assert "after 27 more frames" in rig.cli("baseline", "accept")
        rig.shoot(27, bad=True)
        wait_for(lambda: metric(daemon, "baseline_version") == 2)
        assert metric(daemon, "alarm") == 0
        rig.shoot(4, bad=True)
        rig.wait_until_recorded()
    assert rig.column("alarm")[-4:] == [False] * 4
    assert rig.column("note", "alerts") == ["=new supplier"]
    assert ",'=new supplier," in rig.cli("export", "alerts", "--format", "csv")
    with pytest.raises(UserError, match="has cleared"):
        rig.cli("baseline", "accept", 1)


def test_a_new_normal_waits_for_frames_that_are_still_there(rig):
    rig.with_open_alert()
    rig.shoot(30, bad=True)
    rig.run_once()
    for path in list(rig.folder.iterdir()):
        path.unlink()
    rig.cli("baseline", "accept")
    for count in (5, 25):
        assert len(listed(rig)) == 1
        rig.shoot(count, bad=True)
        rig.run_once()
    assert listed(rig)[1]["frames"] == 30


def test_an_exported_baseline_gives_the_same_numbers_elsewhere(rig):
    rig.with_open_alert()
    rig.cli("baseline", "export", file := rig.root / "line.baseline")
    other = Rig(rig.root / "other", **QUICK)
    other.run_once()
    other.cli("baseline", "import", file, "--activate")
    shutil.copy(rig.folder / "frame_36.png", other.folder)
    other.run_once()
    assert other.column("psi") == rig.column("psi")[35:36]
    file.write_bytes(file.read_bytes()[:-200])
    with pytest.raises(UserError, match="damaged"):
        other.cli("baseline", "import", file)


def test_the_report_needs_no_input_file(rig):
    rig.with_open_alert()
    shutil.rmtree(rig.folder)
    text = rig.cli("baseline", "report", "--plot", rig.root / "report.png")
    assert "Baseline of 30 frames" in text
    assert "12 × 12" in text
    assert (rig.root / "report.png").stat().st_size


def test_learning_from_past_frames(rig):
    rig.with_open_alert()
    rig.cli("baseline", "learn", "--first", "frame_9.png", "--last", "frame_33.png")
    assert [(each["frames"], each["active"]) for each in listed(rig)] == [(30, True), (25, False)]


def test_changed_settings_take_effect_and_each_result_names_its_own(rig):
    rig.with_open_alert()
    for change in ({"frames_per_false_alarm": 50}, {"seed": 5}):
        rig.stream |= change
        rig.shoot(1, bad=True)
        rig.run_once()
    rows = rig.rows()[-3:]
    assert [(row["settings_id"], row["baseline_version"]) for row in rows] == [
        (1, 1),
        (2, 1),
        (3, 2),
    ]
    assert rows[1]["charts"]["score"]["limit"] < rows[0]["charts"]["score"]["limit"]
    assert rig.column("cleared", "alerts") == [None]


def test_adaptation_learns_only_from_frames_in_control(any_rig):
    rig = any_rig
    rig.stream["adapt_every"] = 2
    rig.shoot(33)
    rig.run_once()
    rig.shoot(5)
    rig.shoot(35, bad=True)
    rig.run_once()
    assert len(listed(rig)) == 1
    rig.shoot(40)
    rig.run_once()
    assert listed(rig)[1]["active"]
    with rig.store() as store, store.reading() as connection:
        members = tables.baseline_frames
        paths = connection.scalars(select(members.c.path).where(members.c.version == 2)).all()
    assert len(paths) == 30
    assert not {f"frame_{number}.png" for number in range(39, 74)} & set(paths)


@pytest.mark.parametrize("from_folder", [False, True])
def test_frames_gathered_for_a_longer_baseline_are_scored_after_all(any_rig, from_folder):
    any_rig.stream["baseline_frames"] = 200
    any_rig.shoot(26)
    any_rig.run_once()
    assert any_rig.column("status") == ["baseline"] * 26
    (any_rig.root / "line" / "frame_26.png").unlink()
    good = str(save_pictures(any_rig, "good", 20, bad=False))
    any_rig.stream |= (
        {"baseline": good, "baseline_frames": None} if from_folder else {"baseline_frames": 20}
    )
    any_rig.run_once()
    statuses = dict(zip(any_rig.column("path"), any_rig.column("status"), strict=True))
    kept = 0 if from_folder else 20
    expected = ["baseline"] * kept + ["scored"] * (25 - kept) + ["unknown"]
    assert [statuses[f"frame_{number}.png"] for number in range(1, 27)] == expected
    assert len(any_rig.rows()) == 26


def test_adding_a_cloud_mask_learns_the_baseline_again(rig):
    rig.shoot(32)
    rig.run_once()
    (masks := rig.root / "masks").mkdir()
    for frame in (rig.root / "line").iterdir():
        write_image(masks / frame.name, 0 * read_image(frame).values[..., 0])
    rig.stream["cloud_mask"] = "../masks/{scene}.png"
    rig.run_once()
    assert len(listed(rig)) == 2
    assert len(rig.column("path")) == len(set(rig.column("path")))
