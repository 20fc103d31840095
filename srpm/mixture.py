"""What every sampler works on: points in blocks, and a mixture over location and intensity."""

from typing import NamedTuple

import numpy as np

from srpm.arrays import Array, Float32, Float64
from srpm.kernels.simd import LANES, aligned_zeros
from srpm.niw import Gaussians

NO_CLUSTER = -1


class Points(NamedTuple):
    """Coordinates as (blocks, dimensions, LANES). The first `filled[block]` lanes are points."""

    location: Float32
    intensity: Float32
    filled: Array

    @classmethod
    def pack(cls, location: Array, intensity: Array) -> "Points":
        """Block (points, dimensions) arrays in order. The last point fills the lanes left over."""
        count = len(location)
        starts = np.arange(0, count, LANES)
        order = np.minimum(starts[:, None] + np.arange(LANES), count - 1)
        points = cls.empty(np.minimum(count - starts, LANES), location.shape[1], intensity.shape[1])
        points.location[:] = location.take(order, axis=0).mT
        points.intensity[:] = intensity.take(order, axis=0).mT
        return points

    @classmethod
    def empty(cls, filled: Array, dimensions: int, channels: int) -> "Points":
        blocks = len(filled)
        return cls(aligned_zeros(blocks, dimensions), aligned_zeros(blocks, channels), filled)

    def no_labels(self) -> Array:
        return np.full((len(self.filled), LANES), NO_CLUSTER, np.int32)


class Mixture(NamedTuple):
    """The clusters' full conditionals given the current labels, and the current draw from them.

    The weights are Dirichlet(`mass` + `members`). `log_peak` is the log of a cluster's weight
    times its density at its own centre, up to a constant that all clusters share.
    """

    location: Gaussians
    intensity: Gaussians
    mass: Float64
    members: Array
    log_peak: Float32

    @classmethod
    def of(cls, location: Gaussians, intensity: Gaussians, mass: Float64) -> "Mixture":
        """A mixture with no members yet. It takes over the arrays, and sampling changes them."""
        count = len(mass)
        return cls(
            location, intensity, mass, np.zeros(count, np.int64), np.zeros(count, np.float32)
        )
