"""A large scene's tiles, on the daemon's threads and on Dask workers."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from distributed import Client, LocalCluster

from benchmarks.simulated_pairs import scene
from monitor.daemon import workers
from monitor.daemon.sharing import map_shared
from monitor.images.writing import write_image
from srpm.scenes.tile import TileJob
from srpm.tiling import TILE
from tests.monitor.daemon.rig import Rig

TILES = 4
LOOPBACK = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None}


def add_scenes(rig, count):
    """A baseline, and scenes with a change across the border between two tiles."""
    random = np.random.default_rng(0)
    ground = scene(random, (64, TILES * TILE))
    rig.stream |= {"preset": "satellite", "baseline_frames": 1}
    for day in range(1, count + 2):
        values = random.normal(ground, 2).astype(np.float32)
        values[20:40, TILE - 50 : TILE + 50] += 7 * (day > 1)
        write_image(rig.folder / f"202403{day:02}.tif", values)


def history_on_one_thread(rig):
    alone = Rig(rig.root / "alone", **rig.stream)
    alone.settings["threads"] = 1
    alone.run_once()
    assert min(alone.column("psi")[1:]) > 0.003
    return alone.history()


def test_one_scene_keeps_every_thread_busy(rig, monkeypatch):
    add_scenes(rig, 1)
    expected, together, done = history_on_one_thread(rig), threading.Barrier(2, timeout=60), []

    def in_pairs(job, work=TileJob.__call__):
        together.wait()
        done.append(job.window)
        return work(job)

    monkeypatch.setattr(TileJob, "__call__", in_pairs)
    rig.settings["threads"] = 2
    rig.run_once()
    assert len(done) == TILES
    assert rig.history() == expected


def test_a_tile_that_fails_gives_its_scene_another_try(rig, monkeypatch):
    def fail(*_):
        raise MemoryError

    add_scenes(rig, 1)
    expected = history_on_one_thread(rig)
    monkeypatch.setattr(TileJob, "__call__", fail)
    rig.run_once()
    assert rig.history() == expected


def test_tiles_go_to_dask_workers_and_give_the_same_numbers(rig):
    add_scenes(rig, workers.MOST_CUT_UP + 2)
    expected = history_on_one_thread(rig)
    options = {"n_workers": 2, "threads_per_worker": 1, "local_directory": rig.root, **LOOPBACK}
    with LocalCluster(**options) as cluster, Client(cluster, set_as_default=False) as client:
        rig.settings["scheduler"] = cluster.scheduler_address
        client.get_task_stream()  # Starts the recording.
        rig.run_once()
        tasks = client.get_task_stream()
    tiles = [task["worker"] for task in tasks if task["key"].startswith("tile")]
    assert (len(set(tiles)), len(tiles)) == (2, TILES * (workers.MOST_CUT_UP + 2))
    assert rig.history() == expected


@pytest.mark.parametrize("helpers", [0, 3])
def test_each_item_is_done_once_and_comes_back_in_order(helpers):
    done = []

    def square(number):
        done.append(number)
        return number**2

    with ThreadPoolExecutor(helpers or 1) as pool:
        offer = (lambda share: pool.submit(share.do)) if helpers else (lambda share: None)
        assert list(map_shared(square, range(200), offer, 6)) == [n**2 for n in range(200)]
    assert sorted(done) == list(range(200))


def test_a_failure_withdraws_what_was_offered():
    offered = []
    with pytest.raises(ZeroDivisionError):
        list(map_shared(lambda number: 1 / number, range(100), offered.append, 4))
    for share in offered:
        share.do()
    assert [share.future.done() for share in offered] == [True, False, False, False]
