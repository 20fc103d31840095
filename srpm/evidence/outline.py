"""From scores to each site's log odds of a move: how far a change reaches.

Scores say whether something changed, but their windows overhang it. Three rules draw its outline,
each as a margin that is positive inside, and a site takes the widest margin that any gives it:

- broad: most sites around it are high, where the windows over it are out of control;
- sharp: it is very high itself, in a small window that is far out of control;
- faint: it lies within half the peak of a signed mean, at the scale where that scores best.

The odds are bounded, which tempers the likelihood: a site cannot overrule all its neighbours.
Amplitudes are logarithms, relative to what 1 in-control site in 100 exceeds.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from srpm.arrays import Bools, Float32
from srpm.evidence.calibrated import Sight
from srpm.evidence.maps import halved, highest, resized
from srpm.evidence.tails import reported
from srpm.evidence.weighing import Outline
from srpm.kernels.neighbourhood import blur, dilate, erode

# A site whose log odds are below the second is settled without the sampler.
ODDS_PER_MARGIN, SETTLED, MOST_ODDS = np.float32(16), np.float32(-4), np.float32(8)
RAISED, STRONG = np.log(np.array([0.4, 1.5], np.float32))
HALF = np.float32(0.5)  # A blurred edge lies where it reaches this share of its height.
OUTSIDE = np.float32(-1)


class Vote(NamedTuple):
    """One use of the broad rule. Lengths are in cells of the map that votes."""

    least: float  # The amplitude from which a cell votes for a move.
    fill: int  # Gaps this narrow between high cells count as high.
    trim: int  # Taken off the edge, which the lens has blurred.
    reach: int
    majority: float  # The mean vote needed. Votes run from −1 to ½.
    most: float = np.inf  # Near a change stronger than this, a finer vote knows better.


CHANNEL_VOTE = Vote(least=1.25, fill=2, trim=1, reach=2, majority=0.2)
TEXTURE_VOTE = Vote(least=1.5, fill=5, trim=0, reach=1, majority=0.3)
WIDE_VOTE = Vote(least=0.7, fill=1, trim=1, reach=4, majority=0.1, most=2.5)


@dataclass(frozen=True)
class Gates:
    """The scores from which sites open."""

    opening: float  # Below this, every site plainly stays.
    certain: float  # For the rules that ask no support from the sites.

    @classmethod
    def of(cls, frames: int, wander: float) -> "Gates":
        """Good frames score higher after a short baseline, and in a scene that wanders."""
        return cls(1 + 0.25 * wander, (1.5 + min(20 / frames, 1)) * wander)


def outline(sights: list[Sight], gates: Gates) -> Outline:
    """The first sight is of the frame's own channels. Much of the work is at half size."""
    own = sights[0]
    grid, half = own.found.pyramid.grid, own.found.pyramid.grids[0]
    scores = np.maximum.reduce([resized(highest(sight.scores), half) for sight in sights])
    gate = 4 * (scores - np.float32(gates.opening))
    certain = np.float32(gates.certain)
    amplitudes = [resized(sight.amplitude, half) for sight in sights]
    fine = _broad(own.amplitude, amplitudes[0], CHANNEL_VOTE)
    np.minimum(fine, resized(gate, grid), out=fine)

    # Texture reaches past an edge, so it counts only where the channels are raised too.
    level = blur(amplitudes[0], 1)
    either = np.maximum.reduce(amplitudes)
    coarse = _broad(either, either, WIDE_VOTE)
    for amplitude in amplitudes[1:]:
        coarse = np.maximum(coarse, _broad(amplitude, amplitude, TEXTURE_VOTE))
    coarse = np.minimum(np.minimum(coarse, gate), level - RAISED)

    alone = dilate(halved(fine), 5) <= 0
    for sight in sights:
        if sight.amplitude.shape == grid:
            fine = _with_sharp(fine, sight, alone, certain)

    found = np.maximum(_halved_by_most(fine), coarse)
    strong = np.minimum(found, dilate(level, 1) - STRONG)
    coarse = np.maximum(coarse, _faint(own, 0, strong, certain))
    if max(found.max(), coarse.max()) <= 0:
        # Whatever raised the score is to be shown, though only texture or energy saw it.
        best = max(sights, key=lambda sight: sight.peak_scores.max())
        kind = int(best.peak_scores.max(axis=1).argmax())
        coarse = resized(_faint(best, kind, np.zeros_like(best.scores[0]), certain), half)

    odds = np.minimum(ODDS_PER_MARGIN * np.maximum(fine, resized(coarse, grid)), MOST_ODDS)
    odds = np.where(odds < SETTLED, np.float32(-np.inf), odds)
    odds[own.found.residuals[-1] == 0] = np.nan
    return Outline(odds, resized(reported(scores), grid))


def _halved_by_most(values: Float32) -> Float32:
    return np.ascontiguousarray(dilate(values, 1)[::2, ::2, ::2])


def _broad(amplitude: Float32, at_half_size: Float32, vote: Vote) -> Float32:
    """A cell must pass the noise and half of the change nearby, which leaves out its halo."""
    change = blur(dilate(blur(halved(at_half_size), 2), 3), 1)
    needed = np.maximum(change + np.log(HALF), np.log(np.float32(vote.least)))
    needed += change > np.log(vote.most)
    if vote.fill:
        amplitude = erode(dilate(amplitude, vote.fill), vote.fill + vote.trim)
    votes = amplitude - resized(needed, amplitude.shape)
    return blur(np.clip(votes, -1, 0.5, out=votes), vote.reach) - np.float32(vote.majority)


def _with_sharp(margin: Float32, sight: Sight, allowed: Bools, certain: np.float32) -> Float32:
    support = 4 * (highest(sight.scores[:2]) - certain)
    support = np.where(allowed, support, OUTSIDE)
    if support.max() <= 0:
        return margin
    needed = np.maximum(dilate(sight.amplitude, 2) + np.log(HALF), STRONG)
    sharp: Float32 = np.minimum(sight.amplitude - needed, resized(support, margin.shape))
    return np.maximum(margin, sharp)


def _faint(sight: Sight, kind: int, explained: Float32, certain: np.float32) -> Float32:
    """A window near an `explained` site, or near a finer window that scores more, overhangs it."""
    tails = sight.calibrated.tails
    rival = np.where(explained > 0, np.float32(np.inf), np.float32(0))
    margins = []
    for level, distances in enumerate(each[kind] for each in sight.distances):
        rival = _halved_by_most(rival) if level else rival
        margins.append(np.full_like(distances, OUTSIDE))
        if sight.peak_scores[kind, level] <= certain:
            continue
        scores, rivals = tails.scores(distances, (kind, level)), dilate(rival, 2)
        if np.any(scores > np.maximum(rivals, certain)):
            peak = dilate(distances, 2)
            best = tails.scores(peak, (kind, level))
            inside = np.minimum(distances / (peak + np.float32(1e-6)) - HALF, best - certain)
            np.copyto(margins[-1], 2 * inside, where=best > rivals)
            rival = np.maximum(rival, scores)
    return highest(margins)
