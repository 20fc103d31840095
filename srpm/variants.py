"""An accepted look of one place, which is normal beside the one that was learned.

A frame's residual r there becomes (r − β δ) / √(1 + β² v). δ is the accepted look's mean departure
and v its variance over the place's own. β, by least squares, is how much of the look the frame
shows. So the old look still passes as it did, and a defect on either of them shows.
"""

from dataclasses import dataclass

import numpy as np

from srpm.arrays import Bools, Float32, Window
from srpm.descriptors.pixels import Residuals, rotated
from srpm.filters import blur, dilate, erode

MARGIN = 3  # In sites, around an outline that is accepted.
MOST_SHOWN = 1.25  # The largest β.
OWN_LIGHT = 0.1  # A lamp or a glossy label follows the scene's light only to within this share.
# A mean of n frames adds 1 / n of the noise's variance, and the same error to every frame.
MEAN_ERROR = 3.0
# Up to so many times the place's own variance is chance. What lies beyond has this weight.
CHANCE_VARIANCE, EXCESS_WEIGHT = 2.0, 4.0
EDGE_JITTER, DETAIL = 0.2, 3.0  # In sites.


@dataclass(frozen=True)
class Variant:
    """Its maps are (channels, depth, rows, columns) over a box of sites, and 0 outside its area."""

    top: int
    left: int
    departure: Float32
    variance: Float32  # Has no channels.
    usual: Float32 | None = None  # The learned look, unless that changes with the season.

    @property
    def window(self) -> Window:
        rows, columns = self.variance.shape[1:]
        return slice(self.top, self.top + rows), slice(self.left, self.left + columns)

    def remove(
        self, planes: Float32, usual: Float32 | None = None, window: Window | None = None
    ) -> None:
        """In place. `planes` and `usual` are of the whole grid, or of a window of it."""
        corner = (window[0].start, window[1].start) if window else (0, 0)
        own, theirs = [], []
        for start, length, offset, extent in zip(
            (self.top, self.left), self.variance.shape[1:], corner, planes.shape[2:], strict=True
        ):
            first = max(start, offset)
            last = max(min(start + length, offset + extent), first)
            own.append(slice(first - start, last - start))
            theirs.append(slice(first - offset, last - offset))
        departure, variance = self.departure[:, :, *own], self.variance[:, *own]
        usual = self.usual if usual is None else usual[:, :, *theirs]
        assert usual is not None
        residuals = planes[:, :, *theirs] - usual
        seen = np.isfinite(residuals)
        weighted = departure / (1 + variance)
        total = np.sum(weighted * departure, where=seen, dtype=float)
        shown = np.sum(weighted * residuals, where=seen, dtype=float) / total if total else 1.0
        shown = min(max(float(shown), 0.0), MOST_SHOWN)
        rest, lit = residuals - shown * departure, np.where(seen & (variance > 0), usual, 0)
        weighted = lit / (1 + variance)
        squares = np.sum(weighted * lit, (1, 2, 3), keepdims=True) + np.float32(1e-12)
        gains = np.sum(weighted * rest, (1, 2, 3), keepdims=True, where=seen) / squares
        rest -= gains.clip(-OWN_LIGHT * shown, OWN_LIGHT * shown) * lit
        rest /= np.sqrt(1 + shown**2 * variance)
        np.copyto(planes[:, :, *theirs], usual + rest, where=seen)


def learn_variant(
    corner: tuple[int, int],
    departures: Float32,
    area: Bools,
    noise: Residuals,
    gain: Float32,
    relative_deviation: float,
) -> Variant:
    """From (frames, channels, ...) departures in a box, where `noise`'s components have this gain.

    The look is taken to vary by `relative_deviation` of itself, beyond what these frames show.
    """
    seen = np.isfinite(departures[:, :1]) & area
    count = np.maximum(seen.sum(axis=0), 1).astype(np.float32)
    mean = np.sum(departures, axis=0, where=seen) / count
    rests = [np.where(valid, each - mean, 0) for each, valid in zip(departures, seen, strict=True)]
    squares = sum(np.square(rotated(each, noise.rotation) * gain) for each in rests)
    variances = np.stack([blur(each, 1.0) for each in squares / np.maximum(count - 1, 1)])
    excess = EXCESS_WEIGHT * np.maximum(variances - CHANCE_VARIANCE, 0)
    # Wiener's weight on the fine detail, or the noise in a faint look would outweigh the look.
    smooth = np.stack([blur(each, DETAIL) for each in mean])
    detail = np.square(rotated(mean - smooth, noise.rotation) * gain) * count
    energy = np.max([blur(each, DETAIL / 2) for each in detail], axis=0)
    mean = (mean - (mean - smooth) * np.minimum(CHANCE_VARIANCE / (energy + 1e-9), 1)) * area
    look = rotated(mean, noise.rotation)
    edges = np.stack([dilate(each, 1) - erode(each, 1) for each in look]) / 2
    steady = ((relative_deviation * look) ** 2 + (EDGE_JITTER * edges) ** 2) * gain**2
    variance = dilate(excess.max(axis=0), 2) + steady.max(axis=0) + MEAN_ERROR / count[0]
    return Variant(*corner, mean, np.asarray(variance * area, np.float32))
