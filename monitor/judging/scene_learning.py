"""Learning a satellite or radar baseline from scenes that are opened only while they are read."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import NamedTuple

from monitor.baseline import Baseline
from monitor.errors import FrameRejectedError, UnusableBaselineError
from monitor.images import Grid, Image
from monitor.images.overviews import Pixels, overview, shape_of
from monitor.judging.pixels import ignored_pixels
from monitor.judging.scene_reading import on_reference
from monitor.judging.scenes import judge_acquisition
from monitor.observation import PhaseOne
from monitor.settings import AnalysisSettings
from srpm.lazy import map_in_order
from srpm.options import Options
from srpm.preprocess.preprocessor import ignored_sites
from srpm.scenes.acquisition import Reader
from srpm.scenes.fitting import Date, SceneFitting

Opener = Callable[[], AbstractContextManager[Pixels]]


class _Header(NamedTuple):
    shape: tuple[int, ...]
    grid: Grid | None
    acquired: datetime | None
    calibrated: bool


class _UnusableError(Exception):
    """Its arguments are the date's index and the reason."""


def learn_scenes(
    frames: Sequence[Image | Opener],
    settings: AnalysisSettings,
    threads: int,
    progress: Callable[[float], None],
) -> Baseline:
    """On the grid that most of the dates share."""
    left_out: dict[int, str] = {}

    @contextmanager
    def opened(index: int) -> Iterator[Pixels]:
        try:
            frame = frames[index]
            with nullcontext(frame) if isinstance(frame, Image) else frame() as scene:
                yield scene
        except FrameRejectedError as error:
            raise _UnusableError(index, str(error)) from error

    def header(index: int) -> _Header | None:
        try:
            with opened(index) as scene:
                if len(shape := shape_of(scene)) > 3:
                    raise FrameRejectedError(
                        f"it is a volume, and the {settings.preset} preset compares maps"
                    )
                return _Header(shape, scene.grid, scene.acquired, scene.calibrated)
        except _UnusableError as error:
            left_out[index] = error.args[1]
            return None

    found = enumerate(map_in_order(header, range(len(frames)), threads))
    headers = {index: each for index, each in found if each}
    # Damage inside a file shows only when that part is read, and the rest then start again.
    while kept := {index: each for index, each in headers.items() if index not in left_out}:
        try:
            baseline = _learn(opened, kept, settings, threads, progress)
            return replace(baseline, left_out=dict(sorted((left_out | baseline.left_out).items())))
        except _UnusableError as error:
            left_out[error.args[0]] = error.args[1]
    reasons = "; ".join(sorted(set(left_out.values()))) or "there are none"
    raise UnusableBaselineError(f"no baseline frame can be used: {reasons}")


def _learn(
    opened: Callable[[int], AbstractContextManager[Pixels]],
    headers: dict[int, _Header],
    settings: AnalysisSettings,
    threads: int,
    progress: Callable[[float], None],
) -> Baseline:
    [(bands, _)] = Counter(each.shape[-1] for each in headers.values()).most_common(1)
    layouts = Counter(each[:2] for each in headers.values() if each.shape[-1] == bands)
    [((shape, grid), _)], indices = layouts.most_common(1), list(headers)
    ignore = ignored_pixels(settings, shape[:2], grid=grid)

    @contextmanager
    def reader(index: int) -> Iterator[Reader]:
        with opened(index) as scene:
            yield on_reference(scene, shape, grid)

    fitting = SceneFitting(
        [Date(partial(reader, at), each.acquired, each.calibrated) for at, each in headers.items()],
        shape,
        settings.preset == "radar",
        Options(binning=settings.binning),
        threads,
        lambda share: progress(0.9 * share),
    )
    reference = replace(
        fitting.reference, ignored=ignored_sites(fitting.reference.geometry, ignore)
    )
    # What is given in the reference's pixels does not fit a sample of them.
    plain = settings.model_copy(update={"regions": {}, "min_area": 0})
    seen = map_in_order(
        lambda date: (date[0], judge_acquisition(date[2], None, date[1], plain).observation),
        fitting.held_out(reference.ignored),
        threads,
    )
    observations = [observation for _, observation in sorted(seen, key=lambda each: each[0])]
    with opened(indices[fitting.clearest]) as scene:
        picture = overview(scene, threads)
    left_out = {indices[at]: reason for at, reason in fitting.left_out.items()}
    phase_one = PhaseOne(observations, [0] * len(observations))
    return Baseline(settings, reference, picture, phase_one, left_out, grid)
