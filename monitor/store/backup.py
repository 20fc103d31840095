"""A backup is one SQLite file, whichever database it came from or goes to."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, func, insert, select, update

from monitor.errors import UserError
from monitor.store.database import DATABASE_FILE, Store, StoreError, database_url
from monitor.store.tables import blobs, checkpoints, metadata, streams

ROWS_AT_ONCE = 2000
LARGE_ROWS_AT_ONCE = 8


def back_up(store: Store, target: Path) -> None:
    """A consistent copy, also while a daemon writes. The file appears only once it is whole."""
    if target.exists():
        raise UserError(f"{target} exists; a backup never overwrites")
    with _scratch(target.parent) as folder:
        if store.file:
            with store.plain_errors(), store.engine.connect() as connection:
                connection.exec_driver_sql("VACUUM INTO ?", (str(folder / DATABASE_FILE),))
        else:
            with Store(database_url(folder)) as copy:
                _copy(store, copy)
        (folder / DATABASE_FILE).rename(target)


def restore(backup: Path, state: Path, database: str | None) -> str:
    """Fill a database that holds no stream. Returns its name."""
    with _scratch(state, make=True) as folder, Store(database_url(state, database)) as store:
        shutil.copyfile(backup, folder / DATABASE_FILE)  # An older backup is upgraded in the copy.
        with Store(database_url(folder)) as source:
            try:
                is_backup = source.schema_version() is not None
            except StoreError:
                is_backup = False
            if not is_backup:
                raise UserError(f"{backup} is not a backup of srpm-monitor")
            source.migrate()
            _copy(source, store)
        return store.name


@contextmanager
def _scratch(parent: Path, make: bool = False) -> Iterator[Path]:
    try:
        if make:
            parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".backup-", dir=parent) as folder:
            yield Path(folder)
    except OSError as error:
        raise UserError(f"{error.filename or parent}: {error.strerror}") from None


def _copy(source: Store, target: Store) -> None:
    target.migrate()
    with source.reading() as reader, target.writing() as writer:
        if writer.scalar(select(streams.c.id).limit(1)):
            raise UserError(f"{target.name} is in use; restore into a new folder or database")
        for table in metadata.sorted_tables:
            size = LARGE_ROWS_AT_ONCE if table in (blobs, checkpoints) else ROWS_AT_ONCE
            rows = reader.execute(select(table).execution_options(yield_per=size))
            for batch in rows.mappings().partitions():
                writer.execute(insert(table), [dict(row) for row in batch])
        writer.execute(update(streams).values(owner=None))
        if not target.file:
            _advance_sequences(writer)


def _advance_sequences(connection: Connection) -> None:
    for table in metadata.sorted_tables:
        if "id" in table.c:
            sequence = func.pg_get_serial_sequence(table.name, "id")
            connection.execute(select(func.setval(sequence, func.max(table.c.id))))
