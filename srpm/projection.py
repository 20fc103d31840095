"""The few directions in which the sampler looks at a frame of many channels.

A cluster's NIW grows with the square of the channels, and a draw from it with their cube. But the
linear image of an NIW is an NIW, so the stored clusters give the exact prior of any projection.
"""

from dataclasses import dataclass

import numpy as np

from srpm.arrays import Float32, Float64
from srpm.niw import Niw

MOST_DIRECTIONS = 8


@dataclass(frozen=True)
class Projection:
    centre: Float32
    matrix: Float32  # (directions, channels)

    def of_points(self, points: Float32) -> Float32:
        """From (blocks, channels, lanes) to (blocks, directions, lanes)."""
        with np.errstate(over="ignore", invalid="ignore"):  # The sampler clips what is wild.
            return self.matrix @ (points - self.centre[:, None])

    def of_clusters(self, clusters: Niw) -> Niw:
        directions, channels = self.matrix.shape
        return Niw(
            (clusters.mean - self.centre) @ self.matrix.T,
            clusters.kappa,
            clusters.nu - (channels - directions),
            self.matrix @ clusters.scale @ self.matrix.T,
        )


def main_directions(size: Float64, clusters: Niw) -> Projection | None:
    """The principal components of the whole reference, or None if it has few channels anyway."""
    if clusters.mean.shape[1] <= MOST_DIRECTIONS or not len(size):
        return None
    centre = np.average(clusters.mean, axis=0, weights=size)
    covariance = np.average(clusters.covariance, axis=0, weights=size)
    covariance += np.cov(clusters.mean, rowvar=False, aweights=size, bias=True)
    deviations = np.sqrt(np.diag(covariance))
    axes = np.linalg.eigh(covariance / np.outer(deviations, deviations))[1][:, -MOST_DIRECTIONS:]
    return Projection(centre.astype(np.float32), (axes.T / deviations).astype(np.float32, "C"))
