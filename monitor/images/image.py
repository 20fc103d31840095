"""A decoded image."""

from dataclasses import dataclass
from datetime import datetime

from srpm.arrays import Array, Bools, Window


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
    and is None when every pixel is valid. A decoded image holds no NaN or infinity.
    """

    values: Array
    valid: Bools | None = None
    grid: Grid | None = None
    acquired: datetime | None = None
    nodata: float | None = None  # The stored value that marked pixels as missing.
    # White in a picture stored with under 8 bits, whose values were spread over 0 to 255.
    stored_white: int | None = None
    # Surface reflectance, an index, or values whose scale the file or a setting declares.
    calibrated: bool = False


def both_valid(first: Bools | None, second: Bools | None) -> Bools | None:
    if first is None or second is None:
        return second if first is None else first
    return first & second


def crop(image: Image, window: Window) -> Image:
    """A view of the values and validity inside `window`."""
    valid = None if image.valid is None else image.valid[..., window[0], window[1]]
    return Image(image.values[..., window[0], window[1], :], valid)
