"""Whether two pictures are alike enough for most of their difference to be noise."""

import numpy as np

from srpm.arrays import Array, Bools, Float32
from srpm.filters import box_mean, halve
from srpm.kernels.quantile import median
from srpm.noise.robust import deviations, sample_of

# The difference over that of unrelated pictures, at sites and in windows of 24 sites; 0.6 is a
# correlation of 0.64.
ALIKE = 0.6
# The share of a picture's contrast that is left in those windows if it is a scene and not noise.
BROAD = 0.36
# An offset of the whole picture counts from this many deviations, and this share of the contrast.
OFFSET_DEVIATIONS, OFFSET_CONTRAST = 3.0, 0.25


def are_related(before: Float32, after: Float32, chosen: Bools, floor: Array) -> bool:
    """Not if either shows a scene that the other lacks, or they differ in level all over."""
    if not chosen.any():
        return True
    old, new = sample_of(before, chosen), sample_of(after, chosen)
    noise, *contrasts = (np.maximum(deviations(each), floor) for each in (new - old, old, new))
    contrast, offset = np.hypot(contrasts[0], contrasts[1]), np.abs(median(new - old))
    if (offset > np.maximum(OFFSET_DEVIATIONS * noise, OFFSET_CONTRAST * contrast)).any():
        return False
    if np.median(noise / contrast) <= ALIKE or (noise <= floor).all():
        return True
    old, new = _window_means(before, chosen), _window_means(after, chosen)
    broad = np.array([deviations(old), deviations(new)])
    shared = deviations(new - old) <= np.maximum(ALIKE * np.hypot(*broad), floor)
    return bool(shared.mean() >= 0.5 or (broad / contrasts).mean(axis=1).max() < BROAD)


def resembles(before: Float32, after: Float32, floor: Array) -> bool:
    """Apart from brightness. Correcting the light first would lend a blank frame the scene."""
    seen = np.isfinite(before[0] + after[0])
    if not seen.any():
        return True
    brighter = median(sample_of(after - before, seen)).reshape(-1, 1, 1, 1)
    return are_related(before, after - brighter, seen, floor)


def _window_means(planes: Float32, chosen: Bools) -> Float32:
    cells = np.concatenate([np.where(chosen, planes, np.float32(0)), chosen[None]])
    windows = np.stack([box_mean(halve(halve(halve(each)))) for each in cells])
    full = sample_of(windows, windows[-1] >= 0.5 * windows[-1].max())
    return np.asarray(full[:-1] / full[-1], np.float32)
