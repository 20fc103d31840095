"""The rules for whose turn it is, on a clock that the test moves."""

import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from watchdog.events import FileClosedEvent, FileCreatedEvent

from monitor.config import StreamConfig
from monitor.images import natural_key
from monitor.ingest.folder import Folder, position
from monitor.ingest.inbox import Inbox
from monitor.ingest.watcher import Watcher


class Desk:
    def __init__(self, folder):
        self.now = 0.0
        self.folder = Folder(StreamConfig(folder=folder))
        self.inbox = Inbox(self.folder, clock=lambda: self.now)

    def write(self, name, data, closed=False, room=True):
        (self.folder.root / name).write_bytes(data)
        sighting = self.folder.look(name)
        self.inbox.offer([(sighting, None)], at_start=False)
        if closed and room:
            self.inbox.offer_closed(sighting, self.folder.load(name), True)
        elif closed:
            self.inbox.offer_tail(sighting, self.folder.tail(name))

    def drain(self, after):
        self.now += after
        taken = []
        while arrival := self.inbox.take():
            taken.append(arrival.source.data if arrival.source else arrival.error.reason)
            self.inbox.done(arrival)
        return taken


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


def test_a_ring_of_names_overwritten_in_a_backlog_keeps_its_order(desk):
    for size in range(1, 7):
        desk.write(f"{(size - 1) % 3}.png", b"x" * size, closed=True)
    assert list(map(len, desk.drain(after=1))) == [1, 2, 3, 4, 5, 6]
    assert (len(desk.inbox), desk.inbox.held_bytes) == (0, 0)


def test_a_counter_that_wraps_does_not_jump_the_queue(desk):
    desk.write("0.png", b"first", closed=True)
    assert desk.drain(after=0.4) == [b"first"]
    desk.write("9.png", b"tenth", closed=True)
    desk.write("0.png", b"eleventh", closed=True)
    assert desk.drain(after=0.4) == [b"tenth", b"eleventh"]


def test_nor_does_a_long_counter_whose_names_are_new(desk):
    for size, name in enumerate(["9998.png", "9999.png", "0000.png"], 1):
        desk.write(name, b"x" * size, closed=True)
    assert list(map(len, desk.drain(after=1))) == [1, 2, 3]


def test_a_closed_file_survives_its_deletion(desk):
    desk.write("a.png", b"kept", closed=True)
    (desk.folder.root / "a.png").unlink()
    assert desk.drain(after=1) == [b"kept"]


def test_what_could_not_be_read_in_time_is_not_dropped_in_silence(desk):
    desk.write("a.png", b"gone")
    desk.write("b.png", b"old" * 99, closed=True, room=False)
    desk.write("b.png", b"newer", closed=True, room=False)
    (desk.folder.root / "a.png").unlink()
    assert desk.drain(after=1) == [
        "deleted before it could be read",
        "overwritten before it could be read",
        b"newer",
    ]


def test_any_change_restarts_the_wait(desk):
    desk.write("a.tif", b"x")
    assert desk.drain(after=0.9) == []
    (desk.folder.root / "a.tif").write_bytes(b"xx")  # No event tells of it.
    assert desk.drain(after=0.9) == []
    assert desk.drain(after=1.1) == [b"xx"]


def test_a_frame_has_the_time_of_its_last_write_by_which_a_move_is_known(desk):
    desk.write("a.png", b"half")
    os.utime(desk.folder.root / "a.png", (1.7e9, 1.7e9))
    desk.now += 1
    assert desk.inbox.take().modified.timestamp() == 1.7e9


def test_a_file_that_never_settles_is_overtaken_in_the_end(desk):
    desk.write("a.tif", b"x")
    desk.write("b.tif", b"y")
    overtaken_at = []
    for size in range(2, 60):
        desk.write("a.tif", b"x" * size)
        overtaken_at += [desk.now for _ in desk.drain(after=0.5)]
    assert overtaken_at == [20.5]
    assert desk.drain(after=1) == [b"x" * 59]


def test_a_broken_version_is_told_from_the_start_of_the_next(desk):
    for data in (b"abc", b"abcdef", b"other picture"):
        desk.write("a.png", data, closed=True)
    desk.now += 1
    assert desk.inbox.try_again(desk.inbox.take())
    desk.now += 1
    grown = desk.inbox.take()
    assert grown.source.data == b"abcdef"
    assert not desk.inbox.try_again(grown)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.text("ab01 9_/é", min_size=1, max_size=6), unique=True))
def test_positions_sort_in_natural_order(names):
    assert sorted(names, key=lambda name: position(name, None)) == sorted(names, key=natural_key)


def test_a_file_noticed_during_the_first_scan_keeps_its_place(desk):
    watcher = Watcher(desk.inbox, recorded=lambda names: {}, wake=lambda: None)
    for size in (1, 2, 3):
        (desk.folder.root / f"{size}.png").write_bytes(b"x" * size)
    watcher.on_any_event(FileCreatedEvent(str(desk.folder.root / "2.png")))
    watcher.scan()
    assert list(map(len, desk.drain(after=5))) == [1, 2, 3]


def test_a_scan_that_saw_a_file_half_written_does_not_undo_its_close(desk):
    path = desk.folder.root / "1.bmp"

    def finish_meanwhile(names):
        path.write_bytes(b"whole")
        watcher.on_any_event(FileClosedEvent(str(path)))
        return {}

    watcher = Watcher(desk.inbox, recorded=finish_meanwhile, wake=lambda: None)
    watcher.scan()
    path.write_bytes(b"wh")
    watcher.scan()
    assert desk.inbox.held_bytes == len(b"whole")
    assert desk.drain(after=1) == [b"whole"]
