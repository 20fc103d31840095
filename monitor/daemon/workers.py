"""The threads that do every stream's jobs, and what happens when a job crashes or hangs."""

import logging
import os
import queue
import threading
import time
import zlib
from collections.abc import Iterator
from concurrent.futures import Future, InvalidStateError
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from monitor.daemon.isolation import perform_isolated
from monitor.daemon.jobs import Job, Outcome, perform

# One death may be a coincidence, such as a power cut.
DEATHS_BEFORE_ISOLATION = 2
CLOSE_SECONDS = 3

log = logging.getLogger(__name__)


class Remote(Protocol):
    """Other machines to do the jobs, which keep their own time limits."""

    problem: str | None

    def perform(self, job: Job) -> Outcome: ...

    def close(self) -> None: ...


@dataclass(eq=False)
class _Task:
    job: Job
    future: Future[Outcome] = field(default_factory=Future)
    suspect: bool = False


class Workers:
    """First come, first served. Each stream bounds its own jobs, so none starves another.

    Not a ThreadPoolExecutor, which can neither replace a hung thread nor exit without it.
    """

    def __init__(self, threads: int, notes: Path, remote: Remote | None = None) -> None:
        self.threads = threads
        self._notes = notes
        self._remote = remote
        self._tasks: queue.SimpleQueue[_Task | None] = queue.SimpleQueue()
        self._deadlines: dict[_Task, float] = {}
        self._hired: list[threading.Thread] = []
        self._isolation = threading.Lock()  # One process at a time, as each holds a baseline.
        for _ in range(threads):
            self._hire()

    def submit(self, job: Job) -> Future[Outcome]:
        task = _Task(job)
        self._tasks.put(task)
        return task.future

    def patrol(self) -> None:
        """Replace threads that are past their time, and give their jobs a last try."""
        for task, deadline in self._deadlines.copy().items():
            if time.monotonic() > deadline and self._deadlines.pop(task, 0.0):
                log.warning("%s is taking too long; trying it on its own", task.job.source.name)
                task.suspect = True
                self._tasks.put(task)
                self._hire()

    def close(self) -> None:
        """Let the jobs in hand finish, unless they take long."""
        if self._remote:
            self._remote.close()
        for _ in self._hired:
            self._tasks.put(None)
        deadline = time.monotonic() + CLOSE_SECONDS
        for thread in self._hired:
            thread.join(max(deadline - time.monotonic(), 0))

    def _hire(self) -> None:
        self._hired.append(threading.Thread(target=self._work, name="worker", daemon=True))
        self._hired[-1].start()

    def _work(self) -> None:
        while (task := self._tasks.get()) and self._serve(task):
            del task  # An idle thread would keep the frame and its baseline alive.

    def _serve(self, task: _Task) -> bool:
        """False if this thread took so long that it has been replaced."""
        if task.future.done():
            return True
        was_suspect = task.suspect
        with suppress(InvalidStateError):  # Cancelled, or answered by the other try.
            try:
                task.future.set_result(self._outcome(task))
            except OSError as error:  # No process could be started: not the frame's fault.
                task.future.set_exception(error)
        return task.suspect == was_suspect

    def _outcome(self, task: _Task) -> Outcome:
        job = task.job
        if self._remote and job.baseline:
            try:
                return self._remote.perform(job)
            except Exception as error:
                if task.future.cancelled():
                    raise InvalidStateError from error
                log.warning("the cluster failed on %s (%r); trying it here", job.source.name, error)
            return self._isolated(job)
        with self._noted(job) as deaths:
            if not task.suspect and deaths < DEATHS_BEFORE_ISOLATION:
                self._deadlines[task] = time.monotonic() + job.timeout
                try:
                    return perform(job.source, job.reading, job.baseline)
                except Exception:
                    log.exception("failed on %s; trying it on its own", job.source.name)
                finally:
                    self._deadlines.pop(task, None)
            return self._isolated(job)

    def _isolated(self, job: Job) -> Outcome:
        with self._isolation:
            return perform_isolated(job)

    @contextmanager
    def _noted(self, job: Job) -> Iterator[int]:
        """Leave a note that outlives a crash. Yields how often this frame has seen one."""
        name = zlib.crc32(os.fsencode(job.source.name))  # A frozen camera repeats the digest.
        note = self._notes / f"{job.source.digest}-{name:x}"
        deaths = 0
        with suppress(OSError), note.open("ab", buffering=0) as file:
            deaths = file.tell()
            file.write(b".")
        try:
            yield deaths
        finally:
            with suppress(OSError):
                note.unlink()
