"""The outcome of comparing one frame with a reference."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from srpm.arrays import Float32, Float64
from srpm.evidence.weighing import Weighing
from srpm.moves import mean_and_deviation
from srpm.prepare.preparer import Geometry
from srpm.prepare.warp import Motion


@dataclass(frozen=True)
class ChangeMap:
    """Each site's probability of change, kept small until it is asked for in pixels."""

    geometry: Geometry
    motion: Motion
    probability: Float32

    def __call__(self) -> Float32:
        pixels: Float32 = np.clip(self.geometry.to_pixels(self.probability, self.motion), 0, 1)
        return pixels


@dataclass(frozen=True)
class Result:
    """`draws` are of ψ, the share of valid pixels that changed. They are NaN if none is valid."""

    draws: Float64
    weighing: Weighing
    sites: ChangeMap
    valid_share: float
    light: float  # The frame's brightness over the reference's, before it was corrected.
    inexact_draws: int

    @cached_property
    def psi(self) -> float:
        return mean_and_deviation(self.draws)[0]

    @property
    def interval(self) -> tuple[float, float]:
        """95% of ψ's posterior. A few draws cannot give its quantiles, so it is taken as normal."""
        deviation = mean_and_deviation(self.draws)[1]
        if not deviation:
            return self.psi, self.psi
        reach = float(stdtrit(len(self.draws) - 1, 0.975)) * deviation
        return max(self.psi - reach, 0.0), min(self.psi + reach, 1.0)

    @property
    def score(self) -> float:
        """The strongest local evidence: about 1 in control, and rising with a change's contrast."""
        return self.weighing.peak.score

    def probability_above(self, threshold: float) -> float:
        """P(ψ > threshold)."""
        return np.count_nonzero(self.draws > threshold) / len(self.draws)

    @cached_property
    def change_map(self) -> Float32:
        """Each pixel's probability of change, in the frame's own pixels. NaN if not judged."""
        return self.sites()
