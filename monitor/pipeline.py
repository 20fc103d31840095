"""Learning a baseline and scoring a frame. `compare` and the daemon both call these."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from monitor.analysis import Analysis
from monitor.baseline import Baseline, Scorer
from monitor.errors import UserError
from monitor.images import Image
from monitor.prepare.screening import screen
from monitor.scorers.camera import CameraScorer
from monitor.scorers.ground import GroundScorer, TileJob, TileMap
from monitor.scorers.ground_dates import check_baseline_size
from monitor.scorers.learned import LearnedScorer
from monitor.scorers.lesson import Lesson
from monitor.scorers.published import PublishedScorer
from monitor.settings import GROUND_PRESETS, AnalysisSettings
from srpm.evidence.pair.tiled import Tile
from srpm.fitting import BaselineError
from srpm.lazy import Mapped

__all__ = ["Baseline", "analyse", "analyse_tile", "has_tiles", "learn", "rehearse"]


def _scorer_for(settings: AnalysisSettings) -> type[Scorer]:
    if settings.features == "learned":
        if settings.preset != "camera":
            raise UserError(f"learned features go with the camera preset, not {settings.preset}")
        return LearnedScorer
    if settings.preset in GROUND_PRESETS:
        return GroundScorer
    return PublishedScorer if settings.preset == "published" else CameraScorer


def learn(
    frames: Sequence[Image],
    settings: AnalysisSettings,
    *,
    progress: Callable[[float], None] | None = None,
    threads: int = 1,
) -> Baseline:
    """Learn from in-control frames in the order they were taken.

    They are read several times and never held together, so `frames` may decode on access.
    """
    if len(frames) and _scorer_for(settings) is GroundScorer:
        check_baseline_size(frames[0].values.shape, len(frames), settings)
    left_out = screen(frames, settings, threads)
    kept = [index for index in range(len(frames)) if index not in left_out]
    if not kept:
        reasons = "; ".join(sorted(set(left_out.values()))) or "there are none"
        raise UserError(f"no baseline frame can be used: {reasons}")
    lesson = Lesson(
        Mapped(frames.__getitem__, kept), settings, threads, progress or (lambda share: None)
    )
    try:
        learned = _scorer_for(settings).learn(lesson)
    except BaselineError as error:
        raise UserError(f"no baseline can be learned: {error}") from error
    left_out |= {kept[position]: reason for position, reason in learned.left_out.items()}
    return Baseline(
        settings, learned.scorer, learned.picture, learned.phase_one, dict(sorted(left_out.items()))
    )


def analyse(baseline: Baseline, image: Image, tile_map: TileMap | None = None) -> Analysis:
    """A pure function of its arguments, apart from `seconds`. Safe to call from several threads.

    `tile_map` may have `analyse_tile` done on other threads or machines, which changes no number.
    """
    start, scorer = time.perf_counter(), baseline.scorer
    if isinstance(scorer, GroundScorer):
        analysis = scorer.analyse(image, baseline.settings, tile_map=tile_map)
    else:
        analysis = scorer.analyse(image, baseline.settings)
    return replace(analysis, seconds=time.perf_counter() - start)


def rehearse(baseline: Baseline) -> None:
    """Score a made-up defect, so that a stream's first real one does not wait for the compiler."""
    if isinstance(baseline.scorer, CameraScorer):
        values = baseline.picture.values.copy()
        rows, columns = values.shape[-3:-1]
        spot = values[..., rows // 4 : rows // 2, columns // 4 : columns // 2, :]
        spot[:] = np.where(spot > values.mean(), values.min(), values.max())
        if change_map := analyse(baseline, replace(baseline.picture, values=values)).change_map:
            change_map()


def has_tiles(baseline: Baseline) -> bool:
    """Whether its frames are large scenes, which are scored in several tiles."""
    return isinstance(baseline.scorer, GroundScorer) and len(baseline.scorer.windows) > 1


def analyse_tile(job: TileJob, baseline: Baseline) -> Tile:
    assert isinstance(baseline.scorer, GroundScorer)
    return baseline.scorer.compare_tile(job)
