"""Chart state after each scene, for streams in acquisition order."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Select, delete, insert, select

from monitor.store.frames import ORDER, Order, at, in_order
from monitor.store.streams import upsert
from monitor.store.tables import Record, checkpoints, frames


def restart_checkpoints(connection: Connection, stream_id: int, chart_state: bytes) -> None:
    connection.execute(delete(checkpoints).where(checkpoints.c.stream_id == stream_id))
    first = {"stream_id": stream_id, "number": 0, "observation": b"", "chart_state": chart_state}
    connection.execute(insert(checkpoints), first)


def save_checkpoints(connection: Connection, rows: Sequence[dict[str, Any]]) -> None:
    statement = upsert(connection, checkpoints)
    state = {"chart_state": statement.excluded.chart_state}
    replace = statement.on_conflict_do_update(index_elements=checkpoints.primary_key, set_=state)
    connection.execute(replace, rows)


def charted_after(connection: Connection, stream_id: int, order: Order) -> Sequence[Record]:
    """The frames that follow `order`, each with its `observation`."""
    query = _charted(stream_id, newest_first=False).where(at(order) < ORDER)
    return connection.execute(query.add_columns(checkpoints.c.observation)).all()


def state_before(connection: Connection, stream_id: int, order: Order) -> bytes:
    query = _charted(stream_id, newest_first=True).where(at(order) > ORDER).limit(1)
    previous = connection.execute(query).first()
    state = select(checkpoints.c.chart_state).where(
        checkpoints.c.stream_id == stream_id,
        checkpoints.c.number == (previous.number if previous else 0),
    )
    return bytes(connection.execute(state).scalar_one())


def _charted(stream_id: int, newest_first: bool) -> Select[*tuple[Any, ...]]:
    same = (checkpoints.c.stream_id == stream_id) & (checkpoints.c.number == frames.c.number)
    return in_order(stream_id, newest_first=newest_first).join(checkpoints, same)
