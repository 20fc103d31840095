"""Which daemon works on which stream. A lock ends with the process that holds it."""

import threading
from contextlib import suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout
from sqlalchemy import Connection, text

from monitor.store.database import LEASE_SECONDS, LOCK_SPACE, Store, StoreError

PROBE_SECONDS = 0.002  # `is_locked` holds a free file lock for less than this.


def is_locked(connection: Connection, stream_id: int) -> bool:
    """Whether a daemon has the stream. Unlike its heartbeat, this needs no write."""
    if connection.dialect.name != "sqlite":
        held = (
            "SELECT count(*) FROM pg_locks JOIN pg_database ON pg_database.oid = database "
            "WHERE datname = current_database() AND locktype = 'advisory' AND granted "
            f"AND (classid, objid, objsubid) = ({LOCK_SPACE}, {stream_id}, 2)"
        )
        return bool(connection.scalar(text(held)))
    lock = _file_lock(Path(connection.engine.url.database or ""), stream_id)
    try:
        with lock.acquire(blocking=False):
            return False
    except OSError as error:
        return isinstance(error, Timeout)


def _file_lock(database: Path, stream_id: int) -> BaseFileLock:
    return FileLock(database.with_name(f"stream-{stream_id}.lock"), thread_local=False)


class StreamLocks:
    """File locks beside a SQLite file, or PostgreSQL advisory locks on one kept connection."""

    def __init__(self, store: Store, most: int | None = None) -> None:
        self._store = store
        self._most = most
        self._held: dict[int, BaseFileLock | None] = {}
        self._connection: Connection | None = None
        self._mutex = threading.Lock()

    def holds(self, stream_id: int) -> bool:
        return stream_id in self._held

    def acquire(self, stream_id: int) -> bool:
        """Take the stream unless another daemon has it, or this one has its fill."""
        with self._mutex:
            if self._connection and self.holds(stream_id):
                self._ask("SELECT true")  # After a freeze, the lock may be another's by now.
            if not self.holds(stream_id) and len(self._held) != self._most:
                self._try_lock(stream_id)
            return self.holds(stream_id)

    def keep_alive(self) -> None:
        """To be called every few seconds, or the server hands the streams to a standby."""
        with self._mutex, suppress(StoreError):
            if self._connection:
                self._ask("SELECT true")

    def release_all(self) -> None:
        with self._mutex:
            self._release_all()

    def _try_lock(self, stream_id: int) -> None:
        if not self._store.file:
            if self._ask(f"SELECT pg_try_advisory_lock({LOCK_SPACE}, {stream_id})"):
                self._held[stream_id] = None
            return
        lock = _file_lock(self._store.file, stream_id)
        with suppress(Timeout):
            lock.acquire(timeout=PROBE_SECONDS, poll_interval=PROBE_SECONDS)
            self._held[stream_id] = lock

    def _ask(self, question: str) -> bool:
        try:
            with self._store.plain_errors():
                if not self._connection:
                    self._connection = self._store.engine.connect()
                    self._connection.execution_options(isolation_level="AUTOCOMMIT")
                    # A frozen process still answers TCP keepalives, so they are not enough.
                    self._connection.execute(text(f"SET idle_session_timeout = '{LEASE_SECONDS}s'"))
                return bool(self._connection.scalar(text(question)))
        except StoreError:
            self._release_all()
            raise

    def _release_all(self) -> None:
        for lock in filter(None, self._held.values()):
            lock.release()
        self._held.clear()
        if self._connection:
            self._connection.invalidate()  # Back in the pool, it would keep its locks.
            self._connection.close()
            self._connection = None
