"""A view with its calibration, and what it sees in one frame."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from srpm.arrays import Array, Float32
from srpm.evidence.maps import highest
from srpm.evidence.scales import ENERGY, SIGNED, Measurement, ViewModel
from srpm.evidence.tails import Tails
from srpm.evidence.views import View
from srpm.kernels.elementary import log
from srpm.kernels.jit import brief, kernel
from srpm.kernels.lanes import LANES, maximum, root
from srpm.kernels.runs import read, read_ahead, write


class Top(NamedTuple):
    """The highest score, and the kind of distance and the level that give it."""

    score: float
    kind: int
    level: int


@dataclass(frozen=True)
class CalibratedView:
    view: View
    model: ViewModel
    tails: Tails
    high_energy: float  # What 1 site in 100 exceeds on held-out frames.

    def see(self, planes: Float32) -> "Sight":
        found = self.model.measure(self.view.look(planes))
        return Sight(self, found, Top(*_top(found.peaks, self.tails.lines)))


@dataclass(frozen=True)
class Sight:
    calibrated: CalibratedView
    found: Measurement
    top: Top

    @cached_property
    def amplitude(self) -> Float32:
        """The logarithm of each site's residual over a high one."""
        return _log_amplitude(self.found.energy, self.calibrated.high_energy)

    @cached_property
    def scores(self) -> Float32:
        """Every window's, with the levels end to end: the higher of its two kinds."""
        return _scores(self.found.squares, self.found.pyramid.ends, self.calibrated.tails.lines)

    def highest_scores(self, levels: int | None = None) -> Float32:
        """At half size, over the finest `levels` or all."""
        return highest(self.scores, self.found.pyramid.shapes[:levels])


@brief
def _top(peaks: Float32, lines: Float32) -> tuple[float, int, int]:
    top = -np.inf, 0, 0
    for kind, level in np.ndindex(peaks.shape):
        score = np.float64(lines[kind, level, 0] + lines[kind, level, 1] * peaks[kind, level])
        if score > top[0]:
            top = score, kind, level
    return top


@kernel
def _log_amplitude(energy: Float32, high: float) -> Float32:
    amplitude = np.empty_like(energy)
    for at in range(0, energy.size, LANES):
        relative = read_ahead(energy, at, energy.size - at) * (1 / high) + 0.01
        write(amplitude, at, energy.size - at, 0.5 * log(relative))
    return amplitude


@kernel
def _scores(squares: Float32, ends: Array, lines: Float32) -> Float32:
    scores, start = np.empty(ends[-1], np.float32), 0
    for level, end in enumerate(ends):
        for at in range(start, end, LANES):
            signed = root(read(squares[SIGNED], at, end - at))
            energy = maximum(read(squares[ENERGY], at, end - at), 0.0)
            signed = lines[SIGNED, level, 0] + lines[SIGNED, level, 1] * signed
            energy = lines[ENERGY, level, 0] + lines[ENERGY, level, 1] * energy
            write(scores, at, end - at, maximum(signed, energy))
        start = end
    return scores
