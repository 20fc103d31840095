"""Scoring each image against the reference, and reporting on all of them."""

import heapq
import json
import os.path
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path

from monitor.analysis import Analysis
from monitor.charts import ChartSettings, set_limits, verdict_of
from monitor.cli.progress import progress_bar
from monitor.cli.terminal import printable, tell
from monitor.comparing.evaluation import RATES, Evaluation, Judged
from monitor.comparing.forking import map_forked, may_fork
from monitor.comparing.lines import HEADING, json_line, table_line
from monitor.comparing.maps import map_names, write_maps
from monitor.comparing.stored import is_stored, load_stored
from monitor.comparing.timing import kernel_clock
from monitor.config.models import usable_cores
from monitor.errors import FrameRejectedError, UnusableBaselineError, UserError
from monitor.images import Image, ReadSettings, list_frames, open_scene, read_image
from monitor.judging.scene_learning import Opener
from monitor.pipeline import Baseline, analyse, has_tiles, learn
from monitor.processes import is_small
from monitor.settings import GROUND_PRESETS, AnalysisSettings
from monitor.warm_up import compile_ahead, warm_up
from srpm.lazy import Mapped, map_in_order
from srpm.noise.pair import PAIR_SCORES
from srpm.published.reference import PublishedReference
from srpm.result import Verdict

MOST_PLOTTED = 6


@dataclass(frozen=True)
class CompareJob:
    reference: Path
    images: list[Path]
    reading: ReadSettings
    analysis: AnalysisSettings
    threads: int
    stream: str | None = None  # Of a daemon's baseline, like `version`.
    version: str | None = None


@dataclass(frozen=True)
class Outputs:
    as_json: bool
    maps: Path | None
    plot: Path | None


def run_job(job: CompareJob, outputs: Outputs) -> bool:
    """Returns whether every image could be read and compared."""
    job, baseline, [paths], stems = _prepared(job, outputs, [job.images])
    all_done, highest = True, list[tuple[float, int, Analysis]]()
    if not outputs.as_json:
        print(HEADING)
    for index, (analysis, verdict) in enumerate(_judge(job, baseline, paths, stems)):
        if analysis is None:
            all_done = False
            continue
        line = json_line if outputs.as_json else table_line
        print(line(paths[index], analysis, verdict), flush=True)
        if outputs.plot and analysis.score is not None:
            highest = heapq.nlargest(MOST_PLOTTED, [*highest, (analysis.score, -index, analysis)])
    if outputs.plot:
        from monitor.comparing.plot import plot_comparisons

        shown = [(paths[-index], analysis) for _, index, analysis in highest]
        plot_comparisons(outputs.plot, baseline, shown, job.reading)
    return all_done


def run_evaluation(
    job: CompareJob, good: list[Path], bad: list[Path], as_json: bool, plot: Path | None
) -> bool:
    """Returns whether every image could be read and compared."""
    job, baseline, groups, _ = _prepared(job, Outputs(as_json, None, plot), [good, bad])
    if isinstance(reference := baseline.reference, PublishedReference):
        raise UserError("evaluate needs a limit to weigh, and the published preset has none")
    if both := {each.resolve() for each in groups[0]} & {each.resolve() for each in groups[1]}:
        raise UserError(f"{min(both)} is among both the good and the bad parts")
    if any(job.reference.resolve() in each.resolve().parents for each in groups[0]):
        tell("some good parts were learned from, so they pass more often than new ones will")
    paths, all_done, judged = [*groups[0], *groups[1]], True, []
    for path, (analysis, verdict) in zip(paths, _judge(job, baseline, paths, None), strict=True):
        judged.append(Judged(path, verdict, analysis.score if analysis else None))
        all_done &= analysis is not None
    scores, settings = getattr(reference, "good", PAIR_SCORES), baseline.settings
    found = Evaluation(
        judged[: len(groups[0])],
        judged[len(groups[0]) :],
        settings.limit or scores.limit(settings.frames_per_false_reject),
        {rate: scores.limit(rate) for rate in RATES},
    )
    print(json.dumps(found.fields()) if as_json else "\n".join(map(printable, found.lines())))
    if plot:
        from monitor.comparing.evaluation_plot import plot_evaluation

        plot_evaluation(plot, found, baseline, job.reading)
    return all_done


