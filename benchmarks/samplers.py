"""The samplers' time on one thread, beside OpenCV's MOG2 on a canoe frame.

python -m benchmarks.samplers --data DIR
"""

import argparse
import timeit
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import srpm


def least_seconds(work, repeats=9):
    return min(timeit.repeat(work, number=1, repeat=repeats))


def mog2_seconds(frames):
    subtractor = cv2.createBackgroundSubtractorMOG2()
    return least_seconds(lambda: [subtractor.apply(frame) for frame in frames], 3) / len(frames)


def published_jobs(data):
    stored = np.load(data / "potts" / "authors_pairs.npz")
    reference = srpm.fit_published(stored["reference"][0])
    yield "stage 1, 100 × 100", partial(srpm.fit_published, stored["reference"][0])
    for name in ("similar", "different"):
        yield (
            f"stage 2, 200 sweeps, {name}",
            partial(reference.compare, stored[name][0], sweeps=200),
        )


def default_jobs(frames):
    samples = np.moveaxis(frames[::25], -1, 1)[:, :, None].astype(np.float32, order="C")
    fit = partial(srpm.fit_clusters, samples, floor=np.full(3, 0.3), seed=0)
    yield "clusters of 8 canoe frames", fit
    clusters = fit()
    for rows, odds in ((0, 4), (12, 4), (240, 4), (240, 0)):
        log_odds = np.full(samples.shape[2:], -np.inf, np.float32)
        log_odds[:, 240 - rows :] = odds
        work = partial(srpm.sample_moves, clusters, 255 - samples[0], log_odds, seed=0)
        yield f"moves, {rows / 240:.0%} open at log odds {odds}", work


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True)
    data = parser.parse_args().data
    cv2.setNumThreads(1)
    paths = sorted((data / "sequences" / "canoe").rglob("*.jpg"))[:200]
    frames = np.array([cv2.imread(path) for path in paths])
    unit = mog2_seconds(frames)
    print(f"{'work':<36}{'ms':>8}{'MOG2 frames':>13}\n{'MOG2':<36}{1e3 * unit:8.2f}{1:13.2f}")
    for name, work in (*published_jobs(data), *default_jobs(frames)):
        seconds = least_seconds(work)
        print(f"{name:<36}{1e3 * seconds:8.2f}{seconds / unit:13.2f}")


if __name__ == "__main__":
    main()
