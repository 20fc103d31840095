"""Bringing radar to a scale of even noise."""

from dataclasses import dataclass

import numpy as np

from srpm.arrays import Float32, Float64
from srpm.filters import valid_mean
from srpm.noise.robust import sample_of

# Backscatter this far below the scene's median is the receiver's own noise.
NOISE_FLOOR = 0.02
RADAR_FLOOR = 0.005  # The least deviation on the log scale: 0.02 dB.


@dataclass(frozen=True)
class Backscatter:
    """How a radar scene's values are to be read."""

    decibels: bool
    usual: Float64  # Each band's median, on the linear scale.

    @classmethod
    def of(cls, planes: Float32) -> "Backscatter":
        """Power is never negative, bar a few values after noise removal; decibels mostly are."""
        values = sample_of(planes, np.isfinite(planes[0]))
        decibels = bool(np.count_nonzero(values < 0) > values.size / 3)
        lit = [band[band > 0] for band in (_power(values) if decibels else values)]
        return cls(decibels, np.array([np.median(band) if band.size else 1.0 for band in lit]))

    def logarithm(self, planes: Float32) -> Float32:
        """Of the mean power over 3 × 3 sites. Speckle multiplies, so on this scale it is even."""
        power = valid_mean(_power(planes) if self.decibels else np.maximum(planes, 0))
        power += (NOISE_FLOOR * self.usual).astype(np.float32).reshape(-1, 1, 1, 1)
        return np.log(power)


def _power(decibels: Float32) -> Float32:
    return np.exp(np.minimum(decibels, 200) * np.float32(np.log(10) / 10))
