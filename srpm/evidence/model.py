"""Evidence from a baseline long enough to say how each site varies."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from srpm.arrays import Float32
from srpm.evidence.extent import ViewEvidence, outline
from srpm.evidence.scales import Measurement, ViewModel
from srpm.evidence.tails import Tails
from srpm.evidence.views import Channels, Gradients, Grain
from srpm.evidence.weighing import Peak, Weighing, Window

# The score from which a frame's sites are opened to the sampler.
OPENING_SCORE = 1.2
MOST_PLACES = 24  # Cells along the longer side.


@dataclass(frozen=True)
class CalibratedView:
    view: Channels | Gradients | Grain
    model: ViewModel
    tails: Tails
    # Of a site's energy on held-out frames: the upper quartile and the 99th percentile.
    usual_energy: float
    high_energy: float


@dataclass(frozen=True)
class BaselineEvidence:
    """The first view is the frame's own channels."""

    views: list[CalibratedView]

    def weigh(self, planes: Float32) -> Weighing:
        measured = [each.model.measure(each.view.look(planes)) for each in self.views]
        peak = self._peak(measured)
        odds = None
        if peak.score > OPENING_SCORE:
            odds = outline(
                [
                    ViewEvidence(each, found)
                    for each, found in zip(self.views, measured, strict=True)
                ]
            )
        first = measured[0]
        return Weighing(
            peak, odds, first.residuals[-1], _places(first), partial(self._peak_in, measured)
        )

    def _peak(self, measured: list[Measurement]) -> Peak:
        scores = [
            each.tails.scores(found.peaks) for each, found in zip(self.views, measured, strict=True)
        ]
        best = max(range(len(scores)), key=lambda index: scores[index].max())
        kind, level = divmod(int(scores[best].argmax()), scores[best].shape[1])
        squares = measured[best].pyramid.levels(measured[best].squares)[level][kind]
        return Peak(float(scores[best][kind, level]), _place(squares, (0, 0), squares.shape[1:]))

    def _peak_in(self, measured: list[Measurement], window: Window) -> Peak:
        """Over the windows whose middle cell lies inside, and the finest that touch it."""
        peaks = []
        for each, found in zip(self.views, measured, strict=True):
            for level, squares in enumerate(found.pyramid.levels(found.squares)):
                rows, columns = squares.shape[2:]
                edges = np.multiply(window, (rows, columns, rows, columns))
                inward = np.array([1, 1, -1, -1]) * (1 if level else -1)
                top, left, bottom, right = (np.ceil(edges * inward) * inward).astype(int)
                for kind, part in enumerate(squares[:, :, top:bottom, left:right]):
                    if part.size:
                        score = each.tails.scores(np.sqrt(part.max(initial=0)), (kind, level))
                        peaks.append(Peak(float(score), _place(part, (top, left), (rows, columns))))
        return max(peaks, key=lambda peak: peak.score)


def _place(part: Float32, corner: tuple[int, int], size: tuple[int, ...]) -> tuple[float, float]:
    row, column = divmod(int(part.argmax()) % part[0].size, part.shape[2])
    return float((corner[0] + row + 0.5) / size[0]), float((corner[1] + column + 0.5) / size[1])


def _places(found: Measurement) -> Float32:
    cells = next(
        part for part in found.pyramid.levels(found.cells) if max(part.shape[1:]) <= MOST_PLACES
    )
    flat = cells.mean(axis=1) if cells.shape[1] > 1 else cells[:, 0]
    return np.where(flat[-1] > 0, flat[:-1], np.float32(np.nan))