def _prepared(
    job: CompareJob, outputs: Outputs, given: list[list[Path]]
) -> tuple[CompareJob, Baseline, list[list[Path]], list[Path] | None]:
    """The job as its reference has it, the baseline, each group's files, and their maps' names.

    What can be refused is refused before anything is learned.
    """
    compile_ahead()
    baseline, references = None, [job.reference]
    if area := job.reading.area:  # One flag says both what is read and what is judged.
        job = replace(job, analysis=job.analysis.model_copy(update={"area": area}))
    if is_stored(job.reference):
        baseline, reading = load_stored(
            job.reference, job.analysis, job.reading, job.stream, job.version
        )
        job = replace(job, reading=reading, analysis=baseline.settings)
    elif job.stream or job.version:
        raise UserError("--stream and --version go with a daemon's state folder or configuration")
    else:
        _check_apart(job.reference, outputs)
        references = _files(job.reference, job.reading)
    groups = [[path for each in group for path in _files(each, job.reading)] for group in given]
    stems = map_names(outputs.maps, groups[0], references) if outputs.maps else None
    if outputs.plot:
        from monitor.comparing.plot import check_plot_path

        check_plot_path(outputs.plot, [*references, *chain(*groups)])
    return job, baseline or _learn(job, references), groups, stems


def _judge(
    job: CompareJob, baseline: Baseline, paths: list[Path], stems: list[Path] | None
) -> Iterator[tuple[Analysis | None, Verdict]]:
    """An image that cannot be compared is reported, and has no analysis."""
    limits = set_limits(baseline.phase_one, ChartSettings(), job.analysis.preset)
    # The threads go to the tiles of a large scene, and otherwise to the images.
    tiled = has_tiles(baseline)

    def score(index: int) -> Analysis | UserError:
        def advance(share: float) -> None:
            if tiled:
                progress((index + share) / len(paths))

        path, threads = paths[index], job.threads if tiled else 1
        in_windows = job.analysis.preset in GROUND_PRESETS
        try:
            with (
                open_scene(path, job.reading)
                if in_windows
                else nullcontext(read_image(path, job.reading))
            ) as image:
                work = partial(analyse, baseline, image, threads=threads, progress=advance)
                analysis = clock.leave_out(work)
        except FrameRejectedError as error:
            return error
        if stems:
            write_maps(stems[index], image, analysis)
        return analysis

    with kernel_clock() as clock, ExitStack() as stack:
        outcomes = map_in_order(score, range(len(paths)), 1 if tiled else job.threads)
        if is_small(baseline) and may_fork(len(paths), job.threads):
            warm_up()
            forked = map_forked(score, len(paths), min(job.threads, usable_cores()))
            # They are copied before the bar starts its thread.
            outcomes = chain([next(forked)], stack.enter_context(closing(forked)))
        progress = stack.enter_context(progress_bar("Comparing"))
        for index, outcome in enumerate(outcomes):
            progress((index + 1) / len(paths))
            if isinstance(outcome, UserError):
                tell(f"{paths[index]}: {outcome}")
                yield None, "unknown"
            else:
                yield outcome, verdict_of(limits, outcome)


def _check_apart(reference: Path, outputs: Outputs) -> None:
    for flag, path in ("--maps", outputs.maps), ("--plot", outputs.plot):
        if path and os.path.isdir(reference) and path.resolve().is_relative_to(reference.resolve()):  # noqa: PTH112
            raise UserError(
                f"{flag} {path} is inside the reference folder, "
                "where the next run would learn from it as a good image"
            )


def _files(given: Path, reading: ReadSettings) -> list[Path]:
    paths = list_frames(given, reading) if os.path.isdir(given) else [given]  # noqa: PTH112
    if not paths:
        raise UserError(f"{given}: the folder holds no images")
    return paths


def _learn(job: CompareJob, paths: list[Path]) -> Baseline:
    frames: Sequence[Image] | Sequence[Opener]
    if job.analysis.preset in GROUND_PRESETS:
        frames = [partial(open_scene, path, job.reading) for path in paths]
    else:
        paths = _readable(job, paths)
        frames = Mapped(lambda path: read_image(path, job.reading), paths)
    try:
        with progress_bar("Learning the reference") as progress:
            baseline = learn(frames, job.analysis, progress=progress, threads=job.threads)
    except UnusableBaselineError as error:
        raise UserError(f"{job.reference}: {error}") from error
    for index, reason in baseline.left_out.items():
        tell(f"left out of the reference: {paths[index]}: {reason}")
    return baseline


def _readable(job: CompareJob, paths: list[Path]) -> list[Path]:
    def problem(path: Path) -> str | None:
        try:
            read_image(path, job.reading)
        except FrameRejectedError as error:
            return str(error)
        return None

    readable = []
    for path, reason in zip(paths, map_in_order(problem, paths, job.threads), strict=True):
        if reason is None:
            readable.append(path)
        elif len(paths) == 1:
            raise UserError(f"{path}: {reason}")
        else:
            tell(f"left out of the reference: {path}: {reason}")
    return readable
