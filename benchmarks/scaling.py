"""How time and memory grow: each kind of work at its usual size, and at ten times that.

python -m benchmarks.scaling [--only NAME ...] [--frames N] [--files N] [--rows N]

Memory is the peak resident size of a command, or the peak of the arrays in a call.
"""

import argparse
import itertools
import tempfile
import time
import tracemalloc
from collections import deque
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import psutil
from sqlalchemy import func, insert, select, update

import srpm
from benchmarks.pages import lengthen_history
from benchmarks.plant import Plant, wait_for
from benchmarks.simulated_pairs import planted, scene, speckled
from benchmarks.timing import jpeg_folder, run, seconds_each
from monitor.images import Grid, Image
from monitor.pipeline import analyse, learn
from monitor.settings import AnalysisSettings
from monitor.simulate import Conditions, LineCamera
from monitor.store import tables

BASELINE_FRAMES = 30
FRAMES_A_STREAM = 100
FRAMES_AHEAD, FRAMES_KEPT = 150, 1000  # In the folder of a long run, about the one being scored.
WARM_SHARE = 0.1  # Of a long run, before which its memory is not yet steady.


def compared(work, sizes, costs):
    """A row for each size. A cost is seconds and megabytes."""
    for index, (size, (seconds, megabytes)) in enumerate(zip(sizes, costs, strict=True)):
        taken = f"{seconds:.1f} s" if seconds >= 0.5 else f"{1e3 * seconds:.1f} ms"
        growth = f"{seconds / costs[index - 1][0]:.1f} ×" if index else ""
        yield work, size, taken, growth, f"{megabytes:.{0 if megabytes >= 10 else 1}f} MB"


