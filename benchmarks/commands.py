"""The studies of `benchmarks.speed` that time whole commands by the wall clock.

A rate is of the time that a command takes with its frames, less the time that it takes without.
"""

import json
import os
import shutil
import subprocess
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path
from unittest.mock import patch

import cv2
import yaml

from benchmarks.datasets import PARTS
from benchmarks.encoding import encode
from benchmarks.timing import jpeg_folder, run, seconds_each
from monitor.baseline import Baseline
from monitor.config.models import usable_cores
from monitor.images import read_image
from monitor.pipeline import analyse
from monitor.simulate import Conditions, LineCamera
from monitor.store.baselines import baseline_model
from monitor.store.database import Store

SETTLING_SECONDS = 5  # Until new files count as complete.
LEARNED_BY_PEER = "screw"  # It has 150 good parts.
TIMED_PARTS, STREAMS = 600, 16


def plain_loop(frames):
    """The rate of MOG2 on `frames`, which decodes as it goes, with OpenCV on every core."""
    cv2.setNumThreads(-1)
    subtractor, start = cv2.createBackgroundSubtractorMOG2(), time.perf_counter()
    count = sum(subtractor.apply(frame) is not None for frame in frames)
    cv2.setNumThreads(1)
    return count / (time.perf_counter() - start)


def files_of(folder):
    return (cv2.imread(str(path)) for path in sorted(folder.iterdir()))


def frames_of(video):
    capture = cv2.VideoCapture(str(video))
    while (frame := capture.read()[1]) is not None:
        yield frame


def daemon_seconds(folder, waiting, *options):
    """For the files of `waiting`, after what `folder` holds; and the peak megabytes."""
    folder.mkdir(exist_ok=True)
    arguments = "run", folder, *options, "--once", "--state", folder.with_name("state"), "--port", 0
    run(*arguments)
    idle = run(*arguments)[0]
    for path in waiting.iterdir():
        path.rename(folder / path.name)
    time.sleep(SETTLING_SECONDS)
    seconds, megabytes, _ = run(*arguments)
    return seconds - idle, megabytes


def jpeg_rate(size, count):
    """Of the daemon, its peak megabytes, and the rate of the plain loop."""
    with jpeg_folder(*size, 200, count) as files, jpeg_folder(*size, 200, 200) as good:
        peer = plain_loop(files_of(files))
        seconds, megabytes = daemon_seconds(files.with_name("line"), files, "--baseline", good)
    return count / seconds, megabytes, peer


def daemon(options):
    for size, count in ((240, 320), 30_000), ((1080, 1920), 2000):
        rate, _, peer = jpeg_rate(size, count)
        label = f"daemon, {count:,} JPEG files of {size[1]} × {size[0]}"
        yield label, f"{rate:.0f} frames/s", f"{peer:.0f} frames/s", f"{rate / peer:.2f}"
    with tempfile.TemporaryDirectory() as state:
        folder = options.data / "sequences/canoe/frames"
        seconds = run("run", folder, "--once", "--state", state, "--port", 0)[0]
    unit = len(list(folder.iterdir())) / plain_loop(files_of(folder))
    yield "daemon, all of canoe, with start and fit", f"{seconds:.1f} s", f"{unit:.1f} s", ""


def video(_):
    camera = LineCamera(Conditions(1080, 1920, channels=3, noise=2, flicker=0.02), seed=7)
    frames, count = [image.values for image in camera.frames(100)], 1000
    with tempfile.TemporaryDirectory() as name:
        folder, waiting = Path(name, "line"), Path(name, "waiting")
        for parent, length in (folder, len(frames)), (waiting, count):
            parent.mkdir()
            encode(parent / f"{length}.mp4", islice(cycle(frames), length))
        peer = plain_loop(frames_of(waiting / f"{count}.mp4"))
        rate = count / daemon_seconds(folder, waiting, "--baseline-frames", len(frames))[0]
    yield (
        "daemon, 1080p H.264",
        f"{rate:.0f} frames/s",
        f"{peer:.0f} frames/s",
        f"{rate / peer:.2f}",
    )


def sizing(_):
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    for size, count in ((240, 320), 5000), ((720, 1280), 1000), ((1080, 1920), 500):
        rate, megabytes, _ = jpeg_rate(size, count)
        yield f"one core, {size[1]} × {size[0]}", f"{rate:.0f} frames/s, {megabytes:.0f} MB", "", ""
    os.sched_setaffinity(0, cores)


def compare_seconds(reference, folder, *options):
    idle = min(run("compare", reference, min(folder.iterdir()), *options)[0] for _ in range(2))
    return run("compare", reference, folder, *options)[0] - idle


def threads(_):
    count = 10_000
    with jpeg_folder(240, 320, 200, count) as files, jpeg_folder(240, 320, 50, 50) as good:
        one, two = (count / compare_seconds(good, files, "--threads", each) for each in (1, 2))
    label = "compare at 320 × 240, on two threads and on one"
    yield label, f"{two:.0f} frames/s", f"{one:.0f} frames/s", f"{two / one:.2f}"


