"""Versions of the baseline."""

import json
import shutil

import pytest
from sqlalchemy import select

from monitor.errors import UserError
from monitor.images import read_image, write_image
from monitor.store import tables
from monitor.store.baselines import baseline_members
from tests.deploy.programs import get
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


@pytest.mark.parametrize("change", [{"seed": 5}, {"features": "pixels", "binning": 2}])
def test_no_setting_replaces_a_baseline_whose_frames_are_gone(rig, change):
    good = save_pictures(rig, "good", 30, bad=False)
    rig.stream |= {"baseline": str(good), "baseline_frames": None}
    rig.run_once()
    for path in list(good.iterdir())[3:]:
        path.unlink()
    rig.stream |= change
    rig.shoot(1, bad=True)
    rig.run_once()
    assert [each["frames"] for each in listed(rig)] == [30]
    assert rig.column("verdict") == ["fail"]
    assert "27 of the frames of version 1 are gone" in rig.cli("baseline", "history")
    rig.stream["preset"] = "satellite"
    with pytest.raises(UserError, match="Put the settings back"):
        rig.run_once()


def test_a_short_baseline_says_so_and_is_completed_from_frames_that_pass(any_rig):
    rig = any_rig
    rig.shoot(40)
    rig.shoot(5, bad=True)
    with rig.running() as daemon:
        rig.wait_until_recorded()
        assert metric(daemon, "baseline_weak") == 1
        assert "The baseline is short" in rig.cli("status")
        assert "The baseline is short" in get(f"http://127.0.0.1:{daemon.port}/stream").text
        rig.shoot(200)
        rig.wait_until_recorded()
        assert metric(daemon, "baseline_weak") == 0
    assert [(each["frames"], each["active"]) for each in listed(rig)] == [(30, False), (200, True)]
    with rig.store() as store, store.reading() as connection:
        paths = {each.path for each in baseline_members(connection, 1, 2)}
    assert "frame_1.png" in paths
    assert not paths & {f"frame_{number}.png" for number in range(41, 46)}
