"""Bringing radar to a scale of even noise."""

from dataclasses import dataclass

import numpy as np

from srpm.arrays import Float32, Float64
from srpm.filters import valid_blur
from srpm.noise.robust import sample_of

# Backscatter this far below bright land is the receiver's own noise. Calibrated scenes all take
# the second for that land, so that a flood cannot move it, and others their brightest tenth.
NOISE_FLOOR, BRIGHT_LAND = 0.008, 0.1
DECIBELS = 10 / np.log(10)  # In one unit of the log scale.
RADAR_FLOOR = 0.005  # The least deviation on the log scale: 0.02 dB.
MULTILOOK = 0.7  # In sites: the Gaussian that power is averaged with.
# In dB: where the median backscatter of land and water lies.
DARKEST, BRIGHTEST = -35.0, -3.5


@dataclass(frozen=True)
class Backscatter:
    """How a radar scene's values are to be read."""

    decibels: float  # In one unit of the values. 0 if they are power or amplitude.
    floor: Float64  # Of each band, on the linear scale.
    calibrated: bool  # Whether they lie where σ⁰ and γ⁰ do.

    @classmethod
    def of(cls, planes: Float32) -> "Backscatter":
        """Power is never negative, bar a few values after noise removal; decibels mostly are.

        Integers hold tenths, hundredths or thousandths of them, and only one of these fits.
        """
        values, decibels = sample_of(planes, np.isfinite(planes[0])), 0.0
        if np.count_nonzero(values < 0) > values.size / 3:
            depth = float(np.median(np.abs(values[0])))
            decibels = 10.0 ** -max(np.ceil(np.log10(max(depth, 1) / -DARKEST)), 0)
            values = _power(values, decibels)
        lit = [band[band > 0] if (band > 0).any() else np.ones(1) for band in values]
        calibrated = bool(DARKEST < 10 * np.log10(np.median(lit[0])) < BRIGHTEST)
        bright = [BRIGHT_LAND if calibrated else np.quantile(band, 0.9) for band in lit]
        return cls(float(decibels), NOISE_FLOOR * np.array(bright), calibrated)

    def logarithm(self, planes: Float32) -> Float32:
        """Of the local mean power. Speckle multiplies, so on this scale it is even."""
        power = _power(planes, self.decibels) if self.decibels else np.maximum(planes, 0)
        power = valid_blur(power, MULTILOOK) + self.floor.astype(np.float32).reshape(-1, 1, 1, 1)
        return np.asarray(np.log(power))


def _power(values: Float32, decibels: float) -> Float32:
    return np.asarray(
        np.exp(np.minimum(values * np.float32(decibels), 200) * np.float32(1 / DECIBELS))
    )
