"""What the timing benchmarks share."""

import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np

from monitor.simulate import Conditions, LineCamera

COMMAND = [sys.executable, "-m", "monitor"]
# A child starts with its parent's peak memory, so a small process stands in between.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stderr=subprocess.DEVNULL, check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(time.perf_counter() - start, peak, file=sys.stderr)
"""


def seconds_each(work, items, rounds=3):
    """The median over items, in the best round after one that warms up."""
    medians = []
    for _ in range(rounds + 1):
        times = []
        for item in items:
            start = time.perf_counter()
            work(item)
            times.append(time.perf_counter() - start)
        medians.append(np.median(times))
    return min(medians[1:])


def run(*arguments):
    """A command's seconds, the peak resident megabytes of its largest process, and its output."""
    command = [sys.executable, "-c", MEASURE, *COMMAND, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, check=True)
    seconds, kilobytes = map(float, done.stderr.split())
    return seconds, kilobytes / 1e3, done.stdout


@contextmanager
def jpeg_folder(height, width, distinct, count):
    """`count` files that go round `distinct` simulated frames."""
    camera = LineCamera(Conditions(height, width, channels=3, noise=2, flicker=0.02), seed=7)
    encoded = [
        cv2.imencode(".jpg", camera.shoot().values, [cv2.IMWRITE_JPEG_QUALITY, 90])[1]
        for _ in range(distinct)
    ]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name, "camera")
        folder.mkdir()
        for index in range(count):
            encoded[index % distinct].tofile(folder / f"{index:06}.jpg")
        yield folder
