"""Keeps the compiling and loading of kernels out of an image's `seconds`."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from numba.core import event

from monitor.analysis import Analysis

# Subtraction misses first imports, which matter in a quick analysis. Repeating one costs little.
REPEATED_UNDER_SECONDS = 2
# A repeat may meet another thread's compiling in turn.
MOST_REPEATS = 3


class KernelClock(event.Listener):  # type: ignore[misc]
    """Runs while any thread is inside numba's lock, which covers both compiling and loading."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._depth = 0
        self._total = self._since = 0.0

    def on_start(self, started: object) -> None:
        with self._lock:
            if not self._depth:
                self._since = time.perf_counter()
            self._depth += 1

    def on_end(self, ended: object) -> None:
        with self._lock:
            self._depth -= 1
            if not self._depth:
                self._total += time.perf_counter() - self._since

    def read(self) -> float:
        with self._lock:
            return self._total + (time.perf_counter() - self._since if self._depth else 0)

    def leave_out(self, analyse: Callable[[], Analysis]) -> Analysis:
        """`analyse` must be a pure function, since it may be called again."""
        for _ in range(1 + MOST_REPEATS):
            before = self.read()
            analysis = analyse()
            on_kernels = self.read() - before
            seconds = max(analysis.seconds - on_kernels, 0)
            if not on_kernels or seconds > REPEATED_UNDER_SECONDS:
                break
        return replace(analysis, seconds=seconds)


@contextmanager
def kernel_clock() -> Iterator[KernelClock]:
    with event.install_listener("numba:compiler_lock", KernelClock()) as clock:
        yield clock
