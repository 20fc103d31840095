"""The pictures of frames that failed or were labelled, kept after their files are gone."""

from collections.abc import Sequence
from typing import Literal

from sqlalchemy import ColumnElement, Connection, delete, func, select, update

from monitor.store.blobs import Shelf
from monitor.store.streams import upsert
from monitor.store.tables import Record, pictures

Label = Literal["good", "bad"]
SOURCE, CHANGE_MAP = "source", "change map"  # As in an alert's evidence.
ROWS_A_PASS = 2000


def _shelf(stream_id: int, number: int) -> Shelf:
    return Shelf(stream_id, f"frame {number}")


def _of(stream_id: int, number: int) -> ColumnElement[bool]:
    return (pictures.c.stream_id == stream_id) & (pictures.c.number == number)


def keep(
    connection: Connection, stream_id: int, number: int, path: str, items: dict[str, bytes]
) -> None:
    """Unless the frame's pictures are kept already."""
    size = sum(map(len, items.values()))
    row = {"stream_id": stream_id, "number": number, "path": path, "bytes": size}
    new = upsert(connection, pictures).on_conflict_do_nothing().returning(pictures.c.number)
    if connection.execute(new, row).first():
        for name, data in items.items():
            _shelf(stream_id, number).put(connection, name, data)


def get_item(connection: Connection, stream_id: int, number: int, name: str) -> bytes | None:
    return _shelf(stream_id, number).get(connection, name)


def find(connection: Connection, stream_id: int, number: int) -> Record | None:
    return connection.execute(select(pictures).where(_of(stream_id, number))).first()


def set_label(connection: Connection, stream_id: int, number: int, label: Label | None) -> None:
    connection.execute(update(pictures).where(_of(stream_id, number)).values(label=label))


def labels(connection: Connection, stream_id: int, numbers: Sequence[int]) -> dict[int, str | None]:
    query = select(pictures).where(
        pictures.c.stream_id == stream_id, pictures.c.number.in_(numbers)
    )
    return {each.number: each.label for each in connection.execute(query)}


def known_defects(connection: Connection, stream_id: int) -> Sequence[Record]:
    query = select(pictures).where(pictures.c.stream_id == stream_id, pictures.c.label == "bad")
    return connection.execute(query.order_by(pictures.c.number)).all()


def bytes_kept(connection: Connection, stream_id: int) -> int:
    query = select(func.sum(pictures.c.bytes)).where(_droppable(stream_id))
    return int(connection.scalar(query) or 0)


def drop_oldest(connection: Connection, stream_id: int, surplus: int) -> None:
    """Until so many bytes are freed. Known defects stay."""
    query = select(pictures).where(_droppable(stream_id)).order_by(pictures.c.number)
    for picture in connection.execute(query.limit(ROWS_A_PASS)).all() if surplus > 0 else ():
        _shelf(stream_id, picture.number).clear(connection)
        connection.execute(delete(pictures).where(_of(stream_id, picture.number)))
        if (surplus := surplus - picture.bytes) <= 0:
            return


def _droppable(stream_id: int) -> ColumnElement[bool]:
    return (pictures.c.stream_id == stream_id) & pictures.c.label.is_distinct_from("bad")
