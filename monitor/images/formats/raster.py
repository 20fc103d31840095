"""One file's samples as they are stored, and what the file says they mean."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from monitor.errors import FrameRejectedError
from monitor.images.image import Grid
from srpm.arrays import Array, Bools, Window


@dataclass(frozen=True)
class Raster:
    shape: tuple[int, ...]  # Without the bands.
    bands: int
    dtype: np.dtype[Any]
    read: Callable[[Window, Sequence[int]], Array]  # Bands count from 0 and come last.
    read_mask: Callable[[Window], Bools] | None = None
    bits: int | None = None  # In a sample, where that may be fewer than the dtype holds.
    alpha: int | None = None
    palette: Array | None = None  # One RGBA row for each index.
    transparent: tuple[int, ...] | None = None  # The one colour that is not there.
    cmyk: bool = False
    white_is_zero: bool = False
    nodata: float | None = None
    scales: tuple[float, ...] | None = None
    offsets: tuple[float, ...] | None = None
    grid: Grid | None = None

    @property
    def whole(self) -> Window:
        return slice(0, self.shape[-2]), slice(0, self.shape[-1])


def in_memory(samples: Array, orientation: int = 1) -> Raster:
    """A raster of decoded samples, bands last, rotated upright by an EXIF orientation."""
    samples = upright(samples, orientation)
    every_band = list(range(samples.shape[-1]))

    def read(window: Window, bands: Sequence[int]) -> Array:
        part = samples[..., window[0], window[1], :]
        return part if list(bands) == every_band else part.take(bands, axis=-1)

    return Raster(samples.shape[:-1], samples.shape[-1], samples.dtype, read)


def upright(samples: Array, orientation: int) -> Array:
    if orientation in (5, 6, 7, 8):
        samples = samples.swapaxes(-3, -2)
    if orientation in (2, 3, 6, 7):
        samples = samples[..., ::-1, :]
    if orientation in (3, 4, 7, 8):
        samples = samples[..., ::-1, :, :]
    return samples


def cut_short() -> FrameRejectedError:
    return FrameRejectedError("the file is cut short")


def not_real_numbers(dtype: object) -> FrameRejectedError:
    return FrameRejectedError(f"the values are not real numbers but {dtype}")
