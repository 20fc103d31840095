"""Weighing a frame against a single picture."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from srpm.arrays import Array, Float32
from srpm.evidence.pair.noise import Noise, Pair, learn_noise
from srpm.evidence.pair.outline import LIMIT, Extent, learn_extent, log_odds, significance
from srpm.evidence.weighing import WHOLE, Outline, Peak, Weighing, Window
from srpm.kernels.pyramid import smooth
from srpm.kernels.whiten import PRESENT


class SiteEvidence(NamedTuple):
    scores: Float32
    log_odds: Float32 | None  # None if every valid site plainly stays.
    energy: Float32


@dataclass(frozen=True)
class PairEvidence:
    template: Float32  # NaN where the reference shows nothing.
    floor: Array  # Each channel's least deviation.

    def weigh(self, planes: Float32) -> Weighing:
        pair = Pair(self.template, planes)
        scores, odds, energy = weigh_sites(pair, learn_noise(pair, self.floor, planes[0].size))
        outline = None if odds is None else Outline(odds, scores)
        return weighing_of(scores, outline, energy)


def weighing_of(scores: Float32, outline: Outline | None, energy: Float32) -> Weighing:
    # Summing evidence by place takes a Phase I, so a pair gives no channels for it.
    places = np.empty((0, 1, 1), np.float32)
    return Weighing(_peak_in(scores, WHOLE), outline, energy, places, partial(_peak_in, scores))


def scene_extent(sample: Pair, noise: Noise) -> Extent:
    sizes = noise.measure(sample.padded()[0])
    return learn_extent(noise, sizes, significance(noise, sizes))


def weigh_sites(pair: Pair, noise: Noise, extent: Extent | None = None) -> SiteEvidence:
    """Of a whole scene or, given the `extent` of the whole, of a part of one."""
    padded, inside = pair.padded()
    sizes = noise.measure(padded)
    scores = significance(noise, sizes)
    extent = extent or learn_extent(noise, sizes, scores)
    odds = None
    if scores.max() > extent.gate:
        odds = log_odds(noise, extent, sizes, scores)[inside]
        # What the bound took away is no evidence that something changed, but says how strongly.
        full, bounded = smooth(np.stack([sizes.sites, np.minimum(sizes.sites, noise.reach)]))
        scores += np.maximum(scores - LIMIT, 0) * (full - bounded) / np.maximum(bounded, 1)
    energy = np.square(sizes.sites[inside]) + np.float32(PRESENT) * sizes.valid[inside]
    return SiteEvidence(scores[inside], odds, energy)


def _peak_in(scores: Array, window: Window) -> Peak:
    rows, columns = scores.shape[1:]
    top, left, bottom, right = np.multiply(window, (rows, columns, rows, columns))
    part = scores[:, int(top) : int(np.ceil(bottom)), int(left) : int(np.ceil(right))]
    _, row, column = at = np.unravel_index(part.argmax(), part.shape)
    place = (int(top) + int(row) + 0.5) / rows, (int(left) + int(column) + 0.5) / columns
    return Peak(float(part[at]), place)
