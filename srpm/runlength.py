"""Sets of sites as run-length codes, whose size follows their outline and not the scene's area."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from srpm.arrays import Array, Bools, Float32, Window

ROW = 1 << 24  # A site's number is row × ROW + column, so runs of two rows never touch.
_FAR = 1 << 60


@dataclass(frozen=True, eq=False)
class Runs:
    """Disjoint runs in reading order. Each may carry a row of `values`, which its parts inherit."""

    start: Array
    stop: Array
    values: Float32

    @classmethod
    def bare(cls, start: Array, stop: Array) -> "Runs":
        return cls(start, stop, np.empty((len(start), 0), np.float32))

    @classmethod
    def none(cls, columns: int = 0) -> "Runs":
        return cls(np.empty(0, np.int64), np.empty(0, np.int64), np.empty((0, columns), np.float32))

    @classmethod
    def of(cls, mask: Bools, top: int = 0, left: int = 0) -> "Runs":
        """Of a mask whose first site lies at (top, left)."""
        steps = np.flatnonzero(np.diff(mask, prepend=False, append=False))
        rows, columns = np.divmod(steps, mask.shape[1] + 1)
        edges = (rows + top) * ROW + columns + left
        return cls.bare(edges[::2], edges[1::2])

    @classmethod
    def box(cls, window: Window) -> "Runs":
        rows = np.arange(window[0].start, window[0].stop) * ROW
        return cls.bare(rows + window[1].start, rows + window[1].stop)

    @classmethod
    def joined(cls, parts: Sequence["Runs"]) -> "Runs":
        """Of one or more sets that do not overlap."""
        start = np.concatenate([each.start for each in parts])
        stop = np.concatenate([each.stop for each in parts])
        values = np.concatenate([each.values for each in parts])
        return cls(start, stop, values).take(np.argsort(start, kind="stable"))

    @classmethod
    def union(cls, parts: Sequence["Runs"]) -> "Runs":
        parts = [cls.none(), *parts]
        start = np.sort(np.concatenate([each.start for each in parts]))
        stop = np.sort(np.concatenate([each.stop for each in parts]))
        apart = start[1:] > stop[:-1]
        return cls.bare(
            np.append(start[:1], start[1:][apart]), np.append(stop[:-1][apart], stop[-1:])
        )

    def __len__(self) -> int:
        return len(self.start)

    @property
    def lengths(self) -> Array:
        return np.asarray(self.stop - self.start)

    @property
    def size(self) -> int:
        return int(self.lengths.sum())

    @property
    def window(self) -> Window:
        """The smallest that holds a set that is not empty."""
        rows = slice(int(self.start[0] // ROW), int(self.start[-1] // ROW) + 1)
        return rows, slice(int((self.start % ROW).min()), int((self.stop % ROW).max()))

    def take(self, chosen: Array) -> "Runs":
        return Runs(self.start[chosen], self.stop[chosen], self.values[chosen])

    def carrying(self, *columns: Array) -> "Runs":
        return Runs(self.start, self.stop, np.column_stack(columns).astype(np.float32))

    def meeting(self, other: "Runs") -> tuple[Array, Array]:
        """The indices of each run and each of the other's that overlaps it."""
        first = np.searchsorted(other.stop, self.start, "right")
        counts = np.maximum(np.searchsorted(other.start, self.stop) - first, 0)
        own = np.repeat(np.arange(len(self)), counts)
        return own, np.arange(len(own)) + np.repeat(first - counts.cumsum() + counts, counts)

    def near(self, other: "Runs", reach: int) -> tuple[Array, Array]:
        """Like `meeting`, for sites within `reach` along both axes."""
        downs = range(-reach * (other is not self), reach + 1)
        own, theirs = np.hstack([self._moved(down, reach).meeting(other) for down in downs])
        return own, theirs

    def within(self, other: "Runs") -> "Runs":
        """The intersection, with this set's values followed by the other's."""
        own, theirs = self.meeting(other)
        return Runs(
            np.maximum(self.start[own], other.start[theirs]),
            np.minimum(self.stop[own], other.stop[theirs]),
            np.hstack([self.values[own], other.values[theirs]]),
        )

    def without(self, other: "Runs") -> "Runs":
        other = Runs.union([other])
        return self.within(Runs.bare(np.append(-_FAR, other.stop), np.append(other.start, _FAR)))

    def dilated(self, reach: int) -> "Runs":
        """It may reach beyond the scene."""
        return Runs.union([self._moved(down, reach) for down in range(-reach, reach + 1)])

    def labels(self, reach: int = 1, by_edges: bool = False) -> Array:
        """Each run's patch, counted from 0. Runs are connected if `near`, or `by_edges` only."""
        from scipy.sparse import coo_array, csgraph

        pairs = self._moved(1, 0).meeting(self) if by_edges else self.near(self, reach)
        graph = coo_array((np.ones(len(pairs[0]), bool), pairs), (len(self),) * 2)
        return np.asarray(csgraph.connected_components(graph, directed=False)[1])

    def split(self, labels: Array) -> dict[int, "Runs"]:
        """The runs of each label."""
        order = np.argsort(labels, kind="stable")
        names, firsts = np.unique(labels[order], return_index=True)
        parts = np.split(order, firsts[1:])
        return {int(name): self.take(part) for name, part in zip(names, parts, strict=False)}

    def sites(self, top: int = 0, left: int = 0) -> tuple[Array, Array]:
        """The row and the column of every site, counted from (top, left)."""
        lengths = self.lengths
        numbers = np.arange(self.size) + np.repeat(self.stop - lengths.cumsum(), lengths)
        return numbers // ROW - top, numbers % ROW - left

    def holding(self, rows: Array, columns: Array) -> Array:
        """The run that each site lies on, or −1."""
        numbers = rows * ROW + columns
        at = np.searchsorted(self.start, numbers, "right") - 1
        return np.where(numbers < np.append(self.stop, 0)[at], at, -1)

    def mask(self, window: Window) -> Bools:
        (rows, columns), part = window, Runs.box(window).within(self)
        steps = np.zeros((rows.stop - rows.start, columns.stop - columns.start + 1), np.int8)
        down = part.start // ROW - rows.start
        steps[down, part.start % ROW - columns.start] += 1
        steps[down, part.stop % ROW - columns.start] -= 1
        return np.ascontiguousarray(steps.cumsum(axis=1, dtype=np.int8)[:, :-1]).view(bool)

    def to_bytes(self) -> bytes:
        steps = np.diff(np.column_stack([self.start, self.stop]).ravel(), prepend=0)
        numbers = np.append(self.values.shape, steps).astype("<i8")
        return zlib.compress(numbers.tobytes() + self.values.T.astype("<f4").tobytes(), 1)

    @classmethod
    def from_bytes(cls, packed: bytes) -> "Runs":
        data = zlib.decompress(packed)
        count, columns = np.frombuffer(data, "<i8", 2).tolist()
        edges = np.frombuffer(data, "<i8", 2 + 2 * count)[2:].cumsum()
        values = np.frombuffer(data[16 + 16 * count :], "<f4").reshape(columns, count)
        return cls(edges[::2], edges[1::2], values.T)

    def _moved(self, down: int, wider: int) -> "Runs":
        return Runs.bare(self.start + down * ROW - wider, self.stop + down * ROW + wider)
