"""Cutting a scene of any size into tiles with halos, and sampling it fairly."""

from collections.abc import Callable
from itertools import product

import numpy as np

from srpm.arrays import Array, Window
from srpm.lazy import map_in_order

TILE, HALO = 1024, 32  # Sites along a side: multiples of the widest windows' cells.
# A scene longer than a sample is sampled in so many patches along that side.
SAMPLE, PATCHES = 1024, 10


def tiles(rows: int, columns: int) -> list[Window]:
    downs, acrosses = (
        [slice(start, min(start + TILE, length)) for start in range(0, length, TILE)]
        for length in (rows, columns)
    )
    return list(product(downs, acrosses))


def window_shape(window: Window) -> tuple[int, int]:
    rows, columns = window
    return rows.stop - rows.start, columns.stop - columns.start


def with_halo(window: Window, size: tuple[int, ...], halo: int = HALO) -> tuple[Window, Window]:
    """The sites that a tile depends on, and where the tile lies among them."""
    rows, columns = (
        slice(max(span.start - halo, 0), min(span.stop + halo, length))
        for span, length in zip(window, size, strict=True)
    )
    return (rows, columns), relative(window, (rows, columns))


def relative(window: Window, outer: Window) -> Window:
    down, across = (
        slice(span.start - other.start, span.stop - other.start)
        for span, other in zip(window, outer, strict=True)
    )
    return down, across


def overlap(first: Window, second: Window) -> Window | None:
    rows, columns = (
        slice(max(one.start, other.start), min(one.stop, other.stop))
        for one, other in zip(first, second, strict=True)
    )
    return (rows, columns) if rows.start < rows.stop and columns.start < columns.stop else None


def mosaic(
    read: Callable[[Window], Array], size: tuple[int, ...], threads: int, side: int = 0
) -> Array:
    """A fair sample of a scene, as one picture: all of it, or evenly spaced patches."""
    downs, acrosses = (_patches(length, side or SAMPLE) for length in size)
    parts = iter(map_in_order(read, product(downs, acrosses), threads))
    return np.block([[next(parts) for _ in acrosses] for _ in downs])


def _patches(length: int, side: int) -> list[slice]:
    if length <= side:
        return [slice(0, length)]
    patch = side // PATCHES
    starts = (np.arange(PATCHES) + 0.5) * length / PATCHES - patch / 2
    return [slice(start, start + patch) for start in starts.astype(int).tolist()]
