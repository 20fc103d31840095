"""A satellite scene as planes on the reference's grid, a window at a time."""

from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Self

import numpy as np

from monitor.errors import FrameRejectedError
from monitor.images import Grid, Image, Scene
from monitor.images.image import Window, crop
from monitor.images.warp import Reader, warped
from monitor.prepare.pixels import describe_shape, pixels_of
from monitor.settings import AnalysisSettings
from srpm.arrays import Array, Float32
from srpm.evidence.pair.radiometry import Backscatter
from srpm.evidence.pair.tiled import mosaic
from srpm.fitting import quantisation
from srpm.prepare.planes import binned_planes
from srpm.prepare.preparer import Geometry

# In memory, or still on disk.
Pixels = Image | Scene

RADAR_FLOOR = 0.005  # On the log scale: 0.02 dB.
DAY = 86_400
STRIP_PIXELS = 2_000_000


@dataclass(frozen=True)
class Layout:
    """The reference's ground, and how scenes are put onto it."""

    grid: Grid | None
    geometry: Geometry
    bands: int
    radar: bool

    @classmethod
    def of(cls, reference: Pixels, settings: AnalysisSettings) -> Self:
        *size, bands = shape_of(reference)
        if len(size) > 2:
            reason = f"it is a volume, and the {settings.preset} preset compares maps"
            raise FrameRejectedError(reason, "wrong_shape")
        geometry = Geometry(tuple(size), settings.binning or 1)
        return cls(reference.grid, geometry, bands, settings.preset == "radar")

    @property
    def sites(self) -> tuple[int, int]:
        return self.geometry.grid[1:]

    @property
    def whole(self) -> Window:
        return slice(0, self.sites[0]), slice(0, self.sites[1])


def shape_of(pixels: Pixels) -> tuple[int, ...]:
    return pixels.values.shape if isinstance(pixels, Image) else pixels.shape


def reader_of(pixels: Pixels) -> Reader:
    if isinstance(pixels, Image):
        return partial(crop, pixels)
    return lambda window: pixels.read(*window)


def day_of(acquired: datetime | None) -> float | None:
    return None if acquired is None else acquired.timestamp() / DAY


class Look:
    """One date. Radar comes on a log scale. `sample` is a fair sample of the scene's planes."""

    def __init__(self, pixels: Pixels, layout: Layout, threads: int = 1) -> None:
        self._layout, self._read = layout, _on_reference(pixels, layout)
        self._raw = mosaic(self._binned, *layout.sites, threads)
        self._backscatter = Backscatter.of(self._raw) if layout.radar else None
        self.sample = self._scaled(self._raw)

    def planes(self, window: Window) -> Float32:
        if window == self._layout.whole and self.sample.shape[2:] == self._layout.sites:
            return self.sample
        return self._scaled(self._binned(window))

    def floor(self) -> Array:
        """Each band's least deviation."""
        if self._backscatter:
            return np.full(self._layout.bands, RADAR_FLOOR)
        return quantisation(np.moveaxis(self._raw, 0, -1))

    def _binned(self, window: Window) -> Float32:
        geometry = self._layout.geometry
        rows, columns = (
            slice(span.start * geometry.binning, min(span.stop * geometry.binning, length))
            for span, length in zip(window, geometry.shape, strict=True)
        )
        # In strips, since a window of sites may cover many times as many pixels.
        step = geometry.binning * (
            STRIP_PIXELS // (columns.stop - columns.start) // geometry.binning + 1
        )
        strips = (
            self._read((slice(top, min(top + step, rows.stop)), columns))
            for top in range(rows.start, rows.stop, step)
        )
        planes = [binned_planes(pixels_of(strip), geometry.binning)[:, None] for strip in strips]
        return planes[0] if len(planes) == 1 else np.concatenate(planes, axis=2)

    def _scaled(self, planes: Float32) -> Float32:
        return self._backscatter.logarithm(planes) if self._backscatter else planes


def _on_reference(pixels: Pixels, layout: Layout) -> Reader:
    shape, expected = shape_of(pixels), (*layout.geometry.shape, layout.bands)
    read = reader_of(pixels)
    if layout.grid and len(shape) == 3 and shape[-1] == layout.bands:
        return warped(read, pixels.grid, shape[:-1], layout.grid)
    if shape != expected:
        reason = f"it is {describe_shape(shape)}; the reference is {describe_shape(expected)}"
        raise FrameRejectedError(reason, "wrong_shape")
    return read
