"""Processes that take batches of small frames, whose work is too much Python for threads to share.

They are only a shortcut. What one fails to do is done by a thread, under the usual guards.
"""

import faulthandler
import logging
import math
import os
import queue
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any, NamedTuple

from monitor.config.models import usable_cores
from monitor.images.memory import usable_memory
from monitor.pipeline import Baseline, missed_share
from srpm.reference import Reference

SMALL_VALUES = 1_000_000  # Sites × channels. Larger frames spend most of their time in kernels.
BATCH = 16
WORTH_STARTING = 1000  # Frames that wait. Starting costs about as much as scoring them.
# One process can record the results of about so many.
MOST_PROCESSES = 4
MEMORY_A_PROCESS = 512 << 20  # With as much left for the first.
IDLE_SECONDS = 60.0
START_SECONDS = 300.0  # It may have to compile.

log = logging.getLogger(__name__)


class _Batch(NamedTuple):
    baseline: Baseline
    work: Sequence[Callable[[Baseline], Any]]
    timeout: float
    done: Future[list[Any] | None]


def is_small(baseline: Baseline) -> bool:
    reference = baseline.reference
    if not isinstance(reference, Reference) or getattr(reference.normal, "learned", None):
        return False
    return math.prod(reference.steps.geometry.grid) * reference.channels <= SMALL_VALUES


class Processes:
    """None runs until `start` is called, and each ends when it has been idle for a minute."""

    def __init__(self, threads: int) -> None:
        most = min(threads, usable_cores(), MOST_PROCESSES, usable_memory() // MEMORY_A_PROCESS - 1)
        self._room = most if most > 1 else 0  # One would be no faster than a thread.
        self._ready = 0
        self._children: set[subprocess.Popen[bytes]] = set()
        self._closed = False
        self._batches: queue.SimpleQueue[_Batch | None] = queue.SimpleQueue()
        self._lock = threading.Lock()

    def start(self, baseline: Baseline, waiting: int) -> None:
        """If so many of this baseline's frames make it worthwhile. It does not wait."""
        if self._room and waiting >= WORTH_STARTING and is_small(baseline):
            with self._lock:
                count, self._room = self._room, 0
            for _ in range(count):
                first = [_Batch(baseline, [missed_share], START_SECONDS, Future())]
                threading.Thread(
                    target=self._keep, args=[first], name="process", daemon=True
                ).start()

    def submit(
        self, baseline: Baseline, work: Sequence[Callable[[Baseline], Any]], timeout: float
    ) -> Future[list[Any] | None]:
        """What each of `work` makes of the baseline, or None if no process could do them all."""
        done = Future[list[Any] | None]()
        with self._lock:
            if self._ready and is_small(baseline):
                self._batches.put(_Batch(baseline, work, timeout, done))
                return done
        done.set_result(None)
        return done

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for child in self._children:
                child.kill()
                self._batches.put(None)

    def _keep(self, first: list[_Batch]) -> None:
        """A process that fails is not replaced, so that a fault cannot repeat without end."""
        try:
            ours, theirs = Pipe()
            with ours, self._spawn(theirs) as child:
                try:
                    self._feed(ours, first)
                finally:
                    child.kill()
                    with self._lock:
                        self._children.discard(child)
            with self._lock:
                self._room += not self._closed
        except Exception as error:
            if not self._closed:
                log.warning("a scoring process failed (%r); threads take over its frames", error)

    def _spawn(self, theirs: Connection) -> subprocess.Popen[bytes]:
        with theirs, self._lock:
            if self._closed:
                raise EOFError
            child = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,  # Ctrl-C is for the parent, which ends it.
            )
            self._children.add(child)
            return child

    def _feed(self, pipe: Connection, first: list[_Batch]) -> None:
        """`first` warms the process up. It is in a list so that its baseline can be let go."""
        sent = weakref.WeakValueDictionary[int, Baseline]()
        _exchange(pipe, first.pop(), sent)
        with self._lock:
            self._ready += 1
        try:
            with suppress(queue.Empty):
                while batch := self._batches.get(timeout=IDLE_SECONDS):
                    _exchange(pipe, batch, sent)
                    del batch
        finally:
            with self._lock:
                self._ready -= 1
                left = [
                    self._batches.get() for _ in range(0 if self._ready else self._batches.qsize())
                ]
            for batch in filter(None, left):
                batch.done.set_result(None)


def _exchange(
    pipe: Connection, batch: _Batch, sent: weakref.WeakValueDictionary[int, Baseline]
) -> None:
    """A baseline is sent once, and the process keeps it for as long as this one does."""
    key, made = id(batch.baseline), None
    try:
        new = {} if key in sent else {key: batch.baseline}
        pipe.send((list(sent), new, key, batch.work, batch.timeout))
        sent[key] = batch.baseline
        made = pipe.recv()
    finally:
        batch.done.set_result(made)


def _serve() -> None:
    pipe, baselines = Connection(os.dup(0)), dict[int, Baseline]()
    while True:
        kept, new, key, work, timeout = pipe.recv()
        baselines = {each: baselines[each] for each in kept} | new
        faulthandler.dump_traceback_later(timeout, exit=True)  # Works without the GIL.
        made = [each(baselines[key]) for each in work]
        faulthandler.cancel_dump_traceback_later()
        pipe.send(made)


if __name__ == "__main__":
    _serve()
