"""The features of moving material; see `srpm.evidence.grain`."""

import numpy as np

from srpm.arrays import Array, Float32
from srpm.kernels.jit import borrowing, kernel
from srpm.kernels.lanes import LANES, aligned_rows, fill, maximum, root, where_less
from srpm.kernels.runs import read, write

RING_REACH, DIRECTIONS = 4, 16
# The rows and columns of a pixel, then of the ring around it.
_SQUARE = np.argwhere(np.ones([2 * RING_REACH + 1] * 2)) - RING_REACH
CENTRE_AND_RING = np.vstack([[[0, 0]], _SQUARE[np.abs(_SQUARE).max(axis=1) > 1]])

# A line is five strokes of three pixels. Strokes have few shapes, so the lines share their sums.
LINE_REACH = 7
KEPT_ROWS = 16  # Of those sums, which so stay in the cache.


def _lines() -> tuple[Array, Array, Array]:
    """Each shape's ends from its middle, and the shape and middle of each line's strokes."""
    headings = np.exp(1j * np.pi * np.arange(DIRECTIONS) / DIRECTIONS)
    headings /= np.maximum(abs(headings.real), abs(headings.imag))
    points = np.round(headings[:, None] * np.arange(-LINE_REACH, LINE_REACH + 1)).reshape(-1, 3)
    ends = np.sort(points[:, ::2] - points[:, 1:2])
    shapes, shape_of = np.unique(ends, axis=0, return_inverse=True)
    shapes, middles = (
        np.stack([each.imag, each.real], axis=-1).astype(int) for each in (shapes, points[:, 1])
    )
    return shapes, shape_of.ravel(), middles


STROKES, SHAPE_OF, MIDDLES = _lines()


@borrowing
def _surprise_row(plane: Float32, y: int, weights: Float32, features: Float32) -> None:
    columns = plane.shape[1]
    for x in range(RING_REACH, columns - RING_REACH, LANES):
        at, count, surprise = y * columns + x, columns - RING_REACH - x, fill(0.0)
        for point in range(len(CENTRE_AND_RING)):
            offset = CENTRE_AND_RING[point, 0] * columns + CENTRE_AND_RING[point, 1]
            surprise += weights[point] * read(plane, at + offset, count)
        across = read(plane, at + 1, count) - read(plane, at - 1, count)
        down = read(plane, at + columns, count) - read(plane, at - columns, count)
        steepness = maximum(across, 0.0 - across) + maximum(down, 0.0 - down)
        # The products with zero make both NaN wherever either is.
        activity = root(steepness) + 0.0 * surprise
        write(features, at, count, surprise + 0.0 * activity)
        write(features, plane.size + at, count, activity)


@borrowing
def _kept(sums: Float32, shape: int, y: int) -> int:
    """Where a row starts. A last plane holds single pixels, and each row has a margin of zeros."""
    return int((shape * KEPT_ROWS + y % KEPT_ROWS) * sums.shape[2] + LANES)


@borrowing
def _stroke_row(surprise: Float32, y: int, sums: Float32) -> None:
    """Take in row y, and sum the strokes of the row before. What is invalid counts as zero."""
    (rows, columns), single = surprise.shape, len(STROKES)
    for x in range(0, columns, LANES):
        value = read(surprise, y * columns + x, columns - x if y < rows else 0)
        write(sums, _kept(sums, single, y) + x, LANES, where_less(value, np.inf, value, 0.0))
    for shape in range(len(STROKES)):
        first = _kept(sums, single, y - 1 + STROKES[shape, 0, 0]) + STROKES[shape, 0, 1]
        last = _kept(sums, single, y - 1 + STROKES[shape, 1, 0]) + STROKES[shape, 1, 1]
        middle, target = _kept(sums, single, y - 1), _kept(sums, shape, y - 1)
        for x in range(0, columns, LANES):
            ends = read(sums, first + x, LANES) + read(sums, last + x, LANES)
            write(sums, target + x, LANES, ends + read(sums, middle + x, LANES))


@borrowing
def _line_row(sums: Float32, y: int, weights: Float32, starts: Array, features: Float32) -> None:
    columns, strokes = features.shape[2], len(MIDDLES) // DIRECTIONS
    for stroke in range(len(MIDDLES)):
        starts[stroke] = _kept(sums, SHAPE_OF[stroke], y + MIDDLES[stroke, 0]) + MIDDLES[stroke, 1]
    for x in range(0, columns, LANES):
        strongest, at = fill(0.0), y * columns + x
        for direction in range(DIRECTIONS):
            total = fill(0.0)
            for stroke in range(strokes):
                total += read(sums, starts[np.uint64(direction * strokes + stroke)] + x, LANES)
            total *= weights[direction]
            strongest = maximum(total * total, strongest)
        strongest += 0.0 * read(features, at, columns - x)
        write(features, 2 * features[0].size + at, columns - x, strongest)


@kernel
def grain_features(plane: Float32, weights: Float32, line_weights: Float32) -> Float32:
    """Surprise, activity and line: NaN where the ring meets an invalid pixel or the edge."""
    rows, columns = plane.shape
    features = np.empty((3, rows, columns), np.float32)
    features[:2, :RING_REACH] = features[:2, -RING_REACH:] = np.nan
    runs = -(-columns // LANES) + 2
    sums = aligned_rows((len(STROKES) + 1) * KEPT_ROWS * runs).reshape(-1, KEPT_ROWS, runs * LANES)
    sums[:] = 0
    starts = np.empty(len(MIDDLES), np.int64)
    for y in range(rows + LINE_REACH):
        if RING_REACH <= y < rows - RING_REACH:
            features[:2, y, :RING_REACH] = features[:2, y, -RING_REACH:] = np.nan
            _surprise_row(plane, y, weights, features)
        _stroke_row(features[0], y, sums)
        if y >= LINE_REACH:
            _line_row(sums, y - LINE_REACH, line_weights, starts, features)
    return features
