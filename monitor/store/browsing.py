"""What only the pages and the JSON API ask. Each query reads a bounded stretch of an index."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, func, select

from monitor.store.baselines import pending_request
from monitor.store.frames import ORDER, at, frames_by_number, in_order, order_of
from monitor.store.tables import Record, alerts, audit, baselines, frames

# A chart needs no more, and a frame's changed regions can be long.
_PLOTTED = frames.c[
    "id", "number", "verdict", "recorded_at", "acquired_at", "status", "alarm", "charts"
]
_PSI = frames.c["psi", "psi_low", "psi_high"]


@dataclass(frozen=True)
class Progress:
    """How far an alert has got towards being the new normal."""

    entry: Record  # In the audit trail: the acceptance, or the failure that followed it.
    frames_missing: int | None  # None once the daemon has no more to do for it.


def plotted_frames(connection: Connection, stream_id: int, count: int) -> Sequence[Record]:
    """The last frames, oldest first."""
    query = in_order(stream_id, newest_first=True).with_only_columns(*_PLOTTED, *_PSI)
    return connection.execute(query.limit(count)).all()[::-1]


def plotted_around(
    connection: Connection, alert: Record, before: int, after: int
) -> Sequence[Record]:
    """The frames on both sides of an alert, oldest first. None if retention has dropped them."""
    number = alert.frame_number
    frame = frames_by_number(connection, alert.stream_id, [number]).get(number)
    if frame is None:
        return []
    here = at(order_of(frame))
    earlier = in_order(alert.stream_id, newest_first=True).where(here >= ORDER).limit(before)
    later = in_order(alert.stream_id).where(here < ORDER).limit(after)
    return [
        *connection.execute(earlier.with_only_columns(*_PLOTTED, *_PSI)).all()[::-1],
        *connection.execute(later.with_only_columns(*_PLOTTED, *_PSI)),
    ]


def alerts_before(
    connection: Connection, stream_id: int | None, before: int | None, count: int
) -> Sequence[Record]:
    """Newest first. None stands for every stream, and for the present."""
    query = select(alerts).order_by(alerts.c.id.desc()).limit(count)
    if stream_id is not None:
        query = query.where(alerts.c.stream_id == stream_id)
    if before is not None:
        query = query.where(alerts.c.id < before)
    return connection.execute(query).all()


def newest_baselines(connection: Connection, stream_id: int, count: int) -> Sequence[Record]:
    query = select(baselines).where(baselines.c.stream_id == stream_id)
    return connection.execute(query.order_by(baselines.c.version.desc()).limit(count)).all()


def ids_of(connection: Connection, stream_id: int, numbers: Sequence[int]) -> dict[int, int]:
    return {at: frame.id for at, frame in frames_by_number(connection, stream_id, numbers).items()}


def entries_about(connection: Connection, stream_id: int, subject: str) -> Sequence[Record]:
    """The audit trail of one alert or frame, oldest first. `subject` is how its details begin."""
    about = (audit.c.detail == subject.rstrip(":")) | audit.c.detail.startswith(subject)
    query = select(audit).where(audit.c.stream_id == stream_id, about)
    return connection.execute(query.order_by(audit.c.id)).all()


def acceptance(connection: Connection, alert: Record) -> Progress | None:
    if not alert.acknowledged_at:  # Accepting acknowledges, so the trail need not be read.
        return None
    accepted = (audit.c.action == "accept") & (audit.c.detail == f"alert {alert.id}")
    origin = f"the frames since alert {alert.id}"
    failed = (audit.c.action == "fail") & audit.c.detail.startswith(f"{origin}:")
    query = select(audit).where(audit.c.stream_id == alert.stream_id, accepted | failed)
    entry = connection.execute(query.order_by(audit.c.id.desc()).limit(1)).first()
    if entry is None:
        return None
    request = pending_request(connection, alert.stream_id)
    if request is None or request.origin != origin:
        return Progress(entry, None)
    since = at((request.first_position, request.first_number)) <= ORDER
    usable = in_order(alert.stream_id).where(since, frames.c.status != "rejected")
    come = select(func.count()).select_from(usable.limit(request.fewest_frames).subquery())
    return Progress(entry, request.fewest_frames - connection.execute(come).scalar_one())
