"""What a person does about an alert must not hide the next fault."""

import json
import os
import shlex
import shutil
import time
from html import unescape

import numpy as np
import PIL.Image
import pytest
from typer.testing import CliRunner

from benchmarks.plant import SIDE, wait_for
from monitor.cli.app import app
from monitor.daemon import silence
from monitor.errors import UserError
from monitor.simulate import Defect
from tests.deploy.programs import get
from tests.monitor.daemon.rig import metric

LABEL, CRACK = Defect(8, 8, 10, 10, 12), Defect(44, 42, 8, 8, -6)
CRACKED_LABEL = Defect(11, 11, 5, 5, -8)


def watch(rig, count, *marks, **conditions):
    """The verdicts of so many more frames."""
    rig.shoot_marked(count, *marks, **conditions)
    rig.run_once()
    return set(rig.column("verdict")[-count:])


def still_open(rig):
    return [alert["id"] for alert in rig.rows("alerts") if not alert["cleared"]]


@pytest.fixture
def line(rig):
    rig.stream |= {"baseline_frames": 60, "frames_per_false_reject": 1000}
    watch(rig, 62)
    return rig


def test_an_acknowledgement_reaches_a_running_daemon_and_covers_what_was_shown(any_rig):
    rig = any_rig
    watch(rig, 32), watch(rig, 3, LABEL)
    with rig.running() as daemon:
        rig.cli("ack", "--note", "=new supplier")
        rig.shoot_marked(4, LABEL)
        rig.shoot_marked(1, LABEL, LABEL, LABEL)
        rig.wait_until_recorded()
        assert metric(daemon, "unacknowledged_alert", kind="change", alert_id="2") == 1
    assert rig.column("frame", "alerts") == ["frame_33.png", "frame_40.png"]
    assert ",'=new supplier," in rig.cli("export", "alerts", "--format", "csv")


def test_the_box_and_the_picture_follow_a_change_that_grows(line):
    for side in (6, 12, 24):
        watch(line, 2, Defect(20, 20, side, side, -8))
    [alert] = line.rows("alerts")
    assert (alert["frame"], alert["shown"]) == ("frame_63.png", "frame_67.png")
    assert np.multiply([*alert["place"].values()], SIDE) == pytest.approx([20, 20, 44, 44], abs=2)
    replayed = json.loads(line.cli("replay", 1))
    assert replayed["identical"] and replayed["psi"] == line.column("psi")[66]


def test_since_is_when_the_frame_was_taken(line):
    line.shoot_marked(1, LABEL)
    os.utime(line.folder / "frame_63.png", (1.7e9, 1.7e9))
    line.run_once()
    assert line.column("change_point_at", "alerts") == ["2023-11-14T22:13:20Z"]


def test_accepting_adds_one_look_at_once_and_a_rollback_takes_it_back(any_rig):
    rig = any_rig
    rig.stream |= {"frames_per_false_reject": 1000}
    watch(rig, 32), watch(rig, 4, LABEL), watch(rig, 4, LABEL, CRACK)
    assert "Still open: alert 2" in rig.cli("baseline", "accept", 1)
    assert watch(rig, 5, LABEL, CRACK) == {"fail"} and still_open(rig) == [2]
    assert watch(rig, 10, LABEL) | watch(rig, 5) == {"pass"} and still_open(rig) == []
    assert watch(rig, 1, LABEL, CRACKED_LABEL) == {"fail"}
    rig.stream["seed"] = 1
    assert watch(rig, 5, LABEL) == {"pass"} and rig.column("baseline_version")[-1] == 3
    rig.cli("baseline", "rollback")
    assert watch(rig, 2, LABEL) == {"fail"}


def test_an_alert_that_has_cleared_is_accepted_from_its_evidence_alone(line):
    watch(line, 1, LABEL), watch(line, 5)
    for path in line.folder.iterdir():
        path.unlink()
    line.cli("baseline", "accept", 1)
    assert watch(line, 10, LABEL) == {"pass"}
    assert watch(line, 1, CRACK) == {"fail"}


def test_a_faint_change_is_accepted(line):
    stain = Defect(16, 16, 32, 32, 0.15)
    watch(line, 60, stain)
    assert line.column("chart", "alerts") == ["places"]
    line.cli("baseline", "accept", 1)
    watch(line, 60, stain), watch(line, 30)
    assert len(line.rows("alerts")) == 1


def test_accepted_light_is_no_fault_and_nor_is_the_old(line):
    watch(line, 8, gain=0.7)
    line.cli("baseline", "accept", 1)
    watch(line, 8, gain=0.7), watch(line, 8)
    assert line.column("kind", "alerts") == ["light"] and still_open(line) == []
    watch(line, 8, gain=0.5)
    assert len(still_open(line)) == 1


@pytest.mark.parametrize("called_off", [False, True])
def test_a_moved_camera_is_learned_anew_unless_that_is_rolled_back(line, called_off):
    def shoot_moved(count):
        for _ in range(count):
            moved = np.roll(line.camera.shoot().values[..., 0], 20, axis=1)
            PIL.Image.fromarray(moved).save(line.next_path())
        line.run_once()

    shoot_moved(3)
    assert "after 27 more frames" in line.cli("baseline", "accept")
    if called_off:
        line.cli("baseline", "rollback")
    shoot_moved(32)
    assert line.column("verdict")[-1] == ("unknown" if called_off else "pass")
    assert still_open(line) == [1] * called_off


