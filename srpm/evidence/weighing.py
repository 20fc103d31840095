"""What the evidence says of one frame."""

from collections.abc import Callable
from dataclasses import dataclass

from srpm.arrays import Float32

# Top, left, bottom and right, as shares of the image's height and width.
Window = tuple[float, float, float, float]
WHOLE: Window = (0.0, 0.0, 1.0, 1.0)


@dataclass(frozen=True)
class Peak:
    score: float
    place: tuple[float, float]  # Shares of height and width.


@dataclass(frozen=True)
class Outline:
    """For each site."""

    log_odds: Float32  # NaN if it is invalid, −inf if it plainly stays.
    scores: Float32  # The highest of the windows over it.


@dataclass(frozen=True)
class Weighing:
    peak: Peak
    outline: Outline | None  # None if every valid site plainly stays.
    energy: Float32  # For each site; exactly zero if it is invalid.
    places: Float32  # Signed mean residuals on a coarse grid: (channels, rows, columns).
    peak_in: Callable[[Window], Peak]