def cost_of_call(work, items, rounds=1):
    seconds = seconds_each(work, items, rounds)
    tracemalloc.start()  # Apart from the timing, which it would slow.
    work(items[0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak / 1e6


def cost_of_scoring(good, tested, **settings):
    baseline = learn(good, AnalysisSettings(**settings))
    assert analyse(baseline, tested[0]).status == "scored"
    return cost_of_call(partial(analyse, baseline), tested, 3 if len(tested) > 1 else 1)


def link_frames(originals, folder, numbers):
    """Hard links that go round the originals, so that they take no room."""
    folder.mkdir(exist_ok=True)
    for number, original in zip(numbers, itertools.cycle(originals)):
        (folder / f"{number:07}{original.suffix}").hardlink_to(original)


@contextmanager
def new_plant(**stream):
    with tempfile.TemporaryDirectory() as root, Plant(Path(root), **stream) as plant:
        yield plant


def run_once(plant):
    return run("run", plant.write_config(), "--once")[:2]


def pixels(_):
    sizes = {"608 × 342": (342, 608), "1920 × 1080": (1080, 1920)}
    cameras = [LineCamera(Conditions(*size, channels=3)) for size in sizes.values()]
    costs = [
        cost_of_scoring(camera.frames(BASELINE_FRAMES), camera.frames(8)) for camera in cameras
    ]
    yield from compared("Pixels: one colour frame", sizes, costs)


def channels(_):
    def costs(count):
        random = np.random.default_rng(0)
        clean = np.dstack([scene(random, (120, 160)) for _ in range(count)])
        changed = clean + 30 * planted(random, (120, 160), "ball", 0.05)[..., None]
        good, tested, bad = (
            [Image(random.normal(each, 4).astype(np.float32)) for _ in range(frames)]
            for each, frames in ((clean, BASELINE_FRAMES), (clean, 10), (changed, 5))
        )
        return (
            cost_of_call(partial(learn, settings=AnalysisSettings()), [good]),
            cost_of_scoring(good, tested),
            cost_of_scoring(good, bad),
            cost_of_scoring(good[:1], bad, preset="satellite"),
        )

    works = (
        f"learning {BASELINE_FRAMES} frames",
        "one good frame",
        "5% changed",
        "a satellite pair",
    )
    for counts in ((3, 30), (10, 100)):
        for work, *measured in zip(works, *map(costs, counts), strict=True):
            yield from compared(f"Channels of 160 × 120: {work}", map(str, counts), measured)


def streams(_):
    def cost(count, originals):
        with new_plant() as plant:
            folders = [plant.root / f"line-{index}" for index in range(count)]
            plant.settings["streams"] = [plant.stream | {"folder": str(each)} for each in folders]
            for folder in folders:
                link_frames(originals, folder, range(FRAMES_A_STREAM))
            measured = run_once(plant)
            assert plant.recorded() == count * FRAMES_A_STREAM
            return measured

    counts = (1, 5, 50)
    with jpeg_folder(120, 160, FRAMES_A_STREAM, FRAMES_A_STREAM) as folder:
        costs = [cost(count, sorted(folder.iterdir())) for count in counts]
    work = f"Streams: start, learn and score {FRAMES_A_STREAM} frames of 160 × 120 in each"
    yield from compared(work, map(str, counts), costs)


def files(options):
    def costs(count, originals):
        with new_plant() as plant:
            link_frames(originals, plant.folder, range(count))
            measured = run_once(plant), run_once(plant)
            assert plant.recorded() == count
            return measured

    counts = (options.files // 10, options.files)
    with jpeg_folder(32, 32, 500, 500) as folder:
        worked, restarted = zip(*(costs(n, sorted(folder.iterdir())) for n in counts), strict=True)
    sizes = [f"{count:,}" for count in counts]
    yield from compared("Files of 32 × 32: start, learn and score them", sizes, worked)
    yield from compared("Files: restart with nothing new", sizes, restarted)


def repeat_history(store, frames, times):
    """Copy frames and cleared alerts inside the database, which is far quicker than from Python."""
    cleared = (tables.alerts.c.cleared_at.is_not(None),)
    with store.writing() as connection:
        for table, key, kept in (
            (tables.frames, "number", ()),
            (tables.alerts, "frame_number", cleared),
        ):
            columns = {each.name: each for each in table.c if each.name != "id"}
            for offset in range(frames, times * frames, frames):
                moved = columns | {key: table.c[key] + offset}
                rows = select(*moved.values()).where(table.c[key] <= frames, *kept)
                connection.execute(insert(table).from_select(list(moved), rows))
        connection.execute(update(tables.streams), {"last_number": times * frames})


def history(options):
    def costs(count):
        *exported, lines = run("export", "frames", "--state", plant.state)
        assert lines.count(b"\n") == count
        return exported, run("status", "--state", plant.state)[:2], run_once(plant)

    counts = (options.rows // 10, options.rows // 10 * 10)
    with new_plant(keep_frames=options.rows) as plant:
        plant.shoot(60)
        plant.shoot(3, bad=True)
        run_once(plant)
        with plant.store() as store:
            lengthen_history(store, counts[0])
            short = costs(counts[0])
            repeat_history(store, counts[0], 10)
        long = costs(counts[1])
    works = ("`export frames`", "`status`", "start and stop")
    for work, *measured in zip(works, short, long, strict=True):
        yield from compared(f"Stored frames: {work}", [f"{n:,}" for n in counts], measured)


def resident_while_scoring(plant, shots, numbers):
    """The daemon's megabytes after warming up, while a camera writes and old files are deleted."""
    daemon, samples, written = plant.start(), [], deque()
    waiting = zip(numbers, itertools.cycle(shots))
    with plant.store() as store:

        def sample():
            time.sleep(0.02)
            assert daemon.poll() is None, "the daemon has exited"
            with store.reading() as connection:
                done = connection.scalar(select(func.max(tables.frames.c.number))) or 0
            ahead = (written[-1][0] if written else numbers[0]) - done
            for number, shot in itertools.islice(waiting, max(FRAMES_AHEAD - ahead, 0)):
                written.append((number, plant.folder / f"{number:07}.jpg"))
                written[-1][1].write_bytes(shot)
            while written and written[0][0] < done - FRAMES_KEPT:
                written.popleft()[1].unlink()
            if done > numbers[0] + WARM_SHARE * len(numbers):
                samples.append(psutil.Process(daemon.pid).memory_info().rss / 1e6)
            return done > numbers[-1]

        wait_for(sample, 300 + len(numbers))
    daemon.terminate()
    daemon.wait()
    return samples


def steady(options):
    first = 200
    runs = {"right after learning": options.frames // 20, "after a restart": options.frames}
    with jpeg_folder(1080, 1920, 50, 50) as folder, new_plant(baseline_frames=first) as plant:
        originals = sorted(folder.iterdir())
        link_frames(originals, plant.folder, range(first))
        shots = [each.read_bytes() for each in originals]
        for when, count in runs.items():
            samples = resident_while_scoring(plant, shots, range(first, first + count))
            quarters = ", ".join(f"{np.median(part):.0f}" for part in np.array_split(samples, 4))
            memory = f"{quarters} MB by quarter, {max(samples):.0f} MB at most"
            yield f"One 1080p stream, {when}", f"{count:,} frames", "", "", memory
            first += count


def changed_pair(shape):
    random = np.random.default_rng(0)
    clean = scene(random, shape)
    after = clean + 30 * planted(random, shape, "ball", 0.05)
    return [Image(random.normal(each, 3).astype(np.float32)[..., None]) for each in (clean, after)]


def volume(_):
    sides = (64, 138)
    pairs = [changed_pair((side,) * 3) for side in sides]
    costs = [cost_of_scoring([before], [after]) for before, after in pairs]
    yield from compared("A pair of volumes, 5% changed", [f"{side}³" for side in sides], costs)


def irregular(_):
    def cost(count):
        random = np.random.default_rng(0)
        places = random.random((count, 2))
        clean = np.sin(6 * places[:, 0]) + (places[:, 1] > 0.5)
        before, after = random.normal([clean, clean + 3 * (places[:, 0] < 0.05)], 0.1)
        return cost_of_call(srpm.fit_published(before, coordinates=places).compare, [after])

    work = "Irregular pixels, by the published method"
    yield from compared(work, ("10,000", "100,000"), [cost(10_000), cost(100_000)])


def learned(_):
    sizes = {"320 × 240": (240, 320), "1920 × 1080": (1080, 1920)}
    cameras = [LineCamera(Conditions(*size, channels=3)) for size in sizes.values()]
    costs = [
        cost_of_scoring(camera.frames(BASELINE_FRAMES), camera.frames(4), features="learned")
        for camera in cameras
    ]
    yield from compared("Learned features: one colour frame", sizes, costs)


MAP_SIDES = {"640 × 640": 640, "2024 × 2024": 2024}


def radar(_):
    def cost(side):
        random = np.random.default_rng(0)
        power = 10 ** (scene(random, (side, side)) / 100 - 2.5)
        flooded = power / 6 ** planted(random, power.shape, "ball", 0.05)
        before, after = (Image(speckled(random, each, 4)[..., None]) for each in (power, flooded))
        return cost_of_scoring([before], [after], preset="radar")

    costs = [cost(side) for side in MAP_SIDES.values()]
    yield from compared("A radar pair, 5% changed", MAP_SIDES, costs)


def warping(_):
    def cost(side, shift):
        before, after = (
            replace(image, grid=Grid("EPSG:32633", (10, 0, 5e5 + east, 0, -10, 5e6), side, side))
            for image, east in zip(changed_pair((side, side)), (0, shift), strict=True)
        )
        return cost_of_scoring([before], [after], preset="satellite")

    for grids, shift in (("on one grid", 0), ("warped onto one grid", 1)):
        costs = [cost(side, shift) for side in MAP_SIDES.values()]
        yield from compared(f"A satellite pair {grids}, 5% changed", MAP_SIDES, costs)


STUDIES = {
    study.__name__: study
    for study in (
        *(pixels, channels, streams, files, history, steady),
        *(volume, irregular, learned, radar, warping),
    )
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=STUDIES, default=list(STUDIES))
    parser.add_argument("--frames", type=int, default=10_000, help="Of the steady 1080p run.")
    parser.add_argument("--files", type=int, default=200_000, help="In the larger folder.")
    parser.add_argument("--rows", type=int, default=1_000_000, help="In the longer history.")
    options = parser.parse_args()
    print("| Work | Size | Time | Growth | Memory |\n|---|---|---|---|---|")
    for name in options.only:
        for row in STUDIES[name](options):
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
