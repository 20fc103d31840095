"""nrt's EWMA monitor on the NDVI of `benchmarks.whole_tile`, in an environment of its own.

It holds every date in memory, so it is given one tile at a time, on a process for each core.
"""

import datetime
import pickle
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import rasterio
import xarray
from nrt.monitor.ewma import EWMA
from rasterio.windows import Window

TILE, RED, NIR = 1024, 3, 4


def ndvi(path, window):
    with rasterio.open(path) as file:
        red, nir = file.read([RED, NIR], window=window, out_dtype="float32")
    with np.errstate(invalid="ignore"):
        return (nir - red) / (nir + red)


def fit(paths, models, window):
    values = np.stack([ndvi(path, window) for path in paths])
    dates = np.array([path.stem for path in paths], "datetime64[ns]")
    places = {"time": dates, "y": np.arange(values.shape[1]), "x": np.arange(values.shape[2])}
    monitor = EWMA(trend=False)
    monitor.fit(xarray.DataArray(values, places, ("time", "y", "x")))
    (models / f"{window.row_off}-{window.col_off}").write_bytes(pickle.dumps(monitor))


def score(path, models, window):
    model = models / f"{window.row_off}-{window.col_off}"
    monitor = pickle.loads(model.read_bytes())
    monitor.monitor(ndvi(path, window), datetime.datetime.fromisoformat(path.stem))
    model.write_bytes(pickle.dumps(monitor))


def main():
    quiet, new = (sorted(Path(folder).iterdir()) for folder in sys.argv[1:])
    with rasterio.open(new[0]) as file:
        side = file.width
    starts = range(0, side, TILE)
    windows = [
        Window(left, top, min(TILE, side - left), min(TILE, side - top))
        for top in starts
        for left in starts
    ]
    with tempfile.TemporaryDirectory() as models, ProcessPoolExecutor() as pool:
        for name, work in ("learning", partial(fit, quiet)), ("a scene", partial(score, new[0])):
            start = time.perf_counter()
            list(pool.map(partial(work, Path(models)), windows))
            print(f"  nrt on NDVI alone, {name}: {time.perf_counter() - start:.1f} s", flush=True)


if __name__ == "__main__":
    main()
