"""A frame's files put together: bands stacked on one grid, with clouds left out."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np

from monitor.errors import FrameRejectedError
from monitor.images import channels
from monitor.images.clouds import read_clear
from monitor.images.formats import open_raster, rejecting
from monitor.images.formats.raster import Raster
from monitor.images.image import Grid, Image, Window, both_valid, window_shape
from monitor.images.limits import check_memory, check_shape
from monitor.images.settings import ReadSettings
from monitor.images.warp import Reader, grid_of_window, warped

File = tuple[str, bytes | Path]  # Name and content.


class Scene:
    """An open frame. `shape` is that of its values, channels included."""

    def __init__(
        self,
        files: Sequence[File],
        settings: ReadSettings,
        stack: ExitStack,
        acquired: datetime | None = None,
        grid: Grid | None = None,
    ) -> None:
        rasters = _open_all(files, settings, stack)
        mask = rasters.pop() if settings.cloud_mask else None
        rasters = [channels.overridden(raster, settings) for raster in rasters]
        chosen, cloud = _choose(rasters, settings)
        finest = max((raster for raster, _ in chosen), key=lambda raster: raster.shape[-1])
        check_shape((1,), len(chosen))

        self._parts = []
        for _, group in groupby(chosen, key=lambda pair: id(pair[0])):
            owners, numbers = zip(*group, strict=True)
            read = partial(channels.read_channels, owners[0], channels=numbers)
            self._parts.append(_aligned(read, owners[0], finest))
        self._clear = None
        if clouds := (mask, None) if mask else cloud:
            holder, band = clouds
            read = partial(read_clear, holder, band, settings.cloud_kind)
            self._clear = _aligned(read, holder, finest)

        # Not `_assemble` itself: that cycle would keep every decoded frame until a collection.
        self._warped: Reader | None = None
        self._pixel_bytes = len(chosen) * max(map(channels.bytes_per_value, rasters))
        self._stored_white = channels.stored_white(finest) if len(rasters) == 1 else None
        self.shape = (*finest.shape, len(chosen))
        self.grid = finest.grid
        self.nodata = finest.nodata
        self.acquired = acquired
        self.check_unchanged: Callable[[], None] = lambda: None
        if grid:
            self._warped = warped(self._assemble, finest.grid, finest.shape, grid)
            self.shape, self.grid = (grid.height, grid.width, len(chosen)), grid

    def read(self, rows: slice = slice(None), columns: slice = slice(None)) -> Image:
        """One window, clipped to the scene as slices are. Any thread may call this."""
        window = _clipped(rows, self.shape[-3]), _clipped(columns, self.shape[-2])
        try:
            with rejecting():
                image = (self._warped or self._assemble)(window)
        finally:
            self.check_unchanged()
        return Image(
            np.ascontiguousarray(image.values),
            None if image.valid is None or image.valid.all() else np.ascontiguousarray(image.valid),
            self.grid and grid_of_window(self.grid, window),
            self.acquired,
            self.nodata,
            self._stored_white,
        )

    def _assemble(self, window: Window) -> Image:
        check_memory((*self.shape[:-3], *window_shape(window)), self._pixel_bytes)
        valid = self._clear(window).valid if self._clear else None
        parts = [read(window) for read in self._parts]
        for part in parts:
            valid = both_valid(valid, part.valid)
        if len(parts) == 1:
            return Image(parts[0].values, valid)
        return Image(np.concatenate([part.values for part in parts], axis=-1), valid)


def _open_all(files: Sequence[File], settings: ReadSettings, stack: ExitStack) -> list[Raster]:
    if len(files) != max(len(settings.band_files), 1) + bool(settings.cloud_mask):
        raise ValueError("the frame was loaded with other settings")
    rasters: list[Raster] = []
    for name, content in files:
        try:
            with rejecting():
                rasters.append(open_raster(content, stack))
        except FrameRejectedError as error:
            if not rasters:
                raise
            raise FrameRejectedError(f"{name}: {error}", error.kind) from error
    return rasters


def _choose(
    rasters: list[Raster], settings: ReadSettings
) -> tuple[list[tuple[Raster, int]], tuple[Raster, int] | None]:
    """The file and channel of each band to read, and of the cloud band."""
    highest = max((*(settings.bands or ()), settings.cloud_band or 0))
    if len(rasters) == 1 and rasters[0].alpha is not None and highest > rasters[0].alpha:
        # GDAL labels the fourth of four 8-bit bands as alpha, though it is often near infrared.
        rasters = [replace(rasters[0], alpha=None)]
    every = [(raster, i) for raster in rasters for i in range(channels.count_channels(raster))]
    if highest > len(every):
        reason = f"band {highest} is asked for, but the image has {len(every)}"
        raise FrameRejectedError(reason, "wrong_shape")
    numbers = settings.bands or [n for n in range(1, len(every) + 1) if n != settings.cloud_band]
    if not numbers:
        raise FrameRejectedError("the image has no band but its cloud band", "wrong_shape")
    cloud = every[settings.cloud_band - 1] if settings.cloud_band else None
    return [every[number - 1] for number in numbers], cloud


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


def _clipped(span: slice, length: int) -> slice:
    start, stop, step = span.indices(length)
    if step != 1 or stop <= start:
        raise ValueError("a window has steps of 1 and at least one pixel")
    return slice(start, stop)
