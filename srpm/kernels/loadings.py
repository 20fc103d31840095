"""Each site's factor loadings, by Student-t regression on the dates that saw it."""

import numpy as np

from srpm.arrays import Float32
from srpm.kernels.jit import jitable, kernel

BLOCK = 128  # Sites that are solved side by side, so that the inner loops vectorise.
ROUNDS = 4
FREEDOM = 4.0  # Haze and shadow give a date's residuals heavy tails.
MOST_SCATTER = 5.0  # One date's share in a site's scatter, in deviations.


@kernel
def solve_loadings(values: Float32, factors: Float32, spread: Float32) -> Float32:
    """Of values (dates, bands, sites) = factors (dates, bands, rank) × loadings + unit noise.

    The loadings have a standard normal prior. They are followed by two rows: the mean size of the
    site's residuals, and the variance of `spread` (rank, any) × the loadings' error.
    """
    dates, bands, sites = values.shape
    rank, zero, one = factors.shape[2], np.float32(0), np.float32(1)
    found = np.empty((rank + 2, sites), np.float32)
    products = np.zeros((dates, rank, rank), np.float32)
    for date in range(dates):
        for band in range(bands):
            products[date] += factors[date, band].reshape(-1, 1) * factors[date, band]
    block = np.zeros((dates, bands, BLOCK), np.float32)
    seen = np.zeros((dates, BLOCK), np.float32)
    matrix = np.empty((rank, rank, BLOCK), np.float32)
    vector = np.empty((rank, BLOCK), np.float32)
    loadings = np.zeros((rank, BLOCK), np.float32)
    weight, scatter = np.empty(BLOCK, np.float32), np.empty(BLOCK, np.float32)
    for at in range(0, sites, BLOCK):
        count = min(BLOCK, sites - at)
        for date in range(dates):
            for band in range(bands):
                source = values[date, band, at : at + count]
                for x in range(count):
                    known = source[x] == source[x]
                    block[date, band, x] = source[x] if known else zero
                    seen[date, x] = one if known else zero
        for index in range(ROUNDS):
            matrix[:], vector[:] = 0, 0
            for date in range(dates):
                weight[:] = bands
                if index:
                    _squares(block[date], factors[date], loadings, weight)
                for x in range(BLOCK):
                    weight[x] = (
                        seen[date, x]
                        * np.float32(FREEDOM + bands)
                        / (np.float32(FREEDOM) + weight[x])
                    )
                _add(block[date], factors[date], products[date], weight, matrix, vector)
            _factorise(matrix)
            _substitute(matrix, vector)
            for row in range(rank - 1, -1, -1):
                for other in range(row + 1, rank):
                    for x in range(BLOCK):
                        vector[row, x] -= matrix[other, row, x] * loadings[other, x]
                for x in range(BLOCK):
                    loadings[row, x] = vector[row, x] / matrix[row, row, x]
        scatter[:] = 0
        for date in range(dates):
            _squares(block[date], factors[date], loadings, weight)
            for x in range(BLOCK):
                size = np.sqrt(weight[x] / np.float32(bands))
                scatter[x] += seen[date, x] * min(size, np.float32(MOST_SCATTER))
        weight[:] = 0
        for column in range(spread.shape[1]):
            for row in range(rank):
                vector[row] = spread[row, column]
            _substitute(matrix, vector)
            for row in range(rank):
                for x in range(BLOCK):
                    weight[x] += vector[row, x] * vector[row, x]
        for x in range(count):
            looks = seen[:, x].sum()
            for row in range(rank):
                found[row, at + x] = loadings[row, x] if looks else np.nan
            found[rank, at + x], found[rank + 1, at + x] = scatter[x] / looks, weight[x]
    return found


@jitable
def _squares(values: Float32, factors: Float32, loadings: Float32, squares: Float32) -> None:
    """Of one date's residuals."""
    rest = np.empty(BLOCK, np.float32)
    squares[:] = 0
    for band in range(len(values)):
        for x in range(BLOCK):
            rest[x] = values[band, x]
        for row in range(len(loadings)):
            factor = factors[band, row]
            for x in range(BLOCK):
                rest[x] -= factor * loadings[row, x]
        for x in range(BLOCK):
            squares[x] += rest[x] * rest[x]


@kernel
def _add(
    values: Float32,
    factors: Float32,
    products: Float32,
    weight: Float32,
    matrix: Float32,
    vector: Float32,
) -> None:
    """One date's share of the normal equations' lower triangle."""
    for row in range(len(vector)):
        for band in range(len(values)):
            factor = factors[band, row]
            for x in range(BLOCK):
                vector[row, x] += factor * weight[x] * values[band, x]
        for column in range(row + 1):
            product = products[row, column]
            for x in range(BLOCK):
                matrix[row, column, x] += product * weight[x]


@kernel
def _factorise(matrix: Float32) -> None:
    """Cholesky's factor of identity + matrix, in place."""
    one = np.float32(1)
    for row in range(len(matrix)):
        for column in range(row + 1):
            for other in range(column):
                for x in range(BLOCK):
                    matrix[row, column, x] -= matrix[row, other, x] * matrix[column, other, x]
            if column < row:
                for x in range(BLOCK):
                    matrix[row, column, x] /= matrix[column, column, x]
        for x in range(BLOCK):
            matrix[row, row, x] = np.sqrt(max(matrix[row, row, x] + one, one))


@jitable
def _substitute(root: Float32, vector: Float32) -> None:
    for row in range(len(vector)):
        for column in range(row):
            for x in range(BLOCK):
                vector[row, x] -= root[row, column, x] * vector[column, x]
        for x in range(BLOCK):
            vector[row, x] /= root[row, row, x]
