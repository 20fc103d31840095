"""Finding a row by an id that a user gave."""

from sqlalchemy import Connection, Table, select

from monitor.errors import UserError
from monitor.store.tables import Record


def row_by_id(connection: Connection, table: Table, row_id: int, noun: str) -> Record:
    query = select(table).where(table.c.id == row_id)
    row = connection.execute(query).first() if 0 < row_id < 2**63 else None
    if row is None:
        raise UserError(f"there is no {noun} {row_id}")
    return row
