"""Small frames in copies of this process, which start at once. Threads would wait for the GIL."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Generator
from concurrent.futures import ProcessPoolExecutor
from itertools import chain
from typing import Any, TypeVar

from monitor.processes import BATCH
from srpm.lazy import in_order

Made = TypeVar("Made")

FEWEST_ITEMS = 100

_inherited: list[Callable[[int], Any]] = []  # In a copy, the work that it is to do.


def may_fork(count: int, threads: int) -> bool:
    """A copy would never see another thread let go of its locks."""
    is_alone = sys.platform == "linux" and threading.active_count() == 1
    return is_alone and threads > 1 and count >= FEWEST_ITEMS


def map_forked(work: Callable[[int], Made], count: int, processes: int) -> Generator[Made]:
    """`work` on 0 to `count`. The first is done here, so that the copies have its kernels."""
    first = work(0)
    sys.stdout.flush()  # Or each copy would write what is buffered.
    batches = [range(start, min(start + BATCH, count)) for start in range(1, count, BATCH)]
    fork, processes = multiprocessing.get_context("fork"), min(processes, len(batches))
    with ProcessPoolExecutor(processes, fork, _adopt, (work,)) as pool:
        made = in_order(pool, _do, batches, 2 * processes)
        yield from chain([first], next(made), chain.from_iterable(made))


def _adopt(work: Callable[[int], Any]) -> None:
    _inherited.append(work)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
    os._exit(1)


def _do(batch: range) -> list[Any]:
    return [*map(_inherited[0], batch)]
