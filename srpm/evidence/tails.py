"""One scale for all distances, set by their largest values on held-out frames."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from srpm.arrays import Array, Bools, Float32
from srpm.kernels.jit import jitable

# A score is 1 at a distance's upper quartile and rises by this for each mean excess above it. Under
# Gaussian noise that makes it proportional to the distance.
STEP = 0.05
# A frame this many Gumbel scales above the upper quartile is no in-control frame...
GROSS = 10.0
# ...unless more than this share of the baseline is so.
MOST_LEFT_OUT = 0.06
FAR = np.float32(4)
GUMBEL_QUARTILE_RANGE = 1.57


@dataclass(frozen=True)
class Tails:
    """Of each kind of distance at each scale of one view: (2, levels)."""

    quartile: Float32
    excess: Float32

    @cached_property
    def lines(self) -> Float32:
        """(2, levels, 2): the score at distance 0, and its rise for each unit of distance."""
        slope = np.float32(STEP) / self.excess
        return np.stack([1 - slope * self.quartile, slope], axis=-1)


@jitable
def reported(score: float) -> float:
    """Far above any limit, energy's score is brought back in proportion to contrast."""
    return score if score < FAR else np.sqrt(FAR * score)


def _upper_quartile(peaks: Array) -> Array:
    # Frames without noise all peak near zero; what is below plain noise is never evidence.
    quartile: Array = np.maximum(np.quantile(peaks, 0.75, axis=0), 3.0)
    return quartile


def fit_tails(peaks: Array) -> Tails:
    """From held-out peaks, (frames, 2, levels)."""
    quartile = _upper_quartile(peaks)
    excess = np.maximum(peaks - quartile, 0).sum(axis=0) / max(len(peaks) / 4, 1)
    return Tails(
        quartile.astype(np.float32), np.maximum(excess, STEP * quartile).astype(np.float32)
    )


def gross_outliers(peaks: Array) -> Bools:
    """Which frames stand far apart from the rest, by a yardstick that they cannot stretch."""
    peaks = peaks ** np.array([[1], [0.5]])  # Both as amplitudes, so that honest tails stay.
    quartile = _upper_quartile(peaks)
    scale = (quartile - np.quantile(peaks, 0.25, axis=0)) / GUMBEL_QUARTILE_RANGE
    gross: Bools = (peaks > quartile + GROSS * np.maximum(scale, STEP * quartile)).any(axis=(1, 2))
    return gross
