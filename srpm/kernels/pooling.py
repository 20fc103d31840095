"""From residuals at half size to their means in windows of every size."""

import numpy as np

from srpm.arrays import Array, Float32
from srpm.kernels.jit import kernel
from srpm.kernels.pyramid import half_grid, halve_into, smooth_into, smoothing_scratch


@kernel
def pool(cells: Float32, finest: tuple[int, int, int]) -> Float32:
    """Fill in the coarser levels of `cells`, and return the means of windows three cells wide.

    Both are (channels, cells), with the levels laid end to end from the one on the grid `finest`.
    """
    windows, scratch = np.empty_like(cells), smoothing_scratch(finest[2])
    for channel in range(len(cells)):
        grid, start = finest, 0
        finer = cells[channel, : grid[0] * grid[1] * grid[2]].reshape(grid)
        while start < cells.shape[1]:
            stop = start + grid[0] * grid[1] * grid[2]
            level = cells[channel, start:stop].reshape(grid)
            if start:
                halve_into(finer, level)
            smooth_into(level, windows[channel, start:stop].reshape(grid), scratch)
            finer, grid, start = level, half_grid(grid), stop
    return windows


@kernel
def level_maxima(values: Float32, ends: Array) -> Float32:
    """For each row, the largest of each run, or 0 if that is larger. None may be NaN."""
    maxima = np.empty((len(values), len(ends)), np.int32)
    for row in range(len(values)):
        # Positive floats sort as their bits do, and only the integer maximum vectorises.
        bits, start = values[row].view(np.int32), 0
        for level, end in enumerate(ends):
            run, largest = bits[start:end], np.int32(0)
            for i in range(run.size):
                largest = max(largest, run[i])
            maxima[row, level], start = largest, end
    return maxima.view(np.float32)
