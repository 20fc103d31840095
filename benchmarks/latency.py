"""From a part's file being closed to its verdict at an MQTT subscriber, through a real daemon.

python -m benchmarks.latency --data DIR [--parts 1000] [--formats jpg png bmp]

The parts are screws, enlarged to 1,000 × 1,000 colour pixels. One in twenty is defective.
"""

import argparse
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from benchmarks.broker import Broker
from benchmarks.datasets import DATASETS
from benchmarks.plant import Plant, wait_for

SIDE, RATE, WARM_UP = 1000, 10, 20


def encoded(random, part, suffix):
    large = cv2.resize(
        np.broadcast_to(part, (*part.shape[:2], 3)), (SIDE, SIDE), interpolation=cv2.INTER_CUBIC
    )
    noisy = cv2.add(large, random.integers(0, 4, large.shape, np.uint8))
    return cv2.imencode(f".{suffix}", noisy)[1].tobytes()


def measure(plant, dataset, suffix, count):
    random, broker = np.random.default_rng(0), Broker(plant)
    (baseline := plant.root / "good").mkdir()
    for index, part in enumerate(dataset.good):
        (baseline / f"{index}.{suffix}").write_bytes(encoded(random, part, suffix))
    files = [encoded(random, part, suffix) for part in dataset.tested]
    good, bad = (np.flatnonzero(dataset.defective == wanted) for wanted in (False, True))
    plant.stream |= {
        "baseline": str(baseline),
        "baseline_frames": None,
        "mqtt": f"mqtt://127.0.0.1:{broker.port}",
    }
    received, closed = broker.subscribe(), {}
    plant.start(until="scoring by baseline")
    start = time.monotonic() + 2
    for index in range(WARM_UP + count):
        time.sleep(max(start + index / RATE - time.monotonic(), 0))
        path = plant.next_path(suffix)
        path.write_bytes(files[random.choice(bad if random.random() < 0.05 else good)])
        closed[path.name] = time.monotonic()
    wait_for(lambda: sum(each[1]["event"] == "verdict" for each in received) == len(closed))
    verdicts = [(message, at) for _, message, at in received if message["event"] == "verdict"][
        WARM_UP:
    ]
    delays = [1000 * (at - closed[message["path"]]) for message, at in verdicts]
    failed = sum(message["verdict"] == "fail" for message, _ in verdicts)
    cells = [f"{each:.0f} ms" for each in np.quantile(delays, [0.5, 0.99, 1])]
    print(f"| {suffix} | {failed} of {count} | {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--parts", type=int, default=1000)
    parser.add_argument("--formats", nargs="+", default=["jpg", "png", "bmp"])
    arguments = parser.parse_args()
    dataset = DATASETS["screw"](arguments.data)
    print("| Files | Failed | Median | 99th percentile | Longest |\n|---|---|---|---|---|")
    for suffix in arguments.formats:
        with tempfile.TemporaryDirectory() as root, Plant(Path(root)) as plant:
            measure(plant, dataset, suffix, arguments.parts)


if __name__ == "__main__":
    main()
