"""The design set: where the pixels lie, and how an image's values line up with them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from srpm.arrays import Array, Float64
from srpm.kernels.simd import LANES
from srpm.layout import to_planes

PATCH = 8 * LANES


class Scaling(NamedTuple):
    """The mean and standard deviation of each column."""

    centre: Float64
    spread: Float64

    @classmethod
    def of(cls, rows: Array) -> "Scaling":
        centre, spread = rows.mean(axis=0, dtype=float), rows.std(axis=0, dtype=float)
        return cls(centre, np.where(np.ptp(rows, axis=0) > 0, spread, 1.0))

    def standardise(self, rows: Array) -> Float64:
        standard: Float64 = (rows - self.centre) / self.spread
        return standard


@dataclass(frozen=True, eq=False)
class Design:
    """A grid of `shape`, or a list of pixels at `irregular` coordinates (pixels, dimensions)."""

    shape: tuple[int, ...]
    channel_axis: int | None = -1
    irregular: Float64 | None = None

    @classmethod
    def of(
        cls, image: ArrayLike, channel_axis: int | None, coordinates: ArrayLike | None
    ) -> "Design":
        if coordinates is None:
            return cls(to_planes(image, channel_axis).shape[1:], channel_axis)
        irregular = np.array(coordinates, float)
        if irregular.ndim != 2 or irregular.size == 0 or not np.isfinite(irregular).all():
            raise ValueError("coordinates must be finite numbers of shape (pixels, dimensions)")
        return cls((len(irregular),), None, irregular)

    @cached_property
    def coordinates(self) -> Float64:
        if self.irregular is not None:
            return self.irregular
        return np.indices(self.shape, float).reshape(len(self.shape), -1).T

    @cached_property
    def scaling(self) -> Scaling:
        return Scaling.of(self.coordinates)

    @cached_property
    def order(self) -> Array:
        """The pixels in the order of a k-d tree's leaves, which keeps each patch compact."""
        axes = np.ascontiguousarray(self.scaling.standardise(self.coordinates).T, np.float32)
        order = np.arange(len(self.coordinates))
        waiting = [order]
        while waiting:
            part = waiting.pop()
            if len(part) > PATCH:
                cut = -(-len(part) // (2 * PATCH)) * PATCH
                local = axes.take(part, axis=1)
                part[:] = part[np.argpartition(local[np.ptp(local, axis=1).argmax()], cut)]
                waiting += [part[:cut], part[cut:]]
        return order

    def values(self, image: ArrayLike) -> Array:
        """An image's values as (pixels, channels)."""
        if self.irregular is None:
            planes = to_planes(image, self.channel_axis)
        else:
            planes = to_planes(np.atleast_2d(np.transpose(image)), None)[0]
        if planes.shape[1:] != self.shape:
            raise ValueError(f"expected pixels of shape {self.shape}, not {planes.shape[1:]}")
        return planes.reshape(len(planes), -1).T

    def in_order(self, values: Array, usable: ArrayLike = True) -> Array:
        """The indices of the usable pixels with finite values, in an order that helps pruning.

        Within each patch of nearby pixels they go by brightness, so a block is narrow in both.
        """
        brightness = np.where(usable, values.sum(axis=1, dtype=float), np.nan)[self.order]
        kept = np.isfinite(brightness)
        patches = np.full(-(-np.count_nonzero(kept) // PATCH) * PATCH, np.inf)
        pixels = self.order[kept]
        patches[: len(pixels)] = brightness[kept]
        ranked = (
            patches.reshape(-1, PATCH).argsort(kind="stable")
            + np.arange(0, len(patches), PATCH)[:, None]
        )
        return np.asarray(pixels[ranked.reshape(-1)[: len(pixels)]])
