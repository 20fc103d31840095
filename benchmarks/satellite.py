"""Satellite streams through the daemon, and a pair of full-size scenes through `compare`."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import rasterio
from rasterio.windows import Window

from benchmarks.measures import confusion, kappa
from benchmarks.pairs import compare
from benchmarks.simulated_pairs import scene
from monitor.images import read_image, write_image

PROGRAM = [sys.executable, "-m", "monitor"]
BASELINE_DATES, PLANTED_FROM = 40, 52
FELLING, PLANTED = np.s_[37:48, 85:99], np.s_[55:75, 75:95]
PATTERN, BANDS = 1000, 4  # The large scene repeats a pattern of this side, with fresh noise.


def run(folder, state, *options):
    command = [*PROGRAM, "run", folder, "--state", state, "--preset", "satellite", "--once"]
    subprocess.run([*command, "--port", "0", *options], check=True, capture_output=True)


def export(state, what):
    command = [*PROGRAM, "export", what, "--state", state]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    return [json.loads(line) for line in lines]


def overlap(found, window):
    truth = np.zeros(found.shape, bool)
    truth[window] = True
    return (found & truth).sum() / (found | truth).sum()


def covered(place, shape):
    rows, columns = (np.indices(shape) + 0.5) / np.reshape(shape, (2, 1, 1))
    down = (place["top"] < rows) & (rows < place["bottom"])
    return down & (place["left"] < columns) & (columns < place["right"])


def stream(name, folder, baseline_dates, scratch):
    state = scratch / f"state of {name}"
    run(folder, state, "--baseline-frames", str(baseline_dates))
    frames, alerts = export(state, "frames"), export(state, "alerts")
    dates = {frame["path"]: date for date, frame in enumerate(frames, 1)}
    later = frames[baseline_dates:]
    unknown = [frame for frame in later if frame["status"] == "unknown"]
    clouded = [frame for frame in later if frame["valid_share"] < 0.1]
    print(
        f"{name}: {len(later)} dates after the baseline, {len(unknown)} unknown "
        f"({sum(frame in unknown for frame in clouded)} of the {len(clouded)} under 10% valid), "
        f"{len(alerts)} alerts"
    )
    for alert in alerts if "slovenia" in name else ():
        box = covered(alert["place"], (101, 100))
        print(
            f"  date {dates[alert['frame']]}, changed at {dates[alert['change_point']]}: its box "
            f"has IoU {overlap(box, FELLING):.2f} with the felling, "
            f"{overlap(box, PLANTED):.2f} with the planted square"
        )


def plant(source, target):
    shutil.copytree(source, target, copy_function=shutil.copyfile)
    target.chmod(0o755)
    random = np.random.default_rng(0)
    for path in sorted(target.iterdir())[PLANTED_FROM - 1 :]:
        image = read_image(path)
        values = image.values[..., 0].copy()
        values[PLANTED] = random.normal(0.2, 0.03, values[PLANTED].shape)
        if image.valid is not None:
            values[~image.valid] = np.nan
        write_image(path, values, image.grid)


def shuffled(folder, scratch):
    """The same scenes at once and, restarting the daemon for each, singly in a random order."""
    paths, baseline = sorted(folder.iterdir()), scratch / "baseline"
    baseline.mkdir()
    for path in paths[:BASELINE_DATES]:
        shutil.copy(path, baseline)
    later, ends = paths[BASELINE_DATES:], []
    singly = [[later[index]] for index in np.random.default_rng(0).permutation(len(later))]
    for name, batches in ("ordered", [later]), ("shuffled", singly):
        watched, state = scratch / name, scratch / f"{name} state"
        watched.mkdir()
        for batch in batches:
            for path in batch:
                shutil.copy2(path, watched)
            run(watched, state, "--baseline", baseline)
        frames = [each for each in export(state, "frames") if each["status"] != "baseline"]
        ends.append([[each[key] for each in frames] for key in ("psi", "charts", "alarm")])
        alerts = export(state, "alerts")
        still_open = sum(alert["cleared"] is None for alert in alerts)
        print(f"{name}: {len(alerts)} alerts, {still_open} open at the end")
    same = [first == second for first, second in zip(*ends, strict=True)]
    print("equal for every scene: psi {}, chart values {}, alarm {}".format(*same))


def shifted_grids(folder, scratch):
    """A square is brightened at one place on the ground, in each scene's own pixels."""
    paths = sorted((folder / "frames").iterdir())
    options = ["--preset", "satellite", "--nodata", "0"]
    statuses = [each["status"] for each in compare(paths[3], paths, *options)]
    print(f"new_york against its July scene: {statuses.count('scored')} of {len(paths)} scored")
    with rasterio.open(paths[3]) as reference:
        ground = reference.xy(reference.height // 2, reference.width // 2)
    shares = []
    for path in paths:
        with rasterio.open(path) as original:
            profile, values = original.profile, original.read()
            row, column = original.index(*ground)
        square = np.s_[row - 3 : row + 4, column - 3 : column + 4]
        values[0][square] = 60_000
        with rasterio.open(scratch / "marked.tif", "w", **profile) as marked:
            marked.write(values)
        compare(paths[3], [scratch / "marked.tif"], *options, "--maps", scratch / "maps")
        if (made := scratch / "maps" / "marked.tif").exists():
            with rasterio.open(made) as result:
                assert (result.crs, result.transform) == (profile["crs"], profile["transform"])
                shares.append((result.read(1)[square] > 0.5).mean())
            made.unlink()
    print(f"  {len(shares)} maps on their own grids mark at least {min(shares):.0%} of the square")


def felled(rows, columns):
    """Discs and bars on 2% of the ground, spaced so that many cross a border between tiles."""
    down, across = (rows[:, None] % 500 - 20) ** 2, (columns % 500 - 20) ** 2
    return (down + across < 45**2) | ((down < 6**2) & (across < 150**2))


def write_large_pair(folder, side):
    random = np.random.default_rng(0)
    shared = scene(random, (PATTERN, PATTERN))
    pattern = np.stack([8 * shared + 4 * scene(random, shared.shape) for _ in range(BANDS)])
    strip = np.tile(pattern, (1, 1, -(-side // PATTERN)))[..., :side].astype(np.float32)
    shift = np.float32([300, 200, 400, -500]).reshape(-1, 1, 1)
    transform = rasterio.Affine(10, 0, 399_960, 0, -10, 5_100_000)
    profile = {"dtype": "uint16", "crs": "EPSG:32633", "transform": transform, "nodata": 0}
    for name, gain, change in ("before", 1, 0), ("after", 1.1, 1):
        with rasterio.open(
            folder / f"{name}.tif", "w", "GTiff", side, side, BANDS, tiled=True, **profile
        ) as file:
            for top in range(0, side, PATTERN):
                rows = np.arange(top, min(top + PATTERN, side))
                values = strip[:, : len(rows)] + change * shift * felled(rows, np.arange(side))
                values += 25 * random.standard_normal(values.shape, np.float32)
                window = Window(0, top, side, len(rows))
                file.write((gain * values).clip(1).astype(np.uint16), window=window)


def large_pair(side, threads, scratch):
    write_large_pair(scratch, side)
    command = [*PROGRAM, "compare", scratch / "before.tif", scratch / "after.tif", "--json"]
    command += ["--preset", "satellite", "--maps", scratch / "maps", "--threads", str(threads)]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        result, usage = json.loads(process.stdout.read()), os.wait4(process.pid, 0)[2]
    seconds = time.perf_counter() - start
    lines = np.arange(side)
    with rasterio.open(scratch / "maps" / "after.tif") as file:
        found, truth = file.read(1) > 0.5, felled(lines, lines)
    border = (lines + 2) % 1024 < 4
    kappas = [kappa(confusion(found[part], truth[part])) for part in (np.s_[::7], np.s_[:, border])]
    print(
        f"{side:,} x {side:,} x {BANDS}, {threads} threads: {seconds:.1f} s, "
        f"{usage.ru_maxrss / 2**20:.2f} GiB; psi {result['psi']:.6f} for {truth.mean():.6f}; "
        "kappa {:.3f}, and {:.3f} beside the tiles' borders".format(*kappas)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="Run the streams on this data.")
    parser.add_argument("--large", type=int, metavar="SIDE", help="Make a pair: 10980, say.")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    if not (arguments.data or arguments.large):
        parser.error("give --data, --large or both")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        if arguments.data:
            data = arguments.data / "satellite"
            masked = data / "slovenia_ndvi" / "frames_cloud_nan"
            plant(masked, scratch / "planted")
            stream("slovenia", masked, BASELINE_DATES, scratch)
            stream("slovenia, planted", scratch / "planted", BASELINE_DATES, scratch)
            stream("slovenia, no masks", masked.with_name("frames"), BASELINE_DATES, scratch)
            stream("mato_grosso", data / "mato_grosso" / "frames", 46, scratch)
            shifted_grids(data / "new_york_shifted_grids", scratch)
            shuffled(scratch / "planted", scratch)
        if arguments.large:
            large_pair(arguments.large, arguments.threads, scratch)


if __name__ == "__main__":
    main()
