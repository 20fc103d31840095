"""Counters that wrap, and rings of names that are overwritten."""

import os
import time

import pytest

from benchmarks.plant import wait_for
from monitor.daemon.ordered_queue import OrderedQueue
from monitor.images.source import digest_of
from monitor.ingest import watcher
from monitor.store.frames import in_order
from tests.monitor.daemon.rig import metric


@pytest.fixture
def line(rig):
    """A stream that only records."""
    rig.stream["baseline_frames"] = 1000
    return rig


class Counter:
    """Writes frames under numbers that wrap, as if ten were taken in a second."""

    def __init__(self, rig, size, start=0, suffix="png"):
        self.rig, self.size, self.count, self.suffix = rig, size, start, suffix
        self.began, self.written = time.time() - 3600, []

    def shoot(self, count, bad=False):
        for _ in range(count):
            path = self.rig.folder / f"img_{self.count % self.size}.{self.suffix}"
            (new := self.rig.root / "new").write_bytes(data := self.rig.picture(bad, self.suffix))
            os.utime(new, (self.began + self.count / 10,) * 2)
            new.rename(path)
            self.written.append((path.name, digest_of(data)))
            self.count += 1


def recorded(rig):
    with rig.store() as store, store.reading() as connection:
        return [(each.path, each.digest) for each in connection.execute(in_order(1))]


@pytest.mark.parametrize(("size", "start"), [(40, 0), (10_000, 9960)])
def test_after_a_wrap_in_downtime_old_good_frames_clear_no_alert(rig, size, start):
    counter = Counter(rig, size, start)
    counter.shoot(32)
    rig.run_once()
    counter.shoot(8), counter.shoot(4, bad=True)
    rig.run_once()
    assert recorded(rig) == counter.written
    assert rig.column("cleared", "alerts") == [None]


def test_a_wrap_is_found_in_a_backlog_that_the_queue_cannot_hold(line, monkeypatch):
    monkeypatch.setattr(watcher, "MOST_WAITING", 4)
    (counter := Counter(line, 1000, 990)).shoot(20)
    line.run_once()
    assert recorded(line) == counter.written


@pytest.mark.parametrize(
    "copied", [(10, 11, 12, 5, 6, 7, 8, 9), (6, 5, 4, 3, 2, 1), (2, 3, 4, 1), (4, 1, 6, 2, 5, 3)]
)
def test_the_order_of_a_copy_is_no_wrap(line, copied):
    for second, number in enumerate(copied):
        (path := line.folder / f"{number}.png").write_bytes(line.picture())
        os.utime(path, (1.7e9 + second,) * 2)
    line.run_once()
    assert line.column("path") == [f"{number}.png" for number in sorted(copied)]


@pytest.mark.parametrize("suffix", ["png", "bmp"])
@pytest.mark.parametrize("lost", [0, 7, 19, 20, 65])
def test_frames_that_a_ring_overwrote_unseen_are_counted(line, lost, suffix):
    (counter := Counter(line, 20, suffix=suffix)).shoot(25)
    line.run_once()
    counter.shoot(lost + 20)
    line.run_once()
    missed = [(name, None) for name, _ in counter.written[25 : 25 + lost]]
    assert recorded(line) == counter.written[5:25] + missed + counter.written[-20:]
    assert line.column("verdict").count("unknown") == lost


def test_touching_a_whole_ring_loses_nothing(line):
    (counter := Counter(line, 20)).shoot(25)
    line.run_once()
    for place in range(20):
        os.utime(line.folder / f"img_{(place + 11) % 20}.png", (counter.began + 60 + place,) * 2)
    line.run_once()
    assert len(line.rows()) == 20


def test_without_events_a_ring_of_another_format_need_not_settle(line):
    line.stream |= {"events": False, "scan_seconds": 0.02}
    (counter := Counter(line, 5, suffix="bmp")).shoot(5)
    line.run_once()
    line.stream["settle_seconds"] = 1000
    with line.running():
        for _ in range(8):
            counter.shoot(2)
            wait_for(lambda: line.recorded() == counter.count - 1, 20)
    assert sorted(recorded(line)) == sorted(counter.written[:-1])


def test_without_events_a_loss_reaches_the_metric_and_scans_then_keep_up(line):
    line.stream |= {"events": False, "scan_seconds": 1000}
    (counter := Counter(line, 20)).shoot(20)
    line.run_once()
    counter.shoot(3)
    with line.running() as daemon:
        line.wait_until_recorded(23)
        counter.shoot(30)
        daemon._streams[0]._watcher._scan_now.set()
        line.wait_until_recorded(53)
        assert metric(daemon, "rejections_total", reason="missed") == 10
        counter.shoot(5)
        wait_for(lambda: line.recorded() == 58, 30)


@pytest.mark.parametrize("fate", ["overwritten", "deleted"])
def test_versions_that_were_read_outlive_a_kill(line, fate):
    line.stream["incomplete_seconds"] = 100
    (blocker := line.folder / "a.png").touch()  # It keeps its turn, so all after it waits.
    daemon, latest, digests = line.start(), line.folder / "latest.png", []
    wait_for(lambda: "1 frames waiting" in line.cli("status"))
    for _ in range(4):
        latest.write_bytes(data := line.picture())
        digests.append(digest_of(data))
        time.sleep(0.2)
        if fate == "deleted":
            latest.unlink()
    wait_for(lambda: "5 frames waiting" in line.cli("status"))
    daemon.kill(), daemon.wait()
    blocker.unlink()
    line.run_once(), line.run_once()
    assert recorded(line) == [("latest.png", each) for each in digests]
    assert not list(line.state.glob("spool/*/*.frame"))


def hold_two_versions(rig, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(OrderedQueue, "deliver", lambda _: False)
        with rig.running() as daemon:
            wait_for(lambda: (found := daemon._streams[0]._watcher) and found.scanned)
            for count in (1, 2):
                (rig.root / "next").write_bytes(rig.picture())
                (rig.root / "next").rename(rig.folder / "latest.png")
                wait_for(lambda count=count: daemon.health()[0].backlog == count)
                time.sleep(0.2)


def test_a_copy_that_outlived_its_verdict_gets_no_second_one(line, monkeypatch):
    hold_two_versions(line, monkeypatch)
    _, second = sorted(line.state.glob("spool/*/*.frame"))
    content = second.read_bytes()
    line.run_once()
    second.write_bytes(content)
    second.with_name("cut.frame").write_bytes(content[:-5])
    line.run_once()
    assert len(line.rows()) == 2 and not list(line.state.glob("spool/*/*.frame"))


def test_copies_are_not_judged_after_another_machines_later_frames(postgres_rig, monkeypatch):
    rig, own = postgres_rig, postgres_rig.state
    hold_two_versions(rig, monkeypatch)
    for state in (rig.root / "elsewhere", own):
        rig.state = state
        rig.run_once()
        assert len(rig.rows()) == 1
