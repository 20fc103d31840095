"""Frames, and the files they came from."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    bindparam,
    literal,
    select,
    tuple_,
    union_all,
    update,
)

from monitor.errors import UserError
from monitor.store.rows import row_by_id
from monitor.store.streams import upsert
from monitor.store.tables import Record, files, frames

# A frame's place in its stream: its position, then its number.
Order = tuple[bytes, int]

STATUSES = ("baseline", "scored", "unknown", "rejected")
ORDER = tuple_(frames.c.position, frames.c.number)
# Built once, since it runs for every few frames.
_FILES_BY_PATH = select(files).where(
    files.c.stream_id == bindparam("stream_id"), files.c.path.in_(bindparam("paths"))
)
# Asked for more than the index holds, SQLite would rather go through all of the stream's files.
_PATHS_BY_DIGEST = (
    select(files.c.path)
    .where(files.c.stream_id == bindparam("stream_id"), files.c.digest.in_(bindparam("digests")))
    .correlate(None)
)
_FILES_BY_DIGEST = (
    select(files)
    .where(
        files.c.stream_id == bindparam("stream_id"),
        files.c.path.in_(
            union_all(
                _PATHS_BY_DIGEST.where(files.c.modified_at.in_(bindparam("times"))),
                _PATHS_BY_DIGEST.where(files.c.modified_at.is_(None)),
            )
        ),
    )
    .limit(5000)
)  # A frozen camera gives any number of files the same digest.


def order_of(frame: Record) -> Order:
    return frame.position, frame.number


def at(order: Order) -> ColumnElement[Any]:
    """For comparing with `ORDER`."""
    return tuple_(
        literal(order[0], frames.c.position.type), literal(order[1], frames.c.number.type)
    )


def in_order(stream_id: int, *, newest_first: bool = False) -> Select[*tuple[Any, ...]]:
    """A query for a stream's frames, which an index serves from either end."""
    columns = [
        each.desc() if newest_first else each for each in (frames.c.position, frames.c.number)
    ]
    return select(frames).where(frames.c.stream_id == stream_id).order_by(*columns)


def recent_frames(connection: Connection, stream_id: int, count: int) -> Sequence[Record]:
    """The last frames in stream order, newest first."""
    return connection.execute(in_order(stream_id, newest_first=True).limit(count)).all()


def frames_by_number(
    connection: Connection, stream_id: int, numbers: Collection[int]
) -> dict[int, Record]:
    query = select(frames).where(frames.c.stream_id == stream_id, frames.c.number.in_(numbers))
    return {frame.number: frame for frame in connection.execute(query)}


def frames_around(connection: Connection, frame: Record, reach: int) -> dict[int, Record]:
    """A frame and its readable neighbours in stream order, by their offset from it."""
    here, readable = at(order_of(frame)), frames.c.status != "rejected"
    before = in_order(frame.stream_id, newest_first=True).where(here > ORDER, readable)
    after = in_order(frame.stream_id).where(here < ORDER, readable)
    earlier = connection.execute(before.limit(reach)).all()
    later = connection.execute(after.limit(reach)).all()
    return dict(enumerate([*reversed(earlier), frame, *later], start=-len(earlier)))


def find_frame(connection: Connection, stream_id: int, path_or_id: str) -> Record:
    """By the `path` or the `id` that `export` shows. A reused path gives its newest frame."""
    number = select(files.c.number).where(
        files.c.stream_id == stream_id, files.c.path == path_or_id
    )
    condition = frames.c.number == number.scalar_subquery()
    if path_or_id.isascii() and path_or_id.isdigit() and len(path_or_id) < 19:
        condition = frames.c.id == int(path_or_id)
    query = select(frames).where(frames.c.stream_id == stream_id, condition)
    frame = connection.execute(query).first()
    if frame is None:
        raise UserError(f"the stream has no frame {path_or_id}; give a path or id from `export`")
    return frame


def get_frame(connection: Connection, frame_id: int) -> Record:
    return row_by_id(connection, frames, frame_id, "frame")


def change_frame(connection: Connection, stream_id: int, number: int, **values: Any) -> None:
    this = (frames.c.stream_id == stream_id) & (frames.c.number == number)
    connection.execute(update(frames).where(this), values)


def forget(connection: Connection, frame: Record) -> bool:
    """Let a scan find the frame's file again. False if its name has been reused since."""
    its_file = (files.c.stream_id == frame.stream_id) & (files.c.path == frame.path)
    deleted = connection.execute(files.delete().where(its_file, files.c.number == frame.number))
    if not deleted.rowcount:
        return False
    connection.execute(frames.delete().where(frames.c.id == frame.id))
    return True


def recorded_files(
    connection: Connection, stream_id: int, paths: Collection[str]
) -> dict[str, Record]:
    found = connection.execute(_FILES_BY_PATH, {"stream_id": stream_id, "paths": list(paths)})
    return {file.path: file for file in found}


def files_with(
    connection: Connection, stream_id: int, digests: Collection[str], times: Collection[datetime]
) -> Sequence[Record]:
    """Files that have one of the digests, and one of the modification times or none on record."""
    values = {"stream_id": stream_id, "digests": list(digests), "times": list(times)}
    return connection.execute(_FILES_BY_DIGEST, values).all()


def record_files(connection: Connection, rows: Sequence[dict[str, Any]]) -> None:
    statement = upsert(connection, files)
    latest = {
        name: statement.excluded[name] for name in ("signature", "digest", "number", "modified_at")
    }
    connection.execute(
        statement.on_conflict_do_update(index_elements=files.primary_key, set_=latest), rows
    )


def frame_range(
    connection: Connection, stream_id: int, first: str | None, last: str | None
) -> Select[*tuple[Any, ...]]:
    """A query for the frames from one to another, both included, that could be read."""
    query = in_order(stream_id).where(frames.c.digest.is_not(None))
    if first:
        query = query.where(at(order_of(find_frame(connection, stream_id, first))) <= ORDER)
    if last:
        query = query.where(at(order_of(find_frame(connection, stream_id, last))) >= ORDER)
    return query
