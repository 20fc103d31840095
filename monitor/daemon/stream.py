"""A stream's thread: owns the stream, and begins a new session after any trouble."""

import threading
from collections.abc import Sequence
from concurrent.futures import Future
from typing import NamedTuple

from monitor.config import StreamConfig
from monitor.daemon.allowances import allowance_for
from monitor.daemon.baselining import Baselining
from monitor.daemon.memory import release_memory
from monitor.daemon.reconciling import reconcile
from monitor.daemon.services import Services, StoppingError
from monitor.daemon.session import Session
from monitor.daemon.silence import Silence
from monitor.errors import BusyError, UserError
from monitor.images.source import Source, digest_of
from monitor.ingest.folder import Folder
from monitor.ingest.inbox import Inbox
from monitor.ingest.spool import Spool, claim_spool
from monitor.ingest.watcher import Watcher
from monitor.judging.masking import for_stream
from monitor.logs import stream_log
from monitor.metrics import Health
from monitor.outputs.sender import Sender
from monitor.pipeline import Baseline
from monitor.settings import AnalysisSettings
from monitor.store.columns import disk_path, stored_path
from monitor.store.database import StoreError
from monitor.store.frames import recent_frames, recorded_files
from monitor.store.sources import LARGEST_COPY
from monitor.store.streams import Lease, LeaseEndedError, claim, get_stream, now
from monitor.store.tables import Record
from monitor.versions.stored import stored_baseline, stored_mask, with_drawn
from monitor.versions.weaknesses import weaknesses
from monitor.warm_up import warm_up

RETRY_SECONDS = 1.0
# After a failure that waiting will hardly mend, unless a baseline is activated first.
SLOW_RETRY_SECONDS = 60
MOST_POSTED_BYTES = 256 << 20  # That wait in memory.


class _Loaded(NamedTuple):
    key: tuple[int, int]  # The baseline's version and the settings' id.
    baseline: Baseline
    weaknesses: list[str]


