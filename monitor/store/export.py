"""Frames and alerts as JSON lines or CSV."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any, BinaryIO

from pydantic_core import to_json
from sqlalchemy import Connection, Select, Text, cast, literal, select

from monitor.store.tables import Record, alerts, frames

FIELDS = {
    "frames": (
        *("id", "stream", "path", "status", "reason", "psi", "psi_low", "psi_high", "score"),
        *("alarm", "p_different", "valid_share", "light", "acquired_at", "recorded_at"),
        *("baseline_version", "settings_id", "verdict", "p_value", "limit"),
        *("changed_regions", "regions", "extras", "charts"),
    ),
    "alerts": (
        *("id", "stream", "kind", "frame", "change_point", "cleared", "chart", "region"),
        *("change_point_earliest", "change_point_latest", "change_point_at", "raised_at"),
        *("cleared_at", "acknowledged_at", "acknowledged_by", "note"),
        *("baseline_version", "settings_id", "shown"),
        *("area_hectares", "longitude", "latitude", "direction", "place"),
    ),
}
# These come last, and are copied as the text that is stored: parsing them would double the time.
NESTED = ("changed_regions", "regions", "extras", "charts", "place")
# A spreadsheet runs a cell that starts with one of these.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
ROWS_A_WRITE = 1000


def export(
    connection: Connection,
    out: BinaryIO,
    what: str,
    streams: Sequence[Record],
    *,
    as_csv: bool = False,
    after: int = 0,
) -> None:
    """One stream after another, each in stream order."""
    write_rows(out, FIELDS[what], _batches(connection, what, streams, after), as_csv)


def fields_of(what: str, row: Record, stream_name: str) -> dict[str, Any]:
    values = row._asdict() | {"stream": stream_name}
    return {name: values[name] for name in FIELDS[what]}


def write_rows(
    out: BinaryIO, fields: Sequence[str], batches: Iterable[Sequence[Sequence[Any]]], as_csv: bool
) -> None:
    if as_csv:
        out.write(_csv([fields]))
    for rows in batches:
        if as_csv:
            out.write(_csv([[_cell(value) for value in row] for row in rows]))
        else:
            out.write(_json_lines(fields, rows))


def _json_lines(fields: Sequence[str], rows: Sequence[Sequence[Any]]) -> bytes:
    flat = [name for name in fields if name not in NESTED]
    ending = "".join(f',"{name}":%s' for name in fields[len(flat) :]) + "}\n"
    pieces = []
    for row in map(tuple, rows):
        nested = tuple([text or "null" for text in row[len(flat) :]])
        pieces += [to_json(dict(zip(flat, row, strict=False)))[:-1], (ending % nested).encode()]
    return b"".join(pieces)


def _batches(
    connection: Connection, what: str, streams: Sequence[Record], after: int
) -> Iterator[Sequence[Record]]:
    for stream in streams:
        query = _query(what, stream, after).execution_options(yield_per=ROWS_A_WRITE)
        yield from connection.execute(query).partitions()


def _query(what: str, stream: Record, after: int) -> Select[*tuple[Any, ...]]:
    table = frames if what == "frames" else alerts
    stored = {name: table.c.get(name, literal(stream.name)) for name in FIELDS[what]}
    columns = [cast(each, Text) if name in NESTED else each for name, each in stored.items()]
    order = (frames.c.position, frames.c.number) if table is frames else (alerts.c.id,)
    query = select(*columns).order_by(*order)
    if not after:
        return query.where(table.c.stream_id == stream.id)
    # Adding 0 keeps the planner off the stream's index, which would walk all its history.
    return query.where(table.c.id > after, table.c.stream_id + 0 == stream.id)


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return "'" + value if value.lstrip(" ").startswith(FORMULA_STARTS) else value
    if isinstance(value, bool | dict | list | datetime):
        return to_json(value).decode().strip('"')
    return value


def _csv(rows: Sequence[Sequence[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()
