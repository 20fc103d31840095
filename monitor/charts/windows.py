"""Square windows over the grid of places, and how far their sums wander in control."""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy import special

from srpm.arrays import Float32, Float64
from srpm.kernels.jit import gil_kernel

Windows = NDArray[np.int64]  # One row a window: channel, top, left and side, in cells.

SIDES = (1, 2, 4)
# Variances are taken this many posterior deviations above their estimate.
CAUTION = 1.5
FURTHER_STEPS = 4  # To about 40 times the baseline's length.


@cache
def windows_of(shape: tuple[int, int, int]) -> Windows:
    channels, rows, columns = shape
    return np.array(
        [
            (channel, top, left, side)
            for channel in range(channels)
            for side in SIDES
            for top in range(rows - side + 1)
            for left in range(columns - side + 1)
        ]
    )


@gil_kernel
def window_sums(cells: Float32, centres: Float32, windows: Windows) -> Float32:
    """Each window's sum of cells about their centres. A cell that is not finite adds nothing."""
    channels, rows, columns = cells.shape
    table = np.zeros((channels, rows + 1, columns + 1))
    for channel in range(channels):
        for row in range(rows):
            running = 0.0
            for column in range(columns):
                value = cells[channel, row, column] - centres[channel, row, column]
                # Not isfinite, which numba compiles to True under the `reassoc` flag.
                running += value if abs(value) < np.inf else 0.0
                table[channel, row + 1, column + 1] = table[channel, row, column + 1] + running
    sums = np.empty(len(windows), np.float32)
    for index in range(len(windows)):
        channel, top, left = windows[index, 0], windows[index, 1], windows[index, 2]
        bottom, right = top + windows[index, 3], left + windows[index, 3]
        sums[index] = (table[channel, bottom, right] - table[channel, top, right]) - (
            table[channel, bottom, left] - table[channel, top, left]
        )
    return sums


def long_run_deviations(sums: Float64) -> Float64:
    """For like windows over time, (frames, windows): √(n × the variance of a mean of n frames).

    That is the ordinary deviation when frames are independent, and more when they are alike.
    Where it is still growing at the longest n that the baseline can show, the scene wanders, and
    the growth is carried on beyond the baseline.
    """
    frames = len(sums)
    long, short = max(frames // 6, 2), max(frames // 24, 1)
    single = sums.var(axis=0, ddof=1)
    ratio = _batch_variance(sums, long) / single
    growth = np.mean(ratio) / np.mean(_batch_variance(sums, short) / single)
    memory = max(float(np.median(ratio)), 1.0)
    variance = _shrink(single, (frames - 1) / max(memory / 2, 1.0))
    persistence = np.maximum(_shrink(ratio, 1.5 * (frames / long - 1)), 1.0)
    return np.asarray(np.sqrt(variance * persistence * _further_growth(float(growth))))


def _further_growth(growth: float) -> float:
    """What is still to come, given the growth over the last fourfold step in length.

    A random walk grows fourfold at every step. Anything slower is levelling off, so each further
    step is taken to fall as far short of the last as that one did of a random walk.
    """
    pace = min(np.log(max(growth, 1.0)) / np.log(4), 1.0)
    return float(4 ** sum(pace ** (step + 2) for step in range(FURTHER_STEPS)))


def _batch_variance(sums: Float64, length: int) -> Float64:
    """Length × the variance of overlapping batch means (Meketon and Schmeiser, 1984)."""
    frames = len(sums)
    totals = np.cumsum(np.vstack([np.zeros_like(sums[0]), sums - sums.mean(axis=0)]), axis=0)
    batches = totals[length:] - totals[:-length]
    return np.asarray((batches**2).mean(axis=0) / length * frames / (frames - length))


def _shrink(variances: Float64, degrees: float) -> Float64:
    """Empirical Bayes on the log scale: windows share what they do not measurably differ in."""
    logs = np.log(np.maximum(variances, 1e-6 * variances.mean()))
    logs += np.log(degrees / 2) - special.digamma(degrees / 2)
    noise = special.polygamma(1, degrees / 2)
    own = max(1 - noise / max(logs.var(), 1e-12), 0.0)
    pooled = np.exp(own * logs + (1 - own) * logs.mean() + CAUTION * np.sqrt(own * noise))
    # One high-variance window among many calm ones keeps what chance cannot explain.
    return np.asarray(np.maximum(pooled, variances * degrees / special.chdtri(degrees, 0.02)))
