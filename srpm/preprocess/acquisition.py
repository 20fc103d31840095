"""One date of a satellite stream as planes on the reference's sites, a window at a time."""

from collections.abc import Callable

import numpy as np

from srpm.arrays import Array, Float32, Window
from srpm.preprocess.backscatter import RADAR_FLOOR, Backscatter
from srpm.preprocess.geometry import Geometry
from srpm.preprocess.planes import quantisation
from srpm.tiling import mosaic

# Gives a window of the reference's pixels, with their channels last and NaN where invalid.
Reader = Callable[[Window], Array]

STRIP_PIXELS = 2_000_000


def reader_of(pixels: Array) -> Reader:
    return lambda window: pixels[window]


class Acquisition:
    """Radar comes on a log scale. `sample` is a fair sample of the scene's planes."""

    def __init__(self, read: Reader, geometry: Geometry, radar: bool, threads: int = 1) -> None:
        self.threads, self._read, self._geometry = threads, read, geometry
        self._raw = mosaic(self._binned, *geometry.grid[1:], threads)
        self._backscatter = Backscatter.of(self._raw) if radar else None
        self.sample = self._scaled(self._raw)

    def planes(self, window: Window | None = None) -> Float32:
        """By default, all of them."""
        _, rows, columns = grid = self._geometry.grid
        whole = slice(0, rows), slice(0, columns)
        if window in (None, whole) and self.sample.shape[1:] == grid:
            return self.sample
        return self._scaled(self._binned(window or whole))

    def floor(self) -> Array:
        """Each band's least deviation."""
        if self._backscatter:
            return np.full(len(self._raw), RADAR_FLOOR)
        return quantisation(np.moveaxis(self._raw, 0, -1))

    def _binned(self, window: Window) -> Float32:
        geometry, binning = self._geometry, self._geometry.binning
        rows, columns = (
            slice(span.start * binning, min(span.stop * binning, length))
            for span, length in zip(window, geometry.shape, strict=True)
        )
        # In strips, since a window of sites may cover many times as many pixels.
        step = binning * (STRIP_PIXELS // (columns.stop - columns.start) // binning + 1)
        planes = [
            geometry.to_sites(self._read((slice(top, min(top + step, rows.stop)), columns)))[
                :, None
            ]
            for top in range(rows.start, rows.stop, step)
        ]
        return planes[0] if len(planes) == 1 else np.concatenate(planes, axis=2)

    def _scaled(self, planes: Float32) -> Float32:
        return self._backscatter.logarithm(planes) if self._backscatter else planes