def patchcore(options, folder):
    """Its seconds to learn, if this is the set for that, and for a part on one and all threads."""
    if not options.peer_python:
        return [float("nan")] * 3
    command = [options.peer_python, Path(__file__).with_name("patchcore.py"), folder]
    command += [str(usable_cores()), *["learn"] * (folder.name == LEARNED_BY_PEER)]
    output = subprocess.check_output(command, stderr=subprocess.DEVNULL)
    return [float("nan"), *map(float, output.split()[-2 - ("learn" in command) :])][-3:]


def parts(options):
    """From Python, over all test parts. The commands get a line with one defective part in 20."""
    for name in PARTS:
        folder = options.data / "parts" / name
        good, tested = folder / "train/good", sorted(folder.glob("test/*/*"))
        peer_learning, peer_alone, peer = patchcore(options, folder)
        with tempfile.TemporaryDirectory() as root:
            (waiting := Path(root, "waiting")).mkdir()
            kinds = [
                cycle([each for each in tested if (each.parent.name != "good") == bad])
                for bad in (False, True)
            ]
            for index in range(TIMED_PARTS):
                path = next(kinds[index % 20 == 19])
                shutil.copy(path, waiting / f"{index}{path.suffix}")
            learning = min(run("compare", good, tested[0])[0] for _ in range(2))
            watched = daemon_seconds(line := Path(root, "line"), waiting, "--baseline", good)[0]
            state = Path(root, "state")
            run("baseline", "export", "--state", state, stored := Path(root, "stored"))
            compared = compare_seconds(stored, line)
            with Store.existing(state) as store, store.reading() as connection:
                baseline = Baseline.from_bytes(baseline_model(connection, 1, 1))
        alone = seconds_each(lambda path, own=baseline: analyse(own, read_image(path)), tested, 1)
        for label, seconds, unit in (
            ("learning", learning, peer_learning),
            ("a part, from Python on one thread", alone, peer_alone),
            ("a part, compare", compared / TIMED_PARTS, peer),
            ("a part, the daemon", watched / TIMED_PARTS, peer),
        ):
            against = (f"{1e3 * unit:,.0f} ms", f"{unit / seconds:.1f}") if unit > 0 else ("", "")
            yield f"{name}, {label}", f"{1e3 * seconds:,.1f} ms", *against


def streams(options):
    with tempfile.TemporaryDirectory() as root:
        sets = islice(cycle(options.data.absolute() / "parts" / name for name in PARTS), STREAMS)
        listed = [
            {
                "name": f"line-{index}",
                "folder": str(shutil.copytree(folder / "test", Path(root, str(index)))),
                "baseline": str(folder / "train/good"),
            }
            for index, folder in enumerate(sets)
        ]
        (config := Path(root, "config.yaml")).write_text(yaml.safe_dump({"streams": listed}))
        arguments = "run", config, "--once", "--state", Path(root, "state")
        first = run(*arguments)
        for folder in (Path(stream["folder"]) for stream in listed):
            shutil.copytree(folder / "good", folder / "later", copy_function=shutil.copy)
        time.sleep(SETTLING_SECONDS)
        second = run(*arguments)
    for label, (seconds, megabytes, _) in ("learn and score", first), ("score", second):
        yield (
            f"{STREAMS} streams of parts {label}",
            f"{seconds:.0f} s, {megabytes:.0f} MB",
            "",
            "",
        )


def learning(_):
    for count in (200, 2000):
        with jpeg_folder(1080, 1920, 200, count) as folder:
            seconds, megabytes, _ = run("compare", folder, folder / "000000.jpg")
        yield f"learning {count} frames of 1080p", f"{seconds:.1f} s, {megabytes:.0f} MB", "", ""


def start_up(_):
    def first_verdict(folder):
        with tempfile.TemporaryDirectory() as state:
            return run("run", folder, "--baseline-frames", 20, "--once", "--state", state)[0]

    yield "--help", f"{min(run('--help')[0] for _ in range(5)):.2f} s", "", ""
    with jpeg_folder(240, 320, 21, 21) as folder:
        for label, reference in (("one image", folder / "000000.jpg"), ("21 images", folder)):
            runs = [run("compare", reference, folder / "000001.jpg", "--json") for _ in range(3)]
            assert json.loads(runs[0][2])["status"] == "scored"
            yield f"compare with {label}, from start to exit", f"{min(runs)[0]:.2f} s", "", ""
        seconds = min(first_verdict(folder) for _ in range(2))
        yield "the daemon learns 20 frames, scores one and exits", f"{seconds:.1f} s", "", ""
        with tempfile.TemporaryDirectory() as cache, patch.dict(os.environ, NUMBA_CACHE_DIR=cache):
            yield "the same, if it has to compile", f"{first_verdict(folder):.1f} s", "", ""


def restoring(_):
    for label, size in (("320 × 240", (240, 320)), ("1920 × 1080", (1080, 1920))):
        noisy = LineCamera(Conditions(*size, channels=3, noise=12)).shoot().values
        with tempfile.TemporaryDirectory() as folder:
            cv2.imwrite(source := f"{folder}/noisy.png", noisy)
            seconds, megabytes, _ = min(
                run("restore", source, f"{folder}/out.png") for _ in range(2)
            )
        yield f"restore, colour {label}", f"{seconds:.1f} s, {megabytes:.0f} MB", "", ""


STUDIES = parts, daemon, video, threads, streams, sizing, learning, start_up, restoring
