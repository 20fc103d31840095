"""Messages for a stream's receivers. Each is written in the transaction of what it tells of."""

from collections.abc import Sequence

from pydantic_core import to_json
from sqlalchemy import ColumnElement, Connection, delete, func, insert, select

from monitor.store.export import fields_of
from monitor.store.tables import Record, outbox, streams


def announce(connection: Connection, stream_id: int, event: str, rows: Sequence[Record]) -> None:
    """`event` is `verdict`, with frames, or `raised` or `cleared`, with alerts.

    The stream's row must be locked, which keeps the ids in the order of the commits.
    """
    query = select(streams.c.name, streams.c.receivers).where(streams.c.id == stream_id)
    name, receivers = connection.execute(query).one()
    what, topic = ("frames", "verdict") if event == "verdict" else ("alerts", "alert")
    messages = []
    for row in rows if receivers else ():
        fields = {"event": event, **fields_of(what, row, name)}
        payload = to_json(fields | ({"sequence": row.number} if what == "frames" else {}))
        common = {"stream_id": stream_id, "topic": topic, "payload": payload}
        messages += [common | {"receiver": each} for each in receivers]
    if messages:
        connection.execute(insert(outbox), messages)


def _of(stream_id: int, receiver: str) -> ColumnElement[bool]:
    return (outbox.c.stream_id == stream_id) & (outbox.c.receiver == receiver)


def messages_after(
    connection: Connection, stream_id: int, receiver: str, after: int, count: int
) -> Sequence[Record]:
    query = select(outbox).where(_of(stream_id, receiver), outbox.c.id > after)
    return connection.execute(query.order_by(outbox.c.id).limit(count)).all()


def count_after(connection: Connection, stream_id: int, receiver: str, after: int) -> int:
    query = select(func.count()).where(_of(stream_id, receiver), outbox.c.id > after)
    return int(connection.execute(query).scalar_one())


def forget_up_to(connection: Connection, stream_id: int, receiver: str, last: int) -> None:
    connection.execute(delete(outbox).where(_of(stream_id, receiver), outbox.c.id <= last))
