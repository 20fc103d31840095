"""Moves an image onto another grid, by place on the ground.

GDAL's warper approximates the mapping afresh for each window, so tiles would not agree with the
whole. Here the mapping is fixed once, on a lattice over the target grid.
"""

from collections.abc import Callable

import numpy as np

from monitor.errors import FrameRejectedError
from monitor.images.ground import from_ground, reproject_points, same_crs, to_ground
from monitor.images.image import Grid, Image
from srpm.arrays import Float64, Window
from srpm.tiling import window_shape

Reader = Callable[[Window], Image]

_SAME_PLACE = 1e-3  # In pixels.
_LATTICE_CELLS = 64
_MAX_LATTICE_STEP = 32


def warped(
    read: Reader, source: Grid | None, shape: tuple[int, ...], target: Grid, nearest: bool = False
) -> Reader:
    """A reader of windows of `target`, from a reader of an image of `shape` on `source`."""
    if source is None:
        if shape == (target.height, target.width):
            return read
        reason = "it has no georeferencing, and its size is not the reference's"
        raise FrameRejectedError(reason, "wrong_shape")
    return read if same_grid(source, target) else _Warp(read, source, target, nearest)


def same_grid(first: Grid, second: Grid) -> bool:
    """Whether the pixels coincide, however the two files spell it."""
    if first == second:
        return True
    if (first.height, first.width) != (second.height, second.width):
        return False
    corners = np.array([[0.0, 0, first.height], [0, first.width, 0]])
    there = from_ground(second, *to_ground(first, *corners))
    return bool(abs(there - corners).max() < _SAME_PLACE) and same_crs(first.crs, second.crs)


def grid_of_window(grid: Grid, window: Window) -> Grid:
    a, b, c, d, e, f = grid.transform
    row, column = window[0].start, window[1].start
    transform = a, b, c + a * column + b * row, d, e, f + d * column + e * row
    return Grid(grid.crs, transform, *window_shape(window))


class _Warp:
    def __init__(self, read: Reader, source: Grid, target: Grid, nearest: bool) -> None:
        self._read = read
        self._size = source.height, source.width
        self._nearest = nearest
        self._nodes = _nodes(target.height), _nodes(target.width)
        rows, columns = np.meshgrid(*self._nodes, indexing="ij")
        ground = to_ground(target, rows + 0.5, columns + 0.5)
        # Where each node's centre lies in the source, as (row or column, node row, node column).
        self._places = np.array(
            from_ground(source, *reproject_points(target.crs, source.crs, *ground))
        )
        # The source pixels that one target pixel spans, so that finer sources are averaged.
        down, across = np.gradient(self._places, *self._nodes, axis=(1, 2))
        self._reach = np.nan_to_num(np.hypot(down, across)).round(3).clip(1, 64)
        if not self._overlaps():
            raise FrameRejectedError("it does not overlap the reference's ground", "no_overlap")

    def __call__(self, window: Window) -> Image:
        from monitor.images.resample import resample

        rows, columns = (
            np.interp(np.arange(span.start, span.stop), nodes, np.arange(len(nodes)))
            for span, nodes in zip(window, self._nodes, strict=True)
        )
        needed = self._source_window(rows, columns)
        part = self._read(needed)
        values = np.zeros((*window_shape(window), part.values.shape[-1]), part.values.dtype)
        valid = np.zeros(window_shape(window), np.bool_)
        known = np.ones(window_shape(needed), np.bool_) if part.valid is None else part.valid
        resample(
            (np.ascontiguousarray(part.values), np.ascontiguousarray(known)),
            (needed[0].start, needed[1].start),
            (self._places, self._reach, rows, columns),
            (self._nearest, values.dtype.kind != "f"),
            (values, valid),
        )
        return Image(values, valid)

    def _source_window(self, rows: Float64, columns: Float64) -> Window:
        """What the lattice cells around these positions cover: at least one pixel."""
        cells = np.s_[:, int(rows[0]) : int(rows[-1]) + 2, int(columns[0]) : int(columns[-1]) + 2]
        spans = []
        for places, reach, length in zip(
            self._places[cells], self._reach[cells], self._size, strict=True
        ):
            found, margin = places[np.isfinite(places)], reach.max() + 1
            start = int(np.clip(found.min(initial=length) - margin, 0, length - 1))
            spans.append(
                slice(start, int(np.clip(found.max(initial=0) + margin, start + 1, length)))
            )
        return spans[0], spans[1]

    def _overlaps(self) -> bool:
        cells = np.lib.stride_tricks.sliding_window_view(self._places, (2, 2), axis=(1, 2))
        size = np.reshape(self._size, (2, 1, 1))
        meets = (cells.max(axis=(3, 4)) >= 0) & (cells.min(axis=(3, 4)) < size)
        return bool(meets.all(axis=0).any())


def _nodes(length: int) -> Float64:
    step = min(max(length // _LATTICE_CELLS, 1), _MAX_LATTICE_STEP)
    last = max(length - 1, 1)
    return np.append(np.arange(0.0, last, step), last)
