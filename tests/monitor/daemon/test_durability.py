"""Short versions of benchmarks/durability.py, with real processes."""

from functools import partial

from benchmarks import durability
from benchmarks.fuzzing import fuzz


def assert_whole(findings):
    assert (findings["lost"], findings["twice"], findings["identical"]) == (0, 0, True)
    assert findings["alerts"] >= 1


def test_kills_leave_the_history_of_an_unbroken_run(any_rig):
    findings = durability.kills(any_rig, frames=120, count=2)
    assert_whole(findings)
    assert findings["exit status"] == 0


def test_a_video_and_its_messages_outlive_kills(rig):
    findings = durability.with_outbox(partial(durability.video, frames=400, count=2), rig)
    assert_whole(findings)
    assert (findings["unsent"], findings["out of order"]) == (0, 0)


def test_a_burst_with_slow_writes_junk_and_sidecars(rig):
    rig.stream["incomplete_seconds"] = 6
    findings = durability.burst(rig, files=300)
    assert (findings["lost"], findings["twice"], findings["misjudged"]) == (0, 0, 0)


def test_dask_gives_the_same_numbers_though_a_worker_is_killed(rig):
    assert_whole(durability.cluster(rig, frames=240))


def test_a_standby_takes_over_from_a_frozen_owner(postgres_rig):
    assert_whole(durability.takeover(postgres_rig, frames=200, freeze=True))


def test_fuzzing_finds_no_traceback(rig):
    findings = fuzz(rig, seconds=0)
    assert 0 < findings["accepted"] < findings["configurations"]
