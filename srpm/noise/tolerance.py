"""Registration tolerance, for edges that sit a little differently in two pictures.

A difference is forgiven as far as both pictures hold the other's value close by. Flat areas get no
tolerance, and nor do edges if the pair shows that they line up.
"""

from dataclasses import dataclass

import numpy as np

from srpm.arrays import Array, Bools, Float32, Float64
from srpm.filters import box_mean, dilate, erode, halve
from srpm.kernels.quantile import quantile
from srpm.noise.robust import deviations, sample_of

# In deviations of the difference: the range that noise alone spans, and the least of an edge.
NOISE_RANGE, EDGE_RANGE = 2.0, 6.0
FEWEST_EDGE_SITES = 100
FITTING_SHARE = 0.95  # The tolerance is twice what this share of the edges need.
# Whole sites only if edges move in this share of their places: a few may be the change itself.
JITTERING_SHARE = 1 / 3
EDGE_NOISE = 0.1  # Of their height: what resampling and compression leave of edges that move.
# Edges that need a whole site get the first. The second must clear this share of their sites.
WHOLE_SHIFTS, WIDER_SHARE = (2.0, 3.0), 0.02


@dataclass(frozen=True)
class Tolerance:
    shift: float  # In sites.
    noise: Float64  # Of each channel's difference.

    def difference(self, before: Float32, after: Float32) -> Float32:
        difference = after - before
        for old, new, step, noise in zip(before, after, difference, self.noise, strict=True):
            if self.shift:
                step -= np.clip(step, -self._room(new, old, noise), self._room(old, new, noise))
        return difference

    def _room(self, low: Float32, high: Float32, noise: float) -> Float32:
        """Beside what is unseen there is any room, since an edge may have come from there."""
        reach = int(np.ceil(self.shift))
        above = dilate(np.where(np.isnan(low), np.nanmax(low), low), reach) - low
        below = high - erode(np.where(np.isnan(high), np.nanmin(high), high), reach)
        room = np.minimum(above, below) - np.float32(NOISE_RANGE * noise)
        return np.asarray(np.maximum(room, 0) * np.float32(min(self.shift, 1)))


def learn_tolerance(before: Float32, after: Float32, chosen: Bools, floor: Array) -> Tolerance:
    difference = after - before
    noise = np.maximum(deviations(sample_of(difference, chosen)), floor)
    scatter = noise.astype(np.float32).reshape(-1, 1, 1, 1)
    heights = np.minimum(_spans(before), _spans(after))
    needs = np.abs(difference) - NOISE_RANGE * scatter
    # Smoothing leaves most of an edge, and little of a spike. No shift explains more than a height.
    smoothed = np.stack([box_mean(plane) for plane in before])
    edges = chosen & (_spans(smoothed) > EDGE_RANGE * scatter) & (needs < heights)
    edges &= heights > EDGE_RANGE / 2 * scatter
    if np.count_nonzero(edges) < FEWEST_EDGE_SITES:
        return Tolerance(0.0, noise)
    shift = 2 * float(quantile(needs[edges] / heights[edges], FITTING_SHARE))
    if shift < 1 or _places(edges & (needs > heights / 2)) < JITTERING_SHARE * _places(edges):
        return Tolerance(min(max(shift, 0.0), 1.0), noise)
    height = float(quantile(heights[edges], 0.5))
    narrow, wide = (
        Tolerance(each, np.maximum(noise, EDGE_NOISE * height)) for each in WHOLE_SHIFTS
    )
    astray = [
        np.count_nonzero(abs(each.difference(before, after)) > height / 2)
        for each in (narrow, wide)
    ]
    return wide if astray[0] - astray[1] > WIDER_SHARE * np.count_nonzero(edges) else narrow


def _places(marked: Bools) -> int:
    """How many squares of 16 sites a side hold a site that is marked in any channel."""
    sites = np.asarray(marked.any(axis=0), np.float32)
    return int(np.count_nonzero(halve(halve(halve(halve(sites))))))


def _spans(planes: Float32) -> Float32:
    """NaN beside what is invalid."""
    known, near = np.nan_to_num(planes), dilate(np.isnan(planes[0]).view(np.uint8), 1) > 0
    spans = np.stack([dilate(plane, 1) - erode(plane, 1) for plane in known])
    return np.where(near, np.float32(np.nan), spans)
