"""Jobs on Dask workers. They carry their pixels, so workers need neither folder nor database."""

import faulthandler
import hashlib
import logging
import threading
import time
import weakref
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Generic, TypeVar

import dask
from distributed import Client, Worker, WorkerPlugin, get_worker

from monitor.errors import UserError
from monitor.pipeline import Baseline
from srpm.scenes.tile import TileJob, TileResult

CONNECT_SECONDS = 10

Made = TypeVar("Made")

log = logging.getLogger(__name__)


class _Holder(WorkerPlugin):
    """Keeps a baseline on every worker, present and future.

    As a task's input it would travel again and again, since Dask drops replicas that lie idle.
    """

    def __init__(self, model: bytes) -> None:
        self.model = model

    def setup(self, worker: Worker) -> None:
        self.baseline, self.model = Baseline.from_bytes(self.model), b""


class _Call(Generic[Made]):
    """The work on one frame or one tile, as it runs on a worker. A tile needs no `holder`."""

    def __init__(self, work: Callable[..., Made], holder: str | None, timeout: float) -> None:
        self.work, self.holder, self.timeout = work, holder, timeout
        self.__name__ = "frame" if holder else "tile"  # Names the task in Dask.

    def __call__(self) -> Made | None:
        """None if this worker lacks the baseline."""
        baseline = getattr(get_worker().plugins.get(self.holder or ""), "baseline", None)
        if self.holder and baseline is None:
            return None
        # A thread cannot be stopped, so a hang ends the worker, and its nanny starts another.
        alarm = threading.Timer(
            self.timeout, faulthandler.dump_traceback_later, [0.1], {"exit": True}
        )
        alarm.start()
        try:
            return self.work(baseline) if self.holder else self.work()
        finally:
            alarm.cancel()


class Cluster:
    """While the scheduler or its workers are away, jobs wait and `problem` says why."""

    def __init__(self, address: str) -> None:
        self.problem: str | None = None
        self._address = address
        self._lock = threading.Lock()
        self._holders: dict[str, weakref.ref[Baseline]] = {}
        self._closed = False
        # Pixels are meant to travel in their task.
        dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"})
        try:
            self._client = self._connect()
        except (OSError, ValueError) as error:
            raise UserError(f"cannot reach the Dask scheduler at {address}: {error}") from None

    def perform(self, work: Callable[[Baseline], Made], baseline: Baseline, timeout: float) -> Made:
        """Raises what `work` raised, or KilledWorker once it has taken down several workers."""
        return self._insist(work, baseline, timeout)

    def perform_tile(self, job: TileJob, timeout: float) -> TileResult:
        return self._insist(job, None, timeout)

    def _insist(self, work: Callable[..., Made], baseline: Baseline | None, timeout: float) -> Made:
        while not self._closed:
            try:
                if made := self._try(work, baseline, timeout):
                    return made
            except (OSError, CancelledError) as error:
                self._note(f"cannot use the Dask cluster at {self._address}: {error}")
            time.sleep(1)
        raise CancelledError

    def close(self) -> None:
        self._closed = True
        with suppress(OSError):
            for name in list(self._holders):
                self._release(name)
            self._client.close(timeout=CONNECT_SECONDS)

    def _connect(self) -> Client:
        return Client(self._address, timeout=CONNECT_SECONDS, set_as_default=False)

    def _note(self, problem: str | None) -> None:
        if problem and not self.problem and not self._closed:
            log.error("holding frames back: %s", problem)
        self.problem = problem

    def _try(
        self, work: Callable[..., Made], baseline: Baseline | None, timeout: float
    ) -> Made | None:
        with self._lock:
            try:
                if self._client.status != "running" and not self._closed:
                    self._client.close(timeout=CONNECT_SECONDS)
                    self._client, self._holders = self._connect(), {}
                client, holder = self._client, self._holder_of(baseline) if baseline else None
                future = client.submit(_Call(work, holder, timeout), pure=False)
            except Exception as error:  # Such as a worker without this package: no frame's fault.
                raise OSError(repr(error)) from error
        while not future.done():
            try:
                future.exception(timeout=CONNECT_SECONDS)
            except TimeoutError:
                self._note(None if client.nthreads() else "the Dask cluster has no workers")
        made: Made | None = future.result()
        if made is None and holder:
            with self._lock:
                self._holders.pop(holder, None)
        self._note(None if made else "a Dask worker lacks the baseline")
        return made

    def _holder_of(self, baseline: Baseline) -> str:
        for name, held in list(self._holders.items()):
            if held() is baseline:
                return name
            if held() is None:
                self._release(name)
        model = baseline.to_bytes()
        # By content, so that a daemon which was killed leaves no second copy behind.
        name = f"srpm-baseline-{hashlib.sha256(model).hexdigest()[:32]}"
        while name in self._holders:  # Another stream has the same baseline.
            name += "+"
        self._client.register_plugin(_Holder(model), name=name)
        self._holders[name] = weakref.ref(baseline)
        return name

    def _release(self, name: str) -> None:
        del self._holders[name]
        with suppress(ValueError, KeyError, OSError):
            if self._client.status == "running":
                self._client.unregister_worker_plugin(name)
