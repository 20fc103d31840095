"""Linear maps that make a frame of many channels cheap to model."""

from dataclasses import dataclass

import numpy as np

from srpm.arrays import Array, Float32, Float64
from srpm.kernels.jit import kernel
from srpm.kernels.lanes import LANES, aligned_rows, fill, load, store
from srpm.kernels.runs import read_ahead, write
from srpm.niw import Niw

MOST_DIRECTIONS = 20


@dataclass(frozen=True)
class Projection:
    centre: Float32
    matrix: Float32  # (directions, channels)

    @classmethod
    def principal(cls, centre: Array, covariance: Float64, most: int | None = None) -> "Projection":
        """Onto the principal components, the largest first. The channels' units do not matter."""
        deviations = np.sqrt(np.diag(covariance))
        variances, axes = np.linalg.eigh(covariance / np.outer(deviations, deviations))
        matrix = (axes / np.sqrt(variances.clip(1e-8))).T[::-1][:most] / deviations
        return cls(centre.astype(np.float32), matrix.astype(np.float32, "C"))

    def of_points(self, points: Float32) -> Float32:
        """From (groups, channels, points) to (groups, directions, points)."""
        return _project(points, self.centre, self.matrix)

    def of_clusters(self, clusters: Niw) -> Niw:
        """The linear image of an NIW is an NIW, so this is exact."""
        directions, channels = self.matrix.shape
        return Niw(
            (clusters.mean - self.centre) @ self.matrix.T,
            clusters.kappa,
            clusters.nu - (channels - directions),
            self.matrix @ clusters.scale @ self.matrix.T,
        )


def main_directions(size: Float64, clusters: Niw) -> Projection | None:
    """Those in which the sampler looks, or None if there are few channels anyway.

    A cluster's NIW grows with the square of the channels, and a draw from it with their cube.
    """
    if clusters.mean.shape[1] <= MOST_DIRECTIONS or not len(size):
        return None
    covariance = np.average(clusters.covariance, axis=0, weights=size)
    covariance += np.cov(clusters.mean, rowvar=False, aweights=size, bias=True)
    centre = np.average(clusters.mean, axis=0, weights=size)
    return Projection.principal(centre, covariance, MOST_DIRECTIONS)


@kernel
def _project(points: Float32, centre: Float32, matrix: Float32) -> Float32:
    groups, channels, count = points.shape
    projected, offsets = np.empty((groups, len(matrix), count), np.float32), aligned_rows(channels)
    for group in range(groups):
        for at in range(0, count, LANES):
            for channel in range(channels):
                values = read_ahead(points, (group * channels + channel) * count + at, count - at)
                store(offsets, channel, values - centre[channel])
            for direction in range(len(matrix)):
                total = fill(0.0)
                for channel in range(channels):
                    total += matrix[direction, channel] * load(offsets, channel)
                write(projected, (group * len(matrix) + direction) * count + at, count - at, total)
    return projected
