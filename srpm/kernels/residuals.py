"""A frame's standardised residuals, summed in cells. One pass, since it waits for memory."""

import numpy as np

from srpm.arrays import Bools, Float32
from srpm.kernels.elementary import log
from srpm.kernels.jit import kernel
from srpm.kernels.runs import read
from srpm.kernels.simd import (
    LANES,
    aligned_rows,
    fill,
    less_bits,
    load,
    maximum,
    minimum,
    root,
    store,
    where_less,
)

CELL = 4  # Sites along a cell's side.
SHARE = -1  # After the signed channels, a cell holds their energy, and last its valid share.
MOST_ENERGY = 1e12


@kernel
def residual_cells(
    planes: Float32,
    rotation: Float32,
    mean: Float32,
    gain: Float32,
    signed: int,
    bound: float,
    inflation: float,
) -> tuple[Float32, Bools]:
    """Cell sums over a full cell's count, and the sites that are valid.

    Arrays are (channels, depth, rows, columns). A site's residual is
    gain × (rotation @ planes − mean) / inflation. One that is longer than `bound` is shortened, and
    its energy grows only by the logarithm.
    """
    channels, depth, rows, columns = planes.shape
    deep, sites, runs = CELL if depth > 1 else 1, depth * rows * columns, -(-columns // LANES)
    grid = -(-depth // deep), -(-rows // CELL), -(-columns // CELL)
    cells = np.zeros((signed + 2, *grid), np.float32)
    valid = np.empty((depth, rows, columns), np.bool_)
    # A line of sums for each channel of the cells, and then one of the sites that are valid.
    sums, residuals = aligned_rows((signed + 3) * runs), aligned_rows(channels)
    lines, knee = sums.reshape(signed + 3, runs * LANES), bound**2
    weight = np.float32(1 / (deep * CELL * CELL))
    for line in range(depth * rows):
        z, y = divmod(line, rows)
        if y % CELL == 0:
            for row in range(len(sums)):
                store(sums, row, fill(0.0))
        for run in range(runs):
            at, count, squares = line * columns + run * LANES, columns - run * LANES, fill(0.0)
            for row in range(channels):
                offset = 0.0 - read(mean, row * sites + at, count)
                for column in range(channels):
                    offset += rotation[row, column] * read(planes, column * sites + at, count)
                residual = offset * read(gain, row * sites + at, count) * (1 / inflation)
                store(residuals, row, residual)
                squares += residual * residual
            known = where_less(-1.0, squares, 1.0, 0.0)
            energy, shrink = known * minimum(squares, MOST_ENERGY), known
            if less_bits(knee, energy):
                excess = maximum(energy * (1 / knee), 1.0)
                energy, shrink = minimum(energy, knee) + knee * log(excess), known / root(excess)
            for row in range(signed):
                own = where_less(0.0, known, load(residuals, row) * shrink, 0.0)
                store(sums, row * runs + run, load(sums, row * runs + run) + own)
            store(sums, signed * runs + run, load(sums, signed * runs + run) + energy)
            store(sums, (signed + 1) * runs + run, load(sums, (signed + 1) * runs + run) + known)
            store(sums, (signed + 2) * runs + run, known)
        seen, shares = valid[z, y], lines[signed + 2]
        for x in range(columns):
            seen[x] = shares[x] > 0
        if y % CELL == CELL - 1 or y == rows - 1:
            for channel in range(signed + 2):
                total, target = lines[channel], cells[channel, z // deep, y // CELL]
                for x in range(columns, CELL * grid[2]):
                    total[x] = 0
                for cell in range(grid[2]):
                    x = CELL * cell
                    target[cell] += weight * (total[x] + total[x + 1] + total[x + 2] + total[x + 3])
    return cells, valid
