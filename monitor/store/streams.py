"""Streams, their settings, their owners and the audit trail."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection, Table, insert, select, update
from sqlalchemy.dialects import postgresql, sqlite

from monitor.errors import UserError
from monitor.store.tables import Record, audit, settings, streams

if TYPE_CHECKING:
    from monitor.config import StreamConfig

_WITHOUT_CHARTS = [each for each in streams.c if each.name not in ("limits", "chart_state")]


class LeaseEndedError(Exception):
    """Another daemon took the stream over, or its baseline was changed. Nothing was written."""


@dataclass(frozen=True)
class Lease:
    """The right to record a stream's frames against one baseline."""

    stream_id: int
    epoch: int
    revision: int

    def update(self, connection: Connection, **values: Any) -> None:
        """Change the stream's row and lock it. Every write of a daemon begins with this."""
        mine = update(streams).where(
            streams.c.id == self.stream_id,
            streams.c.epoch == self.epoch,
            streams.c.revision == self.revision,
        )
        if not connection.execute(mine, {"heartbeat_at": now(), **values}).rowcount:
            raise LeaseEndedError

    def check(self, connection: Connection) -> None:
        stream = get_stream(connection, self.stream_id)
        if (stream.epoch, stream.revision) != (self.epoch, self.revision):
            raise LeaseEndedError


def now() -> datetime:
    return datetime.now(UTC)


def software_version() -> str:
    return version("srpm-monitor")


def upsert(connection: Connection, table: Table) -> sqlite.Insert | postgresql.Insert:
    """An insert that has `on_conflict_do_update` and `on_conflict_do_nothing`."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def list_streams(connection: Connection) -> Sequence[Record]:
    return sorted(connection.execute(select(*_WITHOUT_CHARTS)), key=lambda stream: stream.name)


def get_stream(connection: Connection, stream_id: int) -> Record:
    return connection.execute(select(*_WITHOUT_CHARTS).where(streams.c.id == stream_id)).one()


def find_stream(connection: Connection, name: str | None) -> Record:
    """By name. None stands for the only stream."""
    known = {stream.name: stream for stream in list_streams(connection)}
    if not known:
        raise UserError("no stream has been stored yet")
    if name is None and len(known) > 1:
        raise UserError(f"say which stream, with --stream: {', '.join(known)}")
    if name is not None and name not in known:
        nearest = difflib.get_close_matches(name, known, n=1, cutoff=0)[0]
        raise UserError(f"there is no stream {name!r}; the nearest is {nearest!r}")
    return known[name or next(iter(known))]


def ensure_stream(connection: Connection, name: str, folder: str) -> int:
    find = select(streams.c.id).where(streams.c.name == name)
    if connection.scalar(find) is None:
        new = upsert(connection, streams).on_conflict_do_nothing()
        connection.execute(new, {"name": name, "folder": folder})
    return int(connection.execute(find).scalar_one())


def change_stream(connection: Connection, stream_id: int, **values: Any) -> Record:
    """Update the stream's row, which stays locked until the transaction ends, and return it."""
    change = update(streams).where(streams.c.id == stream_id).values(values or {"id": stream_id})
    connection.execute(change)
    return connection.execute(select(streams).where(streams.c.id == stream_id)).one()


def claim(connection: Connection, stream_id: int, owner: str) -> Record:
    """Begin a new epoch, which voids every earlier lease."""
    epoch = streams.c.epoch + 1
    return change_stream(connection, stream_id, epoch=epoch, owner=owner, heartbeat_at=now())


def beat(connection: Connection, stream_id: int, epoch: int, **values: Any) -> None:
    """Tell `status` how the stream is doing, unless it has been taken over."""
    mine = update(streams).where(streams.c.id == stream_id, streams.c.epoch == epoch)
    connection.execute(mine, {"heartbeat_at": now(), **values})


def save_settings(connection: Connection, stream_id: int, content: dict[str, Any]) -> int:
    row = {"stream_id": stream_id, "software": software_version(), "content": content}
    settings_id = connection.execute(insert(settings).returning(settings.c.id), row).scalar_one()
    change_stream(connection, stream_id, settings_id=settings_id)
    return int(settings_id)


def get_settings(connection: Connection, settings_id: int | None) -> Record | None:
    return connection.execute(select(settings).where(settings.c.id == settings_id)).first()


def stream_config(connection: Connection, stream: Record) -> "StreamConfig":
    """The settings that the stream last ran with."""
    from monitor.config import parse_stream  # Slow to import, and `status` has no need of it.

    stored = get_settings(connection, stream.settings_id)
    if stored is None:
        raise UserError(f"stream {stream.name} has not started yet")
    return parse_stream(stored.content)


def record_action(
    connection: Connection, stream_id: int, actor: str, action: str, detail: str
) -> None:
    row = {"stream_id": stream_id, "at": now(), "actor": actor, "action": action, "detail": detail}
    connection.execute(insert(audit), row)


def list_actions(
    connection: Connection, stream_id: int, limit: int | None = 100, before: int | None = None
) -> Sequence[Record]:
    """The audit trail, newest first."""
    query = select(audit).where(audit.c.stream_id == stream_id, audit.c.id < (before or 2**62))
    return connection.execute(query.order_by(audit.c.id.desc()).limit(limit)).all()
