"""TIFF and GeoTIFF. Several pages of one size are a volume."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from threading import Lock
from typing import BinaryIO

import numpy as np

from monitor.errors import FrameRejectedError
from monitor.images.formats.gdal import Datasets, describe, read_into
from monitor.images.formats.raster import Raster, in_memory
from monitor.images.formats.tags import Directory, Tag
from monitor.images.formats.tiff_damage import HoleCheck
from monitor.images.limits import MAX_SCENE_PIXELS, check_memory, check_shape
from srpm.arrays import Array, Window
from srpm.tiling import window_shape

_WHITE_IS_ZERO, _BLACK_IS_ZERO, _PALETTE, _INKS = 0, 1, 3, 5
_OVERVIEW_OR_MASK = 0b101
_LAYOUT = (Tag.HEIGHT, Tag.WIDTH, Tag.SAMPLES, Tag.BITS, Tag.SAMPLE_FORMAT, Tag.PHOTOMETRIC)


def open_tiff(content: bytes | Path, file: BinaryIO, stack: ExitStack) -> Raster:
    pages = _pages(file)
    first = pages[0]
    photometric = first.number(Tag.PHOTOMETRIC, _BLACK_IS_ZERO)
    cmyk = photometric == _INKS and first.number(Tag.SAMPLES) >= 4
    raw = "GTIFF_RAW:" if cmyk else ""  # GDAL would convert only the 8-bit ones.
    datasets = Datasets(content, "GTiff", stack)
    raster = replace(
        describe(datasets, raw + (f"GTIFF_DIR:off:{first.offset}:" if len(pages) > 1 else "")),
        palette=_palette(first) if photometric == _PALETTE else None,
        white_is_zero=photometric == _WHITE_IS_ZERO,
        cmyk=cmyk,
    )
    if len(pages) > 1:
        prefixes = [f"{raw}GTIFF_DIR:off:{page.offset}:" for page in pages]
        raster = _volume(raster, datasets, prefixes)
    raster = _checked_for_holes(raster, file, pages)
    orientation = first.number(Tag.ORIENTATION, 1)
    if orientation == 1 or raster.grid or raster.read_mask:
        return raster
    check_memory(raster.shape, raster.bands * raster.dtype.itemsize)
    turned = in_memory(raster.read(raster.whole, range(raster.bands)), orientation)
    return replace(raster, shape=turned.shape, read=turned.read)


def _pages(file: BinaryIO) -> list[Directory]:
    """The full-size pages, without overviews, masks and thumbnails."""
    directories = list(Directory(file).chain())
    first = directories[0]
    check_shape(_layout(first)[:2], first.number(Tag.SAMPLES, 1), MAX_SCENE_PIXELS)
    pages = []
    for page in directories:
        page.check_complete()
        if page is not first and page.number(Tag.SUBFILE_TYPE) & _OVERVIEW_OR_MASK:
            continue
        if _layout(page) == _layout(first):
            pages.append(page)
        elif page.number(Tag.WIDTH) >= first.number(Tag.WIDTH):
            raise FrameRejectedError("its pages differ in size or type, so they are not a volume")
    return pages


def _layout(page: Directory) -> tuple[int, ...]:
    return tuple(page.number(tag, 1) for tag in _LAYOUT)


def _volume(page: Raster, datasets: Datasets, prefixes: list[str]) -> Raster:
    shape = len(prefixes), *page.shape
    check_shape(shape, page.bands)

    def read(window: Window, bands: Sequence[int]) -> Array:
        samples = np.empty((len(prefixes), *window_shape(window), len(bands)), page.dtype)
        for layer, prefix in zip(samples, prefixes, strict=True):
            with datasets.once(prefix) as dataset:
                read_into(layer, dataset, window, bands)
        return samples

    return replace(page, shape=shape, read=read, read_mask=None, grid=None)


def _checked_for_holes(raster: Raster, file: BinaryIO, pages: list[Directory]) -> Raster:
    lock = Lock()
    checks = [HoleCheck(file, page, lock) for page in pages]

    def read(window: Window, bands: Sequence[int]) -> Array:
        for check in checks:
            check(window)
        return raster.read(window, bands)

    return replace(raster, read=read)


def _palette(page: Directory) -> Array:
    colours = page.numbers(Tag.COLOUR_MAP).reshape(3, -1).T
    # The entries have 16 bits, but some writers fill only the low 8.
    rgb = colours >> 8 if colours.max() > 255 else colours
    return np.column_stack([rgb, np.full(len(rgb), 255)]).astype(np.uint8)
