"""From the peaks of held-out frames to the scale of scores."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from srpm.arrays import Array, Bools, Float32
from srpm.evidence import Scale

# Frames without noise all peak near 0. What Gaussian noise reaches is never evidence.
NOISE_PEAK = 3.0
# Where a frame looks this many times stranger without its fold than is usual, only that fold showed
# the like. The whole model discounts that place by itself, so it is no reason for a wider limit.
DISCOUNTED = 2.5
# In a scene that drifts, a held-out peak counts up to this many times the median. The margin for
# drift stands for the rest.
MOST_WANDER = 1.5


class Peaks(NamedTuple):
    """One for each map of distances."""

    anywhere: list[float]
    undiscounted: list[float]


def peaks_of(held_out: Sequence[Float32], whole: Sequence[Float32] | None) -> Peaks:
    """Of a frame's maps under the model without its fold and, for pixels, under the whole one."""
    anywhere = [float(each.max()) for each in held_out]
    if whole is None:
        return Peaks(anywhere, anywhere)
    undiscounted = []
    for held, own in zip(held_out, whole, strict=True):
        undiscounted.append(float(np.where(held > DISCOUNTED * own, own, held).max()))
    return Peaks(anywhere, undiscounted)


def calibrate(
    peaks: Sequence[Peaks], used: Bools, learned: bool, drifts: bool
) -> tuple[Scale, Array, Array]:
    """The scale, from the `used` frames, and each frame's score: anywhere, and for limits."""
    anywhere, bounded = np.moveaxis(np.array(peaks), 1, 0)
    if drifts and not learned:
        bounded = np.minimum(bounded, MOST_WANDER * np.median(bounded[used], axis=0))
    least = np.full(bounded.shape[1], NOISE_PEAK)
    least[-1] = 1 if learned else NOISE_PEAK
    scale = Scale.of(bounded[used], least)
    return scale, scale.scores(anywhere).max(axis=1), scale.scores(bounded).max(axis=1)
