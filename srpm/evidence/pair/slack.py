"""Slack for edges that sit a little differently in the two pictures.

A difference is forgiven as far as both pictures hold the other's value close by. Flat areas get no
slack, and nor do edges if the pair shows that they line up.
"""

from dataclasses import dataclass

import numpy as np

from srpm.arrays import Array, Bools, Float32, Float64
from srpm.evidence.pair.spread import deviations, sample_of
from srpm.kernels.neighbourhood import dilate, erode
from srpm.kernels.pyramid import halve, smooth
from srpm.kernels.quantile import median, quantile

# In deviations of the difference: the range that noise alone spans, and the least of an edge.
NOISE_RANGE, EDGE_RANGE = 2.0, 6.0
FEWEST_EDGE_SITES = 100
# Slack is twice what this share of the edges need.
FITTING_SHARE = 0.95
# Whole sites only if edges move in this share of their places: a few may be the change itself.
JITTERING_SHARE = 1 / 3
# A third site of slack must clear more places than a few defects would fill: so many, and this
# share of those with an edge.
MANY_PLACES, MANY_SHARE = 20, 0.02
# Compression makes a sharp edge ring: by this share of its height, and across a block of JPEG.
RINGING, RINGING_REACH = 0.1, 8


@dataclass(frozen=True)
class Slack:
    shift: float  # In sites: a part of one, or 2 or 3.
    noise: Float64  # Of each channel's difference.

    @property
    def ragged(self) -> bool:
        """Whether edges move by whole sites, so that a speck or a hairline beside one is usual."""
        return self.shift >= 1

    def difference(self, before: Float32, after: Float32) -> Float32:
        difference = after - before
        if not self.shift:
            return difference
        for old, new, step, noise in zip(before, after, difference, self.noise, strict=True):
            step -= np.clip(step, -self._room(new, old, noise), self._room(old, new, noise))
            if self.ragged:
                ringing = np.float32(RINGING) * _span(old, RINGING_REACH)
                step -= np.clip(step, -ringing, ringing)
        if self.ragged:  # Beside what is unseen, an edge may have come from there.
            unseen = np.isnan(difference[0])
            difference[:, (dilate(unseen.astype(np.float32), int(self.shift)) > 0) & ~unseen] = 0
        return difference

    def _room(self, low: Float32, high: Float32, noise: float) -> Float32:
        reach = int(np.ceil(self.shift))
        room = np.minimum(dilate(low, reach) - low, high - erode(high, reach))
        room -= np.float32(NOISE_RANGE * noise)
        return np.asarray(np.maximum(room, 0) * np.float32(min(self.shift, 1)))


def learn_slack(before: Float32, after: Float32, chosen: Bools, floor: Array) -> Slack:
    difference = after - before
    noise = np.maximum(deviations(sample_of(difference, chosen)), floor)
    scatter = noise.astype(np.float32).reshape(-1, 1, 1, 1)
    heights = np.minimum(_spans(before), _spans(after))
    needs = np.abs(difference) - NOISE_RANGE * scatter
    # Smoothing leaves most of an edge, and little of a spike. No shift explains more than a height.
    edges = chosen & (_spans(smooth(before)) > EDGE_RANGE * scatter) & (needs < heights)
    edges &= heights > EDGE_RANGE / 2 * scatter
    if np.count_nonzero(edges) < FEWEST_EDGE_SITES:
        return Slack(0.0, noise)
    shift = max(2 * float(quantile(needs[edges] / heights[edges], FITTING_SHARE)), 0.0)
    if shift < 1 or _places(edges & (needs > heights / 2)) < JITTERING_SHARE * _places(edges):
        return Slack(min(shift, 0.99), noise)
    narrow, wide, half = Slack(2, noise), Slack(3, noise), median(heights[edges]) / 2
    astray = [_places(np.abs(each.difference(before, after)) > half) for each in (narrow, wide)]
    return wide if astray[0] - astray[1] > max(MANY_PLACES, MANY_SHARE * _places(edges)) else narrow


def _span(plane: Float32, reach: int) -> Float32:
    return dilate(plane, reach) - erode(plane, reach)


def _spans(planes: Float32) -> Float32:
    return np.stack([_span(plane, 1) for plane in planes])


def _places(marked: Bools) -> int:
    """How many squares of 16 sites a side hold a site that is marked in any channel."""
    cells = np.asarray(marked.any(axis=0, keepdims=True), np.float32)
    return int(np.count_nonzero(halve(halve(halve(halve(cells))))))
