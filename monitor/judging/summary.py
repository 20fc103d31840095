"""From the model's result to the numbers that users and charts see."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from monitor.analysis import Analysis, ChangedRegion
from monitor.images import Grid
from monitor.judging.regions import PlacedRegion, place_region
from monitor.observation import Observation, Reading, Spot, Vitals
from monitor.settings import AnalysisSettings, Box
from srpm.kernels.components import components
from srpm.published.comparison import PSI_STAR
from srpm.result import LEAST_VALID_SHARE, Result

MOST_REGIONS = 200


def unknown(reason: str, observation: Observation, valid_share: float = 0.0) -> Analysis:
    return Analysis("unknown", observation, 0.0, reason, valid_share)


def summarise(
    result: Result, settings: AnalysisSettings, vitals: Vitals | None, grid: Grid | None = None
) -> Analysis:
    """`grid` is the reference's, which regions in degrees need."""
    size = result.sites.geometry.shape
    if result.verdict == "unknown":
        reason = f"only {result.valid_share:.0%} of it is valid"
        if result.problem and result.valid_share >= LEAST_VALID_SHARE:
            reason = result.problem
        return unknown(reason, Observation(None), result.valid_share)
    regions = {name: place_region(place, size, grid) for name, place in settings.regions.items()}
    readings = {name: _reading(result, region) for name, region in regions.items()}
    p_different = result.probability_above(PSI_STAR)
    observation = Observation(
        Reading(result.psi, result.score, result.evidence.peak().place),
        vitals,
        p_different=p_different,
        regions={name: reading for name, reading in readings.items() if reading},
        places=result.places,
        light=result.light,
        spots=tuple(_spots(result, regions, size)) if result.changes else (),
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


def _spots(
    result: Result, regions: dict[str, PlacedRegion], size: tuple[int, ...]
) -> Iterator[Spot]:
    """Their boxes are on the frame, and named regions are on the reference."""
    (rows, columns), (height, width) = result.sites.geometry.grid[1:], size[-2:]
    box_in_frame = _box_finder(result, size)
    for extent, score in result.changes:
        top, left, bottom, right = extent
        x, y, across, down = box_in_frame(
            (top * rows, bottom * rows, left * columns, right * columns)
        )
        box = x / width, y / height, (x + across) / width, (y + down) / height
        yield Spot(box, score, tuple(name for name, each in regions.items() if each.meets(extent)))


def _reading(result: Result, region: PlacedRegion) -> Reading | None:
    """None if nothing in the region is valid."""
    inside = region.select(result.sites.probability)
    valid = np.count_nonzero(inside >= 0)
    if not valid:
        return None
    peak = region.peak(result.evidence)
    return Reading(
        float(np.nansum(inside, dtype=float)) / valid if result.psi else 0.0, peak.score, peak.place
    )


def _changed_regions(result: Result, size: tuple[int, ...]) -> list[ChangedRegion]:
    """The largest first. A volume's boxes are seen from above, and its areas are in voxels."""
    probability, scores = result.sites.probability, result.evidence.highest
    counts, edges = components(probability > 0.5)
    largest = np.argsort(-counts, kind="stable")[:MOST_REGIONS]
    box_in_frame = _box_finder(result, size)
    pixels_per_site = math.prod(size) / probability.size
    cells = edges[largest] * np.repeat(np.divide(scores.shape[1:], probability.shape[1:]), 2)
    return [
        ChangedRegion(
            box_in_frame(sides),
            max(round(count * pixels_per_site), 1),
            float(scores[:, int(top) : math.ceil(bottom), int(left) : math.ceil(right)].max()),
        )
        for sides, count, (top, bottom, left, right) in zip(
            edges[largest].tolist(), counts[largest].tolist(), cells.tolist(), strict=True
        )
    ]


def _box_finder(result: Result, size: tuple[int, ...]) -> Callable[[Sequence[float]], Box]:
    """From top, bottom, left and right in the reference's sites to a box in the frame's pixels."""
    (rows, columns), (height, width) = result.sites.geometry.grid[1:], size[-2:]
    (rotation, shift), middle = result.sites.motion, complex(columns, rows) / 2
    cosine, sine = abs(rotation.real) / 2, abs(rotation.imag) / 2

    def box_in_frame(sides: Sequence[float]) -> Box:
        top, bottom, left, right = sides
        # The centre moves with the frame, and the half sides grow as the box is rotated.
        centre = rotation * (complex(left + right, top + bottom) / 2 - middle) + shift + middle
        across, down = right - left, bottom - top
        x, wide = _span(centre.real, cosine * across + sine * down, width, columns)
        y, high = _span(centre.imag, sine * across + cosine * down, height, rows)
        return x, y, wide, high

    return box_in_frame


def _span(centre: float, reach: float, pixels: int, sites: int) -> tuple[int, int]:
    """Its start and its length, in pixels."""
    start = min(max(round((centre - reach) * pixels / sites), 0), pixels)
    return start, min(max(round((centre + reach) * pixels / sites), 0), pixels) - start
