"""Writes GeoTIFFs a window at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from monitor.errors import FrameRejectedError
from monitor.images.formats.tags import Directory
from monitor.images.image import Grid
from monitor.images.writing import georeferencing, replacing
from srpm.arrays import Array

TILED = {"tiled": True, "compress": "deflate", "zlevel": 1, "bigtiff": "if_safer"}


class ProbabilityWriter:
    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset
        self._lock = Lock()

    def write(self, rows: slice, columns: slice, probability: Array) -> None:
        """Store one window, from any thread. NaN becomes nodata."""
        known = np.isfinite(probability)
        with self._lock:
            dataset = self._dataset
            window = rows.indices(dataset.height)[:2], columns.indices(dataset.width)[:2]
            if probability.shape != tuple(stop - start for start, stop in window):
                raise ValueError("the probabilities do not have the window's shape")
            stored = np.where(known, probability.astype(np.float32), np.float32(dataset.nodata))
            dataset.write(stored, 1, window=window)


@contextmanager
def probability_writer(
    path: Path, grid: Grid, nodata: float | None = None
) -> Iterator[ProbabilityWriter]:
    """A float32 GeoTIFF on `grid`. Windows that are never written are nodata.

    `nodata` is the input's. NaN stands in if it could be a probability or does not fit float32.
    """
    if nodata is None or 0 <= nodata <= 1 or abs(nodata) > float(np.finfo(np.float32).max):
        nodata = np.nan
    size = (grid.height, grid.width)
    profile = {"dtype": "float32", "nodata": float(np.float32(nodata))}
    with geotiff(path, size, grid, ["probability of change"], **profile) as dataset:
        yield ProbabilityWriter(dataset)


@contextmanager
def geotiff(
    path: Path, size: tuple[int, int], grid: Grid | None, bands: Sequence[str], **profile: Any
) -> Iterator[Any]:
    """A rasterio dataset with bands of these descriptions. It takes the path only when whole."""
    import rasterio

    from monitor.images.formats.gdal import gdal_environment, gdal_name

    profile |= georeferencing(grid) | TILED
    with replacing(path) as file:
        with (
            gdal_environment(),
            rasterio.open(
                gdal_name(file), "w", "GTiff", size[1], size[0], len(bands), **profile
            ) as dataset,
        ):
            dataset.descriptions = tuple(bands)
            yield dataset
        try:  # GDAL writes the last tiles on closing, and only logs a failure then.
            Directory(file).check_complete()
        except FrameRejectedError as error:
            raise OSError("not all of it reached the disk") from error
