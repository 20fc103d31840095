"""A frame's files put together: its bands or their index, with clouds and snow left out."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from datetime import datetime
from functools import partial

import numpy as np

from monitor.images import channels
from monitor.images.bands import File, Selection, select_bands
from monitor.images.formats import rejecting
from monitor.images.image import Grid, Image, both_valid
from monitor.images.settings import ReadSettings
from monitor.images.spectral import is_snow, normalised_difference
from monitor.images.stack import Stack, finest_of
from monitor.images.warp import Reader, grid_of_window, warped
from srpm.arrays import Window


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
        selection = select_bands(files, settings, stack)
        chosen = selection.bands[: selection.chosen]
        finest = finest_of(chosen)
        with rejecting():
            bands = Stack(selection.bands, selection.mask, finest, settings.area)
        # Not a method: that cycle would keep every decoded frame until a collection.
        self._read: Reader = partial(_derive, bands, selection, bool(settings.index))
        is_picture = not settings.index and all(band.raster is finest for band in chosen)
        self._stored_white = channels.stored_white(finest) if is_picture else None
        count = 1 if settings.index else len(chosen)
        self.shape = (*bands.shape, count)
        self.grid = bands.grid
        self.nodata = finest.nodata
        self.acquired = acquired
        self.calibrated = selection.is_scaled or bool(settings.index)  # As in `Image`.
        self.check_unchanged: Callable[[], None] = lambda: None
        if grid:
            self._read = warped(self._read, bands.grid, bands.shape, grid)
            self.shape, self.grid = (grid.height, grid.width, count), grid

    def read(self, rows: slice = slice(None), columns: slice = slice(None)) -> Image:
        """One window, clipped to the scene as slices are. Any thread may call this."""
        window = _clipped(rows, self.shape[-3]), _clipped(columns, self.shape[-2])
        try:
            with rejecting():
                image = self._read(window)
        finally:
            self.check_unchanged()
        return Image(
            np.ascontiguousarray(image.values),
            None if image.valid is None or image.valid.all() else np.ascontiguousarray(image.valid),
            self.grid and grid_of_window(self.grid, window),
            self.acquired,
            self.nodata,
            self._stored_white,
            self.calibrated,
        )


def _derive(bands: Stack, selection: Selection, as_index: bool, window: Window) -> Image:
    image = bands.read(window)
    values, valid = image.values, image.valid
    if selection.snow:
        valid = both_valid(valid, ~is_snow(*(values[..., place] for place in selection.snow)))
    if as_index:
        return Image(normalised_difference(values[..., :1], values[..., 1:2]), valid)
    return Image(values[..., : selection.chosen], valid)


def _clipped(span: slice, length: int) -> slice:
    start, stop, step = span.indices(length)
    if step != 1 or stop <= start:
        raise ValueError("a window has steps of 1 and at least one pixel")
    return slice(start, stop)
