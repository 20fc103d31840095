"""Cutting a scene of any size into tiles with halos, and sampling it fairly."""

from collections.abc import Callable
from itertools import product

import numpy as np

from srpm.arrays import Float32, Window
from srpm.lazy import map_in_order

TILE, HALO = 1024, 96  # Sites along a side: multiples of the widest windows' cells.
# A scene larger than a tile is sampled in so many patches along each side, of so many sites.
PATCHES, PATCH = 10, 96


def tiles(rows: int, columns: int) -> list[Window]:
    downs, acrosses = (
        [slice(start, min(start + TILE, length)) for start in range(0, length, TILE)]
        for length in (rows, columns)
    )
    return list(product(downs, acrosses))


def with_halo(window: Window, size: tuple[int, int]) -> tuple[Window, Window]:
    """The sites that a tile depends on, and where the tile lies among them."""
    rows, columns = (
        slice(max(span.start - HALO, 0), min(span.stop + HALO, length))
        for span, length in zip(window, size, strict=True)
    )
    down, across = (
        slice(span.start - outer.start, span.stop - outer.start)
        for span, outer in zip(window, (rows, columns), strict=True)
    )
    return (rows, columns), (down, across)


def mosaic(read: Callable[[Window], Float32], rows: int, columns: int, threads: int) -> Float32:
    """A fair sample of a scene, as one picture: all of it, or evenly spaced patches."""
    downs, acrosses = _patches(rows), _patches(columns)
    parts = iter(map_in_order(read, product(downs, acrosses), threads))
    return np.block([[next(parts) for _ in acrosses] for _ in downs])


def _patches(length: int) -> list[slice]:
    if length <= TILE:
        return [slice(0, length)]
    starts = np.linspace(0, length - PATCH, 2 * PATCHES + 1)[1::2].astype(int).tolist()
    return [slice(start, start + PATCH) for start in starts]
