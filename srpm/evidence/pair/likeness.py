"""Whether two pictures are alike enough for most of their difference to be noise."""

import numpy as np

from srpm.arrays import Array, Bools, Float32
from srpm.evidence.pair.spread import deviations, sample_of
from srpm.kernels.pyramid import halve, smooth

# The difference over that of unrelated pictures, at sites and in windows of 24 sites; 0.6 is a
# correlation of 0.64. A scene may be less like a blend of many dates than like one picture.
ALIKE, ALIKE_A_BLEND, UNLIKE = 0.6, 0.85, 0.6
# The share of a difference that is left in those windows if it is a scene and not noise.
BROAD = 0.45
# An offset of the whole picture counts from this many deviations, and this share of the contrast.
OFFSET_DEVIATIONS, OFFSET_CONTRAST = 3.0, 0.25


def are_related(
    before: Float32, after: Float32, chosen: Bools, floor: Array, alike: float = ALIKE
) -> bool:
    if not chosen.any():
        return True
    difference = after - before
    samples = sample_of(difference, chosen)
    noise = np.maximum(deviations(samples), floor)
    contrast = np.hypot(*(deviations(sample_of(each, chosen)) for each in (before, after)))
    offset = np.abs(np.median(samples, axis=1))
    if (offset > np.maximum(OFFSET_DEVIATIONS * noise, OFFSET_CONTRAST * contrast)).any():
        return False
    if (noise <= np.maximum(alike * contrast, floor)).any():
        return True
    old, new = (_window_means(each, chosen) for each in (before, after))
    broad = deviations(new - old)
    shared = broad <= UNLIKE * np.hypot(deviations(old), deviations(new))
    return bool(shared.any() or np.mean(broad / noise) < BROAD)


def _window_means(planes: Float32, chosen: Bools) -> Float32:
    cells = np.concatenate([np.where(chosen, planes, np.float32(0)), chosen[None]])
    windows = smooth(halve(halve(halve(cells))))
    full = sample_of(windows, windows[-1] >= 0.5 * windows[-1].max())
    return np.asarray(full[:-1] / full[-1], np.float32)
