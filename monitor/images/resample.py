"""The pixel loop of a warp."""

import math

import numpy as np

from srpm.arrays import Array, Bools, Float64
from srpm.kernels.jit import inline, kernel

# Places are rounded to this many steps a pixel, so that a shift by whole pixels copies exactly.
_STEPS = 4096


@inline
def _between_nodes(lattice: Float64, axis: int, row: float, column: float) -> float:
    top, left = min(int(row), lattice.shape[1] - 2), min(int(column), lattice.shape[2] - 2)
    down, across = row - top, column - left
    upper = lattice[axis, top, left] * (1 - across) + lattice[axis, top, left + 1] * across
    lower = lattice[axis, top + 1, left] * (1 - across) + lattice[axis, top + 1, left + 1] * across
    return float(np.rint((upper * (1 - down) + lower * down) * _STEPS) / _STEPS)


@inline
def _taps(centre: float, reach: float, length: int) -> range:
    """The pixels whose centres are nearer than `reach`."""
    return range(
        max(math.floor(centre - reach + 0.5), 0), min(math.ceil(centre + reach - 0.5), length)
    )


@kernel
def resample(
    source: tuple[Array, Bools],
    origin: tuple[int, int],
    mapping: tuple[Float64, Float64, Float64, Float64],
    style: tuple[bool, bool],
    target: tuple[Array, Bools],
) -> None:
    """Fill `target` with tent-weighted means of valid pixels: bilinear unless the source is finer.

    A target pixel is valid where the source pixel under its centre is. `source` is the window that
    starts at `origin`. `mapping` holds the lattice's places and reaches, then the position in the
    lattice of each target row and column.
    """
    values, known = source
    places, reaches, rows, columns = mapping
    nearest, whole_numbers = style
    result, valid = target
    height, width, channels = values.shape
    sums = np.empty(channels)
    for i in range(len(rows)):
        for j in range(len(columns)):
            y = _between_nodes(places, 0, rows[i], columns[j]) - origin[0]
            x = _between_nodes(places, 1, rows[i], columns[j]) - origin[1]
            if not (0 <= y < height and 0 <= x < width and known[int(y), int(x)]):
                continue
            valid[i, j] = True
            if nearest:
                for channel in range(channels):
                    result[i, j, channel] = values[int(y), int(x), channel]
                continue
            down = _between_nodes(reaches, 0, rows[i], columns[j])
            across = _between_nodes(reaches, 1, rows[i], columns[j])
            sums[:] = 0.0
            total = 0.0
            for row in _taps(y, down, height):
                for column in _taps(x, across, width):
                    if known[row, column]:
                        weight = (down - abs(row + 0.5 - y)) * (across - abs(column + 0.5 - x))
                        total += weight
                        for channel in range(channels):
                            sums[channel] += weight * values[row, column, channel]
            for channel in range(channels):
                mean = sums[channel] / total
                result[i, j, channel] = np.rint(mean) if whole_numbers else mean
