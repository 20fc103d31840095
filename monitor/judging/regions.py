"""A named region laid on the model's maps, which cover the reference at several resolutions."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from monitor.images import Grid
from monitor.images.coverage import in_pixels, inside, window_around
from monitor.settings import Region
from srpm.arrays import Array, Bools, Window
from srpm.evidence import Evidence, Extent, Peak
from srpm.runlength import Runs


@dataclass(frozen=True)
class _Rectangle:
    box: Extent

    def meets(self, other: Extent) -> bool:
        top, left, bottom, right = self.box
        return other[0] < bottom and other[1] < right and other[2] > top and other[3] > left

    def select(self, values: Array) -> Array:
        return values[:, *self._on(values.shape[1:])]

    def runs(self, size: tuple[int, ...]) -> Runs:
        return Runs.box(self._on(size))

    def peak(self, evidence: Evidence) -> Peak:
        return evidence.peak(self.box)

    def _on(self, size: tuple[int, ...]) -> Window:
        top, left, bottom, right = np.multiply(self.box, size * 2)
        return slice(int(top), math.ceil(bottom)), slice(int(left), math.ceil(right))


@dataclass(frozen=True)
class _Outline:
    shape: Any  # A shapely geometry, in shares of the reference's width and height.

    def meets(self, other: Extent) -> bool:
        import shapely

        top, left, bottom, right = other
        return bool((self.shape & shapely.box(left, top, right, bottom)).area)

    def select(self, values: Array) -> Array:
        window, covered = self._on(values.shape[1:])
        return np.asarray(values[0][window][covered])

    def runs(self, size: tuple[int, ...]) -> Runs:
        window, covered = self._on(size)
        return Runs.of(covered, window[0].start, window[1].start)

    def peak(self, evidence: Evidence) -> Peak:
        scores = evidence.highest
        window, covered = self._on(scores.shape[1:])
        part = np.where(covered, scores[0][window], -np.inf)
        at = np.unravel_index(part.argmax(), part.shape)
        row, column = (np.add(at, (window[0].start, window[1].start)) + 0.5) / scores.shape[1:]
        return Peak(float(part[at]), (float(row), float(column)))

    def _on(self, size: tuple[int, ...]) -> tuple[Window, Bools]:
        """The cells whose centres it holds or, if it is too thin for any, those that it touches."""
        import shapely

        rows, columns = size
        outline = shapely.transform(self.shape, lambda points: points * (columns, rows))
        window = window_around(outline) or (slice(0, rows), slice(0, columns))
        covered = inside(outline, window)
        return window, covered if covered.any() else inside(outline, window, touching=True)


PlacedRegion = _Rectangle | _Outline


def place_region(region: Region, size: tuple[int, ...], grid: Grid | None) -> PlacedRegion:
    height, width = size[-2:]
    if isinstance(region, str):
        import shapely

        assert grid, "`ignored_pixels` refuses a region in degrees without one"
        pixels = in_pixels(region, grid)
        return _Outline(shapely.transform(pixels, lambda points: points / (width, height)))
    left, top, across, down = region
    return _Rectangle((top / height, left / width, (top + down) / height, (left + across) / width))
