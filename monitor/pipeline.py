"""Learning a baseline and judging a frame. `compare` and the daemon both call these."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import cv2
import numpy as np

from monitor.analysis import Analysis
from monitor.baseline import Baseline
from monitor.errors import UserError
from monitor.images import Image
from monitor.judging.cameras import judge_frame, learn_camera
from monitor.judging.pixels import ignored_pixels
from monitor.judging.published import judge_published, learn_published
from monitor.judging.scene_reading import Pixels, check_baseline_size
from monitor.judging.scenes import judge_scene, learn_scenes
from monitor.judging.screening import screen
from monitor.settings import GROUND_PRESETS, AnalysisSettings
from srpm.comparison import Comparison
from srpm.errors import BackboneError, BaselineError
from srpm.lazy import Mapped
from srpm.options import Options
from srpm.reference import Reference
from srpm.scenes import SceneReference, TileJob, TileMap

__all__ = ["Baseline", "analyse", "analyse_tile", "has_tiles", "learn", "warm_up"]

cv2.setNumThreads(0)  # Frames and tiles are spread over threads already.


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except BaselineError as error:
        raise UserError(f"no baseline can be learned: {error}") from error
    except BackboneError as error:
        raise UserError(str(error)) from error


def learn(
    frames: Sequence[Image],
    settings: AnalysisSettings,
    *,
    progress: Callable[[float], None] | None = None,
    threads: int = 1,
) -> Baseline:
    """Learn from in-control frames in the order they were taken.

    They are read several times and few are held together, so `frames` may decode on access.
    """
    if problem := settings.conflict():
        raise UserError(problem)
    if len(frames) and settings.preset in GROUND_PRESETS:
        check_baseline_size(frames[0].values.shape, len(frames), settings)
    left_out = screen(frames, settings, threads)
    kept = [index for index in range(len(frames)) if index not in left_out]
    if not kept:
        reasons = "; ".join(sorted(set(left_out.values()))) or "there are none"
        raise UserError(f"no baseline frame can be used: {reasons}")
    frames, progress = Mapped(frames.__getitem__, kept), progress or (lambda share: None)
    with _plain_errors():
        if settings.preset in GROUND_PRESETS:
            baseline = learn_scenes(frames, settings, threads, progress)
        elif settings.preset == "published":
            baseline = learn_published(frames, settings)
        else:
            options = Options(
                binning=settings.binning, features=settings.features, backbone=settings.backbone
            )
            ignore = ignored_pixels(settings, frames[0].values.shape[:-1])
            baseline = learn_camera(frames, settings, options, ignore, threads, progress)
    left_out |= {kept[position]: reason for position, reason in baseline.left_out.items()}
    return replace(baseline, left_out=dict(sorted(left_out.items())))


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
    start, reference, settings = time.perf_counter(), baseline.reference, baseline.settings
    if isinstance(reference, SceneReference):
        analysis = judge_scene(
            reference, baseline.grid, image, settings, threads, progress, tile_map
        )
    else:
        image = image if isinstance(image, Image) else image.read()
        if isinstance(reference, Reference):
            with _plain_errors():
                analysis = judge_frame(reference, image, settings)
        else:
            analysis = judge_published(reference, image, settings)
    return replace(analysis, seconds=time.perf_counter() - start)


def warm_up(baseline: Baseline) -> None:
    """Judge a made-up defect, so that a stream's first real one does not wait for the compiler."""
    if isinstance(baseline.reference, Reference):
        values = baseline.picture.values.copy()
        rows, columns = values.shape[-3:-1]
        spot = values[..., rows // 4 : rows // 2, columns // 4 : columns // 2, :]
        spot[:] = np.where(spot > values.mean(), values.min(), values.max())
        if change_map := analyse(baseline, replace(baseline.picture, values=values)).change_map:
            change_map()


def has_tiles(baseline: Baseline) -> bool:
    """Whether its frames are large scenes, which are judged in several tiles."""
    return isinstance(baseline.reference, SceneReference) and len(baseline.reference.windows) > 1


def analyse_tile(job: TileJob, baseline: Baseline) -> Comparison:
    assert isinstance(baseline.reference, SceneReference)
    return baseline.reference.compare_tile(job)
