"""Linear maps of many points, without BLAS, whose own threads would fight with the frames'."""

import numpy as np

from srpm.arrays import Array, Float32
from srpm.kernels.jit import inline, kernel
from srpm.kernels.runs import read, write
from srpm.kernels.simd import LANES, Lanes, aligned_rows, fill, load, minimum, store

# The whitening and the term of each cluster of several layers, and the bounds of each layer's
# clusters and of its points.
Stacked = tuple[Float32, Float32, Array, Array]


@kernel
def transform(matrix: Float32, points: Float32) -> Float32:
    """`matrix @ [1, points]` for (outputs, 1 + dimensions) and (dimensions, count)."""
    dimensions, count = points.shape
    mapped, block = np.empty((len(matrix), count), np.float32), aligned_rows(dimensions)
    for at in range(0, count, LANES):
        for column in range(dimensions):
            store(block, column, read(points, column * count + at, count - at))
        for row in range(0, len(matrix), 2):  # Two at a time, or each sum would wait for itself.
            other = min(row + 1, len(matrix) - 1)
            first, second = fill(matrix[row, 0]), fill(matrix[other, 0])
            for column in range(dimensions):
                values = load(block, column)
                first += matrix[row, column + 1] * values
                second += matrix[other, column + 1] * values
            write(mapped, row * count + at, count - at, first)
            write(mapped, other * count + at, count - at, second)
    return mapped


@kernel
def lowest_rows(costs: Float32, most: int) -> Array:
    """(most, count): the rows of each column's lowest costs, lowest first."""
    count = costs.shape[1]
    rows, lowest = np.zeros((most, count), np.int32), np.empty(count, np.float32)
    for rank in range(most):
        lowest[:] = np.inf
        best = rows[rank]
        for row in range(len(costs)):
            line = costs[row]
            for i in range(count):
                best[i] = row if line[i] < lowest[i] else best[i]
                lowest[i] = min(line[i], lowest[i])
        for i in range(count):
            costs[best[i], i] = np.inf
    return rows


@inline
def _square(block: Float32, whitening: Float32, cluster: int, split: int) -> Lanes:
    total = fill(0.0)
    for row in range(whitening.shape[1]):
        whitened = fill(whitening[cluster, row, 0])
        for column in range(split if row >= split else 0, row + 1):
            whitened += whitening[cluster, row, column + 1] * load(block, column)
        total += whitened * whitened
    return total


@kernel
def whitened_squares(points: Float32, labels: Array, whitening: Float32, split: int) -> Float32:
    """‖W [1, x]‖² for each point x under the W of each of its `labels`, (ranks, count).

    W is lower triangular in two blocks, of the first `split` dimensions and of the rest.
    """
    (dimensions, count), flat = points.shape, labels.ravel()
    ends = np.zeros(len(whitening) + 1, np.int64)
    for label in flat:
        ends[label + 1] += 1
    ends = np.cumsum(ends)
    order, free = np.empty(flat.size, np.uint32), ends.copy()
    sites = np.empty(flat.size, np.uint32)
    for entry, label in enumerate(flat):
        order[free[label]], sites[free[label]] = entry, np.uint32(entry) % np.uint32(count)
        free[label] += 1
    squares, block = np.empty(flat.size, np.float32), aligned_rows(dimensions + 1)
    block[:] = 0
    for cluster in range(len(whitening)):
        for at in range(ends[cluster], ends[cluster + 1], LANES):
            chosen = sites[at : min(at + LANES, ends[cluster + 1])]
            for column in range(dimensions):
                for lane in range(chosen.size):
                    block[column, lane] = points[column, chosen[lane]]
            store(block, dimensions, _square(block, whitening, cluster, split))
            for lane in range(chosen.size):
                squares[order[at + lane]] = block[dimensions, lane]
    return squares.reshape(labels.shape)


@inline
def _load_points(places: Float32, values: Float32, at: int, count: int, block: Float32) -> None:
    split, total = places.shape
    for column in range(split):
        store(block, column, read(places, column * total + at, count))
    for column in range(len(values)):
        store(block, split + column, read(values, column * total + at, count))


@kernel
def least_over_clusters(places: Float32, values: Float32, layers: Stacked) -> Float32:
    """For each point, the least over its layer's clusters of `whitened_squares` plus their term."""
    split, total = places.shape
    least, block = np.empty(total, np.float32), aligned_rows(split + len(values))
    whitening, terms, clusters, points = layers
    for layer in range(len(points) - 1):
        end = points[layer + 1]
        for at in range(points[layer], end, LANES):
            _load_points(places, values, at, end - at, block)
            best = fill(np.inf)
            for cluster in range(clusters[layer], clusters[layer + 1]):
                best = minimum(best, terms[cluster] + _square(block, whitening, cluster, split))
            write(least, at, end - at, best)
    return least


@kernel
def distances_by_layer(places: Float32, values: Float32, layers: Stacked, less: Float32) -> Float32:
    """The root of what `least_over_clusters` has above `less`."""
    least = least_over_clusters(places, values, layers)
    for i in range(least.size):
        least[i] = np.sqrt(max(least[i] - less[i], np.float32(0)))
    return least
