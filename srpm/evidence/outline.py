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
from functools import reduce
from math import log
from typing import NamedTuple

import numpy as np

from srpm.arrays import Bools, Float32
from srpm.evidence.calibrated import Sight
from srpm.evidence.faint import HALF, OUTSIDE, faint
from srpm.evidence.maps import bounds, halved, halved_by_most, resized, widened
from srpm.evidence.scales import SIGNED
from srpm.evidence.tails import reported
from srpm.evidence.weighing import Outline
from srpm.kernels.jit import kernel
from srpm.kernels.neighbourhood import blur, close, dilate, grow
from srpm.lattice import Grid

# A site whose log odds are below the second is settled without the sampler.
ODDS_PER_MARGIN, SETTLED, MOST_ODDS = np.float32(16), np.float32(-4), np.float32(8)
RAISED, STRONG, LOG_HALF = np.log(np.array([0.4, 1.5, HALF], np.float32))
OPEN = SETTLED / ODDS_PER_MARGIN  # Lower margins are all alike, and need not be worked out.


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
    scores = reduce(np.maximum, [resized(sight.highest_scores(), half) for sight in sights])
    gate = 4 * (scores - np.float32(gates.opening))
    certain = np.float32(gates.certain)
    amplitudes = [resized(sight.amplitude, half) for sight in sights]
    fine = _broad_where_high(own.amplitude, amplitudes[0], CHANNEL_VOTE)
    np.minimum(fine, resized(gate, grid), out=fine)

    # Texture reaches past an edge, so it counts only where the channels are raised too.
    level = blur(amplitudes[0], 1)
    either = reduce(np.maximum, amplitudes)
    coarse = _broad(either, _needed(either, half, WIDE_VOTE), WIDE_VOTE)
    for amplitude in amplitudes[1:]:
        coarse = np.maximum(coarse, _broad_where_high(amplitude, amplitude, TEXTURE_VOTE))
    coarse = np.minimum(np.minimum(coarse, gate), level - RAISED)

    crowded = grow(halved(fine) > 0, 5)
    for sight in sights:
        if sight.amplitude.shape == grid:
            _add_sharp(fine, sight, crowded, certain)

    found = (halved_by_most(fine) > 0) | (coarse > 0)
    strong = found & grow(level > STRONG, 1)
    coarse = np.maximum(coarse, faint(own, SIGNED, strong, certain))
    if not found.any() and coarse.max() <= 0:
        # Whatever raised the score is to be shown, though only texture or energy saw it.
        best = max(sights, key=lambda sight: sight.top)
        nothing = np.zeros(best.found.pyramid.grids[0], bool)
        coarse = resized(faint(best, best.top.kind, nothing, certain), half)

    _to_log_odds(fine.ravel(), resized(coarse, grid).ravel(), own.found.energy.ravel())
    _report(scores.ravel())
    return Outline(fine, resized(scores, grid))


def _needed(at_half_size: Float32, grid: Grid, vote: Vote) -> Float32:
    """A cell must pass the noise and half of the change nearby, which leaves out its halo."""
    change = blur(dilate(blur(halved(at_half_size), 2), 3), 1)
    _to_needed(change.ravel(), log(vote.least), log(vote.most))
    return resized(change, grid)


def _broad(amplitude: Float32, needed: Float32, vote: Vote) -> Float32:
    votes = close(amplitude, vote.fill, vote.trim)
    _to_votes(votes.ravel(), needed.ravel(), np.float32(vote.majority))
    return blur(votes, vote.reach)


def _broad_where_high(amplitude: Float32, at_half_size: Float32, vote: Vote) -> Float32:
    """`_broad`, worked out only near the cells whose vote could open a site."""
    margins = np.full_like(amplitude, OUTSIDE)
    high = amplitude > log(vote.least) + vote.majority + OPEN
    if box := bounds(close(high, vote.fill, vote.trim)):
        swayed = widened(box, 2 * vote.reach)
        read = widened(swayed, 2 * vote.reach + 2 * vote.fill + vote.trim)
        needed = _needed(at_half_size, amplitude.shape, vote)
        needed[read] = _broad(amplitude[read], needed[read], vote)
        margins[swayed] = needed[swayed]
    return margins


def _add_sharp(margins: Float32, sight: Sight, crowded: Bools, certain: np.float32) -> None:
    support = 4 * (sight.highest_scores(2) - certain)
    np.copyto(support, OUTSIDE, where=crowded)
    if support.max() <= 0:
        return
    support = resized(support, margins.shape)
    if box := bounds(support > OPEN):
        box = widened(box, 2)
        amplitude = sight.amplitude[box]
        needed = np.maximum(dilate(amplitude, 2) + LOG_HALF, STRONG)
        np.maximum(margins[box], np.minimum(amplitude - needed, support[box]), out=margins[box])


@kernel
def _to_needed(change: Float32, least: float, most: float) -> None:
    for i in range(change.size):
        beyond = np.float32(change[i] > np.float32(most))
        change[i] = max(change[i] + LOG_HALF, np.float32(least)) + beyond


@kernel
def _to_votes(amplitude: Float32, needed: Float32, majority: np.float32) -> None:
    for i in range(amplitude.size):
        amplitude[i] = (
            min(max(amplitude[i] - needed[i], np.float32(-1)), np.float32(0.5)) - majority
        )


@kernel
def _to_log_odds(fine: Float32, coarse: Float32, energy: Float32) -> None:
    for i in range(fine.size):
        odds = min(ODDS_PER_MARGIN * max(fine[i], coarse[i]), MOST_ODDS)
        odds = odds if odds >= SETTLED else np.float32(-np.inf)
        fine[i] = odds if energy[i] > 0 else np.float32(np.nan)


@kernel
def _report(scores: Float32) -> None:
    for i in range(scores.size):
        scores[i] = reported(scores[i])
