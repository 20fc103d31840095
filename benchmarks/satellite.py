"""Satellite streams through the daemon, on public series."""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import rasterio
from scipy import ndimage

from benchmarks.pairs import compare
from monitor.images import read_image, write_image

PROGRAM = [sys.executable, "-m", "monitor"]
BASELINE_DATES, PLANTED_FROM = 40, 52
FELLING, PLANTED = np.s_[37:48, 85:99], np.s_[55:75, 75:95]
CUT_YEARS = {1: 2019, 2: 2020}  # By Romania's labels. 0 is stable ground.
NDVI_LOSS = "--band-names", "blue,green,red,nir,swir1", "--index", "ndvi", "--direction", "loss"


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


def confirmed_dates(state):
    command = [*PROGRAM, "export", "changes", "--state", state, "--output", state / "changes.tif"]
    subprocess.run(command, check=True)
    with rasterio.open(state / "changes.tif") as file:
        return file.read(1)


def cuts_found(years, folder):
    """How many cuts have half their pixels marked in their year, and the stable share marked."""
    with rasterio.open(folder / "cuts.tif") as file:
        labels = file.read(1)
    shares = []
    for label, year in CUT_YEARS.items():
        cuts, count = ndimage.label(labels == label, np.ones((3, 3)))
        shares += [np.mean(years[cuts == at] == year) for at in range(1, count + 1)]
    found, stable = sum(share >= 0.5 for share in shares), np.mean(years[labels == 0] > 0)
    return f"{found} of {len(shares)} cuts in their year, {stable:.2%} of stable ground"


def forest(name, folder, scratch, *options):
    state, masks = scratch / name, ("--cloud-mask", "{scene}_SCL.tif", "--cloud-kind", "scl")
    run(folder / "scenes", state, "--baseline", folder / "quiet", *masks, *options)
    frames, alerts = export(state, "frames"), export(state, "alerts")
    clear = [each for each in frames if each["valid_share"] > 0.5]
    print(
        f"{name}: {cuts_found(confirmed_dates(state) // 10_000, folder)}; "
        f"{len(alerts)} alerts on {len({each['frame'] for each in alerts})} dates; "
        f"{sum(each['verdict'] == 'unknown' for each in clear)} of the {len(clear)} scenes "
        "that the mask leaves half clear are unknown"
    )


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
            f"  date {dates[alert['frame']]}, changed at {dates[alert['change_point']]}, "
            f"{alert['direction']} on {alert['area_hectares']} ha: its box "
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--only", choices=["romania", "slovenia", "others", "shuffled"])
    arguments = parser.parse_args()
    data, only = arguments.data / "satellite", arguments.only
    with tempfile.TemporaryDirectory() as name:
        scratch, masked = Path(name), data / "slovenia_ndvi" / "frames_cloud_nan"
        plant(masked, scratch / "planted")
        if only in (None, "romania"):
            forest("romania", data / "romania", scratch)
            forest("romania, NDVI loss", data / "romania", scratch, *NDVI_LOSS)
        if only in (None, "slovenia"):
            stream("slovenia", masked, BASELINE_DATES, scratch)
            stream("slovenia, planted", scratch / "planted", BASELINE_DATES, scratch)
            stream("slovenia, no masks", masked.with_name("frames"), BASELINE_DATES, scratch)
        if only in (None, "others"):
            stream("mato_grosso", data / "mato_grosso" / "frames", 46, scratch)
            shifted_grids(data / "new_york_shifted_grids", scratch)
        if only in (None, "shuffled"):
            shuffled(scratch / "planted", scratch)


if __name__ == "__main__":
    main()
