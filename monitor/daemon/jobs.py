"""The work on one frame: a pure function of a baseline, settings and the file's bytes."""

from dataclasses import dataclass
from datetime import datetime

from monitor.analysis import Analysis
from monitor.errors import FrameRejectedError
from monitor.images import ReadSettings, Source, open_source
from monitor.images.limits import Allowance, within
from monitor.images.overviews import overview
from monitor.images.pictures import LARGE, change_png
from monitor.judging.ground_map import GroundMap
from monitor.pipeline import Baseline, analyse
from srpm.scenes.reference import TileMap


@dataclass(frozen=True)
class Job:
    source: Source
    reading: ReadSettings
    baseline: Baseline | None  # Without one, the frame is only checked.
    timeout: float
    allowance: Allowance


@dataclass(frozen=True)
class Outcome:
    acquired: datetime | None = None
    analysis: Analysis | None = None
    error: FrameRejectedError | None = None
    change_png: bytes | None = None  # Of a frame that fails.


def perform(
    source: Source,
    reading: ReadSettings,
    baseline: Baseline | None,
    tile_map: TileMap | None = None,
    allowance: Allowance = Allowance(),  # noqa: B008  (It is immutable.)
    threads: int = 1,
) -> Outcome:
    acquired = None
    try:
        with within(allowance), open_source(source, reading) as scene:
            acquired = scene.acquired
            if baseline is None:
                overview(scene)
                return Outcome(acquired)
            analysis = analyse(baseline, scene, tile_map, threads=threads)
        shown = change_picture(analysis) if analysis.verdict == "fail" else None
        return Outcome(acquired, analysis, change_png=shown)
    except FrameRejectedError as error:
        return Outcome(acquired, error=FrameRejectedError(error.reason, error.kind))


def change_picture(analysis: Analysis) -> bytes | None:
    if isinstance(change_map := analysis.change_map, GroundMap):
        return change_png(change_map.thinned(LARGE))
    return change_png(change_map()) if change_map else None


def crashed(reason: str) -> Outcome:
    return Outcome(error=FrameRejectedError(reason, "crashed"))
