"""Updates of and draws from NIW distributions in the natural form of `srpm.niw`.

The Cholesky factor of a natural matrix holds √κ, √κ μ and the factor of Σ, so its inverse takes
[1, x] to [1/√κ, x whitened]. Bartlett's triangle times that inverse is a draw of the Gaussian.
"""

import math

import numpy as np

from srpm.arrays import Array, Float32, Float64
from srpm.kernels.jit import inline
from srpm.kernels.random import gamma, normal
from srpm.niw import Gaussians

# Rounding may leave nothing of a pivot when channels are copies of each other.
LEAST_PIVOT_SHARE = 1e-13


@inline
def observe(
    natural: Float64, cluster: int, points: Float32, at: tuple[int, int], sign: float
) -> None:
    """Add the point at (block, lane) to a cluster, or with sign −1 take it out."""
    # With the usual dimensions as constants, the compiler unrolls the loops.
    if points.shape[1] == 1:
        _observe_in(1, natural, cluster, points, at, sign)
    elif points.shape[1] == 2:
        _observe_in(2, natural, cluster, points, at, sign)
    elif points.shape[1] == 3:
        _observe_in(3, natural, cluster, points, at, sign)
    else:
        _observe_in(points.shape[1], natural, cluster, points, at, sign)


@inline
def _observe_in(
    dimensions: int,
    natural: Float64,
    cluster: int,
    points: Float32,
    at: tuple[int, int],
    sign: float,
) -> None:
    # Unsigned indices are not checked for wrapping.
    block, lane, owner = np.uint64(at[0]), np.uint64(at[1]), np.uint64(cluster)
    natural[owner, 0, 0] += sign
    for row in range(dimensions):
        signed = sign * points[block, row, lane]
        natural[owner, row + 1, 0] += signed
        for column in range(row + 1):
            natural[owner, row + 1, column + 1] += signed * points[block, column, lane]


@inline
def _factorise(dimensions: int, natural: Float64, cluster: int, factor: Float64) -> None:
    """Write the Cholesky factor to the top left of `factor`, with its diagonal inverted."""
    for row in range(dimensions + 1):
        for column in range(row + 1):
            rest = natural[cluster, row, column]
            for inner in range(column):
                rest -= factor[row, inner] * factor[column, inner]
            if column < row:
                factor[row, column] = rest * factor[column, column]
            else:
                least = LEAST_PIVOT_SHARE * natural[cluster, row, row]
                factor[row, row] = 1 / math.sqrt(max(rest, least))


@inline
def _solve_row(factor: Float64, whitening: Float32, cluster: int, axis: int) -> float:
    """Divide the last row of `factor` by the triangle above it, to give a row of `whitening`."""
    last = len(factor) - 1
    for column in range(axis + 1, -1, -1):
        rest = factor[last, column]
        for inner in range(column + 1, axis + 2):
            rest -= factor[last, inner] * factor[inner, column]
        factor[last, column] = rest * factor[column, column]
        whitening[cluster, axis, column] = factor[last, column]
    return float(factor[last, axis + 1])


@inline
def draw_gaussian(gaussians: Gaussians, cluster: int, stream: Array, work: Float64) -> float:
    """Draw a cluster's Gaussian and return the determinant of its whitening.

    `work` is square, with a side at least two more than the dimension.
    """
    dimensions = gaussians.whitening.shape[1]
    if dimensions == 2:  # As a constant, for the compiler to unroll the loops.
        return _draw_in(2, gaussians, cluster, stream, work)
    if dimensions == 3:
        return _draw_in(3, gaussians, cluster, stream, work)
    return _draw_in(dimensions, gaussians, cluster, stream, work)


@inline
def _draw_in(
    dimensions: int, gaussians: Gaussians, cluster: int, stream: Array, work: Float64
) -> float:
    natural, nu_less_kappa, whitening = gaussians
    nu = nu_less_kappa[cluster] + natural[cluster, 0, 0]
    _factorise(dimensions, natural, cluster, work)
    determinant = 1.0
    for axis in range(dimensions):
        for column in range(axis + 1):
            work[-1, column] = normal(stream)
        work[-1, axis + 1] = math.sqrt(2 * gamma(stream, (nu - dimensions + 1 + axis) / 2))
        determinant *= _solve_row(work, whitening, cluster, axis)
    return determinant
