"""One date of a satellite stream as planes on the reference's sites, a window at a time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

import numpy as np

from srpm.arrays import Array, Float32, Window
from srpm.preprocess.geometry import Geometry
from srpm.preprocess.planes import quantisation
from srpm.scenes.backscatter import RADAR_FLOOR, Backscatter
from srpm.scenes.registration import shifted
from srpm.tiling import mosaic, with_halo

# Gives a window of the reference's pixels, with their channels last and NaN where invalid.
Reader = Callable[[Window], Array]

STRIP_PIXELS = 2_000_000
DAY = 86_400  # In seconds.
MARGIN = 3  # In sites: the reach of multilooking and of interpolation.


def reader_of(pixels: Array) -> Reader:
    return lambda window: pixels[window]


def day_of(acquired: datetime | None) -> float:
    """Counted from 1970, or NaN."""
    return np.nan if acquired is None else acquired.timestamp() / DAY


@dataclass(frozen=True)
class Acquisition:
    """Radar comes on a log scale."""

    read: Reader
    geometry: Geometry
    sample: Float32  # A fair sample of its planes.
    backscatter: Backscatter | None
    floor: Array  # Each band's least deviation.
    stretched: bool  # Whether it is 8-bit, as pictures are that were stretched for display.
    threads: int = 1
    day: float = np.nan
    calibrated: bool = False  # Whether its files say so.
    shift: complex = 0j  # Of the scene against the reference, in sites: column + i row.

    @classmethod
    def of(
        cls, read: Reader, geometry: Geometry, radar: bool, threads: int = 1, side: int = 0
    ) -> "Acquisition":
        raw = mosaic(partial(binned, read, geometry), geometry.grid[1:], threads, side)
        floor = quantisation(np.moveaxis(raw, 0, -1))
        stretched = bool(floor.min() >= 0.5 / geometry.binning**2 and not (raw > 255).any())
        if not radar:
            return cls(read, geometry, raw, None, floor, stretched, threads)
        scale, floor = Backscatter.of(raw), np.full(len(raw), RADAR_FLOOR)
        stretched = stretched and not scale.decibels
        return cls(read, geometry, scale.logarithm(raw), scale, floor, stretched, threads)

    @property
    def is_multispectral(self) -> bool:
        """Whether it has more than the three bands of a photograph, or others than those."""
        return not self.backscatter and len(self.sample) + self.calibrated > 3

    def registered(self, shift: complex) -> "Acquisition":
        if not shift:
            return self
        if self.sample.shape[1:] == self.geometry.grid:
            return replace(self, sample=shifted(self.sample, shift))
        moved = replace(self, shift=shift)
        return replace(moved, sample=mosaic(moved.planes, self.geometry.grid[1:], self.threads))

    def planes(self, window: Window, margin: int = MARGIN) -> Float32:
        """They may be part of `sample`, and must not be changed."""
        if self.sample.shape[1:] == self.geometry.grid:
            return self.sample[..., *window]
        outer, core = with_halo(
            window, self.geometry.grid[1:], margin and margin + int(abs(self.shift))
        )
        planes = binned(self.read, self.geometry, outer)
        if self.backscatter:
            planes = self.backscatter.logarithm(planes)
        return shifted(planes, self.shift)[..., *core]


def binned(read: Reader, geometry: Geometry, window: Window) -> Float32:
    binning = geometry.binning
    rows, columns = (
        slice(span.start * binning, min(span.stop * binning, length))
        for span, length in zip(window, geometry.shape, strict=True)
    )
    # In strips, since a window of sites may cover many times as many pixels.
    step = binning * (STRIP_PIXELS // (columns.stop - columns.start) // binning + 1)
    planes = [
        geometry.to_sites(read((slice(top, min(top + step, rows.stop)), columns)))[:, None]
        for top in range(rows.start, rows.stop, step)
    ]
    return planes[0] if len(planes) == 1 else np.concatenate(planes, axis=2)
