"""A stream at a glance, for `status`, the metrics and the pages. Quick however long its history."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from sqlalchemy import Connection, select

from monitor.store.alerts import open_alerts, recent_alerts
from monitor.store.baselines import pending_request
from monitor.store.frames import STATUSES, in_order, recent_frames
from monitor.store.locks import is_locked
from monitor.store.streams import now
from monitor.store.tables import Record

HEARTBEAT_SECONDS = 3
# A psi from further back than this many frames no longer describes the stream.
LOOK_BACK = 100
RECENT_ALERTS = 20
REJECTED_RUN = 3
_ALERT_FIELDS = ("id", "kind", "region", "frame", "change_point", "raised_at", "acknowledged_at")


@dataclass(frozen=True)
class Summary:
    stream: Record
    latest: Record | None  # The last frame in stream order.
    scored: Record | None  # The last one that has a psi.
    open_alerts: Sequence[Record]
    recent_alerts: Sequence[Record]  # Newest first.
    request: Record | None  # A baseline that is yet to be learned.
    is_failing_to_judge: bool  # Its last few files were all rejected.
    running: bool
    problem: str | None  # What holds it up.

    def total(self, what: str) -> dict[str, int]:
        """Counts since the stream began: `frames` by status, `rejections` or `alerts` by kind."""
        return dict(self.stream.totals.get(what, {}))

    @property
    def last_alert(self) -> Record | None:
        return next(iter(self.recent_alerts), None)

    @property
    def condition(self) -> str:
        """One of: alarm, learning, unknown, in control."""
        if self.open_alerts:
            return "alarm"
        if self.stream.baseline_version is None:
            return "learning"
        is_judged = self.latest and self.latest.status == "scored" and not self.problem
        return "in control" if is_judged else "unknown"


def summarise(connection: Connection, stream: Record) -> Summary:
    latest = scored = next(iter(recent_frames(connection, stream.id, 1)), None)
    if latest and latest.status != "scored":
        last = in_order(stream.id, newest_first=True).limit(LOOK_BACK).subquery()
        query = select(last).where(last.c.status == "scored")
        newest = query.order_by(last.c.position.desc(), last.c.number.desc()).limit(1)
        scored = connection.execute(newest).first()
    is_failing_to_judge = False
    if latest and latest.status == "rejected":
        run = recent_frames(connection, stream.id, REJECTED_RUN)
        is_failing_to_judge = all(each.status == "rejected" for each in run)
    running, problem = _daemon(connection, stream)
    return Summary(
        stream,
        latest,
        scored,
        open_alerts(connection, stream.id),
        recent_alerts(connection, stream.id, RECENT_ALERTS),
        pending_request(connection, stream.id),
        is_failing_to_judge,
        running,
        problem,
    )


def _daemon(connection: Connection, stream: Record) -> tuple[bool, str | None]:
    """Whether one runs, and its problem. One that cannot write cannot say so either."""
    if not stream.owner:
        return False, stream.problem
    if now() - stream.heartbeat_at < timedelta(seconds=5 * HEARTBEAT_SECONDS):
        return True, stream.problem
    if not is_locked(connection, stream.id):
        return False, stream.problem
    since = f"{stream.heartbeat_at.astimezone():%Y-%m-%d %H:%M:%S}"
    return True, f"the daemon has written nothing since {since}; is the database's disk full?"


def stream_fields(summary: Summary) -> dict[str, Any]:
    stream, latest = summary.stream, summary.latest
    return {
        "stream": stream.name,
        "condition": summary.condition,
        "alarm": bool(summary.open_alerts),
        "running": summary.running,
        "problem": summary.problem,
        "backlog": stream.backlog if summary.running else None,
        "baseline_version": stream.baseline_version,
        "baseline_weaknesses": stream.weaknesses or [],
        "frames": dict.fromkeys(STATUSES, 0) | summary.total("frames"),
        "last_frame_at": stream.last_frame_at,
        **{
            name: getattr(latest, name, None)
            for name in ("path", "status", "verdict", "psi", "score")
        },
        "alerts": sum(summary.total("alerts").values()),
        "open_alerts": [
            {name: getattr(alert, name) for name in _ALERT_FIELDS} for alert in summary.open_alerts
        ],
    }
