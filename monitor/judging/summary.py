"""From the model's result to the numbers that users and charts see."""

import math

import numpy as np

from monitor.analysis import Analysis, ChangedRegion
from monitor.observation import Observation, Reading, Spot, Vitals
from monitor.settings import AnalysisSettings, Box
from srpm import evidence
from srpm.kernels.components import components
from srpm.published.comparison import PSI_STAR
from srpm.result import Change, Result

MOST_REGIONS = 200


def unknown(reason: str, observation: Observation, valid_share: float = 0.0) -> Analysis:
    return Analysis("unknown", observation, 0.0, reason, valid_share)


def summarise(result: Result, settings: AnalysisSettings, vitals: Vitals | None) -> Analysis:
    size = result.sites.geometry.shape
    if result.verdict == "unknown":
        reason = f"only {result.valid_share:.0%} of it is valid"
        return unknown(reason, Observation(None), result.valid_share)
    readings = {
        name: _reading(result, _window(box, size)) for name, box in settings.regions.items()
    }
    p_different = result.probability_above(PSI_STAR)
    observation = Observation(
        Reading(result.psi, result.score, result.evidence.peak().place),
        vitals,
        p_different=p_different,
        regions={name: reading for name, reading in readings.items() if reading},
        places=result.places,
        light=result.light,
        spots=tuple(_spot(result, change, settings, size) for change in result.changes),
    )
    low, high = result.interval
    return Analysis(
        "scored",
        observation,
        0.0,
        verdict=result.verdict,
        p_value=result.p_value,
        limit=result.limit,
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


def _window(box: Box, size: tuple[int, ...]) -> evidence.Box:
    (left, top, across, down), (height, width) = box, size[-2:]
    return top / height, left / width, (top + down) / height, (left + across) / width


def _spot(
    result: Result, change: Change, settings: AnalysisSettings, size: tuple[int, ...]
) -> Spot:
    """Its box is on the frame, and named regions are on the reference."""
    top, left, bottom, right = change.box
    windows = {name: _window(box, size) for name, box in settings.regions.items()}
    regions = tuple(
        name
        for name, window in windows.items()
        if top < window[2] and left < window[3] and bottom > window[0] and right > window[1]
    )
    (rows, columns), (height, width) = result.sites.geometry.grid[1:], size[-2:]
    sides = [top * rows, bottom * rows, left * columns, right * columns]
    x, y, across, down = _box_in_frame(result, sides, size)
    box = x / width, y / height, (x + across) / width, (y + down) / height
    return Spot(box, change.score, regions)


def _reading(result: Result, window: evidence.Box) -> Reading | None:
    """None if nothing in the window is valid."""
    probability = result.sites.probability
    rows, columns = probability.shape[1:]
    top, left, bottom, right = np.multiply(window, (rows, columns, rows, columns))
    inside = probability[:, int(top) : int(np.ceil(bottom)), int(left) : int(np.ceil(right))]
    valid = np.count_nonzero(inside >= 0)
    if not valid:
        return None
    peak = result.evidence.peak(window)
    return Reading(
        float(np.nansum(inside, dtype=float)) / valid if result.psi else 0.0, peak.score, peak.place
    )


def _changed_regions(result: Result, size: tuple[int, ...]) -> list[ChangedRegion]:
    """The largest first. A volume's boxes are seen from above, and its areas are in voxels."""
    probability, scores = result.sites.probability, result.evidence.highest
    counts, edges = components(probability > 0.5)
    largest = np.argsort(-counts, kind="stable")[:MOST_REGIONS]
    pixels_per_site = math.prod(size) / probability.size
    cells = edges[largest] * np.repeat(np.divide(scores.shape[1:], probability.shape[1:]), 2)
    return [
        ChangedRegion(
            _box_in_frame(result, sides, size),
            max(round(count * pixels_per_site), 1),
            float(scores[:, int(top) : math.ceil(bottom), int(left) : math.ceil(right)].max()),
        )
        for sides, count, (top, bottom, left, right) in zip(
            edges[largest].tolist(), counts[largest].tolist(), cells.tolist(), strict=True
        )
    ]


def _box_in_frame(result: Result, sides: list[float], size: tuple[int, ...]) -> Box:
    (rows, columns), (height, width) = result.sites.geometry.grid[1:], size[-2:]
    (turn, shift), middle = result.sites.motion, complex(columns, rows) / 2
    corners = [
        turn * (complex(x, y) - middle) + shift + middle for x in sides[2:] for y in sides[:2]
    ]
    left, right = _span([corner.real for corner in corners], width, columns)
    top, bottom = _span([corner.imag for corner in corners], height, rows)
    return left, top, right - left, bottom - top


def _span(places: list[float], pixels: int, sites: int) -> list[int]:
    return [min(max(round(end * pixels / sites), 0), pixels) for end in (min(places), max(places))]
