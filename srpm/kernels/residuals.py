"""A frame's standardised residuals, summed in cells. One pass, since it waits for memory."""

import numpy as np

from srpm.arrays import Bools, Float32
from srpm.kernels.elementary import log
from srpm.kernels.jit import borrowing, kernel
from srpm.kernels.runs import read, write
from srpm.kernels.simd import LANES, less_bits, maximum, minimum

CELL = 4  # Sites along a cell's side.
# After the signed channels, a cell holds these.
ENERGY, SHARE = -2, -1
MOST_ENERGY = np.float32(1e12)


@borrowing
def _standardise(
    planes: Float32,
    rotation: Float32,
    mean: Float32,
    gain: Float32,
    line: int,
    calm: np.float32,
    out: Float32,
) -> None:
    """out = calm × gain × (rotation @ planes − mean), along one line."""
    for row in range(len(planes)):
        target, centre, factor = out[row], mean[row, line], gain[row, line]
        for column in range(len(planes)):
            weight, source = rotation[row, column], planes[column, line]
            for x in range(target.size):
                target[x] = weight * source[x] + (target[x] if column else -centre[x])
        for x in range(target.size):
            target[x] *= factor[x] * calm


@kernel
def residual_cells(
    planes: Float32,
    rotation: Float32,
    mean: Float32,
    gain: Float32,
    depth: int,
    signed: int,
    bound: float,
    inflation: float,
) -> tuple[Float32, Bools]:
    """Cell sums over a full cell's count, channels last, and the sites that are valid.

    The planes are (channels, depth × rows, columns). A residual longer than `bound` is shortened,
    and its energy grows only by the logarithm.
    """
    channels, lines, columns = planes.shape
    rows, deep = lines // depth, CELL if depth > 1 else 1
    grid = -(-depth // deep), -(-rows // CELL), -(-columns // CELL)
    cells = np.zeros((*grid, signed + 2), np.float32)
    valid, residuals = (
        np.empty((lines, columns), np.bool_),
        np.empty((channels, columns), np.float32),
    )
    sums = np.zeros((signed + 2, CELL * grid[2]), np.float32)
    squares, shrink = np.empty(columns, np.float32), np.empty(columns, np.float32)
    zero, one, reach = np.float32(0), np.float32(1), np.float32(bound)
    weight, knee = np.float32(1 / (deep * CELL * CELL)), bound**2
    for line in range(lines):
        _standardise(planes, rotation, mean, gain, line, np.float32(1 / inflation), residuals)
        squares[:] = 0
        for channel in range(channels):
            values = residuals[channel]
            for x in range(columns):
                squares[x] += values[x] * values[x]
        seen, energy, share = valid[line], sums[signed], sums[signed + 1]
        for x in range(columns):
            seen[x] = squares[x] == squares[x]
        for x in range(columns):
            known = squares[x] == squares[x]
            square = min(squares[x], MOST_ENERGY) if known else zero
            shrink[x] = min(reach / np.sqrt(square + np.float32(1e-12)), one) if known else zero
            squares[x] = square
            share[x] += one if known else zero
        for x in range(0, columns, LANES):
            run, count = read(squares, x, columns - x), columns - x
            if less_bits(knee, run):
                run = minimum(run, knee) + knee * log(maximum(run * (1 / knee), 1.0))
            write(energy, x, count, read(energy, x, count) + run)
        for channel in range(signed):
            values, total = residuals[channel], sums[channel]
            for x in range(columns):
                total[x] += values[x] * shrink[x] if shrink[x] > zero else zero
        z, y = divmod(line, rows)
        if y % CELL == CELL - 1 or y == rows - 1:
            target = cells[z // deep, y // CELL]
            for channel in range(signed + 2):
                total = sums[channel]
                for cell in range(grid[2]):
                    for step in range(CELL):
                        target[cell, channel] += weight * total[CELL * cell + step]
            sums[:] = 0
    return cells, valid


@kernel
def window_features(windows: Float32, channels: int) -> tuple[Float32, Float32]:
    """Of (windows, cell channels): signed means above the root mean energy; and valid shares."""
    count, signed = len(windows), windows.shape[1] - 2
    features = np.empty((signed + 1, count), np.float32)
    shares, inverse = np.empty(count, np.float32), np.empty(count, np.float32)
    for i in range(count):
        shares[i] = max(windows[i, signed + 1], np.float32(0))
    for i in range(count):
        inverse[i] = np.float32(1) / max(shares[i], np.float32(1e-6))
    for row in range(signed + 1):
        target = features[row]
        for i in range(count):
            target[i] = windows[i, row] * inverse[i]
    for i in range(count):
        target[i] = np.sqrt(max(target[i], np.float32(0)) / np.float32(channels))
    return features, shares


@kernel
def standardise_windows(
    features: Float32, shares: Float32, mean: Float32, gain: Float32, least_energy: float
) -> None:
    """In place. A window that is partly invalid varies no more."""
    for row in range(len(features)):
        least = np.float32(least_energy if row == len(features) - 1 else -np.inf)
        values, centre, factor = features[row], mean[row], gain[row]
        for i in range(values.size):
            values[i] = max((values[i] - centre[i]) * factor[i] * np.sqrt(shares[i]), least)
