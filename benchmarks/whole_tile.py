"""A whole tile with its history, through the daemon: time, memory and accuracy, beside nrt."""

import argparse
import datetime
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import rasterio
from rasterio.windows import Window

from benchmarks.measures import confusion, kappa
from benchmarks.satellite import PROGRAM, confirmed_dates, export
from benchmarks.simulated_pairs import scene, texture

# The ground repeats a pattern of this side, under fresh noise and cloud.
PATTERN, STRIP = 1000, 512
REVISIT_DAYS, NOISE, CLOUDED_SHARE = 24, 25, 0.1
# Blue, green, red and near infrared: bare ground, what leaves add, and what felling does.
BARE, LEAVES, FELLING = np.float32(
    [[500, 700, 800, 2000], [-200, -100, -500, 1800], [150, 150, 450, -1200]]
)[..., None, None]


def felled(rows, columns):
    """Discs and bars on 3% of the ground, spaced so that many cross a border between tiles."""
    down, across = (rows[:, None] % 500 - 20) ** 2, (columns % 500 - 20) ** 2
    return (down + across < 45**2) | ((down < 6**2) & (across < 150**2))


def write_scene(folder, side, date, is_felled):
    same, random = np.random.default_rng(0), np.random.default_rng(date)
    shape, lines = (PATTERN, PATTERN), np.arange(side)
    relief, deciduous = scene(same, shape) / 128, texture(same, shape, 6) > 0
    leaves = 1 - deciduous * (0.5 + 0.5 * np.cos(2 * np.pi * REVISIT_DAYS * date / 365))
    pattern = random.uniform(0.95, 1.05) * (0.7 + 0.3 * relief) * (BARE + leaves * LEAVES)
    cloud = texture(random, shape, 30)
    clear = cloud < np.quantile(cloud, 1 - CLOUDED_SHARE * (not is_felled))
    pattern = pattern.astype(np.float32)
    noise = NOISE * random.standard_normal((4, STRIP, 2 * side), np.float32)
    day = datetime.date(2020, 1, 1) + datetime.timedelta(REVISIT_DAYS * date)
    transform = rasterio.Affine(10, 0, 399_960, 0, -10, 5_100_000)
    profile = {"dtype": "uint16", "crs": "EPSG:32633", "transform": transform, "nodata": 0}
    folder.mkdir(exist_ok=True)
    with rasterio.open(
        folder / f"{day}.tif", "w", "GTiff", side, side, 4, tiled=True, **profile
    ) as file:
        for top in range(0, side, STRIP):
            rows, start = lines[top : top + STRIP], random.integers(side)
            values = pattern[:, rows % PATTERN].take(lines % PATTERN, 2)
            values += noise[:, : len(rows), start : start + side]
            if is_felled:
                values += FELLING * felled(rows, lines)
            values = (
                values.clip(1).astype(np.uint16) * clear[np.ix_(rows % PATTERN, lines % PATTERN)]
            )
            file.write(values, window=Window(0, top, side, len(rows)))


def timed(name, command):
    start = time.perf_counter()
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert not status, name
    print(
        f"  {name}: {time.perf_counter() - start:.1f} s, {usage.ru_maxrss / 2**20:.2f} GiB",
        flush=True,
    )


def measure(side, dates, scratch, nrt):
    quiet, new, state = (scratch / name for name in ("quiet", "new", "state"))
    for date in range(dates):
        write_scene(quiet, side, date, False)
    new.mkdir()
    print(f"{side:,} x {side:,} x 4, {dates} dates")
    run = [*PROGRAM, "run", new, "--preset", "satellite", "--baseline", quiet, "--state", state]
    run += ["--once", "--port", "0"]
    timed("learning", run)
    for step, name in enumerate(["a scene with felling", "the next, which confirms it"]):
        write_scene(new, side, dates + step, True)
        timed(name, run)
    timed(
        "export changes",
        [*PROGRAM, "export", "changes", "--state", state, "--output", scratch / "c.geojson"],
    )
    timed(
        "compare, as a pair",
        [*PROGRAM, "compare", max(quiet.iterdir()), min(new.iterdir()), "--preset", "satellite"],
    )
    lines = np.arange(side)
    found, truth = confirmed_dates(state) > 0, felled(lines, lines)
    parts = np.s_[::7], np.s_[:, (lines + 2) % 1024 < 4]
    print(
        "  kappa {:.3f}, and {:.3f} beside the tiles' borders;".format(
            *(kappa(confusion(found[part], truth[part])) for part in parts)
        ),
        f"{len(export(state, 'alerts'))} alerts;",
        f"database {(state / 'monitor.db').stat().st_size / 1e9:.2f} GB",
    )
    if nrt:
        timed("nrt in all", [nrt, Path(__file__).with_name("nrt_peer.py"), quiet, new])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=5490)
    parser.add_argument("--dates", type=int, default=30)
    parser.add_argument("--nrt", metavar="PYTHON", help="Of an environment that has nrt.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        measure(arguments.side, arguments.dates, Path(name), arguments.nrt)


if __name__ == "__main__":
    main()
