"""A frame's residuals under one Gaussian for each site; see `srpm.kernels.moments`.

These kernels wait for memory, so each reads the model once and keeps no full-size copy.
"""

import numpy as np

from srpm.arrays import Array, Float32
from srpm.kernels.jit import borrowing, brief, inline, kernel
from srpm.kernels.lanes import (
    LANES,
    Lanes,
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
from srpm.kernels.pyramid import half_grid, halve_row
from srpm.kernels.runs import read, read_ahead, write

# Added to a valid site's energy, so that an energy of exactly zero marks what is invalid.
PRESENT = 1e-12

# Means (channels, sites), whitening matrices in bfloat, and their band.
SiteGaussians = tuple[Float32, Array, int]


@borrowing
def _whiten(
    values: Float32, model: SiteGaussians, site: int, count: int, residuals: Float32
) -> Lanes:
    """Put a run's whitened residuals in `residuals`, and return their squared length."""
    mean, whitening, band = model
    channels, sites = mean.shape
    for channel in range(channels):
        at = channel * sites + site
        store(residuals, channel, read_ahead(values, at, count) - read_ahead(mean, at, count))
    # From the last channel back, so that no offset is overwritten while it is still needed.
    squares, entry = fill(0.0), len(whitening)
    for channel in range(channels - 1, -1, -1):
        residual = fill(0.0)
        for earlier in range(channel, max(channel - band, 0) - 1, -1):
            entry -= 1
            weight = read_ahead(whitening, entry * sites + site, count)
            residual += weight * load(residuals, earlier)
        store(residuals, channel, residual)
        squares += residual * residual
    return squares


@brief
def squared_distances(values: Float32, model: SiteGaussians) -> Float32:
    """Mahalanobis's. NaN where a value is."""
    squares, residuals = np.empty(values.shape[1], np.float32), aligned_rows(len(values))
    for site in range(0, squares.size, LANES):
        count = squares.size - site
        write(squares, site, count, _whiten(values, model, site, count, residuals))
    return squares


@kernel
def window_squares(windows: Float32, signed: SiteGaussians, energy: SiteGaussians) -> Float32:
    """(2, windows): the signed mean's squared distance, and the standardised energy."""
    total, energies = windows.shape[1], windows[-1:]
    squares, residuals = np.empty((2, total), np.float32), aligned_rows(len(windows))
    for at in range(0, total, LANES):
        write(squares, at, total - at, _whiten(windows, signed, at, total - at, residuals))
        _whiten(energies, energy, at, total - at, residuals)
        write(squares, total + at, total - at, load(residuals, 0))
    return squares


@inline
def _cut(residual: Lanes, squares: Lanes, shrink: Lanes) -> Lanes:
    """Zero where the site is invalid."""
    return where_less(squares, np.inf, residual * shrink, 0.0)


@inline
def _shrinkage(squares: Lanes, reach: float, unrest: float) -> Lanes:
    """The factor that divides variances by `unrest` and then cuts a residual to `reach`."""
    longest = reach**2 * unrest
    # Few runs have a residual to cut, and roots are slow.
    if less_bits(longest, squares):
        return reach / root(maximum(squares, longest))
    return fill(unrest**-0.5)


@kernel
def bound_residuals(residuals: Float32, squares: Float32, reach: float) -> None:
    """Cut residuals to `reach`, and put 1 in the last row. An invalid site gets zeros."""
    for site in range(0, squares.size, LANES):
        count = squares.size - site
        length = read(squares, site, count)
        shrink = _shrinkage(length, reach, 1.0)
        last = residuals.size - squares.size + site
        for at in range(site, last, squares.size):
            write(residuals, at, count, _cut(read(residuals, at, count), length, shrink))
        write(residuals, last, count, where_less(-1.0, length, 1.0, 0.0))


@borrowing
def _bound_row(
    values: Float32,
    model: SiteGaussians,
    limits: tuple[float, float, float],
    first: int,
    residuals: Float32,
    outputs: tuple[Float32, int, Float32],
) -> None:
    """For the row from site `first`. The outputs are a strip, the row's start in it, and energy."""
    (reach, cap, unrest), (strip, start, energies) = limits, outputs
    channels, columns, area = len(residuals), strip.shape[3], strip[0].size
    for x in range(0, columns, LANES):
        count = columns - x
        squares = _whiten(values, model, first + x, count, residuals)
        shrink = _shrinkage(squares, reach, unrest)
        for channel in range(channels):
            residual = _cut(load(residuals, channel), squares, shrink)
            write(strip, channel * area + start + x, count, residual)
        energy = minimum(squares * (1 / (channels * unrest)), cap) + PRESENT
        energy = where_less(-1.0, squares, energy, 0.0)
        write(strip, channels * area + start + x, count, energy)
        write(energies, first + x, count, energy)


@kernel
def halved_residuals(
    features: Float32, model: SiteGaussians, limits: tuple[float, float, float], cells: Float32
) -> Float32:
    """Return each site's energy, and start each row of `cells` with the residuals at half size.

    The `limits` are a residual's reach, the cap on energy, and the unrest that divides variances.
    Energy is the mean square over channels, and fills the last row. An invalid site gets zeros.
    """
    channels, depth, rows, columns = features.shape
    half = half_grid((depth, rows, columns))
    energy, residuals = np.empty((depth, rows, columns), np.float32), aligned_rows(channels)
    strip = np.empty((channels + 1, min(depth, 2), 2, columns), np.float32)
    for z in range(half[0]):
        for y in range(half[1]):
            for part in range(2 * strip.shape[1]):
                row = min(2 * z + part // 2, depth - 1) * rows + min(2 * y + part % 2, rows - 1)
                outputs = strip, part * columns, energy
                _bound_row(features, model, limits, row * columns, residuals, outputs)
            start = (z * half[1] + y) * half[2]
            for channel in range(channels + 1):
                halve_row(strip[channel], 0, 0, cells[channel, start : start + half[2]])
    return energy
