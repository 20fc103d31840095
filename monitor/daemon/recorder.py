"""Turns outcomes into rows. Frames, chart state and alerts are committed together or not at all."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

from sqlalchemy import Connection, insert

from monitor.charts import verdict_of
from monitor.charts.tracks import confirmed_hectares
from monitor.config import StreamConfig
from monitor.daemon.charting import Charting, chart_columns
from monitor.daemon.jobs import Outcome
from monitor.daemon.snapshots import NUMBERS, result_columns
from monitor.images import Source
from monitor.images.source import MOST_HELD
from monitor.ingest.arrival import Arrival, MissedError
from monitor.ingest.folder import position
from monitor.logs import stream_log
from monitor.store import alerts, pictures, tables
from monitor.store.blobs import copy_shelf
from monitor.store.columns import stored_path
from monitor.store.database import Store
from monitor.store.frames import frames_by_number, record_files
from monitor.store.outbox import announce
from monitor.store.sources import LARGEST_COPY, source_to_bytes
from monitor.store.streams import Lease, now
from monitor.store.tables import Record

# With a backlog, one transaction carries up to this much.
BATCH_FRAMES = 128
BATCH_SECONDS = 0.25
BATCH_BYTES = 16 << 20
_NO_RESULT = dict.fromkeys(
    (
        *NUMBERS,
        "verdict",
        "reason",
        "light",
        "changed_regions",
        "regions",
        "extras",
        "alarm",
        "charts",
    )
)


class Recorder:
    """Lives for one session: after a failed commit it is thrown away."""

    def __init__(
        self,
        store: Store,
        config: StreamConfig,
        stream: Record,
        charting: Charting | None,
        on_commit: Callable[[Source | None], None],
    ) -> None:
        self.lease = Lease(stream.id, stream.epoch, stream.revision)
        self.last_number: int = stream.last_number
        self.last_frame_at = stream.last_frame_at
        self.totals: defaultdict[str, Counter[str]] = defaultdict(
            Counter, {what: Counter(counts) for what, counts in stream.totals.items()}
        )
        self.arrivals: list[Arrival] = []  # Those of the open batch.
        # The pending request for a baseline, whose frames are copied so that none can be lost.
        self.request: Record | None = None
        self.provenance = {
            "stream_id": stream.id,
            "baseline_version": stream.baseline_version,
            "settings_id": stream.settings_id,
        }
        self._store, self._config, self._charting = store, config, charting
        self._log = stream_log(config.name)
        self._frames: list[dict[str, Any]] = []
        self._files: list[dict[str, Any]] = []
        self._copies: dict[str, bytes] = {}
        self._opened, self._bytes = 0.0, 0
        self._may_be_silent = True
        self._on_commit = on_commit  # Is given the newest frame that could be read.
        self._newest: Source | None = None
        self._pictures: list[tuple[int, str, dict[str, bytes]]] = []
        self._numbers: dict[Arrival, int] = {}
        self.kept_bytes = 0  # Of pictures and frames' files, since the session began.

    @property
    def is_due(self) -> bool:
        if not self.arrivals:
            return False
        return (
            self._config.by_acquisition
            or bool(self._numbers)
            or bool(self._charting and self._charting.changes)
            or len(self.arrivals) >= BATCH_FRAMES
            or time.monotonic() - self._opened >= BATCH_SECONDS
            or self._bytes >= BATCH_BYTES
        )

    @property
    def in_alarm(self) -> bool:
        return bool(self._charting and self._charting.state.episodes)

    def add_repeat(self, arrival: Arrival, digest: str | None) -> None:
        """A file that was touched or moved, but holds what was recorded before."""
        if not self.arrivals:
            self._opened, self._bytes = time.monotonic(), 0
        self._bytes += arrival.size
        self.arrivals.append(arrival)
        file = {
            "path": stored_path(arrival.name),
            "signature": arrival.signature,
            "digest": digest,
            "modified_at": arrival.modified,
        }
        self._files.append({"stream_id": self.lease.stream_id, "number": self.last_number, **file})

    def add(self, arrival: Arrival, outcome: Outcome) -> None:
        for name in arrival.lost:
            self._add_row(Arrival(name, arrival.turn, None, 0, 0, 0), Outcome(error=MissedError()))
        self._add_row(arrival, outcome)
        self.add_repeat(arrival, arrival.source.digest if arrival.source else None)

    def _add_row(self, arrival: Arrival, outcome: Outcome) -> None:
        self.last_number += 1
        source, acquired = arrival.source, outcome.acquired or arrival.acquired
        row = {
            **_NO_RESULT,
            **self.provenance,
            "number": self.last_number,
            "position": position(arrival.name, acquired) if self._config.by_acquisition else b"",
            "path": stored_path(arrival.name),
            "digest": source.digest if source else None,
            "acquired_at": acquired,
            "modified_at": arrival.modified and min(arrival.modified, now()),
            "recorded_at": now(),
            "status": "baseline",
        }
        if outcome.error:
            row |= {"status": "rejected", "verdict": "unknown", "reason": outcome.error.reason}
            self.totals["rejections"][outcome.error.kind] += 1
            self._log.warning("rejected %s: %s", arrival.name, outcome.error.reason)
        elif source:
            self.last_frame_at = row["recorded_at"]
            if self._charting and (analysis := outcome.analysis):
                step = self._charting.chart((row["position"], row["number"]), source, analysis)
                row |= result_columns(analysis) | chart_columns(step)
                row["verdict"] = verdict_of(self._charting.limits, analysis, step)
                row["light"] = analysis.observation.light if analysis.observation.whole else None
            if self._is_baseline_material(row) and arrival.size <= LARGEST_COPY:
                self._copies[source.digest] = source_to_bytes(source)
            self._newest = source
            if row["verdict"] == "fail":
                self._keep_picture(row, source, outcome.change_png)
        if arrival.recorded and source:
            self._numbers[arrival] = self.last_number
        self.kept_bytes += arrival.size * self._config.is_grabbed
        self.totals["frames"][row["status"]] += 1
        if row["verdict"]:
            self.totals["verdicts"][row["verdict"]] += 1
        self._frames.append(row)

    def commit(self) -> list[Arrival]:
        """Returns the arrivals that now have their verdict."""
        changes = list(self._charting.changes) if self._charting else []
        self.totals["alerts"].update(each.episode.kind for each in changes if each.is_new)
        progress = {"last_number": self.last_number, "last_frame_at": self.last_frame_at}
        if self._charting:
            progress["chart_state"] = self._charting.state.to_bytes()
            if hectares := confirmed_hectares(self._charting.state.memories):
                self.totals["hectares"] = Counter(hectares)
        with self._store.writing() as connection:
            self.lease.update(connection, totals=self.totals, **progress)
            record_files(connection, self._files)
            if self._frames:
                connection.execute(insert(tables.frames), self._frames)
            if self._frames and self._config.receivers:
                numbers = [row["number"] for row in self._frames]
                rows = frames_by_number(connection, self.lease.stream_id, numbers)
                announce(connection, self.lease.stream_id, "verdict", [rows[at] for at in numbers])
            for picture in self._pictures:
                pictures.keep(connection, self.lease.stream_id, *picture)
            for digest, copy in self._copies.items():
                copy_shelf(self.lease.stream_id).put(connection, digest, copy)
            if self._charting:
                self._charting.write(connection, self.provenance)
            self._end_silence(connection)
        self._on_commit(self._newest)
        for arrival, number in self._numbers.items():
            assert arrival.recorded
            arrival.recorded.set_result(number)
        for change in changes:
            if change.is_new or (change.cleared_by and not change.alert_id):
                news = "ALERT" if change.is_new else "cleared"
                self._log.warning(
                    "%s: %s at %s", news, change.episode.kind, self._frames[-1]["path"]
                )
        done, self.arrivals = self.arrivals, []
        self._frames, self._files, self._copies = [], [], {}
        self._pictures, self._numbers, self._newest = [], {}, None
        return done

    def report_silence(self) -> None:
        """Raise the alert for a stream gone silent, unless it is open. Needs an empty batch."""
        number = self.last_number
        with self._store.writing() as connection:
            self.lease.update(connection)
            if self._silent_alerts(connection):
                return
            last = frames_by_number(connection, self.lease.stream_id, [number]).get(number)
            self.totals["alerts"][alerts.SILENT] += 1
            self.lease.update(connection, totals=self.totals)
            alerts.add_alert(
                connection,
                **self.provenance,
                kind=alerts.SILENT,
                episode=alerts.SILENT,
                frame_number=number,
                frame=last and last.path,
                change_point_at=self.last_frame_at,
            )
        self._may_be_silent = True
        self._log.warning("ALERT: silent, since %s", self.last_frame_at or "the start")

    def _keep_picture(self, row: dict[str, Any], source: Source, change_map: bytes | None) -> None:
        if (size := source.size) <= min(
            (self._config.keep_evidence_megabytes << 20) / 4, MOST_HELD
        ):
            items = {
                pictures.SOURCE: source_to_bytes(source),
                pictures.CHANGE_MAP: change_map or b"",
            }
            self._pictures.append((row["number"], row["path"], items))
            self.kept_bytes += size

    def _silent_alerts(self, connection: Connection) -> list[Record]:
        opened = alerts.open_alerts(connection, self.lease.stream_id)
        return [alert for alert in opened if alert.kind == alerts.SILENT]

    def _end_silence(self, connection: Connection) -> None:
        usable = [row["number"] for row in self._frames if row["status"] != "rejected"]
        if usable and self._may_be_silent:
            for alert in self._silent_alerts(connection):
                frame = frames_by_number(connection, self.lease.stream_id, usable[:1])[usable[0]]
                alerts.clear_alert(connection, alert, frame)
            self._may_be_silent = False

    def _is_baseline_material(self, row: dict[str, Any]) -> bool:
        if self.request is None:
            return bool(row["status"] == "baseline")
        return not self.request.in_control_only or (row["status"] == "scored" and not row["alarm"])
