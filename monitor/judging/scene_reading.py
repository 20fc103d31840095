"""Reading a scene on the reference's grid, whether it is in memory or still on disk."""

import math
from functools import partial

import numpy as np

from monitor.errors import FrameRejectedError, UserError
from monitor.images import Grid, Image, Scene
from monitor.images.image import crop
from monitor.images.warp import Reader, warped
from monitor.judging.pixels import describe_shape, pixels_of
from monitor.settings import AnalysisSettings
from srpm.arrays import Array
from srpm.lazy import map_in_order
from srpm.noise.seasons import FEWEST_DATES, SEASONS
from srpm.preprocess import acquisition
from srpm.tiling import TILE

Pixels = Image | Scene

# Values of four bytes. The dates are held together, and the seasons must fit one database field.
MOST_HELD, MOST_STORED = 500_000_000, 200_000_000
THUMBNAIL = 2048


def shape_of(pixels: Pixels) -> tuple[int, ...]:
    return pixels.values.shape if isinstance(pixels, Image) else pixels.shape


def reader_of(pixels: Pixels) -> Reader:
    if isinstance(pixels, Image):
        return partial(crop, pixels)
    return lambda window: pixels.read(*window)


def on_reference(
    pixels: Pixels, expected: tuple[int, ...], grid: Grid | None
) -> acquisition.Reader:
    shape, read = shape_of(pixels), reader_of(pixels)
    if grid and len(shape) == 3 and shape[-1] == expected[-1]:
        read = warped(read, pixels.grid, shape[:-1], grid)
    elif shape != expected:
        reason = f"it is {describe_shape(shape)}; the reference is {describe_shape(expected)}"
        raise FrameRejectedError(reason, "wrong_shape")
    return lambda window: pixels_of(read(window))


def check_baseline_size(shape: tuple[int, ...], dates: int, settings: AnalysisSettings) -> None:
    """Refuse so many dates of this shape if they would not fit in memory."""
    *size, bands = shape
    pixels, binning = math.prod(size), settings.binning or 1
    stored = (SEASONS + 1) * (bands + 1) if dates >= FEWEST_DATES else bands
    most_sites = min(MOST_HELD // (dates * bands), MOST_STORED // stored)
    fitting = [side for side in (1, 2, 4, 8) if pixels <= most_sites * side**2]
    if binning not in fitting:
        remedy = f"Set binning to {fitting[0]}, or use" if fitting else "Use"
        raise UserError(
            f"a baseline of {dates} scene{'s' * (dates > 1)} of {describe_shape(shape)} is too "
            f"large: the limit for it is {most_sites:,} pixels after binning. "
            f"{remedy} fewer dates, fewer bands or a smaller area"
        )


def thumbnail(pixels: Pixels, threads: int) -> Image:
    """Every pixel, or every so many of a large scene. All are read, so that damage shows."""
    height, width, _ = shape_of(pixels)
    step, read = -(-max(height, width) // THUMBNAIL), reader_of(pixels)
    rows = step * max(TILE // 4 // step, 1)

    def strip(top: int) -> tuple[Array, Array]:
        part = read((slice(top, min(top + rows, height)), slice(0, width)))
        values = part.values[::step, ::step].copy()
        known = (
            np.ones(values.shape[:2], bool) if part.valid is None else part.valid[::step, ::step]
        )
        return values, known.copy()

    strips = list(map_in_order(strip, range(0, height, rows), threads))
    values, valid = (np.concatenate(parts) for parts in zip(*strips, strict=True))
    return Image(values, None if valid.all() else valid)
