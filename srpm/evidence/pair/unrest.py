"""Where a pair is noisier than elsewhere: ripples, foliage, bright areas, JPEG's ringing."""

from dataclasses import dataclass

import numpy as np

from srpm.arrays import Bools, Float32, Float64
from srpm.evidence.maps import resized
from srpm.evidence.pair.spread import deviations, sample_of
from srpm.kernels.neighbourhood import blur, dilate
from srpm.kernels.pyramid import halve, smooth
from srpm.kernels.quantile import median

MOST_UNREST = 4.0
FEWEST_LIVELY_SITES = 200


def _detail(planes: Float32, unit: Float64) -> Float32:
    """Each site's distance from its neighbours' mean, averaged over channels. NaN if unknown."""
    total = np.zeros(planes.shape[1:], np.float32)
    for plane, scale in zip(planes, unit, strict=True):
        total += np.abs(plane - smooth(plane[None])[0]) * np.float32(1 / (scale * len(planes)))
    return total


def lively_sites(before: Float32, after: Float32, floor: Float64) -> Bools:
    """The sites that can show noise. Where a picture is saturated or blank, none could show."""
    valid: Bools = np.isfinite(before[0] + after[0])
    lively = np.minimum(dilate(_detail(before, floor), 1), dilate(_detail(after, floor), 1)) > 0.1
    lively &= valid
    return lively if np.count_nonzero(lively) >= FEWEST_LIVELY_SITES else valid


@dataclass(frozen=True)
class Unrest:
    unit: Float64  # Of each channel.
    usual: float  # Roughness, in those units.

    def factors(self, before: Float32, after: Float32, difference: Float32) -> Float32:
        """By how much each site's noise exceeds the scene's."""
        roughness = dilate(_roughness(before, after, difference, self.unit), 1)
        cells = np.clip(roughness / np.float32(self.usual), 1, MOST_UNREST)
        return resized(cells, difference.shape[1:])


def learn_unrest(
    before: Float32, after: Float32, difference: Float32, chosen: Bools, floor: Float64
) -> Unrest | None:
    lively = halve(halve(chosen[None].astype(np.float32)))[0] > 0.5
    if not lively.any():
        return None
    unit = np.maximum(deviations(sample_of(difference, chosen)), floor)
    # A quarter above the median, so that the estimate's own scatter leaves even noise alone.
    usual = 1.25 * median(_roughness(before, after, difference, unit)[lively])
    return Unrest(unit, max(float(usual), float(np.mean(floor / unit))))


def _roughness(before: Float32, after: Float32, difference: Float32, unit: Float64) -> Float32:
    """On cells of four sites a side. Noise is in both pictures; a new texture is only in one."""
    old, new, own = (_local_mean(_detail(each, unit)) for each in (before, after, difference))
    return np.asarray(np.minimum(own, 2 * np.minimum(old, new)))


def _local_mean(values: Float32) -> Float32:
    known = np.isfinite(values)
    total, share = halve(halve(np.stack([np.where(known, values, np.float32(0)), known])))
    return np.asarray(blur(total, 1) / np.maximum(blur(share, 1), np.float32(1e-3)), np.float32)
