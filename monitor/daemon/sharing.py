"""A map that idle threads help with."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from functools import partial
from typing import Generic, TypeVar

Item = TypeVar("Item")
Made = TypeVar("Made")


class Share(Generic[Made]):
    """Work that is done by the first thread to come for it."""

    def __init__(self, work: Callable[[], Made]) -> None:
        self.future: Future[Made] = Future()
        self._work = work
        self._taken = threading.Lock()

    def do(self) -> None:
        if self._take():
            try:
                self.future.set_result(self._work())
            except BaseException as error:
                self.future.set_exception(error)
            del self._work  # It may hold a whole scene, while this waits in a queue.

    def withdraw(self) -> None:
        if self._take():
            del self._work

    def _take(self) -> bool:
        return self._taken.acquire(blocking=False)


def map_shared(
    work: Callable[[Item], Made],
    items: Iterable[Item],
    offer: Callable[[Share[Made]], None],
    most_offered: int,
) -> Iterator[Made]:
    """Like `map`. The caller does what nobody has taken, so it never waits for a free thread."""
    offered: deque[Share[Made]] = deque()

    def first() -> Made:
        for share in offered:
            if offered[0].future.done():
                break
            share.do()
        return offered.popleft().future.result()

    try:
        for item in items:
            offered.append(Share(partial(work, item)))
            offer(offered[-1])
            if len(offered) >= most_offered:
                yield first()
        while offered:
            yield first()
    finally:
        for share in offered:
            share.withdraw()
