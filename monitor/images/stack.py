"""Bands of one or more files as one image: on one grid, cut to an area, with clouds left out."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np

from monitor.errors import FrameRejectedError
from monitor.images import channels
from monitor.images.clouds import read_clear
from monitor.images.coverage import in_pixels, window_around
from monitor.images.formats.raster import Raster
from monitor.images.image import Grid, Image, both_valid
from monitor.images.limits import check_memory, check_shape
from monitor.images.settings import CloudKind
from monitor.images.warp import Reader, grid_of_window, warped
from srpm.arrays import Window
from srpm.tiling import window_shape


class Band(NamedTuple):
    raster: Raster
    channel: int  # Counted from 0.
    name: str | None = None


class CloudMask(NamedTuple):
    raster: Raster
    channel: int | None  # None if the whole file is the mask.
    kind: CloudKind


def finest_of(bands: Sequence[Band]) -> Raster:
    return max((band.raster for band in bands), key=lambda raster: raster.shape[-1])


class Stack:
    """In the pixels of `finest`. `shape` is without the bands."""

    def __init__(
        self, bands: Sequence[Band], mask: CloudMask | None, finest: Raster, area: str | None
    ) -> None:
        check_shape((1,), len(bands))
        self._parts = []
        for _, group in groupby(bands, key=lambda band: id(band.raster)):
            owners, numbers, _ = zip(*group, strict=True)
            read = partial(channels.read_channels, owners[0], channels=numbers)
            self._parts.append(_aligned(read, owners[0], finest))
        self._clear = None
        if mask:
            self._clear = _aligned(partial(read_clear, *mask), mask.raster, finest)
        self._pixel_bytes = len(bands) * max(channels.bytes_per_value(b.raster) for b in bands)
        self._cut = _window_of(area, finest.grid) if area else finest.whole
        self.shape = (*finest.shape[:-2], *window_shape(self._cut))
        self.grid = finest.grid and grid_of_window(finest.grid, self._cut)

    def read(self, window: Window) -> Image:
        check_memory((*self.shape[:-2], *window_shape(window)), self._pixel_bytes)
        rows, columns = (
            slice(cut.start + span.start, cut.start + span.stop)
            for cut, span in zip(self._cut, window, strict=True)
        )
        valid = self._clear((rows, columns)).valid if self._clear else None
        parts = [read((rows, columns)) for read in self._parts]
        for part in parts:
            valid = both_valid(valid, part.valid)
        if len(parts) == 1:
            return Image(parts[0].values, valid)
        return Image(np.concatenate([part.values for part in parts], axis=-1), valid)


def _window_of(area: str, grid: Grid | None) -> Window:
    if grid is None:
        raise FrameRejectedError("it has no georeferencing, which `area` needs", "wrong_shape")
    if not (window := window_around(in_pixels(area, grid))):
        raise FrameRejectedError("it does not overlap the area", "no_overlap")
    return window


def _aligned(read: Reader, raster: Raster, finest: Raster) -> Reader:
    """A reader of `raster` in the pixels of `finest`. Coarse pixels are repeated, not blended."""
    if raster.grid and finest.grid:
        return warped(read, raster.grid, raster.shape, finest.grid, nearest=True)
    if raster.shape == finest.shape:
        return read
    (height, width), (full_height, full_width) = raster.shape[-2:], finest.shape[-2:]
    same_outline = abs(height * full_width - width * full_height) < max(full_height, full_width)
    if len(raster.shape) > 2 or len(finest.shape) > 2 or not same_outline:
        sizes = (" × ".join(map(str, each.shape)) for each in (raster, finest))
        reason = "a band or mask of {} pixels does not fit the image's {}".format(*sizes)
        raise FrameRejectedError(reason, "wrong_shape")
    source, target = (
        Grid("", (1 / columns, 0, 0, 0, 1 / rows, 0), rows, columns)
        for rows, columns in (raster.shape, finest.shape)
    )
    return warped(read, source, raster.shape, target, nearest=True)
