"""Hot folders as they really are, through the running daemon."""

import os
import shutil
import time

import pytest

from benchmarks.plant import wait_for
from monitor.ingest import watcher
from tests.monitor.daemon.rig import metric


@pytest.fixture
def line(rig):
    """A stream that only records, since it never has enough frames to learn from."""
    rig.stream["baseline_frames"] = 1000
    return rig


def verdicts(rig):
    return [(row["path"], row["status"]) for row in rig.rows()]


def test_a_half_written_file_keeps_its_turn(line):
    line.stream["incomplete_seconds"] = 100
    slow, data = line.next_path(), line.picture()
    with line.running():
        slow.touch()
        line.shoot(2)
        for start in range(0, len(data), 1000):  # Closed and reopened each time.
            time.sleep(0.2)
            assert not line.recorded()
            with slow.open("ab") as file:
                file.write(data[start : start + 1000])
        line.wait_until_recorded()
    assert verdicts(line) == [(f"frame_{number}.png", "baseline") for number in (1, 2, 3)]


def test_a_cut_file_is_rejected_after_the_deadline_and_scored_if_completed(line):
    line.stream["incomplete_seconds"] = 0.2
    path, data = line.next_path(), line.picture()
    with line.running():
        path.write_bytes(data[:500])
        line.wait_until_recorded(1)
        line.root.joinpath("whole").write_bytes(data)
        line.root.joinpath("whole").rename(path)
        line.wait_until_recorded(2)
    assert line.column("status") == ["rejected", "baseline"]
    assert line.column("reason")[0]


@pytest.mark.parametrize("events", [True, False])
def test_a_full_size_file_is_not_read_while_its_tail_is_zeros(line, events):
    line.stream |= {"incomplete_seconds": 100, "events": events}
    path, data = line.next_path("bmp"), line.picture(image_format="BMP")
    path.write_bytes(data[:3000].ljust(len(data), b"\0"))
    with line.running():
        time.sleep(0.6)
        assert not line.recorded()
        with path.open("r+b") as file:
            file.write(data)
        line.wait_until_recorded()
    assert line.recorded() == 1


@pytest.mark.parametrize("events", [True, False])
def test_files_that_come_without_a_close_event_are_found(line, events):
    line.stream |= {"events": events, "scan_seconds": 1000 if events else 0.1}
    line.shoot(1)
    with line.running():
        line.wait_until_recorded()
        for name in ("moved", "linked", "day/nested.png"):
            (line.root / name).parent.mkdir(exist_ok=True)
            (line.root / name).write_bytes(line.picture())
        (line.folder / "renamed.png.part").write_bytes(line.picture())
        (line.folder / "renamed.png.part").rename(line.folder / "renamed.png")
        (line.root / "moved").rename(line.folder / "moved.png")
        os.link(line.root / "linked", line.folder / "linked.png")
        (line.root / "day").rename(line.folder / "day")
        line.wait_until_recorded(5)
    expected = {"frame_1.png", "renamed.png", "moved.png", "linked.png", "day/nested.png"}
    assert sorted(verdicts(line)) == sorted((name, "baseline") for name in expected)


def test_a_folder_that_vanishes_is_reported_down_and_caught_up(line):
    line.shoot(2)
    with line.running() as daemon:
        line.wait_until_recorded()
        shutil.rmtree(line.folder)
        wait_for(lambda: metric(daemon, "source_up") == 0)
        assert daemon.not_ready()
        line.folder.mkdir()
        line.shoot(2)
        line.wait_until_recorded()
        wait_for(lambda: metric(daemon, "source_up") == 1)
        assert daemon.not_ready() is None
    assert line.column("status") == ["baseline"] * 4


def test_each_version_of_an_overwritten_name_is_a_frame_and_a_touch_is_none(line):
    line.shoot(1)
    latest, pictures = line.folder / "latest.png", [line.picture() for _ in range(3)]
    with line.running() as daemon:
        line.wait_until_recorded()
        for count, picture in enumerate([*pictures, pictures[0]], start=2):
            latest.write_bytes(picture)
            line.wait_until_recorded(count)
        latest.touch()
        line.shoot(1)
        wait_for(lambda: "frame_2.png" in line.column("path") and not daemon.health()[0].backlog)
    line.run_once()
    assert line.column("path") == ["frame_1.png", *["latest.png"] * 4, "frame_2.png"]


def test_order_is_natural_whatever_the_modification_times(line):
    line.shoot(11)
    os.utime(line.folder / "frame_10.png", (1, 1))
    line.run_once()
    assert line.column("path") == [f"frame_{number}.png" for number in range(1, 12)]


def test_a_time_pattern_decides_order(line):
    line.stream["time_pattern"] = "%d.%m.%Y"
    for name in ("01.02.2024.png", "15.01.2024.png"):
        (line.folder / name).write_bytes(line.picture())
    line.run_once()
    assert line.column("acquired_at") == ["2024-01-15T00:00:00Z", "2024-02-01T00:00:00Z"]


def test_litter_is_ignored_and_odd_names_are_frames(any_rig):
    litter = [".hidden.png", "@eaDir/a.png", "Thumbs.db", "a.png.part", "a.png.json", "a.tmp.png"]
    for name in (*litter, "A.PNG", os.fsdecode(b"caf\xe9.png")):
        (any_rig.folder / name).parent.mkdir(exist_ok=True)
        (any_rig.folder / name).write_bytes(any_rig.picture())
    os.mkfifo(any_rig.folder / "pipe.png")
    any_rig.run_once()
    any_rig.run_once()
    assert verdicts(any_rig) == [
        ("A.PNG", "baseline"),
        ("caf\\xe9.png", "baseline"),
        ("pipe.png", "rejected"),
    ]


def test_files_beyond_the_bound_wait_in_the_folder(line, monkeypatch):
    monkeypatch.setattr(watcher, "MOST_WAITING", 4)
    line.shoot(11)
    line.run_once()
    assert line.column("path") == [f"frame_{number}.png" for number in range(1, 12)]


def test_a_scene_waits_for_all_its_files_and_holds_up_no_other(line):
    line.stream["band_files"] = ["{scene}_red.png", "{scene}_nir.png"]
    for name in ("a_red", "b_red", "b_nir"):
        (line.folder / f"{name}.png").write_bytes(line.picture())
    line.run_once()
    assert verdicts(line) == [("b_red.png", "baseline")]
    (line.folder / "a_nir.png").write_bytes(line.picture())
    (line.folder / "c_red.png").write_bytes(line.picture())
    line.stream["scene_wait_seconds"] = 0
    line.run_once()
    assert verdicts(line)[1:] == [("a_red.png", "baseline"), ("c_red.png", "rejected")]
    assert "c_nir.png" in line.column("reason")[2]


def test_in_a_large_backlog_neither_appending_nor_copying_times_passes_for_overwriting(
    line, monkeypatch
):
    monkeypatch.setattr(watcher, "MOST_HELD_BYTES", 0)
    line.stream["incomplete_seconds"] = 100
    (blocker := line.next_path()).touch()
    appended, copied, data = line.next_path(), line.next_path(), line.picture()
    with line.running() as daemon:
        wait_for(lambda: daemon.health()[0].backlog)
        appended.write_bytes(data[:1000])
        copied.write_bytes(line.picture())
        time.sleep(0.4)
        with appended.open("ab") as file:
            file.write(data[1000:])
        os.utime(copied, (1, 1))
        time.sleep(0.4)
        blocker.write_bytes(line.picture())
        wait_for(lambda: line.recorded() >= 3 and not daemon.health()[0].backlog)
    assert line.column("status") == ["baseline"] * 3
