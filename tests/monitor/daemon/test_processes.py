"""A backlog of small frames goes to processes, which changes no result and loses no frame."""

import shutil
from operator import attrgetter

import psutil
import pytest

from benchmarks.plant import wait_for
from monitor import processes
from monitor.pipeline import Baseline, learn, missed_share
from monitor.settings import AnalysisSettings


@pytest.fixture(autouse=True)
def at_any_backlog(monkeypatch):
    monkeypatch.setattr(processes, "WORTH_STARTING", 0)
    monkeypatch.setattr(processes, "usable_cores", lambda: 2)


@pytest.fixture
def exchanges(monkeypatch):
    """The sizes of the batches that processes have done."""
    sizes, exchange = [], processes._exchange

    def counted(pipe, batch, sent):
        exchange(pipe, batch, sent)
        sizes.append(len(batch.work))

    monkeypatch.setattr(processes, "_exchange", counted)
    return sizes


def children():
    own = psutil.Process().children()
    return [
        each for each in own if each.status() != "zombie" and "monitor.processes" in each.cmdline()
    ]


def burst(rig):
    rig.shoot(150)
    rig.shoot(3, bad=True)
    rig.next_path().write_bytes(b"no picture")
    rig.shoot(150)


@pytest.mark.parametrize("killed", [False, True])
def test_the_history_is_that_of_threads(rig, exchanges, killed, caplog):
    rig.settings["threads"] = 2
    rig.stream["incomplete_seconds"] = 0.2
    rig.shoot(35)
    with rig.running():
        wait_for(lambda: exchanges.count(1) >= 2, 120)  # Both have warmed up.
        for child in children() if killed else ():
            child.kill()
        burst(rig)
        rig.wait_until_recorded()
    assert killed == ("threads take over" in caplog.text)
    assert killed or sum(exchanges) > 50
    wait_for(lambda: not children(), 10)
    history = rig.history()
    shutil.rmtree(rig.state)
    rig.settings["threads"] = 1
    rig.run_once()
    assert rig.history() == history
    assert rig.column("verdict").count("fail") >= 3


def test_a_process_that_overruns_or_is_idle_ends(rig, exchanges, monkeypatch):
    monkeypatch.setattr(processes, "IDLE_SECONDS", 4.0)
    baseline, pool = learn(rig.camera.frames(8), AnalysisSettings()), processes.Processes(2)
    assert pool.submit(baseline, [Baseline.to_bytes], 60).result() is None
    pool.start(baseline, 0)
    wait_for(lambda: exchanges, 120)
    [size] = wait_for(lambda: pool.submit(baseline, [attrgetter("size")], 60).result())
    assert size == baseline.size
    assert pool.submit(baseline, [missed_share] * 10_000, 0.2).result(30) is None
    wait_for(lambda: not children(), 120)
    assert pool.submit(baseline, [Baseline.to_bytes], 60).result(1) is None
