"""One Gaussian for each site: its moments, and the matrix that whitens it.

Arrays are (entries, sites). Of a symmetric or triangular matrix, the entries are those of the lower
triangle that lie within `band` of the diagonal, row by row. So each channel is predicted from the
`band` before it, and time and memory grow in proportion to the channels.
"""

import numpy as np

from srpm.arrays import Array, Float32
from srpm.kernels.jit import borrowing, kernel
from srpm.kernels.lanes import LANES, aligned_rows, fill, load, maximum, root, store, where_less
from srpm.kernels.runs import read, write

# Rounding can leave nothing of a channel that repeats the others.
LEAST_OWN_VARIANCE = 1e-4


def band_entries(channels: int, band: int) -> tuple[Array, Array]:
    """The row and column of each entry."""
    rows, columns = np.tril_indices(channels)
    near = rows - columns <= band
    return rows[near], columns[near]


@kernel
def add_moments(
    values: Float32, centre: Float32, band: int, count: Float32, sums: Float32, products: Float32
) -> None:
    """Add one frame to the moments about `centre`. A site with a NaN is left out."""
    channels, sites = values.shape
    offsets = aligned_rows(channels)
    for site in range(0, sites, LANES):
        left = sites - site
        valid = where_less(read(values, site, left), np.inf, 1.0, 0.0)
        write(count, site, left, read(count, site, left) + valid)
        entry = site
        for row in range(channels):
            at = row * sites + site
            offset = where_less(0.0, valid, read(values, at, left) - read(centre, at, left), 0.0)
            store(offsets, row, offset)
            write(sums, at, left, read(sums, at, left) + offset)
            for column in range(max(row - band, 0), row + 1):
                product = offset * load(offsets, column)
                write(products, entry, left, read(products, entry, left) + product)
                entry += sites


@borrowing
def _entry(row: int, column: int, band: int) -> int:
    short = min(row, band)
    return short * (short + 1) // 2 + (row - short) * (band + 1) + column - (row - short)


@borrowing
def _factorise_row(
    covariance: Float32, site: int, band: int, first: int, row: int, lower: Float32
) -> None:
    """A row of the Cholesky factor of the channels from `first`, with its diagonal inverted."""
    sites = covariance.shape[1]
    for column in range(row + 1):
        entry = _entry(first + row, first + column, band)
        rest = whole = read(covariance, entry * sites + site, sites - site)
        for inner in range(column):
            rest -= load(lower, (row, inner)) * load(lower, (column, inner))
        if column < row:
            store(lower, (row, column), rest * load(lower, (column, column)))
        else:
            store(lower, (row, row), 1.0 / root(maximum(rest, whole * LEAST_OWN_VARIANCE)))


@kernel
def whitening_of(covariance: Float32, channels: int, band: int) -> Float32:
    """Each row takes a channel's offset, and those in its band, to what they leave unexplained."""
    sites, side = covariance.shape[1], min(band + 1, channels)
    whitening, weights = np.empty_like(covariance), aligned_rows(side)
    lower = aligned_rows(side * side).reshape(side, side, LANES)
    for site in range(0, sites, LANES):
        for channel in range(channels):
            first = max(channel - band, 0)
            last = channel - first
            # While the band starts at the first channel, the earlier rows still hold.
            for row in range(0 if first else last, last + 1):
                _factorise_row(covariance, site, band, first, row, lower)
            for column in range(last, -1, -1):
                rest = fill(column == last)
                for inner in range(column + 1, last + 1):
                    rest -= load(weights, inner) * load(lower, (inner, column))
                store(weights, column, rest * load(lower, (column, column)))
                at = _entry(channel, first + column, band) * sites + site
                write(whitening, at, sites - site, load(weights, column))
    return whitening
