"""A frame of any size, in memory or not, thinned for showing."""

from functools import partial

import numpy as np

from monitor.images.decoding import open_source
from monitor.images.image import Image, crop
from monitor.images.pictures import LARGE
from monitor.images.scene import Scene
from monitor.images.settings import ReadSettings
from monitor.images.source import Source
from monitor.images.warp import Reader
from srpm.arrays import Array
from srpm.lazy import map_in_order

Pixels = Image | Scene

STRIP_ROWS = 1024  # As the blocks of Sentinel-2's files are.


def shape_of(pixels: Pixels) -> tuple[int, ...]:
    return pixels.values.shape if isinstance(pixels, Image) else pixels.shape


def reader_of(pixels: Pixels) -> Reader:
    if isinstance(pixels, Image):
        return partial(crop, pixels)
    return lambda window: pixels.read(*window)


def overview(pixels: Pixels, threads: int = 1, side: int = LARGE) -> Image:
    """Every pixel, or every so many of a larger picture. All are read, so that damage shows."""
    (height, width), read = shape_of(pixels)[-3:-1], reader_of(pixels)
    step = -(-max(height, width) // side)
    if step == 1 or len(shape_of(pixels)) > 3:
        return pixels if isinstance(pixels, Image) else pixels.read()

    def strip(top: int) -> tuple[Array, Array]:
        values, valid = [], []
        for left in range(0, width, STRIP_ROWS):
            rows = slice(top, min(top + STRIP_ROWS, height))
            columns = slice(left, min(left + STRIP_ROWS, width))
            part, kept = read((rows, columns)), np.s_[-top % step :: step, -left % step :: step]
            values.append(part.values[kept].copy())
            valid.append(
                np.ones(values[-1].shape[:2], bool)
                if part.valid is None
                else part.valid[kept].copy()
            )
        return np.hstack(values), np.hstack(valid)

    strips = list(map_in_order(strip, range(0, height, STRIP_ROWS), threads))
    values, valid = (np.concatenate(parts) for parts in zip(*strips, strict=True))
    return Image(values, None if valid.all() else valid)


def overview_of(source: Source, settings: ReadSettings) -> Image:
    """Camera frames come whole."""
    with open_source(source, settings) as scene:
        return overview(scene, side=2 * LARGE)
