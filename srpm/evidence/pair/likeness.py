"""Whether two pictures are alike enough for most of their difference to be noise."""

import numpy as np

from srpm.arrays import Array, Bools, Float32
from srpm.evidence.pair.spread import deviations, sample_of
from srpm.kernels.pyramid import halve, smooth

# The difference over that of unrelated pictures: a correlation of about 0.3.
UNLIKE = 0.85
# The share of a difference that is left in windows of 24 sites if it is a scene and not noise.
BROAD = 0.45
# An offset of the whole picture counts from this many deviations, and this share of the contrast.
OFFSET_DEVIATIONS, OFFSET_CONTRAST = 3.0, 0.25


def are_related(before: Float32, after: Float32, chosen: Bools, floor: Array) -> bool:
    if not chosen.any():
        return True
    difference = after - before
    samples = sample_of(difference, chosen)
    noise = np.maximum(deviations(samples), floor)
    contrast = np.hypot(*(deviations(sample_of(each, chosen)) for each in (before, after)))
    offset = np.abs(np.median(samples, axis=1))
    if (offset > np.maximum(OFFSET_DEVIATIONS * noise, OFFSET_CONTRAST * contrast)).any():
        return False
    if (noise <= np.maximum(UNLIKE * contrast, floor)).any():
        return True
    cells = np.concatenate([np.where(chosen, difference, np.float32(0)), chosen[None]])
    windows = smooth(halve(halve(halve(cells))))
    full = sample_of(windows, windows[-1] >= 0.5 * windows[-1].max())
    return bool(np.mean(deviations(full[:-1] / full[-1]) / noise) < BROAD)
