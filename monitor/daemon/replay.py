"""Past frames, computed again. Nothing here writes to the database."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from monitor.charts import advance, start, verdict_of
from monitor.config import parse_stream
from monitor.daemon.charting import chart_columns
from monitor.daemon.jobs import Outcome, perform
from monitor.daemon.learning import Learner, material_from_baseline
from monitor.daemon.snapshots import NUMBERS, result_columns
from monitor.errors import FrameRejectedError, UserError
from monitor.images import ReadSettings, decode
from monitor.judging.masking import for_stream
from monitor.logs import printable
from monitor.pipeline import Baseline, has_tiles
from monitor.report import PLACEMENTS, Report, baseline_report
from monitor.settings import STREAMS_OWN, AnalysisSettings
from monitor.store import evidence
from monitor.store.baselines import NewBaseline, find_baseline
from monitor.store.columns import finite
from monitor.store.database import Store
from monitor.store.frames import frames_by_number, recent_frames
from monitor.store.sources import PastFrames, source_from_bytes
from monitor.store.streams import get_settings
from monitor.store.tables import Record
from monitor.versions.stored import limits_of, stored_baseline, stored_mask

FRAMES_A_THREAD = 8
RECENT_FRAMES = 1000


class Replay:
    """One baseline and one set of settings: as stored, with the user's changes on top."""

    def __init__(
        self,
        store: Store,
        stream: Record,
        settings_id: int,
        which_baseline: int | str | None,
        changes: Mapping[str, Any],
        threads: int = 1,
    ) -> None:
        self._store, self._stream, self._threads = store, stream, threads
        with store.reading() as connection:
            self._stored = find_baseline(connection, stream, which_baseline)
            settings = get_settings(connection, settings_id)
            mask = stored_mask(connection, stream.id, settings_id)
        self._mask = None if "ignore_mask" in changes else mask
        assert settings
        learned_with = self._stored.settings["reading"] | self._stored.settings["analysis"]
        as_run = settings.content | {
            name: value for name, value in learned_with.items() if name not in STREAMS_OWN
        }
        self._as_run, self.config = parse_stream(as_run), parse_stream(as_run | dict(changes))
        reading = self.config.group(ReadSettings)
        self._past = PastFrames(store, stream.id, self.config.folder, reading)

    def load(self, progress: Callable[[float], None] = lambda share: None) -> Baseline:
        """The stored baseline or, if the changes call for it, one learned from the same frames."""
        which: int | NewBaseline = self._stored.version
        if self.config.learned_with() != self._as_run.learned_with():
            with self._store.reading() as connection:
                material = material_from_baseline(connection, self._stored)
            learner = Learner(self._store, self._stream.id, self.config, self._threads, progress)
            which = learner.learn(material)
        settings = self.config.group(AnalysisSettings)
        return for_stream(
            stored_baseline(self._store, self._stream.id, which), settings, self._mask
        )[0]

    def alert(self, baseline: Baseline, alert: Record) -> dict[str, Any]:
        """The shown frame's numbers, from its stored bytes, beside those that were stored."""
        with self._store.reading() as connection:
            original = evidence.get_evidence(connection, alert, evidence.SOURCE)
            stored = evidence.get_result(connection, alert)
            number = alert.shown_number or alert.frame_number
            row = frames_by_number(connection, alert.stream_id, [number]).get(number)
        source = (
            source_from_bytes(original)
            if original
            else row and self._past.source(row.path, row.digest)
        )
        if not source or not stored:
            raise UserError(
                f"no frame is stored with alert {alert.id}; see keep_evidence_megabytes"
            )
        outcome = perform(source, self._past.reading, baseline)
        if outcome.analysis is None:
            raise UserError(f"{alert.frame}: {outcome.error}")
        result = finite(result_columns(outcome.analysis))
        verdict = verdict_of(limits_of(baseline, self.config), outcome.analysis)
        kept = {name: stored[name] for name in NUMBERS if name in stored}
        return {
            "alert": alert.id,
            "path": alert.shown or alert.frame,
            "baseline_version": self._stored.version,
            **result,
            "verdict": verdict,
            "different": verdict == "fail",
            "stored": kept,
            "identical": all(result[name] == value for name, value in kept.items()),
        }

    def frames(self, baseline: Baseline, frames: Iterable[Record]) -> Iterator[dict[str, Any]]:
        """Score and chart frames in the order given, with charts that start afresh."""
        limits = limits_of(baseline, self.config)
        state = start(limits)
        for frame, outcome in self._outcomes(baseline, iter(frames)):
            row = {"id": frame.id, "path": frame.path}
            if outcome.analysis:
                step = advance(state, limits, outcome.analysis.observation, frame.number)
                state = step.state
                row |= result_columns(outcome.analysis) | chart_columns(step)
                row["verdict"] = verdict_of(limits, outcome.analysis, step)
                row["raised"] = [episode.kind for episode in step.raised]
            else:
                row |= {"status": "rejected", "verdict": "unknown", "reason": str(outcome.error)}
                row |= dict.fromkeys((*NUMBERS, "alarm"))
            stored = {name: getattr(frame, name) for name in ("psi", "score", "alarm")}
            yield finite(row | {"stored": stored})

    def report(self, baseline: Baseline) -> Report:
        """Changes are planted in recent in-control frames or, failing those, the baseline's own."""
        stored, past = self._stored, self._past
        with self._store.reading() as connection:
            recent = recent_frames(connection, self._stream.id, RECENT_FRAMES)
            own = material_from_baseline(connection, stored)
        good = [
            each
            for each in recent
            if each.baseline_version == stored.version and each.alarm is False
        ]
        own_past = replace(past, folder=own.folder or past.folder)
        sources = chain(
            (past.source(each.path, each.digest) for each in good if each.status == "scored"),
            (own_past.source(*candidate) for candidate in own.candidates),
        )
        usable = (
            each for each in sources if each and perform(each, past.reading, baseline).analysis
        )
        # Planting judges a frame hundreds of times, which would take hours for a scene in tiles.
        count = 0 if has_tiles(baseline) else PLACEMENTS
        frames = [decode(source, past.reading) for source in islice(usable, count)]
        names = [printable(path) for path, _ in own.candidates]
        return baseline_report(baseline, limits_of(baseline, self.config), frames, names)

    def _outcomes(
        self, baseline: Baseline, frames: Iterator[Record]
    ) -> Iterator[tuple[Record, Outcome]]:
        def outcome(frame: Record) -> Outcome:
            source = frame.digest and self._past.source(frame.path, frame.digest)
            if not source:
                return Outcome(error=FrameRejectedError("the file is gone, or has changed"))
            return perform(source, self._past.reading, baseline)

        with ThreadPoolExecutor(self._threads) as pool:
            while batch := list(islice(frames, FRAMES_A_THREAD * self._threads)):
                yield from zip(batch, pool.map(outcome, batch), strict=True)
