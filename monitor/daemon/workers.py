"""The threads that do every stream's jobs, and what happens when a job crashes or hangs."""

import logging
import queue
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, InvalidStateError
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Protocol, TypeVar

from monitor.config.models import usable_cores
from monitor.daemon.crash_notes import CrashNotes
from monitor.daemon.isolation import perform_isolated
from monitor.daemon.jobs import Job, Outcome, crashed, perform
from monitor.daemon.sharing import Share, map_shared
from monitor.errors import FrameRejectedError
from monitor.images.source import MOST_HELD
from monitor.pipeline import Baseline, has_tiles
from monitor.processes import BATCH, Processes
from monitor.store.database import StoreError
from srpm.arrays import Window
from srpm.scenes.tile import TileJob, TileResult

CLOSE_SECONDS = 3
# So many large scenes at a time are decoded and cut up. Their tiles keep all threads busy.
MOST_CUT_UP = 2
FEWEST_IN_BATCH = 4  # Fewer frames are not worth sending to a process.

Made = TypeVar("Made")

log = logging.getLogger(__name__)


class Remote(Protocol):
    """Other machines to do the jobs, which keep their own time limits."""

    problem: str | None

    def perform(
        self, work: Callable[[Baseline], Made], baseline: Baseline, timeout: float
    ) -> Made: ...

    def perform_tile(self, job: TileJob, timeout: float) -> TileResult: ...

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
        self.processes = Processes(1 if remote else threads)
        self._notes = CrashNotes(notes)
        self._remote = remote
        self._tasks: queue.SimpleQueue[_Task | Share[TileResult] | None] = queue.SimpleQueue()
        self._deadlines: dict[_Task, float] = {}
        self._hired: list[threading.Thread] = []
        self._isolation = threading.Lock()  # One process at a time, as each holds a baseline.
        self._cutting = threading.Semaphore(MOST_CUT_UP)
        for _ in range(threads):
            self._hire()

    def submit(self, jobs: Sequence[Job]) -> list[Future[Outcome]]:
        """Of one stream."""
        tasks, batches = [*map(_Task, jobs)], -(-len(jobs) // BATCH)
        for start, stop in pairwise(
            len(jobs) * each // max(batches, 1) for each in range(batches + 1)
        ):
            batch, first = tasks[start:stop], jobs[0]
            if first.baseline and len(batch) >= FEWEST_IN_BATCH:
                work = [_work_of(each.job) for each in batch]
                done = self.processes.submit(first.baseline, work, first.timeout)
                done.add_done_callback(partial(self._settle, batch))
            else:
                self._queue(batch)
        return [task.future for task in tasks]

    def _settle(self, batch: list[_Task], done: Future[list[Outcome] | None]) -> None:
        if (outcomes := done.result()) is None:
            self._queue(batch)
        for task, outcome in zip(batch, outcomes or (), strict=False):
            with suppress(InvalidStateError):  # Cancelled.
                task.future.set_result(outcome)

    def _queue(self, tasks: list[_Task]) -> None:
        for task in tasks:
            self._tasks.put(task)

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
        self.processes.close()
        if self._remote:
            self._remote.close()
        for _ in self._hired:
            self._tasks.put(None)
        deadline = time.monotonic() + CLOSE_SECONDS
        for thread in self._hired:
            thread.join(max(deadline - time.monotonic(), 0))
        self._notes.close()

    def _hire(self) -> None:
        self._hired.append(threading.Thread(target=self._work, name="worker", daemon=True))
        self._hired[-1].start()

    def _work(self) -> None:
        while (task := self._tasks.get()) and self._serve(task):
            del task  # An idle thread would keep the frame and its baseline alive.

    def _serve(self, task: _Task | Share[TileResult]) -> bool:
        """False if this thread took so long that it has been replaced."""
        if isinstance(task, Share):
            task.do()
            return True
        if task.future.done():
            return True
        was_suspect = task.suspect
        with suppress(InvalidStateError):  # Cancelled, or answered by the other try.
            try:
                task.future.set_result(self._outcome(task))
            except (OSError, StoreError) as error:  # The machine is at fault, not the frame.
                task.future.set_exception(error)
            except FrameRejectedError as error:
                task.future.set_result(Outcome(error=FrameRejectedError(error.reason, error.kind)))
            except BaseException as error:  # Whatever it is, the frame must not wait for ever.
                task.future.set_result(crashed(f"it crashed its worker ({error!r:.300})"))
                log.exception("failed on %s", task.job.source.name)
        return task.suspect == was_suspect

    def _outcome(self, task: _Task) -> Outcome:
        job = task.job
        if job.baseline and has_tiles(job.baseline):
            with nullcontext() if task.suspect else self._cutting:  # Its hung try has a turn.
                return self._from_here(task)
        if not (self._remote and job.baseline) or task.suspect or job.source.size > MOST_HELD:
            return self._from_here(task)
        try:
            return self._remote.perform(_work_of(job), job.baseline, job.timeout)
        except Exception as error:
            if task.future.cancelled():
                raise InvalidStateError from error
            log.warning("the cluster failed on %s (%r); trying it here", job.source.name, error)
        with self._notes.trying(job):
            return self._isolated(job)

    def _from_here(self, task: _Task) -> Outcome:
        job = task.job
        with self._notes.trying(job):
            if not task.suspect:
                self._deadlines[task] = time.monotonic() + job.timeout
                is_large = job.baseline and has_tiles(job.baseline)
                tile_map = partial(self._map_tiles, task) if is_large else None
                try:
                    return perform(
                        job.source,
                        job.reading,
                        job.baseline,
                        tile_map,
                        job.allowance,
                        min(self.threads, usable_cores()),
                    )
                except StoreError:  # The tiles could not be read, which is no fault of the frame.
                    raise
                except Exception as error:
                    if task.future.done():
                        raise InvalidStateError from error
                    log.exception("failed on %s; trying it on its own", job.source.name)
                finally:
                    self._deadlines.pop(task, None)
            return self._isolated(job)

    def _map_tiles(
        self, task: _Task, job_for: Callable[[Window], TileJob], windows: Sequence[Window]
    ) -> Iterator[TileResult]:
        """Tiles queue a few at a time, so other streams' frames get their turn in between."""

        def compare(window: Window) -> TileResult:
            if task.future.done():
                raise CancelledError
            job = job_for(window)
            return self._remote.perform_tile(job, task.job.timeout) if self._remote else job()

        return map_shared(compare, windows, self._tasks.put, 2 * self.threads)

    def _isolated(self, job: Job) -> Outcome:
        with self._isolation:
            return perform_isolated(job)


def _work_of(job: Job) -> Callable[[Baseline], Outcome]:
    """For another process, which has its own copy of the baseline."""
    return partial(perform, job.source, job.reading, allowance=job.allowance)
