"""Alerts. One is never deleted."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Select, insert, select, update

from monitor.errors import UserError
from monitor.store.outbox import announce
from monitor.store.rows import row_by_id
from monitor.store.streams import find_stream, now
from monitor.store.tables import Record, alerts

SILENT = "silent"
KINDS = (
    *("change", "camera_moved", "frozen", "black", "saturated", "blurred", "light", "unjudged"),
    "bit_depth",
    SILENT,
)


def of_stream(stream_id: int) -> Select[*tuple[Any, ...]]:
    return select(alerts).where(alerts.c.stream_id == stream_id)


def get_alert(connection: Connection, alert_id: int) -> Record:
    return row_by_id(connection, alerts, alert_id, "alert")


def open_alerts(connection: Connection, stream_id: int) -> Sequence[Record]:
    """Oldest first."""
    found = connection.execute(of_stream(stream_id).where(alerts.c.cleared_at.is_(None)))
    return sorted(found, key=lambda alert: alert.id)


def with_episode(connection: Connection, stream_id: int, key: str) -> list[Record]:
    return list(connection.execute(of_stream(stream_id).where(alerts.c.episode == key)))


def recent_alerts(connection: Connection, stream_id: int, count: int) -> Sequence[Record]:
    """Newest first."""
    return connection.execute(of_stream(stream_id).order_by(alerts.c.id.desc()).limit(count)).all()


def add_alert(connection: Connection, **values: Any) -> int:
    alert = connection.execute(
        insert(alerts).returning(alerts), {"raised_at": now(), **values}
    ).one()
    announce(connection, alert.stream_id, "raised", [alert])
    return int(alert.id)


def change_alert(connection: Connection, alert_id: int, **values: Any) -> None:
    connection.execute(update(alerts).where(alerts.c.id == alert_id), values)


def clear_alert(connection: Connection, alert: Record, frame: Record | None) -> None:
    """`frame` is the one that cleared it, if its row is still there."""
    change_alert(
        connection,
        alert.id,
        cleared_at=alert.cleared_at or now(),
        cleared_number=frame.number if frame else alert.frame_number,
        cleared=frame.path if frame else alert.frame,
    )
    if not alert.cleared_at:
        announce(connection, alert.stream_id, "cleared", [get_alert(connection, alert.id)])


def chosen_alerts(
    connection: Connection, alert_id: int | None, stream_name: str | None
) -> Sequence[Record]:
    """The alert with this id or, with no id, the stream's open alerts."""
    if alert_id is not None:
        return [get_alert(connection, alert_id)]
    stream = find_stream(connection, stream_name)
    if not (opened := open_alerts(connection, stream.id)):
        raise UserError(f"stream {stream.name} has no open alert")
    return opened
