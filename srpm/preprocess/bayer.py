"""Raw frames of a colour sensor, saved as grey: each pixel has one colour of a 2 × 2 mosaic."""

import cv2
import numpy as np

from srpm.arrays import Array

# By the diagonal on which the greens lie. Which of the others is red does not matter.
PATTERNS = cv2.COLOR_BayerGB2BGR, cv2.COLOR_BayerBG2BGR
# The four pixels' means must differ by this share of the light, and this many standard errors.
LEAST_TINT, LEAST_ERRORS = 0.02, 10.0
GREENS_ALIKE = 0.25  # They differ by less than this share of what the others differ from them.


def mosaic_of(pixels: Array) -> int | None:
    """OpenCV's code for demosaicing these pixels, with their channels last, if they are raw."""
    if pixels.shape[2:] != (1,) or pixels.dtype not in (np.uint8, np.uint16):
        return None
    rows, columns = (length // 2 for length in pixels.shape[:2])
    if min(rows, columns) < 8:
        return None
    # Less the local mean, so that the scene's slopes cancel.
    plane = pixels[: 2 * rows, : 2 * columns, 0].astype(np.float32)
    detail = plane - cv2.GaussianBlur(plane, (3, 3), 0)
    phases = detail.reshape(rows, 2, columns, 2).transpose(1, 3, 0, 2).reshape(4, -1)
    means, error = phases.mean(axis=1), phases.std(axis=1).max() / phases.shape[1] ** 0.5
    tint, diagonals = np.ptp(means), np.abs([means[0] - means[3], means[1] - means[2]])
    # Red and blue may be alike too, and then the brighter pair is green.
    green = int(diagonals.argmin())
    if diagonals.max() < GREENS_ALIKE * tint:
        green = int(means[1] > means[0])
    is_tinted = tint > max(LEAST_TINT * plane.mean(), LEAST_ERRORS * error)
    return PATTERNS[green] if is_tinted and diagonals[green] < GREENS_ALIKE * tint else None


def demosaic(pixels: Array, pattern: int) -> Array:
    """Bilinear. NaN marks an invalid pixel."""
    if pixels.dtype.kind == "u":
        return np.asarray(cv2.demosaicing(np.ascontiguousarray(pixels), pattern))
    known = demosaic(np.nan_to_num(pixels).clip(0, 65535).astype(np.uint16), pattern)
    spoiled = cv2.dilate(np.isnan(pixels).view(np.uint8), np.ones((3, 3), np.uint8))
    return np.where(spoiled[..., None], np.float32(np.nan), known)
