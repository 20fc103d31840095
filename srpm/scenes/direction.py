"""Whether a change is a loss or a gain.

Felling lowers near infrared a little and raises the other bands, so the band that changed most
would call it a gain. Where the ground has vegetation's spectrum, greenness decides instead.
"""

from typing import NamedTuple

import numpy as np

from srpm.arrays import Float32, Float64

RED_EDGE = 2.0  # Vegetation is at least so many times as bright in near infrared as in red.
# Greenness is log(infrared) - this × log(red). At 1 it would rise and fall with NDVI, and plain
# darkening would have no sign.
RED_WEIGHT = 0.6
DARK = 0.05  # This share of the infrared level is added to both bands, so that noise has no ratio.


class Greenness(NamedTuple):
    red: int
    infrared: int
    dark: float

    def step(self, steps: Float32, expected: Float32) -> Float32:
        red, infrared = (
            np.log1p(np.maximum(steps[band] / (np.abs(expected[band]) + self.dark), -0.9))
            for band in (self.red, self.infrared)
        )
        return np.asarray(infrared - np.float32(RED_WEIGHT) * red)


def greenness_of(levels: Float64) -> Greenness | None:
    """From the bands' usual levels, by wavelength: the brightest, and the darkest before it."""
    infrared = int(np.argmax(levels))
    red = int(np.argmin(levels[: infrared + 1]))
    if not levels[infrared] > RED_EDGE * levels[red] > 0:
        return None
    return Greenness(red, infrared, DARK * float(levels[infrared]))


def signed_magnitudes(steps: Float32, expected: Float32, greenness: Greenness | None) -> Float32:
    """The step of the band that changed most, negative for a loss."""
    highest, lowest = steps.max(axis=0), steps.min(axis=0)
    sign = greenness.step(steps, expected) if greenness else highest + lowest
    return np.asarray(np.copysign(np.maximum(highest, -lowest), sign))
