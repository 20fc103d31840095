"""Calibration of ψ's interval on changes planted in good frames. It uses no labelled frame.

python -m benchmarks.intervals --data DIR
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

import srpm
from benchmarks.datasets import DATASETS
from benchmarks.planted import KINDS, plant
from srpm import interval

SETS = ("bottle", "juice_bottle", "solar_cell", "wood", "canoe", "sunlight")
SIZES = (10, 16, 24, 36, 54, 75, 100)
COVERAGE = 0.7


def planted(data, name):
    """Of each failed frame: the log of the true share over ψ, the rim's term, and the interval."""
    good, random = DATASETS[name](data).good[-300:], np.random.default_rng(0)
    spare, found = good[4::5], []
    reference = srpm.fit([frame for index, frame in enumerate(good) if index % 5 < 4])
    for kind, size in [(kind, size) for kind in KINDS for size in SIZES] * 2:
        frame, mask = plant(random, spare[random.integers(len(spare))], kind, size)
        if (result := reference.compare(frame)).verdict == "fail":
            low, high = result.interval
            error = np.log(mask.mean() / result.psi)
            found.append(
                (
                    error,
                    interval.rim_term(result.psi, result.rim),
                    low <= mask.mean() <= high,
                    high / low,
                )
            )
    return np.array(found)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    with ProcessPoolExecutor() as pool:
        sets = list(pool.map(partial(planted, parser.parse_args().data), SETS))
    print(
        "| Planted in | Failed frames | Interval holds | High over low, median |\n|---|---|---|---|"
    )
    for name, found in zip((*SETS, "All"), (*sets, np.concatenate(sets)), strict=True):
        print(
            f"| {name} | {len(found)} | {found[:, 2].mean():.2f} | {np.median(found[:, 3]):.1f} |"
        )
    errors, rims = np.concatenate(sets).T[:2]
    slope = np.quantile(-errors / np.maximum(rims, 1e-3), (1 + COVERAGE) / 2)
    print(f"RIM_ERROR fits as {slope:.1f}, and is {interval.RIM_ERROR}")


if __name__ == "__main__":
    main()
