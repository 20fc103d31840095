"""From whitened residuals to their means in windows of every size."""

import numpy as np

from srpm.arrays import Array, Float32
from srpm.kernels.jit import kernel
from srpm.kernels.pyramid import half_grid, halve_into, smooth_into
from srpm.kernels.whiten import CHUNK

# Added to a valid site's energy, so that an energy of exactly zero marks what is invalid.
PRESENT = 1e-12


@kernel
def bound_residuals(
    residuals: Float32, squares: Float32, reach: float, cap: float, unrest: float = 1.0
) -> None:
    """Divide variances by `unrest`, cut residuals to `reach`, and put energies in the last row.

    Energy is the mean square over channels, at most `cap`. An invalid site gets zeros.
    """
    channels, zero = len(residuals) - 1, np.float32(0)
    longest, most = np.float32(reach), np.float32(cap)
    least, share = np.float32(reach**2 * unrest), np.float32(1 / (channels * unrest))
    shrink = np.empty(CHUNK, np.float32)
    # Conditions choose between values already loaded, or the loops would not vectorise.
    for start in range(0, squares.size, CHUNK):
        part, energy = squares[start : start + CHUNK], residuals[channels, start:]
        for i in range(part.size):
            square = part[i]
            shrink[i] = longest / np.sqrt(square if square > least else least)
            bounded = square * share if square * share < most else most
            energy[i] = bounded + np.float32(PRESENT) if square == square else zero
        for channel in range(channels):
            residual = residuals[channel, start:]
            for i in range(part.size):
                value = residual[i] * shrink[i]
                residual[i] = value if part[i] < np.float32(np.inf) else zero


@kernel
def pool(planes: Float32, levels: int, sites: int) -> tuple[Float32, Float32]:
    """Halve `levels` times. Returns the cells' means and those of windows three cells wide.

    Both are (channels, sites), with the levels laid end to end.
    """
    cells = np.empty((len(planes), sites), np.float32)
    windows, padded = np.empty_like(cells), np.empty(planes.shape[3] + 2, np.float32)
    for channel in range(len(planes)):
        finer, start = planes[channel], 0
        for _ in range(levels):
            grid = half_grid(finer.shape)
            stop = start + grid[0] * grid[1] * grid[2]
            level = cells[channel, start:stop].reshape(grid)
            halve_into(finer, level)
            smooth_into(level, windows[channel, start:stop].reshape(grid), padded)
            finer, start = level, stop
    return cells, windows


@kernel
def level_maxima(values: Float32, ends: Array) -> Float32:
    """The largest of each run of `values`, or 0 if that is larger. None may be NaN."""
    maxima = np.empty(len(ends), np.int32)
    # Positive floats sort as their bits do, and only the integer maximum vectorises.
    bits, start = values.view(np.int32), 0
    for level, end in enumerate(ends):
        run, largest = bits[start:end], np.int32(0)
        for i in range(run.size):
            largest = max(largest, run[i])
        maxima[level], start = largest, end
    return maxima.view(np.float32)
