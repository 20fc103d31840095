"""From the model's result to the numbers that users and charts see."""

import math

import numpy as np

from monitor.analysis import Analysis, ChangedRegion
from monitor.observation import Observation, Reading, Vitals
from monitor.settings import AnalysisSettings, Box
from srpm.evidence.maps import bounds
from srpm.evidence.weighing import Window
from srpm.kernels.components import components
from srpm.published.comparison import PSI_STAR
from srpm.result import Result

LEAST_VALID_SHARE = 0.1
MOST_REGIONS = 200


def unknown(reason: str, observation: Observation, valid_share: float = 0.0) -> Analysis:
    return Analysis("unknown", observation, 0.0, reason, valid_share)


def summarise(
    result: Result, settings: AnalysisSettings, size: tuple[int, ...], vitals: Vitals | None
) -> Analysis:
    """`size` is the reference's in pixels, which the result's own grid may cover more coarsely."""
    if result.valid_share < LEAST_VALID_SHARE:
        reason = f"only {result.valid_share:.0%} of it is valid"
        return unknown(reason, Observation(None, vitals), result.valid_share)
    readings = {
        name: _reading(result, _window(box, size)) for name, box in settings.regions.items()
    }
    p_different = result.probability_above(PSI_STAR)
    observation = Observation(
        Reading(result.psi, result.score, result.weighing.peak.place),
        vitals,
        p_different=p_different,
        regions={name: reading for name, reading in readings.items() if reading},
        places=result.weighing.places,
        light=result.light,
    )
    low, high = result.interval
    return Analysis(
        "scored",
        observation,
        0.0,
        valid_share=result.valid_share,
        psi=result.psi,
        psi_low=low,
        psi_high=high,
        p_different=p_different,
        score=result.score,
        draws=result.draws,
        changed_regions=_changed_regions(result, size) if result.psi else [],
        extras={"inexact_draws": result.inexact_draws} if result.inexact_draws else {},
        change_map=result.sites,
    )


def _window(box: Box, size: tuple[int, ...]) -> Window:
    (left, top, across, down), (height, width) = box, size[-2:]
    return top / height, left / width, (top + down) / height, (left + across) / width


def _reading(result: Result, window: Window) -> Reading | None:
    """None if nothing in the window is valid."""
    rows, columns = result.sites.probability.shape[1:]
    top, left, bottom, right = np.multiply(window, (rows, columns, rows, columns))
    inside = result.sites.probability[
        :, int(top) : int(np.ceil(bottom)), int(left) : int(np.ceil(right))
    ]
    valid = np.count_nonzero(inside >= 0)
    if not valid:
        return None
    peak = result.weighing.peak_in(window)
    return Reading(
        float(np.nansum(inside, dtype=float)) / valid if result.psi else 0.0, peak.score, peak.place
    )


def _changed_regions(result: Result, size: tuple[int, ...]) -> list[ChangedRegion]:
    """The largest first. A volume's boxes are seen from above, and its areas are in voxels."""
    outline, probability = result.weighing.outline, result.sites.probability
    changed = probability > 0.5
    if outline is None or not (box := bounds(changed)):
        return []
    counts, edges, strengths = components(changed[box], outline.scores[box])
    edges += [box[1].start, box[1].start, box[2].start, box[2].start]
    pixels_per_site = math.prod(size) / probability.size
    largest = np.argsort(-counts, kind="stable")[:MOST_REGIONS]
    regions = zip(*(each[largest].tolist() for each in (edges, counts, strengths)), strict=True)
    return [
        ChangedRegion(_box_in_frame(result, sides, size), round(count * pixels_per_site), strength)
        for sides, count, strength in regions
    ]


def _box_in_frame(result: Result, sides: list[int], size: tuple[int, ...]) -> Box:
    (rows, columns), (height, width) = result.sites.probability.shape[1:], size[-2:]
    (turn, shift), middle = result.sites.motion, complex(columns, rows) / 2
    corners = [
        turn * (complex(x, y) - middle) + shift + middle for x in sides[2:] for y in sides[:2]
    ]
    left, right = _span([corner.real for corner in corners], width, columns)
    top, bottom = _span([corner.imag for corner in corners], height, rows)
    return left, top, right - left, bottom - top


def _span(places: list[float], pixels: int, sites: int) -> list[int]:
    return [min(max(round(end * pixels / sites), 0), pixels) for end in (min(places), max(places))]
