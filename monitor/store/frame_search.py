"""Paging through a stream's frames. Every condition becomes a range of numbers in an index."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, select

from monitor.store.tables import Record, frames


class Search(NamedTuple):
    after: int | None = None  # Frames' ids, themselves left out.
    before: int | None = None
    verdict: str | None = None
    since: datetime | None = None  # Of `recorded_at`.
    until: datetime | None = None  # Left out.


def search_frames(
    connection: Connection, stream_id: int, search: Search, count: int
) -> Sequence[Record]:
    """Oldest first: the first so many with `after`, and else the last."""
    mine, number = frames.c.stream_id == stream_id, frames.c.number
    conditions: list[ColumnElement[bool]] = [mine]

    def first_number(condition: ColumnElement[bool], order: ColumnElement[object]) -> int:
        found = connection.scalar(select(number).where(condition).order_by(order).limit(1))
        return 2**62 if found is None else int(found)

    # Adding 0 keeps the planner off the stream's index, which would walk all its history.
    by_id, by_time = frames.c.stream_id + 0 == stream_id, frames.c.recorded_at
    if search.after is not None:
        conditions.append(number >= first_number(by_id & (frames.c.id > search.after), frames.c.id))
    if search.before is not None:
        conditions.append(
            number < first_number(by_id & (frames.c.id >= search.before), frames.c.id)
        )
    if search.since:
        conditions.append(number >= first_number(mine & (by_time >= search.since), by_time))
    if search.until:
        conditions.append(number < first_number(mine & (by_time >= search.until), by_time))
    if search.verdict:
        conditions.append(frames.c.verdict == search.verdict)
    forwards = search.after is not None
    query = select(frames).where(*conditions).order_by(number if forwards else number.desc())
    return connection.execute(query.limit(count)).all()[:: 1 if forwards else -1]
