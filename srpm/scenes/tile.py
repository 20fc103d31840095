"""One tile of a scene against its ground. It needs no reference, so it can be done anywhere."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from srpm.areas import Opening, failing_areas
from srpm.arrays import Array, Bools, Float32, Window
from srpm.clusters.predictive import Clusters
from srpm.comparison import Comparison, Criteria, compare_frame
from srpm.evidence import Evidence
from srpm.filters import dilate, valid_blur
from srpm.kernels.residuals import CELL
from srpm.preprocess.preprocessor import Frame
from srpm.runlength import Runs
from srpm.sampler import Areas
from srpm.scenes.conditions import SceneConditions
from srpm.scenes.cover import labels_of, places_of
from srpm.scenes.direction import Greenness, signed_magnitudes
from srpm.scenes.findings import Findings
from srpm.scenes.normalisation import is_veil
from srpm.scenes.outline import FINE, amplitudes_of
from srpm.scenes.regression import predicted
from srpm.scenes.scaling import Pair
from srpm.tiling import relative
from srpm.variants import Variant

NEAR_ODDS = -2.0  # The log odds from which a site in the other direction is taken away.
GATE = 0.5  # Around a failing cell, those that score this much are opened to the sampler.
VEIL_MARGIN = 2  # In sites: a veil thins out beyond its outline.


def pair_of(
    planes: Float32, ground: Array, places: Float32, mapping: Array, cover: Clusters
) -> Pair:
    ground = ground.astype(np.float32, copy=False)
    return Pair(
        predicted(mapping, ground[:-1]), planes, ground[-1], labels_of(cover, places, ground[:-1])
    )


class TileResult(NamedTuple):
    comparison: Comparison  # Its `sites` are probabilities.
    scores: Float32  # Of its cells.
    findings: Findings


@dataclass(frozen=True)
class TileJob:
    window: Window
    outer: Window  # With the halo, which `planes` and `ground` cover.
    planes: Float32
    ground: Array
    cover: Clusters
    variants: tuple[Variant, ...]
    conditions: SceneConditions
    criteria: Criteria  # With its limit.
    binning: int
    screens_veils: bool
    greenness: Greenness | None
    unit: float  # Of the planes, in that of magnitudes.

    def __call__(self) -> TileResult:
        conditions, limit = self.conditions, self.criteria.limit
        core = relative(self.window, self.outer)
        assert limit is not None
        pair = pair_of(self.planes, self.ground, places_of(self.outer), conditions.map, self.cover)
        if self.variants:
            pair = pair._replace(observed=pair.observed.copy())
        for variant in self.variants:
            variant.remove(pair.observed, pair.expected, self.outer)
        residuals = conditions.scaling.residuals(pair)
        steps = valid_blur(pair.observed - pair.expected, 1.0)
        magnitudes = signed_magnitudes(steps, pair.expected, self.greenness) * np.float32(self.unit)
        amplitudes = amplitudes_of(conditions.noise.whitened(residuals))
        odds = conditions.outline.log_odds(amplitudes, pair)
        veiled = np.zeros(odds.shape, bool)
        if self.screens_veils and (veiled := (odds > 0) & is_veil(steps)).any():
            residuals[:, dilate(veiled.view(np.uint8), VEIL_MARGIN) > 0] = np.nan
        if sign := self.criteria.sign:
            # Only what stands out is taken away. Half of the noise would leave the rest a change.
            opposite = sign * magnitudes <= 0
            around = dilate((opposite & (odds > NEAR_ODDS)).view(np.uint8), VEIL_MARGIN) > 0
            residuals *= ~(around & (opposite | (odds < 0)))
            odds[opposite] = -np.inf
        model, opener = conditions.noise.model(odds.shape), partial(_open, odds)
        found = compare_frame(
            model, Frame(residuals), limit, self.criteria, self.binning, core, opener
        )
        sites = np.where(found.sites, 0, np.nan) if found.sites.dtype == bool else found.sites
        scores = found.evidence.highest[:, *cells_of(core)]
        corner = [span.start for span in self.window]
        if sign and not (sites > 0.5).any():  # What fails here lies in the other direction.
            sites, scores = 0 * sites, np.minimum(scores, np.float32(limit * (1 - 1e-6)))
            found = replace(found, movers=0 * found.movers)
        own = magnitudes[0][core]
        findings = Findings(
            Runs.of(sites[0] >= 0, *corner),
            _described(sites[0] > 0.5, own, scores[0], corner),
            _described(veiled[0][core], own, scores[0], corner),
        )
        rest = replace(found, sites=sites.astype(np.float16), places=None)
        return TileResult(replace(rest, evidence=Evidence([], model.scale)), scores, findings)


def cells_of(window: Window) -> list[slice]:
    return [slice(span.start // CELL, -(-span.stop // CELL)) for span in window]


def _open(odds: Float32, evidence: Evidence, limit: float, valid: Bools) -> Opening:
    cells = failing_areas(evidence.highest, limit, GATE)
    opened = cells.repeat(CELL, 1).repeat(CELL, 2)[:, : odds.shape[1], : odds.shape[2]]
    odds = np.where(valid, np.where(opened, odds, np.float32(-np.inf)), np.float32(np.nan))
    return Opening(Areas.settled(odds), FINE, [])


def _described(marked: Bools, magnitudes: Float32, scores: Float32, corner: list[int]) -> Runs:
    """Runs of one sign each, with the values of `Findings.changed`."""
    if not marked.any():
        return Runs.none(2)
    runs = Runs.joined(
        [Runs.of(marked & side, *corner) for side in (magnitudes > 0, magnitudes <= 0)]
    )
    (rows, columns), firsts = runs.sites(*corner), runs.lengths.cumsum() - runs.lengths
    labels, peaks = runs.labels(), np.zeros(len(runs))
    np.maximum.at(peaks, labels, np.maximum.reduceat(scores[rows // CELL, columns // CELL], firsts))
    means = np.add.reduceat(magnitudes[rows, columns], firsts) / runs.lengths
    return runs.carrying(means, peaks[labels])
