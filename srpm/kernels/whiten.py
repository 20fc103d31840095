"""One Gaussian for each site: its moments, its factor, and a frame's distance from it.

Arrays are (entries, sites), so that inner loops run over sites and vectorise for any number of
channels. A symmetric or triangular matrix is stored as its lower triangle, row by row.
"""

import numpy as np

from srpm.arrays import Float32
from srpm.kernels.jit import kernel

# Sites handled at a time: few enough that every channel's share stays in the first-level cache.
CHUNK = 1024


@kernel
def add_moments(
    values: Float32, centre: Float32, count: Float32, sums: Float32, products: Float32
) -> None:
    """Add one frame to the moments about `centre`. A site with a NaN is left out."""
    channels, sites = values.shape
    offsets = np.empty((channels, CHUNK), np.float32)
    for start in range(0, sites, CHUNK):
        stop = min(start + CHUNK, sites)
        first, counted = values[0, start:stop], count[start:stop]
        for i in range(stop - start):
            counted[i] += np.float32(first[i] == first[i])
        entry = 0
        for row in range(channels):
            value, middle = values[row, start:stop], centre[row, start:stop]
            offset, total = offsets[row], sums[row, start:stop]
            for i in range(stop - start):
                offset[i] = value[i] - middle[i] if first[i] == first[i] else np.float32(0)
                total[i] += offset[i]
            for column in range(row + 1):
                other, product = offsets[column], products[entry, start:stop]
                for i in range(stop - start):
                    product[i] += offset[i] * other[i]
                entry += 1


@kernel
def factorise(covariance: Float32, channels: int) -> Float32:
    """Cholesky factors, with each diagonal entry inverted."""
    factor = covariance.copy()
    for row in range(channels):
        base = row * (row + 1) // 2
        for column in range(row + 1):
            other = column * (column + 1) // 2
            target = factor[base + column]
            for inner in range(column):
                left, right = factor[base + inner], factor[other + inner]
                for i in range(target.size):
                    target[i] -= left[i] * right[i]
            if column < row:
                pivot = factor[other + column]
                for i in range(target.size):
                    target[i] *= pivot[i]
            else:
                # Rounding can leave nothing of a channel that repeats the others.
                variance = covariance[base + row]
                for i in range(target.size):
                    target[i] = np.float32(1) / np.sqrt(
                        max(target[i], variance[i] * np.float32(1e-4))
                    )
    return factor


@kernel
def whiten(values: Float32, mean: Float32, factor: Float32, residuals: Float32) -> Float32:
    """Squared Mahalanobis distances, NaN where a value is.

    `residuals` receives the whitened residuals; one that is CHUNK wide serves as scratch space.
    """
    channels, sites = values.shape
    squares = np.zeros(sites, np.float32)
    for start in range(0, sites, CHUNK):
        stop = min(start + CHUNK, sites)
        offset = start if residuals.shape[1] == sites else 0
        square = squares[start:stop]
        entry = 0
        for row in range(channels):
            residual = residuals[row, offset:]
            value, middle = values[row, start:stop], mean[row, start:stop]
            for i in range(stop - start):
                residual[i] = value[i] - middle[i]
            for column in range(row):
                weight, earlier = factor[entry, start:stop], residuals[column, offset:]
                for i in range(stop - start):
                    residual[i] -= weight[i] * earlier[i]
                entry += 1
            weight = factor[entry, start:stop]
            for i in range(stop - start):
                residual[i] *= weight[i]
                square[i] += residual[i] * residual[i]
            entry += 1
    return squares
