"""Evidence from a baseline long enough to say how each site varies."""

from dataclasses import dataclass
from functools import partial
from math import ceil, floor

import numpy as np

from srpm.arrays import Array, Float32
from srpm.evidence.calibrated import CalibratedView, Sight
from srpm.evidence.maps import level_of
from srpm.evidence.outline import Gates, outline
from srpm.evidence.scales import Measurement
from srpm.evidence.tails import reported
from srpm.evidence.weighing import Peak, Weighing, Window
from srpm.kernels.jit import brief

MOST_PLACES = 24  # Cells along the longer side.


@dataclass(frozen=True)
class BaselineEvidence:
    """The first view is the frame's own channels."""

    views: list[CalibratedView]
    gates: Gates

    def weigh(self, planes: Float32) -> Weighing:
        sights = [view.see(planes) for view in self.views]
        peak, own = _peak(sights), sights[0].found
        opened = outline(sights, self.gates) if peak.score > self.gates.opening else None
        return Weighing(peak, opened, own.energy, _places(own), partial(_peak_in, sights))


def _peak(sights: list[Sight]) -> Peak:
    best = max(sights, key=lambda sight: sight.top)
    score, kind, level = best.top
    squares = level_of(best.found.squares[kind], best.found.pyramid.grids, level)
    return Peak(float(reported(score)), _place(squares, (0, 0), squares.shape[1:]))


def _peak_in(sights: list[Sight], window: Window) -> Peak:
    """Over the windows whose middle cell lies inside, and the finest that touch it."""
    best, where = -np.inf, None
    for sight in sights:
        grids = sight.found.pyramid.grids
        for level in range(len(grids)):
            scores = level_of(sight.scores, grids, level)
            size = scores.shape[1:]
            first, last = (ceil, floor) if level else (floor, ceil)
            top, left = (
                first(share * cells) for share, cells in zip(window[:2], size, strict=True)
            )
            bottom, right = (
                last(share * cells) for share, cells in zip(window[2:], size, strict=True)
            )
            part = scores[:, top:bottom, left:right]
            if part.size and (score := part.max()) > best:
                best, where = score, (part, (top, left), size)
    assert where is not None
    return Peak(float(reported(best)), _place(*where))


def _place(part: Float32, corner: tuple[int, int], size: tuple[int, ...]) -> tuple[float, float]:
    row, column = divmod(int(part.argmax()) % part[0].size, part.shape[2])
    return (corner[0] + row + 0.5) / size[0], (corner[1] + column + 0.5) / size[1]


def _places(found: Measurement) -> Float32:
    pyramid = found.pyramid
    return _seen_from_above(found.cells, pyramid.shapes, pyramid.first_level_within(MOST_PLACES))


@brief
def _seen_from_above(cells: Float32, grids: Array, level: int) -> Float32:
    """The signed means of one level, averaged over depth. NaN where nothing is valid."""
    energy = level_of(cells[-1], grids, level)
    depth, rows, columns = energy.shape
    places = np.empty((len(cells) - 1, rows, columns), np.float32)
    for channel in range(len(places)):
        means = level_of(cells[channel], grids, level)
        for y in range(rows):
            for x in range(columns):
                total = seen = 0.0
                for z in range(depth):
                    total, seen = total + means[z, y, x], seen + energy[z, y, x]
                places[channel, y, x] = total / depth if seen > 0 else np.nan
    return places
