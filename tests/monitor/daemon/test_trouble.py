"""Crashes, hangs, full disks, lost databases and second daemons."""

import os
import signal
import threading
from datetime import timedelta

import pytest
from sqlalchemy import event, make_url

from benchmarks.plant import wait_for
from monitor.daemon import workers
from monitor.errors import UserError
from monitor.ingest.folder import Folder
from monitor.store import summary
from monitor.store.database import Store, database_url
from tests.deploy.programs import get
from tests.monitor.daemon.rig import metric, postgres_server

# Loaded by every Python process that the test starts, as a stand-in for a faulty decoder.
FAULTY_DECODER = """
import os, time, monitor.images
opened = monitor.images.open_source
def faulty(source, settings):
    if "slow" in source.name:
        time.sleep(0.6)
    if "crash" in source.name:
        with open(os.path.dirname(__file__) + "/tries", "a") as tries:
            tries.write("x")
        time.sleep(0.2)
        os.kill(os.getpid(), 9)
    if "hang" in source.name:
        time.sleep(1000)
    return opened(source, settings)
monitor.images.open_source = faulty
"""


@pytest.fixture
def poisoned(rig, monkeypatch):
    (rig.root / "sitecustomize.py").write_text(FAULTY_DECODER)
    monkeypatch.setenv("PYTHONPATH", str(rig.root), prepend=os.pathsep)
    rig.settings["threads"] = 1
    rig.shoot(2)
    return rig


def run_in_a_process(rig):
    return rig.spawn("monitor", "run", rig.write_config(), "--once")[0].wait()


def test_a_file_that_crashes_the_daemon_causes_no_restart_loop(poisoned):
    (poisoned.folder / "frame_1_crash.png").write_bytes(poisoned.picture())
    assert [run_in_a_process(poisoned) for _ in range(3)] == [-signal.SIGKILL] * 2 + [0]
    assert poisoned.column("status") == ["baseline", "rejected", "baseline"]
    assert "crashed" in poisoned.column("reason")[1]
    assert (poisoned.root / "tries").read_text() == "xx"


def test_a_frame_that_was_in_hand_beside_it_is_not_blamed(poisoned):
    poisoned.settings["threads"] = 2
    for name in ("frame_3_crash.png", "frame_4_slow.png"):
        (poisoned.folder / name).write_bytes(poisoned.picture())
    assert [run_in_a_process(poisoned) for _ in range(3)] == [-signal.SIGKILL] * 2 + [0]
    assert poisoned.column("status")[2:] == ["rejected", "baseline"]


def test_orderly_stops_during_a_long_frame_are_no_crashes(rig, monkeypatch):
    in_hand, released = threading.Semaphore(0), threading.Event()
    rig.callback(released.set)
    rig.shoot(1)
    with monkeypatch.context() as patch:
        patch.setattr(workers, "CLOSE_SECONDS", 0)
        patch.setattr(workers, "perform", lambda *_: in_hand.release() or released.wait())
        for _ in range(2):
            with rig.running():
                assert in_hand.acquire(timeout=60)
    rig.run_once()
    assert rig.column("status") == ["baseline"]


@pytest.mark.parametrize("failure", [MemoryError, SystemExit])
def test_whatever_a_worker_raises_its_frame_gets_a_verdict(rig, monkeypatch, failure):
    def perform(source, *rest, perform=workers.perform):
        if source.name == "frame_1.png":
            raise failure
        return perform(source, *rest)

    monkeypatch.setattr(workers, "perform", perform)
    monkeypatch.setattr(workers, "perform_isolated", lambda job: perform(job.source))
    rig.settings["threads"] = 1
    rig.shoot(2)
    with rig.running():
        wait_for(lambda: rig.recorded() == 2, 20)
    assert rig.column("status") == ["rejected", "baseline"]


def test_a_scan_that_fails_is_reported_and_tried_again(rig, monkeypatch):
    rig.stream["events"] = False
    with rig.running() as daemon:
        with monkeypatch.context() as patch:
            patch.setattr(Folder, "names", lambda *_: 1 / 0)
            wait_for(lambda: metric(daemon, "source_up") == 0, 20)
        rig.shoot(2)
        wait_for(lambda: rig.recorded() == 2 and metric(daemon, "source_up"), 20)


