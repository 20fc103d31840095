"""Jobs on Dask workers. Only bytes travel, so the workers need neither folder nor database."""

import faulthandler
import logging
import threading
import time
import weakref
from concurrent.futures import CancelledError
from typing import Any

from monitor.daemon.jobs import Job, Outcome, perform
from monitor.errors import UserError
from monitor.images import ReadSettings, Source
from monitor.pipeline import Baseline

# Unless `threads` says otherwise, this many jobs may be on the cluster at once.
JOBS_AT_ONCE = 32
CONNECT_SECONDS = 10

log = logging.getLogger(__name__)


class Cluster:
    """While the scheduler or its workers are away, jobs wait and `problem` says why."""

    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise UserError("scheduler needs: pip install 'srpm-monitor[dask]'") from None
        self._dask = distributed
        self._address = address
        self._lock = threading.Lock()
        self._client: Any = None
        self._sent: dict[int, Any] = {}  # By the id of a baseline, while that lives.
        self.problem: str | None = None
        try:
            self._connected()
        except (OSError, ValueError) as error:
            raise UserError(f"cannot reach the Dask scheduler at {address}: {error}") from None

    def perform(self, job: Job) -> Outcome:
        """Raises what the job raised, or KilledWorker once it has taken down several workers."""
        while True:
            try:
                return self._try(job)
            except (OSError, CancelledError, self._dask.client.ClosedClientError) as error:
                self.problem = f"cannot use the Dask scheduler at {self._address}"
                log.warning("%s: %s", self.problem, error)
                time.sleep(1)

    def close(self) -> None:
        self._client.close(timeout=CONNECT_SECONDS)

    def _try(self, job: Job) -> Outcome:
        with self._lock:
            client = self._connected()
            baseline = self._on_cluster(job.baseline)
        # The Source is a dataclass, which Dask would take apart in search of futures.
        call = _Call(job.source, job.reading, job.timeout)
        future = client.submit(call, baseline, pure=False, key=None)
        while not future.done():
            try:
                future.exception(timeout=CONNECT_SECONDS)
            except TimeoutError:
                self.problem = None if client.nthreads() else "the Dask cluster has no workers"
        self.problem = None
        outcome: Outcome = future.result()
        return outcome

    def _connected(self) -> Any:
        if self._client is None or self._client.status != "running":
            if self._client:
                self.close()
            self._sent.clear()
            self._client = self._dask.Client(
                self._address, timeout=CONNECT_SECONDS, set_as_default=False
            )
        return self._client

    def _on_cluster(self, baseline: Baseline | None) -> Any:
        """A task, unlike scattered data, is run again if the only worker that holds it dies."""
        assert baseline
        key = id(baseline)
        if key not in self._sent:
            weakref.finalize(baseline, self._sent.pop, key, None)
        if key not in self._sent or self._sent[key].status in ("cancelled", "error"):
            self._sent[key] = self._client.submit(
                Baseline.from_bytes, baseline.to_bytes(), pure=False
            )
        return self._sent[key]


class _Call:
    """One job, as it runs on a worker."""

    __name__ = "frame"

    def __init__(self, source: Source, reading: ReadSettings, timeout: float) -> None:
        self.source, self.reading, self.timeout = source, reading, timeout

    def __call__(self, baseline: Baseline) -> Outcome:
        # A thread cannot be stopped, so a hang ends the worker, and its nanny starts another.
        alarm = threading.Timer(
            self.timeout, faulthandler.dump_traceback_later, [0.1], {"exit": True}
        )
        alarm.start()
        try:
            return perform(self.source, self.reading, baseline)
        finally:
            alarm.cancel()
