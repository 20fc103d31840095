"""A view with its calibration, and what it sees in one frame."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from srpm.arrays import Float32
from srpm.evidence.scales import Measurement, ViewModel, to_distances
from srpm.evidence.tails import Tails
from srpm.evidence.views import View


@dataclass(frozen=True)
class CalibratedView:
    view: View
    model: ViewModel
    tails: Tails
    high_energy: float  # What 1 site in 100 exceeds on held-out frames.

    def see(self, planes: Float32) -> "Sight":
        found = self.model.measure(self.view.look(planes))
        return Sight(self, found, self.tails.scores(found.peaks))

    @cached_property
    def score_lines(self) -> tuple[Float32, Float32]:
        """For every window, the score at distance 0 and its rise for each unit of distance."""
        at_zero = self.tails.scores(np.zeros_like(self.tails.quartile))
        slope = self.tails.scores(np.ones_like(at_zero)) - at_zero
        cells = np.diff(self.model.pyramid.ends, prepend=0)
        return np.repeat(at_zero, cells, axis=1), np.repeat(slope, cells, axis=1)


@dataclass(frozen=True)
class Sight:
    calibrated: CalibratedView
    found: Measurement
    peak_scores: Float32  # (kinds, levels)

    @cached_property
    def amplitude(self) -> Float32:
        """The logarithm of each site's residual over a high one."""
        scaled: Float32 = self.found.residuals[-1] * np.float32(1 / self.calibrated.high_energy)
        scaled += np.float32(0.01)
        np.log(scaled, out=scaled)
        scaled *= np.float32(0.5)
        return scaled

    @cached_property
    def _distances(self) -> Float32:
        return to_distances(np.fmax(self.found.squares, np.float32(0)))

    @cached_property
    def distances(self) -> list[Float32]:
        """For each level, (kinds, *grid)."""
        return self.found.pyramid.levels(self._distances)

    @cached_property
    def scores(self) -> list[Float32]:
        """For each level, every window's score: the higher of its two kinds."""
        at_zero, slope = self.calibrated.score_lines
        scores = np.maximum(*(at_zero + slope * self._distances))
        return [level[0] for level in self.found.pyramid.levels(scores[None])]
