"""The work on one frame: a pure function of a baseline, settings and the file's bytes."""

from dataclasses import dataclass
from datetime import datetime

from monitor.analysis import Analysis
from monitor.errors import FrameRejectedError
from monitor.images import ReadSettings, Source, decode
from monitor.images.limits import Allowance, within
from monitor.images.pictures import change_png
from monitor.pipeline import Baseline, analyse
from srpm.scenes import TileMap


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
) -> Outcome:
    acquired = None
    try:
        with within(allowance):
            image = decode(source, reading)
        acquired = image.acquired
        analysis = analyse(baseline, image, tile_map) if baseline else None
        change_map = analysis.change_map if analysis and analysis.verdict == "fail" else None
        return Outcome(
            acquired, analysis, change_png=change_png(change_map()) if change_map else None
        )
    except FrameRejectedError as error:
        return Outcome(acquired, error=FrameRejectedError(error.reason, error.kind))


def crashed(reason: str) -> Outcome:
    return Outcome(error=FrameRejectedError(reason, "crashed"))
