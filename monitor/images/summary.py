"""The size and range of a frame, taken a strip at a time so that any scene fits in memory."""

import math
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from monitor.images.scene import Scene

_STRIP_VALUES = 2**25
_TILE_ROWS = 256


@dataclass(frozen=True)
class ImageStatistics:
    """`min`, `max` and `mean` are of valid values in the file's units, and None without any."""

    height: int
    width: int
    channels: int
    dtype: str
    min: float | None
    max: float | None
    mean: float | None
    valid_share: float
    depth: int | None
    acquired: datetime | None
    georeferenced: bool


def summarise(scene: Scene) -> ImageStatistics:
    *depth, height, width, channels = scene.shape
    size = math.prod(scene.shape)
    step = _TILE_ROWS * max(_STRIP_VALUES * height // (size * _TILE_ROWS), 1)
    extremes: list[float] = []
    total, count = 0.0, 0
    for top in range(0, height, step):
        strip = scene.read(slice(top, top + step))
        values = strip.values if strip.valid is None else strip.values[strip.valid]
        if strip.stored_white:
            values = np.rint(values * np.float32(strip.stored_white / 255)).astype(np.uint8)
        if values.size:
            extremes += values.min().item(), values.max().item()
            with np.errstate(over="ignore", invalid="ignore"):
                total += float(values.sum(dtype=np.float64))
            count += values.size
    return ImageStatistics(
        height,
        width,
        channels,
        strip.values.dtype.name,
        min(extremes, default=None),
        max(extremes, default=None),
        total / count if count and math.isfinite(total) else None,
        count / size,
        depth[0] if depth else None,
        scene.acquired,
        scene.grid is not None,
    )
