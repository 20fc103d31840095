"""What a reference knows of each site, kept by tile: its loadings, then its inflation of noise."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import xxhash

from srpm.arrays import Array, Float32, Window
from srpm.lazy import LazyMapping
from srpm.scratch import Scratch
from srpm.tiling import mosaic, overlap, relative, tiles, window_shape, with_halo

STORED = np.dtype("<f2")


@dataclass(frozen=True)
class Ground:
    """Each tile holds its halo too, as (planes, rows, columns), and is named by its content.

    So `store` may be a database that several versions of a baseline share.
    """

    size: tuple[int, int]  # In sites.
    planes: int
    names: tuple[str, ...]  # Of each tile, and last of the scene's sample.
    sample_size: tuple[int, int]
    store: Mapping[str, bytes] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, scratch: Scratch, size: tuple[int, int]) -> "Ground":
        """Of the planes that have just been learned."""
        sample = mosaic(partial(_planes, scratch), size, 1)

        def stored(window: Window | None) -> bytes:
            return (_planes(scratch, window) if window else sample).tobytes()

        windows = [*(with_halo(each, size)[0] for each in tiles(*size)), None]
        names = tuple(xxhash.xxh3_128_hexdigest(stored(each)) for each in windows)
        places = dict(zip(names, windows, strict=True))
        store = LazyMapping(names, lambda name: stored(places[name]))
        return cls(size, len(sample), names, sample.shape[2:], store)

    @property
    def tiles(self) -> Mapping[str, bytes]:
        """Its own part of the store."""
        return LazyMapping(self.names, self.store.__getitem__)

    @property
    def is_whole(self) -> bool:
        return all(name in self.store for name in self.names)

    def tile(self, window: Window) -> Array:
        """With its halo, as it is stored: NaN where no date saw the ground."""
        name = self.names[tiles(*self.size).index(window)]
        return self._planes(name, window_shape(with_halo(window, self.size)[0]))

    def sample(self) -> Float32:
        return self._planes(self.names[-1], self.sample_size).astype(np.float32)

    def read(self, window: Window) -> Float32:
        shape = self.planes, 1, *window_shape(window)
        planes = np.empty(shape, np.float32)
        for tile in tiles(*self.size):
            if part := overlap(tile, window):
                inside = relative(part, with_halo(tile, self.size)[0])
                planes[..., *relative(part, window)] = self.tile(tile)[..., *inside]
        return planes

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process cannot reach the store."""
        return Ground, (self.size, self.planes, self.names, self.sample_size, dict(self.tiles))

    def _planes(self, name: str, size: tuple[int, int]) -> Array:
        return np.frombuffer(self.store[name], STORED).reshape(self.planes, 1, *size)


def _planes(scratch: Scratch, window: Window) -> Array:
    return np.moveaxis(scratch[window], -1, 0)[:, None]
