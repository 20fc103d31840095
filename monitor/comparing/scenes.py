"""Satellite scenes for `compare`, which stay on disk and are read a window at a time."""

import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from monitor.analysis import Analysis
from monitor.cli.progress import progress_bar
from monitor.errors import FrameRejectedError, UserError
from monitor.images import ReadSettings, Scene, open_scene
from monitor.pipeline import Baseline
from monitor.scorers.ground import GroundScorer
from monitor.scorers.ground_dates import check_baseline_size
from monitor.scorers.summary import LEAST_VALID_SHARE
from monitor.settings import AnalysisSettings
from srpm.evidence.pair.tiled import tiles


def open_reference(
    paths: list[Path],
    reading: ReadSettings,
    settings: AnalysisSettings,
    threads: int,
    stack: ExitStack,
) -> Baseline | None:
    """A baseline of one scene, good while `stack` is open. Several are only checked for size."""
    if len(paths) > 1:
        with suppress(FrameRejectedError), open_scene(paths[0], reading) as first:
            check_baseline_size(first.shape, len(paths), settings)
        return None
    try:
        with progress_bar("Reading the reference"):
            scene = stack.enter_context(open_scene(paths[0], reading))
            learned = GroundScorer.on_disk(scene, settings, threads)
    except FrameRejectedError as error:
        raise UserError(f"{paths[0]}: {error}") from error
    if (valid := learned.picture.valid) is not None and valid.mean() < LEAST_VALID_SHARE:
        raise UserError(f"{paths[0]}: only {valid.mean():.0%} of the reference is valid")
    return Baseline(settings, learned.scorer, learned.picture, learned.phase_one, {})


def is_tiled(baseline: Baseline) -> bool:
    scorer = baseline.scorer
    return isinstance(scorer, GroundScorer) and len(tiles(*scorer.layout.sites)) > 1


def compare_scene(
    scorer: GroundScorer,
    scene: Scene,
    settings: AnalysisSettings,
    threads: int,
    progress: Callable[[float], None],
) -> Analysis:
    """`seconds` includes reading the scene's windows."""
    start = time.perf_counter()
    analysis = scorer.analyse(scene, settings, threads, progress)
    return replace(analysis, seconds=time.perf_counter() - start)
