"""Time and memory of the camera preset, beside a peer in the same run.

python -m benchmarks.speed --data DIR [--only NAME ...] [--peer-python PATH]
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from itertools import product
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np

from benchmarks.datasets import PARTS
from benchmarks.planted import moving_material
from benchmarks.timing import jpeg_folder, run, seconds_each
from monitor.images import Image, read_image
from monitor.pipeline import analyse, learn
from monitor.settings import AnalysisSettings
from monitor.simulate import Conditions, Defect, LineCamera

SIZES = {
    "320 × 240": (240, 320, 3),
    "320 × 240, grey": (240, 320, 1),
    "1280 × 720": (720, 1280, 3),
    "1920 × 1080": (1080, 1920, 3),
    "2448 × 2048": (2048, 2448, 3),
}


def against_mog2(label, good, cases, **settings):
    """The unit is always MOG2's time for an in-control frame of the same stream."""
    baseline, subtractor = (
        learn(good, AnalysisSettings(**settings)),
        cv2.createBackgroundSubtractorMOG2(),
    )
    for image in good:
        subtractor.apply(image.values)
    unit = seconds_each(lambda image: subtractor.apply(image.values), cases["in control"])
    for name, images in cases.items():
        taken = seconds_each(lambda image: analyse(baseline, image), images)
        psi = np.mean([analyse(baseline, image).psi or 0 for image in images])
        yield (
            f"{label}, {name} (ψ {psi:.2f})",
            f"{1e3 * taken:.2f} ms",
            f"MOG2 {1e3 * unit:.2f} ms",
            f"{taken / unit:.2f}",
        )


def shaken(images, degrees):
    """By up to 3 pixels along each axis, and so many degrees."""
    random, moved = np.random.default_rng(0), []
    for image in images:
        middle = [length / 2 for length in image.values.shape[1::-1]]
        motion = cv2.getRotationMatrix2D(middle, random.uniform(-degrees, degrees), 1)
        motion[:, 2] += random.uniform(-3, 3, 2)
        values = cv2.warpAffine(image.values, motion, None, borderMode=cv2.BORDER_REPLICATE)
        moved.append(Image(np.atleast_3d(values)))
    return moved


