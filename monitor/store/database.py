"""Opening the database, and its transactions."""

import json
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Self

from filelock import FileLock
from sqlalchemy import URL, Connection, Engine, create_engine, event, inspect, make_url, text
from sqlalchemy.exc import ArgumentError, DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError

from monitor.errors import UserError
from monitor.store.columns import finite
from monitor.store.tables import SCHEMA_VERSION

DATABASE_FILE = "monitor.db"
# The server ends the sessions of a daemon that has been frozen for this long.
LEASE_SECONDS = 15
WRITE_WAIT_SECONDS = 60
# The first key of every advisory lock. The second is a stream's id, or 0 for migrations.
LOCK_SPACE = int.from_bytes(b"srpm")


class StoreError(UserError):
    """The database cannot be used just now. The message holds no password."""


def database_url(state: Path, database: str | None = None) -> URL:
    """The PostgreSQL URL if one is given, else the SQLite file in the state folder."""
    if not database:
        return URL.create("sqlite", database=str(state.absolute() / DATABASE_FILE))
    expected = "database must look like postgresql://user:password@host:5432/name"
    try:
        url = make_url(database)
    except (ArgumentError, ValueError):
        raise UserError(expected) from None
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise UserError(f"{expected}; leave it out to use SQLite in the state folder")
    if "@" in f"{url.host}{url.database}":  # The rest of a password, which errors would quote.
        raise UserError(f"{expected}; write an @ in the password as %40")
    return url.set(drivername="postgresql+psycopg")


class Store:
    """One database, shared by threads. Nothing is connected until it is used."""

    def __init__(self, url: URL) -> None:
        self.file = Path(url.database or "") if url.drivername == "sqlite" else None
        self.name = str(self.file or f"PostgreSQL database {url.database} at {_server(url)}")
        self.engine = _sqlite_engine(url) if self.file else _postgres_engine(url)
        self._writer = threading.Lock()

    @classmethod
    def existing(cls, state: Path, database: str | None = None) -> Self:
        """Open what a daemon has stored, without creating or migrating anything."""
        store = cls(database_url(state, database))
        version = store.schema_version()
        if version is None:
            raise UserError(f"no daemon has stored anything in {store.name}; check --state")
        store.migrate()
        return store

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.engine.dispose()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """A consistent view, which holds up no writer."""
        with self.plain_errors(), self.engine.connect() as connection:
            if self.file:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """One transaction, committed unless the block raises."""
        with self.plain_errors(), self._turn_to_write(), self.engine.begin() as connection:
            connection.exec_driver_sql(
                "BEGIN IMMEDIATE"
                if self.file
                else f"SET LOCAL idle_in_transaction_session_timeout = '{LEASE_SECONDS}s'"
            )
            yield connection

    def schema_version(self) -> str | None:
        """None for an empty database. One written by a later release is refused."""
        if self.file and not self.file.is_file():
            return None
        with self.reading() as connection:
            if not inspect(connection).has_table("alembic_version"):
                return None
            version: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
        if version and version > SCHEMA_VERSION:
            raise UserError(f"{self.name} was written by a later release of srpm-monitor")
        return version

    def migrate(self) -> None:
        if self.schema_version() == SCHEMA_VERSION:
            return
        from alembic import command  # Slow to import, and rarely needed.
        from alembic.config import Config

        config = Config()
        config.set_main_option("script_location", "monitor.migrations:.")
        if self.file:
            with self.plain_errors(), self._turn_to_write():
                _create_sqlite_file(self.file)
        with self.writing() as connection:
            if not self.file:
                connection.execute(text(f"SELECT pg_advisory_xact_lock({LOCK_SPACE}, 0)"))
            config.attributes["connection"] = connection
            command.upgrade(config, "head")

    @contextmanager
    def plain_errors(self) -> Iterator[None]:
        """Turn the driver's failures into one line that quotes no statement."""
        try:
            yield
        except (DBAPIError, PoolTimeoutError, sqlite3.Error) as error:
            cause = " ".join(str(getattr(error, "orig", error)).split())
            raise StoreError(f"cannot use {self.name}: {cause}") from None

    @contextmanager
    def _turn_to_write(self) -> Iterator[None]:
        """SQLite up to 3.51.2 can corrupt a file if one writer checkpoints as another commits."""
        if not self.file:
            yield
            return
        with self._writer:
            lock = FileLock(self.file.with_suffix(".lock"))
            try:
                lock.acquire(timeout=WRITE_WAIT_SECONDS, poll_interval=0.002)
            except OSError as error:
                raise StoreError(f"cannot write to {self.name}: {error}") from None
            try:
                yield
            finally:
                lock.release()


def _server(url: URL) -> str:
    return f"{url.host or url.query.get('host', 'localhost')}:{url.port or 5432}"


def _engine(url: URL, **options: Any) -> Engine:
    encode = json.JSONEncoder(allow_nan=False, separators=(",", ":")).encode

    def to_json(value: Any) -> str:
        try:
            return encode(value)
        except ValueError:  # Going through every number first would take several times as long.
            return encode(finite(value))

    return create_engine(url, hide_parameters=True, json_serializer=to_json, **options)


def _create_sqlite_file(file: Path) -> None:
    with closing(sqlite3.connect(file)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")


def _sqlite_engine(url: URL) -> Engine:
    options = {"isolation_level": None, "timeout": WRITE_WAIT_SECONDS}
    engine = _engine(url, connect_args=options, max_overflow=-1)

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA synchronous = FULL")  # A sent alert survives a power cut.
        connection.execute(f"PRAGMA journal_size_limit = {16 << 20}")

    return engine


def _postgres_engine(url: URL) -> Engine:
    notice_a_dead_server = {
        "connect_timeout": 5,
        "keepalives_idle": 5,
        "keepalives_interval": 2,
        "keepalives_count": 3,
        "tcp_user_timeout": LEASE_SECONDS * 1000,
    }
    defaults = {**notice_a_dead_server, "application_name": "srpm-monitor"}
    options = {name: value for name, value in defaults.items() if name not in url.query}
    try:
        return _engine(url, connect_args=options, pool_pre_ping=True)
    except ImportError:
        raise UserError("PostgreSQL needs: pip install '.[postgres]'") from None
    except (ArgumentError, ValueError):
        raise UserError("database has options that PostgreSQL's driver does not take") from None
