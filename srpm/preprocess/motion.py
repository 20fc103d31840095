"""A frame's shift, rotation and scale, and resampling under them."""

from typing import NamedTuple

import cv2
import numpy as np

from srpm.arrays import Float32


class Motion(NamedTuple):
    """Takes a point p of the reference to rotation × p + shift in the frame.

    Points are complex numbers, column + i row, counted from the middle of the image.
    """

    rotation: complex = 1 + 0j
    shift: complex = 0j

    @property
    def interpolates(self) -> bool:
        """Whether it takes pixels to places between pixels."""
        return self.rotation != 1 or bool(self.shift.real % 1 or self.shift.imag % 1)

    def inverse(self) -> "Motion":
        return Motion(1 / self.rotation, -self.shift / self.rotation)


STILL = Motion()
CUBIC = -0.75  # The slope of the interpolating kernel at 1.


def warp(planes: Float32, motion: Motion, interpolation: int = cv2.INTER_CUBIC) -> Float32:
    """Samples of (planes, rows, columns) at each pixel's moved position; NaN outside the frame."""
    if motion == STILL:
        return planes
    if motion.rotation == 1 and motion.interpolates and interpolation == cv2.INTER_CUBIC:
        return _shifted(planes, motion.shift)
    rows, columns = planes.shape[1:]
    rotation, middle = motion.rotation, complex(columns - 1, rows - 1) / 2
    origin = motion.shift + middle - rotation * middle + (1 + 1j)
    matrix = np.array(
        [[rotation.real, -rotation.imag, origin.real], [rotation.imag, rotation.real, origin.imag]]
    )
    flags = (interpolation if motion.interpolates else cv2.INTER_NEAREST) | cv2.WARP_INVERSE_MAP
    warped = np.empty_like(planes)
    for plane, target in zip(planes, warped, strict=True):
        # With NaN as its constant border, OpenCV spoils whole runs of pixels near the edge.
        framed = cv2.copyMakeBorder(plane, 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=np.nan)
        cv2.warpAffine(framed, matrix, (columns, rows), target, flags, cv2.BORDER_REPLICATE)
    return warped


def _shifted(planes: Float32, shift: complex) -> Float32:
    """A shift alone is a separable filter, which is several times as fast."""
    (left, across), (top, down) = (divmod(each, 1) for each in (shift.real, shift.imag))
    rows, columns = planes.shape[1:]
    margin = int(max(abs(left), abs(top))) + 2
    start = margin + int(top) - 1, margin + int(left) - 1
    taps, shifted = (_cubic_taps(across), _cubic_taps(down)), np.empty_like(planes)
    for plane, target in zip(planes, shifted, strict=True):
        framed = cv2.copyMakeBorder(
            plane, margin, margin, margin, margin, cv2.BORDER_CONSTANT, value=np.nan
        )
        part = framed[start[0] : start[0] + rows + 3, start[1] : start[1] + columns + 3]
        target[:] = cv2.sepFilter2D(part, -1, *taps, anchor=(0, 0))[:rows, :columns]
    return shifted


def _cubic_taps(fraction: float) -> Float32:
    """Keys's weights for the samples at −1, 0, 1 and 2, as `cv2.INTER_CUBIC` has them."""
    near, far = fraction, 1 - fraction
    inner = [((CUBIC + 2) * each - CUBIC - 3) * each**2 + 1 for each in (near, far)]
    return np.array([CUBIC * near * far**2, *inner, CUBIC * far * near**2], np.float32)
