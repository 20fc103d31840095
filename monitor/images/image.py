"""A decoded image."""

from dataclasses import dataclass
from datetime import datetime

from srpm.arrays import Array, Bools


@dataclass(frozen=True)
class Grid:
    """Where pixels lie on the ground. `transform` holds the affine terms a to f."""

    crs: str
    transform: tuple[float, float, float, float, float, float]
    height: int
    width: int


@dataclass(frozen=True)
class Image:
    """`values` is (height, width, channels), or (depth, height, width, channels) for a volume.

    It is C-contiguous and in native byte order. `valid` has the same shape without the channels,
    and is None when every pixel is valid.
    """

    values: Array
    valid: Bools | None = None
    grid: Grid | None = None
    acquired: datetime | None = None