def test_status_tells_a_daemon_that_cannot_write_from_a_dead_one(any_rig, monkeypatch):
    rig, now = any_rig, summary.now
    rig.shoot(31)
    daemon = rig.start()
    rig.wait_until_recorded()
    monkeypatch.setattr(summary, "now", lambda: now() + timedelta(minutes=1))  # No heartbeat since.
    status = rig.cli("status")
    assert "running on" in status and "held up" in status and "in control" not in status
    daemon.kill()
    wait_for(lambda: "not running" in rig.cli("status"), 20)


def test_daemons_on_one_database_are_one_installation_to_prometheus(postgres_rig):
    with postgres_rig.running() as owner, postgres_rig.running() as standby:
        pages = [get(f"http://127.0.0.1:{each.port}/metrics").text for each in (owner, standby)]
    first, second = (page.partition('srpm_pages_info{installation="')[2] for page in pages)
    assert first.split('"')[0] == second.split('"')[0] != ""


def test_a_file_that_hangs_its_worker_is_rejected(poisoned):
    poisoned.stream["timeout_seconds"] = 2
    (poisoned.folder / "frame_1_hang.png").write_bytes(poisoned.picture())
    assert run_in_a_process(poisoned) == 0
    assert poisoned.column("status") == ["baseline", "rejected", "baseline"]
    assert "timeout_seconds" in poisoned.column("reason")[1]


def test_a_passing_failure_is_not_the_frames_fault(rig, monkeypatch):
    def fail(*_):
        raise MemoryError

    rig.shoot(31)
    rig.run_once()
    rig.shoot(1, bad=True)
    monkeypatch.setattr(workers, "perform", fail)
    rig.run_once()
    assert rig.column("alarm")[-1]


def test_a_full_disk_holds_frames_back_until_there_is_room(rig):
    most_pages = [1]  # SQLite then refuses to grow the file, as it does on a full disk.
    rig.shoot(31)
    rig.run_once()
    with rig.running() as daemon:

        @event.listens_for(daemon.store.engine, "checkout")
        def limit(connection, *_):
            connection.execute(f"PRAGMA max_page_count = {most_pages[0]}")

        rig.shoot(40, bad=True)
        wait_for(daemon.not_ready)
        assert "full" in wait_for(lambda: daemon.health()[0].problem)
        assert rig.recorded() < rig.taken
        most_pages[0] = 10**9
        rig.wait_until_recorded()
        wait_for(lambda: not daemon.not_ready())
    assert rig.column("path") == [f"frame_{number}.png" for number in range(1, 72)]
    assert rig.column("frame", "alerts") == ["frame_32.png"]


def test_a_lost_database_is_caught_up_with(postgres_rig):
    rig, name = postgres_rig, make_url(postgres_rig.database).database
    rig.shoot(31)
    server = Store(database_url(rig.state, postgres_server()))
    with server, server.engine.connect() as admin, rig.running() as daemon:
        admin.execution_options(isolation_level="AUTOCOMMIT")
        wait_for(lambda: metric(daemon, "frames_total", status="scored") == 1)
        admin.exec_driver_sql(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        sessions = f"FROM pg_stat_activity WHERE datname = '{name}'"
        admin.exec_driver_sql(f"SELECT pg_terminate_backend(pid) {sessions}")
        rig.shoot(5, bad=True)
        wait_for(daemon.not_ready)
        assert daemon.registry.get_sample_value("srpm_database_up") == 0
        assert metric(daemon, "alerts_total") == 0
        admin.exec_driver_sql(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
        rig.wait_until_recorded()
        wait_for(lambda: not daemon.not_ready())
    assert (len(rig.rows()), len(rig.rows("alerts"))) == (36, 1)


def test_a_second_daemon_is_refused_or_stands_by(any_rig):
    rig = any_rig
    rig.settings["standby"] = True
    with rig.running():
        with pytest.raises(UserError, match="another daemon"):
            rig.run_once()
        standby = rig.enter_context(rig.running())
        assert metric(standby, "stream_owned") == 0
        assert metric(standby, "alarm") is None
    rig.shoot(2)
    rig.wait_until_recorded()
    assert metric(standby, "stream_owned") == 1


def test_one_streams_trouble_does_not_hold_up_another(rig):
    (dead := rig.root / "dead").mkdir()
    (rig.root / "nothing").mkdir()
    rig.settings["streams"] = [
        {"folder": str(dead), "baseline": str(rig.root / "nothing")},
        rig.stream,
    ]
    rig.shoot(32)
    with rig.running() as daemon:
        rig.wait_until_recorded()
        assert "no images" in wait_for(lambda: daemon.health()[0].problem)
        assert daemon.not_ready() is None
    with pytest.raises(UserError, match="dead: there are no images"):
        rig.run_once()
