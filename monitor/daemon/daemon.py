"""Starts the streams and the HTTP server, and looks after them until it is told to stop."""

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from prometheus_client import CollectorRegistry

from monitor.config import Config
from monitor.config.folders import path_problems
from monitor.daemon.memory import share_one_heap
from monitor.daemon.services import Services
from monitor.daemon.stream import Stream
from monitor.daemon.workers import Remote, Workers
from monitor.errors import UserError
from monitor.logs import printable
from monitor.metrics import Health, StreamCollector, stage_histogram
from monitor.store import streams as stored
from monitor.store.columns import disk_path, stored_path
from monitor.store.database import Store, StoreError, database_url
from monitor.store.locks import StreamLocks
from monitor.store.summary import HEARTBEAT_SECONDS

TICK_SECONDS = 0.05
STOP_SECONDS = 20
# Unless `threads` says otherwise, this many frames may be on a Dask cluster at once.
CLUSTER_JOBS = 32

log = logging.getLogger(__name__)


class Daemon:
    """Entering it starts everything, `wait` keeps it going, and leaving it stops it cleanly.

    With `once` it works through the files that are there, and serves no HTTP. `file` is where
    the configuration came from, for the commands that the pages suggest.
    """

    port: int | None = None  # The one in use, once the server is up.

    def __init__(self, config: Config, *, once: bool = False, file: Path | None = None) -> None:
        self.config, self.once, self._file = config, once, file
        self.store = Store(database_url(config.state, config.database_url))
        self.registry = CollectorRegistry()
        self._streams: list[Stream] = []
        self._cluster: Remote | None = None
        self._store_up = True
        self._stop_asked = False
        self._exits = ExitStack()

    def __enter__(self) -> Self:
        share_one_heap()
        with ExitStack() as exits:
            exits.enter_context(self.store)
            ids = self._register_streams()
            self._services = services = self._open_services(exits)
            pairs = zip(self.config.streams, ids, strict=True)
            self._streams = [Stream(services, config, stream_id) for config, stream_id in pairs]
            self._take_streams()
            StreamCollector(self.store, self.health, self._can_write).register(self.registry)
            if not self.once:
                self._serve_http(exits)
            exits.callback(self._stop_streams)
            for stream in self._streams:
                stream.thread.start()
            self._exits = exits.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._exits.close()

    def stop(self) -> None:
        """Make `wait` return. Safe in a signal handler."""
        self._stop_asked = True

    def wait(self, on_tick: Callable[[], None] = lambda: None) -> None:
        """Until `stop`, or with `once` until the work is done. Raises if it could not be."""
        next_beat = time.monotonic() + HEARTBEAT_SECONDS
        while not self._stop_asked and any(each.thread.is_alive() for each in self._streams):
            time.sleep(TICK_SECONDS)
            on_tick()
            self._services.workers.patrol()
            if time.monotonic() >= next_beat:
                self._services.locks.keep_alive()
                self._beat()
                next_beat = time.monotonic() + HEARTBEAT_SECONDS
        problems = [f"{each.name}: {each.problem}" for each in self.health() if each.problem]
        if self.once and problems:
            raise UserError("\n".join(problems))

    def health(self) -> list[Health]:
        return [stream.health() for stream in self._streams]

    def not_ready(self) -> str | None:
        """Why no frame can be scored, in words that name no file. One bad stream is not enough."""
        if not self._can_write():
            return "the database cannot be written"
        if self._cluster and self._cluster.problem:
            return "the Dask cluster cannot be used"
        owned = [health for health in self.health() if health.owned]
        if owned and all(health.problem for health in owned):
            return "no stream can work; see `srpm-monitor status`"
        return None

    def _can_write(self) -> bool:
        return self._store_up and all(health.store_up for health in self.health())

    def _register_streams(self) -> list[int]:
        """A folder that is missing stops a new stream, as a likely typo, but not a known one."""
        known = {}
        if self.store.schema_version():
            self.store.migrate()
            with self.store.reading() as connection:
                known = {each.name: each for each in stored.list_streams(connection)}
        for config in self.config.streams:
            if self.once and config.camera:
                raise UserError("--once works through files, and a camera has no end")
            folder = Path(disk_path(known[config.name].folder)) if config.name in known else None
            if folder != config.folder and (problems := path_problems(config)):
                raise UserError("\n".join(problems))
            was_named = "name" in config.model_fields_set
            if folder and not was_named and folder.is_dir() and not folder.samefile(config.folder):
                raise UserError(
                    f"stream {config.name} in {self.store.name} watches {folder}. For another "
                    f"camera, use another --state or --name; if it has moved, give its --name"
                )
        try:
            (self.config.state / "working").mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UserError(f"cannot make {self.config.state}: {error.strerror}") from None
        self.store.migrate()
        with self.store.writing() as connection:
            return [
                stored.ensure_stream(connection, config.name, stored_path(config.folder))
                for config in self.config.streams
            ]

    def _open_services(self, exits: ExitStack) -> Services:
        config = self.config
        locks = StreamLocks(self.store, config.max_streams)
        exits.callback(locks.release_all)
        threads = config.thread_count
        if config.scheduler:
            self._cluster = _open_cluster(config.scheduler)
            threads = config.threads or CLUSTER_JOBS
        workers = Workers(threads, config.state / "working", self._cluster)
        exits.callback(workers.close)
        stage_seconds = stage_histogram(self.registry, [each.name for each in config.streams])
        threads, spools = config.thread_count, config.state / "spool"
        return Services(self.store, locks, workers, stage_seconds, threads, self.once, spools)

    def _take_streams(self) -> None:
        for stream in self._streams:
            if self._services.locks.acquire(stream.id):
                continue
            if self.once or not (self.config.waits_as_standby or self.config.max_streams):
                raise UserError(
                    f"another daemon is already running stream {stream.config.name} in "
                    f"{self.store.name}; stop it, or wait for it with --standby"
                )
            log.info("standing by for stream %s", stream.config.name)

    def _serve_http(self, exits: ExitStack) -> None:
        from monitor.web.app import WebContext, create_app, publish_address  # Slow to import.
        from monitor.web.server import serving

        config = self.config
        token = config.token.get_secret_value() if config.token else None
        flag, path = ("--config", self._file) if self._file else ("--state", config.state)
        where = flag, printable(str(path.absolute()))
        context = WebContext(
            self.store,
            self.registry,
            self.not_ready,
            config.host,
            token or None,
            config.public_url,
            where,
            {each.id: each for each in self._streams},
        )
        self.port = exits.enter_context(serving(create_app(context), config.host, config.port))
        publish_address(context, self.port)
        host = f"[{config.host}]" if ":" in config.host else config.host
        log.info("serving http://%s:%d/", host, self.port)

    def _beat(self, leaving: bool = False) -> None:
        try:
            with self.store.writing() as connection:
                for stream in self._streams:
                    health = stream.health()
                    if (epoch := stream.epoch) is not None:
                        news = {"backlog": health.backlog, "problem": health.problem}
                        owner = None if leaving else self._services.owner
                        stored.beat(connection, stream.id, epoch, owner=owner, **news)
            self._store_up = True
        except StoreError:
            self._store_up = False

    def _stop_streams(self) -> None:
        self._services.stopping.set()
        deadline = time.monotonic() + STOP_SECONDS
        for stream in self._streams:
            stream.wake.set()
        for stream in self._streams:
            if stream.thread.is_alive():
                stream.thread.join(max(deadline - time.monotonic(), 0))
        # Learning in the background ends at its next report of progress.
        if self._services.learning.acquire(timeout=max(deadline - time.monotonic(), 0)):
            self._services.learning.release()
        self._beat(leaving=True)


def _open_cluster(address: str) -> Remote:
    try:
        from monitor.daemon.cluster import Cluster
    except ImportError:
        raise UserError("scheduler needs: pip install '.[dask]'") from None
    return Cluster(address)