class Stream:
    def __init__(self, services: Services, config: StreamConfig, stream_id: int) -> None:
        self.config, self.id = config, stream_id
        self.epoch: int | None = None  # None while another daemon has the stream.
        self.thread = threading.Thread(target=self._run, name="stream", daemon=True)
        self.wake = threading.Event()
        self._services = services
        self._log = stream_log(config.name)
        self._baselining = Baselining(services, config, stream_id)
        self._watcher: Watcher | None = None
        self._spool = services.spools / str(stream_id)
        self._silence = Silence(services.store, config)
        self._loaded: _Loaded | None = None
        self._trouble: Exception | None = None
        self._senders: list[Sender] = []
        self.newest: Source | None = None  # The last frame that could be read.

    def health(self) -> Health:
        watcher, trouble = self._watcher, self._trouble
        source_problem = watcher.problem if watcher else None
        return Health(
            stream_id=self.id,
            name=self.config.name,
            owned=self.epoch is not None,
            backlog=len(watcher.inbox) + watcher.left_over if watcher else 0,
            learning=self._baselining.progress,
            source_up=source_problem is None,
            store_up=not isinstance(trouble, StoreError),
            problem=str(trouble) if trouble else source_problem,
            receivers={each.receiver: (not each.problem, each.waiting) for each in self._senders},
        )

    def post(self, name: str, content: bytes) -> Future[int]:
        """Take a frame that has no file. The future gets its number once it is recorded."""
        watcher = self._watcher
        if watcher is None or self._trouble:
            raise BusyError("this daemon does not work on the stream at present")
        if watcher.folder.has_companions:
            raise UserError("this stream's scenes are several files each, and cannot be posted")
        if watcher.inbox.held_bytes + len(content) > MOST_POSTED_BYTES:
            raise BusyError("too many frames wait for a verdict")
        path = f"posted/{now():%Y-%m-%d/%H-%M-%S.%f}/{name}"
        recorded = watcher.inbox.offer_whole(path, Source(name, content, digest_of(content)))
        self.wake.set()
        return recorded

    def _committed(self, newest: Source | None) -> None:
        self.newest = newest if newest and newest.size <= LARGEST_COPY else self.newest
        for sender in self._senders:
            sender.wake()

    def _stop_senders(self) -> None:
        senders, self._senders = self._senders, []
        for sender in senders:
            sender.stop(drain=self._services.once and not self._services.stopping.is_set())

    def _run(self) -> None:
        services = self._services
        while not services.stopping.is_set():
            try:
                if self._serve():
                    break
            except (LeaseEndedError, StoppingError):
                continue
            except Exception as error:
                self._report(error)
                if services.once:
                    break
                self._wait_after(error)
        self._stop_senders()
        if self._watcher:
            self._watcher.stop()
            for scene in sorted(self._watcher.incomplete_scenes) if services.once else ():
                self._log.warning("%s waits for the rest of its files", scene)

    def _serve(self) -> bool:
        """Whether the work is over."""
        services = self._services
        if not services.locks.acquire(self.id):
            self._stand_by()
            return services.once or services.stopping.wait(RETRY_SECONDS)
        with services.store.writing() as connection:
            stream = claim(connection, self.id, services.owner)
            claim_spool(self._spool, stream.epoch)
            if self._watcher is None:
                stream = reconcile(connection, stream, self.config)
        watcher = self._watch(stream.epoch)
        self._baselining.config = with_drawn(self.config, stream)
        self._senders = self._senders or [
            Sender(services.store, self.config, self.id, each) for each in self.config.receivers
        ]
        if self._baselining.bring_up_to_date(stream):
            return False
        if stream.baseline_version is None:
            self._log.info("the first %d files are the baseline", self.config.baseline_length)
        elif not self._load(stream):
            return False
        baseline = self._loaded.baseline if self._loaded else None
        watcher.inbox.allowance = allowance_for(self.config, baseline)
        session = Session(
            services,
            watcher,
            self._baselining,
            stream,
            baseline,
            self._silence,
            self.wake,
            self._committed,
        )
        return session.run(self._recover)

    def _stand_by(self) -> None:
        if self.epoch is not None:
            self._log.warning("another daemon has taken over")
        self._stop_senders()
        if self._watcher:
            self._watcher.stop()
        self.epoch = self._watcher = self._loaded = self._trouble = None
        self._silence = Silence(self._services.store, self.config)

    def _watch(self, epoch: int) -> Watcher:
        """The inbox is kept from session to session, unless another daemon has worked between."""
        if self._watcher is None or self.epoch != epoch - 1:
            if self._watcher:
                self._watcher.stop()
            config = self.config
            if self._services.once:  # Nobody is expected to be writing.
                config = config.model_copy(update={"incomplete_seconds": config.settle_seconds})
            if config.is_grabbed:
                config.folder.mkdir(parents=True, exist_ok=True)
            with self._services.store.reading() as connection:
                newest = recent_frames(connection, self.id, 1)
            last = (disk_path(newest[0].path), newest[0].modified_at) if newest else None
            inbox = Inbox(Folder(config), None if config.is_grabbed else Spool(self._spool, epoch))
            inbox.allowance = allowance_for(config, None)
            once = self._services.once
            self._watcher = Watcher(inbox, self._signatures, self.wake.set, once, last)
            self._watcher.start()
            self._log.info("watching %s", config.source)
        self.epoch = epoch
        return self._watcher

    def _signatures(self, names: Sequence[str]) -> dict[str, int]:
        paths = {stored_path(name): name for name in names}
        with self._services.store.reading() as connection:
            files = recorded_files(connection, self.id, list(paths))
        return {paths[path]: file.signature for path, file in files.items()}

    def _load(self, stream: Record) -> bool:
        """Always from its stored bytes, so that a restart cannot change a number.

        False if it has been replaced instead.
        """
        store, key = self._services.store, (stream.baseline_version, stream.settings_id)
        if self._loaded is None or self._loaded.key != key:
            self._loaded = None
            baseline = stored_baseline(store, self.id, key[0])
            with store.reading() as connection:
                mask = stored_mask(connection, self.id, stream.settings_id)
            baseline, uncovered = for_stream(
                baseline, self._baselining.config.group(AnalysisSettings), mask
            )
            if uncovered and self._baselining.learn_uncovered(stream):
                return False
            self._services.workers.processes.start(baseline, self.health().backlog)
            self._loaded = _Loaded(key, baseline, weaknesses(baseline, uncovered))
            warm_up()
            release_memory()
            self._log.info("scoring by baseline version %d", key[0])
            for weakness in self._loaded.weaknesses:
                self._log.warning("%s", weakness)
        if stream.weaknesses != self._loaded.weaknesses:
            with store.writing() as connection:
                lease = Lease(stream.id, stream.epoch, stream.revision)
                lease.update(connection, weaknesses=self._loaded.weaknesses)
        return True

    def _report(self, error: Exception) -> None:
        is_expected = isinstance(error, UserError | OSError)
        if not is_expected:
            self._log.error("unexpected failure", exc_info=error)
        elif str(error) != str(self._trouble) and not self._services.once:
            self._log.error("holding frames back: %s", error)
        self._trouble = error.with_traceback(None) if is_expected else UserError(repr(error))

    def _recover(self) -> None:
        if self._trouble:
            self._log.info("working again")
        self._trouble = None

    def _wait_after(self, error: Exception) -> None:
        revisions: set[int] = set()
        for _ in range(1 if isinstance(error, StoreError | OSError) else SLOW_RETRY_SECONDS):
            if self._services.stopping.wait(RETRY_SECONDS) or len(revisions) > 1:
                return
            if self._baselining.mask_was_edited():
                return
            try:
                with self._services.store.reading() as connection:
                    revisions.add(get_stream(connection, self.id).revision)
            except StoreError:
                return
