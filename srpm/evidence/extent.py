"""From distances to each site's log odds: how far a change reaches.

Distances say whether something changed, but their windows overhang it. Three rules draw the
outline, and a site takes the highest odds that any gives it:

- broad: most sites around it are high;
- sharp: it is high itself, in a small window that is far out of control;
- faint: a signed window is out of control, after what the other two found is taken out.

High is relative to held-out frames, to the rest of this frame, and to the change's own strength.
The odds are bounded, so this tempers the likelihood: no site can overrule its neighbours.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from srpm.arrays import Float32
from srpm.evidence.scales import Measurement
from srpm.evidence.site_model import Grid
from srpm.evidence.weighing import Outline
from srpm.kernels.neighbourhood import blur, dilate, erode
from srpm.kernels.pyramid import enlarge, halve, smooth

if TYPE_CHECKING:
    from srpm.evidence.model import CalibratedView

P = dict(
    t=0.8,
    tt=0.6,
    rho=0.4,
    rt=0.1,
    sg=3,
    st=2,
    sp=2,
    lo=0.5,
    hi=0.3,
    ht=0.5,
    gate=1.2,
    k=4,
    cl=2,
    er=1,
    ct=1,
    et=0,
    strict=1.5,
    slope=16.0,
    settle=-4.0,
    bias=0.0,
    sharp=1,
    faint=0,
    pre=0,
    tq=3.0,
)


@dataclass(frozen=True)
class ViewEvidence:
    calibrated: "CalibratedView"
    found: Measurement

    @cached_property
    def amplitude(self) -> Float32:
        """Log of each site's residual over what 1 in 100 in-control sites exceed."""
        energy = self.found.residuals[-1]
        sample = energy.ravel()[:: energy.size // 2000 | 1]
        unrest = np.quantile(np.append(sample[sample > 0], 0), 0.75) / self.calibrated.usual_energy
        high = self.calibrated.high_energy * np.clip(unrest, 1, P["tq"])
        if P["pre"]:
            energy = (energy + smooth(energy[None])[0]) / 2
        return np.log(energy * np.float32(1 / high) + np.float32(0.01)) * np.float32(0.5)

    def scores(self, squares: Float32) -> list[Float32]:
        tails = self.calibrated.tails
        distances = self.found.pyramid.levels(np.sqrt(np.maximum(squares, 0)))
        return [
            np.stack([tails.scores(part, (kind, level)) for kind, part in enumerate(kinds)])
            for level, kinds in enumerate(distances)
        ]


def _enlarged(values: Float32, grid: Grid) -> Float32:
    if values.shape == grid:
        return values
    half = ((grid[0] + 1) // 2, (grid[1] + 1) // 2, (grid[2] + 1) // 2)
    return enlarge(np.ascontiguousarray(_enlarged(values, half))[None], grid)[0]


def _highest(levels: list[Float32]) -> Float32:
    highest = levels[-1]
    for level in levels[-2::-1]:
        highest = np.maximum(level, _enlarged(highest, level.shape))
    return highest


def _halved(values: Float32) -> Float32:
    return halve(values[None])[0]


def outline(views: list[ViewEvidence]) -> Outline:
    grid = views[0].found.pyramid.grid
    half = views[0].found.pyramid.grids[0]
    scores = [view.scores(view.found.squares) for view in views]
    significance = np.maximum.reduce(
        [_enlarged(_highest([level.max(axis=0) for level in levels]), half) for levels in scores]
    )
    strongest = np.maximum.reduce(
        [v.amplitude if v.amplitude.shape == half else _halved(v.amplitude) for v in views]
    )
    strength = _enlarged(blur(dilate(blur(_halved(strongest), P["sp"]), P["k"]), 1), half)
    odds = np.full(grid, -np.inf, np.float32)
    for view, levels in zip(views, scores):
        own = view.amplitude.shape == grid
        t, rho, sg, cl, er, hi = (
            P[k]
            for k in (
                ("t", "rho", "sg", "cl", "er", "hi")
                if own
                else ("tt", "rt", "st", "ct", "et", "ht")
            )
        )
        threshold = _enlarged(
            np.maximum(strength + np.float32(np.log(rho)), np.float32(np.log(t))),
            view.amplitude.shape,
        )
        closed = erode(dilate(view.amplitude, cl), cl + er)
        broad = blur(np.clip(closed - threshold, -P["lo"], hi), sg)
        odds = np.maximum(odds, _enlarged(broad, grid))
        if own and P["sharp"]:
            small = _enlarged(
                _highest([level.max(axis=0) for level in levels[:2]]) - np.float32(P["strict"]),
                grid,
            )
            sharp = view.amplitude - np.maximum(
                np.maximum(threshold, 0), dilate(view.amplitude, 2) - np.float32(0.7)
            )
            sharp = np.where(dilate(broad, 6) > 0, -1, np.minimum(sharp, 4 * small))
            odds = np.maximum(odds, sharp)
    odds = np.minimum(odds, _enlarged(4 * (significance - np.float32(P["gate"])), grid))
    if P["faint"]:
        view = views[0]
        left = view.found.residuals * (dilate(odds, 3) < 0)
        squares = view.calibrated.model.windows.squares(view.found.pyramid.pool(left)[1])
        best = faint = None
        for level, distance in reversed(
            list(enumerate(view.found.pyramid.levels(np.sqrt(squares[:1]))))
        ):
            peak = dilate(distance[0], 2)
            score = view.calibrated.tails.scores(peak, (0, level))
            inside = np.minimum(
                distance[0] / np.maximum(peak, 1e-6) - np.float32(0.55),
                score - np.float32(P["strict"]),
            )
            if best is not None:
                best, faint = _enlarged(best, score.shape), _enlarged(faint, score.shape)
                inside = np.where(score > np.minimum(best, 2 * P["strict"]), inside, faint)
                score = np.maximum(score, best)
            best, faint = score, inside
        odds = np.maximum(odds, _enlarged(2 * faint, grid))
    odds = np.minimum(odds * np.float32(P["slope"]) + np.float32(P["bias"]), 8).astype(np.float32)
    odds[odds < P["settle"]] = -np.inf
    odds[views[0].found.residuals[-1] == 0] = np.nan
    return Outline(odds, _enlarged(significance, grid))
