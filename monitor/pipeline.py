"""Learning a baseline and judging a frame. `compare` and the daemon both call these."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import product
from typing import cast

import cv2
import numpy as np

from monitor.analysis import Analysis
from monitor.baseline import Baseline
from monitor.errors import UnusableBaselineError, UserError
from monitor.images import Image
from monitor.images.overviews import Pixels
from monitor.judging.cameras import judge_frame, learn_camera
from monitor.judging.line_scan import stretched
from monitor.judging.pixels import ignored_pixels
from monitor.judging.published import judge_published, learn_published
from monitor.judging.scene_learning import Opener, learn_scenes
from monitor.judging.scenes import judge_scene
from monitor.judging.screening import screen
from monitor.settings import GROUND_PRESETS, AnalysisSettings
from srpm.errors import BackboneError, BaselineError
from srpm.lazy import Mapped
from srpm.options import Options
from srpm.reference import Reference
from srpm.scenes.reference import SceneReference, TileMap

__all__ = ["Baseline", "analyse", "has_tiles", "learn", "missed_share"]

cv2.setNumThreads(0)  # Frames and tiles are spread over threads already.


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except BaselineError as error:
        raise UnusableBaselineError(f"no baseline can be learned: {error}") from error
    except BackboneError as error:
        raise UserError(str(error)) from error


def learn(
    frames: Sequence[Image] | Sequence[Opener],
    settings: AnalysisSettings,
    *,
    progress: Callable[[float], None] | None = None,
    threads: int = 1,
) -> Baseline:
    """Learn from in-control frames in the order they were taken.

    They are read several times and few are held together, so `frames` may decode on access.
    Scenes may also be functions that open them, and are then read in windows.
    """
    if problem := settings.conflict():
        raise UserError(problem)
    progress = progress or (lambda share: None)
    if settings.preset in GROUND_PRESETS:
        with _plain_errors():
            return learn_scenes(frames, settings, threads, progress)
    frames = cast(Sequence[Image], frames)
    left_out, repeats, shape = screen(frames, settings, threads)
    kept = [index for index in range(len(frames)) if index not in left_out]
    if not kept:
        reasons = "; ".join(sorted(set(left_out.values()))) or "there are none"
        raise UnusableBaselineError(f"no baseline frame can be used: {reasons}")
    frames = Mapped(frames.__getitem__, kept)
    with _plain_errors():
        if settings.preset == "published":
            baseline = learn_published(frames, settings)
        else:
            options = Options(
                binning=settings.binning, features=settings.features, backbone=settings.backbone
            )
            frames = Mapped(lambda frame: stretched(frame, shape), frames)
            ignore = ignored_pixels(settings, frames[0].values.shape[:-1])
            baseline = learn_camera(frames, settings, options, ignore, threads, progress)
    left_out |= {kept[position]: reason for position, reason in baseline.left_out.items()}
    phase_one = replace(baseline.phase_one, repeats=repeats)
    return replace(baseline, left_out=dict(sorted(left_out.items())), phase_one=phase_one)


def analyse(
    baseline: Baseline,
    image: Pixels,
    tile_map: TileMap | None = None,
    *,
    threads: int = 1,
    progress: Callable[[float], None] = lambda share: None,
) -> Analysis:
    """A pure function of its arguments, apart from `seconds`. Safe to call from several threads.

    A large scene's tiles go to so many `threads` or, through `tile_map`, to other threads or
    machines. Neither changes a number. Only a scene may be still on disk.
    """
    reference, settings = baseline.reference, baseline.settings
    if not (isinstance(image, Image) or isinstance(reference, SceneReference)):
        image = image.read()
    start = time.perf_counter()
    if isinstance(reference, SceneReference):
        analysis = judge_scene(
            reference, baseline.grid, image, settings, threads, progress, tile_map
        )
    else:
        assert isinstance(image, Image)
        if isinstance(reference, Reference):
            with _plain_errors():
                analysis = judge_frame(reference, image, settings)
        else:
            analysis = judge_published(reference, image, settings, baseline.mask)
    return replace(analysis, seconds=time.perf_counter() - start)


def missed_share(baseline: Baseline) -> float:
    """Of glaring marks, planted one at a time all over a camera's picture, how many pass."""
    if not isinstance(baseline.reference, Reference):
        return 0.0
    picture, missed = baseline.picture.values, []
    baseline = replace(baseline, settings=baseline.settings.model_copy(update={"min_area": 0}))
    unmarked = analyse(baseline, baseline.picture).change_map
    if unmarked is None:
        return 0.0
    (rows, columns), judged = picture.shape[-3:-1], np.isfinite(unmarked())
    darkest, brightest, side = picture.min(), picture.max(), max(min(rows, columns) // 8, 1)
    for down, across in product((1, 3, 5), repeat=2):
        top, left = down * rows // 6 - side // 2, across * columns // 6 - side // 2
        box, values = np.s_[..., top : top + side, left : left + side], picture.copy()
        if judged[box].size and judged[box].all():
            spot = values[*box, :]
            spot[:] = (
                darkest if spot.mean() > (float(darkest) + float(brightest)) / 2 else brightest
            )
            analysis = analyse(baseline, replace(baseline.picture, values=values))
            missed.append(analysis.verdict == "pass")
    return float(np.mean(missed)) if missed and brightest > darkest else 0.0


def has_tiles(baseline: Baseline) -> bool:
    """Whether its frames are large scenes, which are judged in several tiles."""
    return isinstance(baseline.reference, SceneReference) and len(baseline.reference.windows) > 1