def test_what_cannot_be_normal_is_refused(line):
    watch(line, 1, gain=0)
    with pytest.raises(UserError, match="says black"):
        line.cli("baseline", "accept")


def test_the_undo_command_works_as_the_page_shows_it(line):
    line.stream["name"] = "-line one's"
    watch(line, 1, LABEL)
    with line.running() as daemon:
        page = get(f"http://127.0.0.1:{daemon.port}/alerts/1").text
    line.cli("baseline", "accept", 1)
    _, *words = shlex.split(unescape(page.partition("undo it: <code>")[2].partition("</code>")[0]))
    assert CliRunner().invoke(app, words).output == "Version 1 is active.\n"


def paint(rig, *marks):
    mask = sum(mark.coverage(SIDE, SIDE) for mark in marks)
    PIL.Image.fromarray(np.uint8(255 * (mask > 0))).save(path := rig.root / "mask.png")
    rig.stream["ignore_mask"] = str(path)


def test_masks_and_regions_apply_to_an_imported_baseline_and_an_edit_counts_at_once(line):
    line.cli("baseline", "export", file := line.root / "line.baseline")
    line.cli("baseline", "import", file, "--activate")
    line.stream["regions"] = {"foot": [32, 32, 32, 32]}
    paint(line, LABEL)
    assert watch(line, 2, LABEL) == {"pass"}
    assert watch(line, 1, LABEL, CRACK) == {"fail"}
    assert line.column("region", "alerts") == ["foot"]
    with line.running():
        paint(line, LABEL, CRACK)
        wait_for(lambda: "was edited" in line.cli("baseline", "history"))
        line.shoot_marked(2, LABEL, CRACK)
        line.wait_until_recorded()
    assert line.column("verdict")[-2:] == ["pass"] * 2
    assert json.loads(line.cli("replay", 1))["identical"]
    del line.stream["ignore_mask"]
    assert watch(line, 1, LABEL) == {"fail"}
    assert set(line.column("baseline_version")[62:]) == {2}


def test_a_place_that_was_masked_while_learning_is_learned_when_it_is_unmasked(rig):
    rig.stream["complete_baseline"] = False
    paint(rig, LABEL)
    watch(rig, 31)
    rig.cli("baseline", "export", file := rig.root / "line.baseline")
    paint(rig, CRACK)
    assert watch(rig, 1, LABEL) == {"fail"}
    for path in rig.folder.iterdir():
        path.unlink()
    rig.cli("baseline", "learn", "--first", "frame_1.png", "--last", "frame_5.png", "--activate")
    rig.run_once()
    rig.cli("baseline", "import", file, "--activate")
    rig.run_once()
    assert "Part of the picture is not judged" in rig.cli("status")


def test_min_area_lets_an_insect_pass_and_no_defect_beside_it(line):
    line.stream["min_area"] = 40
    insect = Defect(30, 8, 3, 4, -25)
    assert watch(line, 10, insect) == {"pass"} and not line.rows("alerts")
    assert watch(line, 1, insect, CRACK) == {"fail"}
    assert len(line.rows()[-1]["changed_regions"]) == 1


def test_long_gaps_set_the_silence_limit_only_if_they_recur():
    assert silence.longest_usual_silence([1.0] * 197 + [8 * 3600.0] * 2) == 3
    assert silence.longest_usual_silence([1.0] * 190 + [3600.0] * 9) == 7200


def test_a_clock_set_back_hides_no_silence(line, monkeypatch):
    a_year_ago = silence.now().replace(year=time.gmtime().tm_year - 1, day=1)
    monkeypatch.setattr(silence, "now", lambda: a_year_ago)
    line.stream["silent_seconds"] = 0.5
    with line.running() as daemon:
        wait_for(lambda: metric(daemon, "open_alerts", kind="silent") == 1, 30)


def test_moving_finished_frames_scores_nothing_again(line):
    watch(line, 2, LABEL)
    (archive := line.folder / "archive").mkdir()
    for number in range(1, 63):
        (line.folder / f"frame_{number}.png").rename(archive / f"frame_{number}.png")
    shutil.copy2(line.folder / "frame_63.png", archive)
    line.run_once()
    assert len(line.rows()) == 64 and still_open(line) == [1]


def test_a_linked_folder_is_watched_and_a_link_to_a_frame_is_no_second_frame(line):
    (disk := line.root / "disk").mkdir()
    (disk / "frame_63.png").write_bytes(line.picture())
    links = {"today": disk, "again": disk, "up": line.root, "self": line.folder}
    for name, target in (
        links | {"latest.png": disk / "frame_63.png", "first.png": "frame_1.png"}
    ).items():
        (line.folder / name).symlink_to(target)
    line.run_once()
    assert line.column("path")[62:] == ["again/frame_63.png"]


def test_a_change_of_bit_depth_is_named_and_can_be_accepted(line):
    def shoot_deep(count):
        for _ in range(count):
            values = line.camera.shoot().values[..., 0].astype(np.uint16)
            PIL.Image.fromarray(16 * values).save(line.next_path())
        line.run_once()

    shoot_deep(6)
    assert line.column("kind", "alerts") == ["bit_depth"]
    assert "12 bits" in line.column("reason")[-1]
    line.cli("baseline", "accept")
    shoot_deep(30)
    assert line.column("verdict")[-1] == "pass" and still_open(line) == []
    assert watch(line, 2) == {"unknown"}
    assert line.column("kind", "alerts") == ["bit_depth"] * 2
