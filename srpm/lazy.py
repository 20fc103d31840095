"""Going through many frames while holding only a few."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any, TypeVar

Item = TypeVar("Item")
Made = TypeVar("Made")


class Mapped(Sequence[Made]):
    """`make` applied to each of `items`, anew on every access."""

    def __init__(self, make: Callable[[Item], Made], items: Sequence[Item]) -> None:
        self._make, self._items = make, items

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return Mapped(self._make, self._items[index])
        return self._make(self._items[index])


class LazyMapping(Mapping[str, Made]):
    """`make` applied to any of `keys`, anew on every access."""

    def __init__(self, keys: Iterable[str], make: Callable[[str], Made]) -> None:
        self._keys, self._make = dict.fromkeys(keys), make

    def __getitem__(self, key: str) -> Made:
        if key not in self._keys:
            raise KeyError(key)
        return self._make(key)

    def __contains__(self, key: object) -> bool:
        return key in self._keys

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)


def map_in_order(
    work: Callable[[Item], Made], items: Iterable[Item], threads: int
) -> Iterator[Made]:
    """Like `map` on several threads, never more than two items a thread ahead of the reader."""
    if threads == 1:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        yield from in_order(pool, work, items, 2 * threads)


def in_order(
    pool: Executor, work: Callable[[Item], Made], items: Iterable[Item], most_ahead: int
) -> Iterator[Made]:
    """If `items` raises, so does this, but only after all that came before."""
    ahead, remaining = deque[Future[Made]](), iter(items)
    while True:
        try:
            ahead.append(pool.submit(work, next(remaining)))
        except Exception as error:
            while ahead:
                yield ahead.popleft().result()
            if isinstance(error, StopIteration):
                return
            raise
        if len(ahead) >= most_ahead:
            yield ahead.popleft().result()


def spread(items: Sequence[Item], most: int) -> list[Item]:
    """At most `most` of `items`, evenly spaced."""
    count = min(len(items), most)
    return [items[(2 * step + 1) * len(items) // (2 * count)] for step in range(count)]


class Cached(Mapped[Made]):
    """Like `Mapped`, but what is made first is kept, up to `most_bytes` as `weigh` counts them."""

    def __init__(
        self, make: Callable[[int], Made], count: int, weigh: Callable[[Made], int], most_bytes: int
    ) -> None:
        kept: dict[int, Made] = {}

        def recall(index: int) -> Made:
            made = kept[index] if index in kept else make(index)
            if len(kept) * weigh(made) < most_bytes:
                kept[index] = made
            return made

        super().__init__(recall, range(count))