def frames(_):
    for label, (height, width, channels) in SIZES.items():
        camera = LineCamera(Conditions(height, width, channels, flicker=0.02), seed=7)
        good, side, count = (
            camera.frames(40),
            int((0.05 * height * width) ** 0.5),
            40 if height < 500 else 12,
        )
        noise = np.random.default_rng(0).normal(0, 25, good[0].values.shape)
        cases = {
            "in control": camera.frames(count),
            "5% changed": camera.frames(6, Defect(height // 3, width // 3, side, side, -8)),
            "5% changed faintly": camera.frames(6, Defect(height // 3, width // 3, side, side, -1)),
            "changed all over": [
                Image((image.values + noise).clip(0, 255).astype(np.uint8)) for image in good[:4]
            ],
            "camera moved": [Image(np.roll(image.values, width // 4, 1)) for image in good[:4]],
        }
        cases["5% changed, in nine spots"] = camera.frames(
            6,
            *(
                Defect(down * height // 4, across * width // 4, side // 3, side // 3, -8)
                for down, across in product((1, 2, 3), repeat=2)
            ),
        )
        cases["shaken"] = shaken(cases["in control"], degrees=0)
        cases["shaken and turned"] = shaken(cases["in control"], degrees=0.5)
        yield from against_mog2(label, good, cases)


def canoe(data):
    images = [read_image(path) for path in sorted((data / "sequences/canoe/frames").iterdir())]
    yield from against_mog2(
        "canoe", images[:200], {"in control": images[200:839], "with the canoe": images[900:1000]}
    )


def material(_):
    for side in (256, 1024):
        web = moving_material(np.random.default_rng(0), "metal", 80, side)
        images = [Image(frame[..., None]) for frame in web]
        yield from against_mog2(
            f"moving metal, grey {side} × {side}", images[:60], {"in control": images[60:]}
        )


def parts(data, peer_python):
    """From file to result on one thread, over all of a set's test parts."""
    for name in PARTS:
        folder = data / "parts" / name
        paths = sorted(folder.glob("test/*/*"))
        start = time.perf_counter()
        baseline = learn(
            [read_image(path) for path in sorted(folder.glob("train/good/*"))], AnalysisSettings()
        )
        learning = time.perf_counter() - start
        taken = seconds_each(
            lambda path, baseline=baseline: analyse(baseline, read_image(path)), paths, 1
        )
        peer = ratio = ""
        if peer_python:
            command = [peer_python, Path(__file__).with_name("patchcore.py"), folder]
            unit = float(subprocess.check_output(command).split()[-1])
            peer, ratio = f"PatchCore {1e3 * unit:.0f} ms", f"1 / {unit / taken:.1f}"
        yield f"{name}, learned in {learning:.0f} s", f"{1e3 * taken:.1f} ms", peer, ratio


def plain_loop(paths):
    """`imread` and MOG2, with OpenCV on every core."""
    cv2.setNumThreads(-1)
    subtractor, start = cv2.createBackgroundSubtractorMOG2(), time.perf_counter()
    for path in paths:
        subtractor.apply(cv2.imread(str(path)))
    cv2.setNumThreads(1)
    return time.perf_counter() - start


def learning(_):
    for count in (200, 2000):
        with jpeg_folder(1080, 1920, 200, count) as folder:
            seconds, megabytes, _ = run("compare", folder, folder / "000000.jpg")
        yield f"learning {count} frames of 1080p", f"{seconds:.1f} s, {megabytes:.0f} MB", "", ""


def daemon_rate(folder):
    """Frames a second from file to committed row, apart from starting, and the peak megabytes."""
    count, state = len(list(folder.iterdir())), folder.with_name("state")
    height, width, _ = read_image(folder / "000000.jpg").values.shape
    with jpeg_folder(height, width, 200, 200) as good:
        arguments = ["--baseline", good, "--once", "--state", state, "--port", 0]
        folder.rename(waiting := folder.with_name("waiting"))
        folder.mkdir()
        run("run", folder, *arguments)
        start_up = run("run", folder, *arguments)[0]
        folder.rmdir()
        waiting.rename(folder)
        time.sleep(5)  # Until the files count as settled.
        seconds, megabytes, _ = run("run", folder, *arguments)
    return count / (seconds - start_up), megabytes


def sizing(_):
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    for label, (height, width, channels) in SIZES.items():
        if channels == 3:
            with jpeg_folder(height, width, 200, min(10**9 // (height * width), 5000)) as folder:
                rate, megabytes = daemon_rate(folder)
            cameras = f"{rate // 5:.0f} cameras at 5 a second, {rate // 25:.0f} at 25"
            yield f"one core, {label}", f"{rate:.0f} frames/s, {megabytes:.0f} MB", "", cameras
    os.sched_setaffinity(0, cores)


def daemon(data):
    for label, size, count in (("1080p", (1080, 1920), 2000), ("320 × 240", (240, 320), 10_000)):
        with jpeg_folder(*size, 200, count) as folder:
            rate, megabytes = daemon_rate(folder)
            peer = count / plain_loop(sorted(folder.iterdir()))
        yield (
            f"daemon, {label} JPEG",
            f"{rate:.0f} frames/s, {megabytes:.0f} MB",
            f"{peer:.0f} frames/s",
            f"{rate / peer:.2f}",
        )
    folder = data / "sequences/canoe/frames"
    with tempfile.TemporaryDirectory() as state:
        seconds = run(
            "run", folder, "--baseline-frames", 200, "--once", "--state", state, "--port", 0
        )[0]
    unit = plain_loop(sorted(folder.iterdir()))
    yield (
        "daemon, all of canoe, with start and fit",
        f"{seconds:.1f} s",
        f"{unit:.1f} s",
        f"{seconds / unit:.1f}",
    )


def start_up(_):
    yield "--help", f"{min(run('--help')[0] for _ in range(5)):.2f} s", "", ""
    with jpeg_folder(240, 320, 21, 21) as folder:
        for label, reference in (("one image", folder / "000000.jpg"), ("21 images", folder)):
            runs = [run("compare", reference, folder / "000001.jpg", "--json") for _ in range(3)]
            assert json.loads(runs[0][2])["status"] == "scored"
            yield f"compare with {label}, from start to exit", f"{min(runs)[0]:.2f} s", "", ""
        with tempfile.TemporaryDirectory() as cache, patch.dict(os.environ, NUMBA_CACHE_DIR=cache):
            state = ["--state", Path(cache, "state"), "--port", 0]
            seconds = run("run", folder, "--baseline-frames", 20, "--once", *state)[0]
        yield "the daemon's first run, which compiles", f"{seconds:.0f} s", "", ""
        for _ in range(2):
            with tempfile.TemporaryDirectory() as empty:
                state = ["--state", empty, "--port", 0]
                seconds = run("run", folder, "--baseline-frames", 20, "--once", *state)[0]
        yield "the daemon learns 20 frames, scores one and exits", f"{seconds:.1f} s", "", ""


def restoring(_):
    for label, size in (("320 × 240", (240, 320)), ("1920 × 1080", (1080, 1920))):
        noisy = LineCamera(Conditions(*size, channels=3, noise=12)).shoot().values
        with tempfile.TemporaryDirectory() as folder:
            cv2.imwrite(source := f"{folder}/noisy.png", noisy)
            seconds, megabytes, _ = min(
                run("restore", source, f"{folder}/out.png") for _ in range(2)
            )
        yield f"restore, colour {label}", f"{seconds:.1f} s, {megabytes:.0f} MB", "", ""


STUDIES = {
    study.__name__: study
    for study in (frames, canoe, material, parts, learning, daemon, sizing, start_up, restoring)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--only", nargs="+", choices=STUDIES, default=list(STUDIES))
    parser.add_argument("--peer-python", help="of an environment that has anomalib")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    print("| Work | srpm-monitor | Peer | Ratio |\n|---|---|---|---|")
    for name in arguments.only:
        peer = [arguments.peer_python] if name == "parts" else []
        for row in STUDIES[name](arguments.data, *peer):
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
