"""From the sizes of a pair's differences to each site's log odds.

Windows say whether something changed. The outline then runs where the difference falls to half the
change's own strength, at the finest smoothing that shows the change clearly: site by site for a
strong one, and in wide windows for a faint one. Where the evidence is short of overwhelming, a
place must also reach half the strength of the scene's other changes.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from srpm.arrays import Bools, Float32
from srpm.evidence.maps import halved, resized
from srpm.evidence.pair.noise import Noise, Sizes
from srpm.kernels.neighbourhood import blur, dilate
from srpm.kernels.pyramid import smooth

# Scores. Noise alone peaks at about 1 and hardly ever reaches LIMIT.
GATE, LIMIT = 1.2, 1.5
LOWEST_GATE, OVERWHELMING = 0.6, 3.0
# In a changed scene the gate is lowered while noise would make under this share of what passes.
FALSE_SHARE = 0.02
# No outline runs where noise alone would reach with more than this chance.
CHANCE = 0.02
# Deviations above that at which a change is clear, and what each step of smoothing costs.
CLEAR, SMOOTHING_COST = 4.0, 0.6
SLOPE, SETTLED = 16.0, -6.0  # Log odds at the change's full strength, and of a plain stay.


@dataclass(frozen=True)
class Extent:
    """What the whole scene says of its changes."""

    gate: float
    strengths: list[float]  # At each smoothing.


class _Smoothing(NamedTuple):
    size: Float32
    least: np.float32
    weight: Float32  # Towards a change's strength. Its core counts for more than its fringe.


def significance(noise: Noise, sizes: Sizes) -> Float32:
    """For each site, the highest score of the windows over it."""
    *finer, highest = (
        window / np.float32(spread.size_at(noise.chance))
        for spread, window in zip(noise.windows, sizes.windows, strict=True)
    )
    for scores in finer[::-1]:
        highest = np.maximum(scores, resized(highest, scores.shape))
    return highest * sizes.valid


def learn_extent(noise: Noise, sizes: Sizes, scores: Float32) -> Extent:
    strengths = []
    for size, least, weight in _smoothings(noise, sizes):
        sure = (resized(scores, size.shape) > LIMIT) & (size > least) & (weight > 0)
        logs = np.log(size[sure])
        strengths.append(float(np.exp(np.average(logs, weights=weight[sure]))) if logs.size else 0)
    gate = LIMIT if noise.slack.ragged else GATE
    if scores.max() > LIMIT and not noise.slack.ragged:
        valid = np.count_nonzero(sizes.valid)
        for lower in np.linspace(GATE, LOWEST_GATE, 13).tolist():
            false = sum(
                each.chance_of(lower * each.size_at(noise.chance)) for each in noise.windows
            )
            if false * valid > FALSE_SHARE * np.count_nonzero(scores > lower):
                break
            gate = lower
    return Extent(gate, strengths)


def log_odds(noise: Noise, extent: Extent, sizes: Sizes, scores: Float32) -> Float32:
    grid, coarsest = scores.shape, sizes.windows[-1].shape
    passed = halved(halved((scores > extent.gate).astype(np.float32))) > 0
    support = resized(dilate(passed.astype(np.float32), 1), grid) > 0.5
    nearby = dilate(resized(dilate(scores, 2), coarsest), 1)
    trust = np.clip(nearby - np.float32(OVERWHELMING - 1), 0, 1)
    total, weights = np.full_like(scores, -1e-20), np.full_like(scores, 1e-20)
    for step, smoothing in enumerate(_smoothings(noise, sizes)):
        size, least, _ = smoothing
        strength = _local_strength(smoothing, support, coarsest)
        strength += (1 - trust) * np.maximum(np.float32(extent.strengths[step]) - strength, 0)
        threshold = resized(np.maximum(strength / 2, least), size.shape)
        # Noise that happens to pass `least` lies about a fifth above it.
        clarity = np.clip(strength - np.float32(1.2) * least, 0, CLEAR) * SMOOTHING_COST**step
        weight = resized(clarity**4, grid)
        total += weight * resized(np.minimum(size / threshold - 1, 1), grid)
        weights += weight
    odds: Float32 = total / weights * np.float32(SLOPE)
    odds[~support | (odds < SETTLED)] = -np.inf
    odds[~sizes.valid] = np.nan
    return odds


def _smoothings(noise: Noise, sizes: Sizes) -> Iterator[_Smoothing]:
    if not noise.slack.ragged:
        # A lone spike has no say: a site counts as far as the bounded window around it agrees.
        window = sizes.windows[0]
        middle, high = noise.site.size_at(0.5), noise.site.size_at(CHANCE)
        backed = window > noise.windows[0].size_at(CHANCE)
        sites = np.where(backed, sizes.sites, np.minimum(sizes.sites, np.float32(high)))
        sites = (sites + smooth(sites[None])[0]) / 2
        # Half smoothed, they scatter less: the more so, the less alike neighbours are.
        scatter = min(np.sqrt(0.25 + 0.75 * np.diag(noise.windows[0].covariance).mean()), 1)
        least = middle / scatter + high - middle
        yield _Smoothing(sites / np.float32(scatter), np.float32(least), window**2 * backed)
    for size, spread in zip(sizes.windows, noise.windows, strict=True):
        yield _Smoothing(size, np.float32(spread.size_at(CHANCE)), np.square(size))


def _local_strength(smoothing: _Smoothing, support: Bools, coarsest: tuple[int, ...]) -> Float32:
    """On the coarsest grid: the weighted geometric mean of the sizes that stand out nearby."""
    size, least, weight = smoothing
    weight = weight * ((size > least) & (resized(support.astype(np.float32), size.shape) > 0.5))
    total, share = (
        blur(resized(each, coarsest), 2)
        for each in (weight * np.log(np.maximum(size, least)), weight)
    )
    return np.exp(total / np.maximum(share, np.float32(1e-12)))
