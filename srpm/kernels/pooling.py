"""From whitened residuals to their means in windows of every size."""

import numpy as np

from srpm.arrays import Array, Float32
from srpm.kernels.jit import kernel
from srpm.kernels.pyramid import halve, smooth

# Added to a valid site's energy, so that an energy of exactly zero marks what is invalid.
PRESENT = 1e-12


@kernel
def bound_residuals(
    residuals: Float32, squares: Float32, reach: float, cap: float, unrest: float = 1.0
) -> None:
    """Divide variances by `unrest`, cut residuals to `reach`, and put energies in the last row.

    Energy is the mean square over channels, at most `cap`. An invalid site gets zeros.
    """
    channels = len(residuals) - 1
    reach_squared, most = np.float32(reach**2), np.float32(cap)
    least, share = np.float32(reach**2 * unrest), np.float32(1 / (channels * unrest))
    energy = residuals[channels]
    for i in range(squares.size):
        energy[i] = np.sqrt(reach_squared / max(squares[i], least))
    for channel in range(channels):
        residual = residuals[channel]
        for i in range(squares.size):
            residual[i] = residual[i] * energy[i] if squares[i] < np.inf else np.float32(0)
    for i in range(squares.size):
        bounded = min(squares[i] * share, most) + np.float32(PRESENT)
        energy[i] = bounded if squares[i] == squares[i] else np.float32(0)


@kernel
def pool(planes: Float32, levels: int, sites: int) -> tuple[Float32, Float32]:
    """Halve `levels` times. Returns the cells' means and those of windows three cells wide.

    Both are (channels, sites), with the levels laid end to end.
    """
    cells, windows = (
        np.empty((len(planes), sites), np.float32),
        np.empty((len(planes), sites), np.float32),
    )
    start = 0
    for _ in range(levels):
        planes = halve(planes)
        smoothed = smooth(planes)
        for channel in range(len(planes)):
            cell, window = planes[channel].ravel(), smoothed[channel].ravel()
            cell_target, window_target = cells[channel, start:], windows[channel, start:]
            for i in range(cell.size):
                cell_target[i], window_target[i] = cell[i], window[i]
        start += planes[0].size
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
