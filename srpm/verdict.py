"""A frame's p-value: where its score lies among those of held-out good frames."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from srpm.arrays import Bools, Float64
from srpm.evidence import STEP
from srpm.options import FRAMES_PER_FALSE_REJECT

TAIL_SHARE = 0.25
# The tail's mean excess has a prior of STEP, with the weight of this many frames.
PRIOR_FRAMES = 3
# Tukey's fences, in interquartile ranges above the upper quartile. A frame beyond the first sets
# no limit, and one beyond the second is not learned from.
FAR_OUT, GROSS = 4.0, 8.0
MOST_OUTLIERS = 0.1  # More frames than this share are the stream's own variety.


def fence_of(scores: Float64, ranges: float) -> float:
    low, high = np.quantile(scores, [0.25, 0.75], method="higher")
    return float(high + ranges * max(high - low, STEP))


def outliers(scores: Float64, ranges: float) -> Bools:
    """At most the highest `MOST_OUTLIERS` of them."""
    top = np.quantile(scores, 1 - MOST_OUTLIERS, method="higher")
    return np.asarray(scores > max(fence_of(scores, ranges), top))


class _Tail(NamedTuple):
    start: float
    share: float
    frames: float
    total: float  # Of the excesses.


@dataclass(frozen=True)
class GoodScores:
    """Ranks give the p-value up to the upper quartile. Above it, a rank would rest on a frame or
    two, so the excesses get an exponential tail, whose posterior predictive is Lomax's."""

    scores: Float64  # Held out, in ascending order.
    margin: float = 1.0  # By which later good frames may score higher.

    @classmethod
    def with_limit(cls, limit: float) -> "GoodScores":
        """Without held-out frames: the prior's tail, placed to give this limit by default."""
        return cls(np.array([limit - cls(np.zeros(1)).limit(FRAMES_PER_FALSE_REJECT)]))

    def p_value(self, score: float) -> float:
        score, tail = score / self.margin, self._tail
        if score > tail.start:
            return float(tail.share * (1 + (score - tail.start) / tail.total) ** -tail.frames)
        above = len(self.scores) - bisect_left(self.scores, score)
        return (above + 1) / (len(self.scores) + 1)

    def limit(self, frames_per_false_reject: float) -> float:
        """The score above which the p-value is under one in so many."""
        tail = self._tail
        growth = max(tail.share * frames_per_false_reject, 1) ** (1 / tail.frames)
        return float(self.margin * (tail.start + tail.total * (growth - 1)))

    @cached_property
    def _tail(self) -> _Tail:
        count = int(TAIL_SHARE * len(self.scores))
        start = float(self.scores[-count - 1])
        total = float(np.maximum(self.scores - start, 0).sum()) + PRIOR_FRAMES * STEP
        return _Tail(start, (count + 1) / (len(self.scores) + 1), count + PRIOR_FRAMES, total)
