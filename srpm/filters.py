"""OpenCV's filters on maps of (depth, rows, columns), which may have channels last.

OpenCV knows only pictures, so a volume is done slice by slice and then along its depth.
"""

from collections.abc import Callable
from functools import lru_cache

import cv2
import numpy as np
from scipy import ndimage

from srpm.arrays import Array, Float32, GridShape


def _separable(
    values: Array, flat: Callable[[Array], Array], deep: Callable[[Array], Array]
) -> Float32:
    if len(values) == 1:
        done = flat(values[0])[None]
        return done if done.ndim == values.ndim else done[..., None]  # OpenCV drops a lone channel.
    slices = np.stack([flat(plane) for plane in values])
    return deep(slices.reshape(len(slices), -1)).reshape(-1, *slices.shape[1:3], *values.shape[3:])


def resize(values: Float32, grid: GridShape) -> Float32:
    """Linear interpolation between grids that cover the same extent. Halving averages pairs."""
    if values.shape[:3] == grid:
        return values
    return _separable(
        values,
        lambda plane: cv2.resize(plane, (grid[2], grid[1])),
        lambda lines: cv2.resize(lines, (lines.shape[1], grid[0])),
    )


def halve(values: Float32) -> Float32:
    depth, rows, columns = (-(-length // 2) for length in values.shape[:3])
    return resize(values, (depth, rows, columns))


def _filtered(values: Float32, taps: Float32, border: int) -> Float32:
    """With the same taps along each axis."""
    return _separable(
        values,
        lambda plane: cv2.sepFilter2D(plane, -1, taps, taps, borderType=border),
        lambda lines: cv2.sepFilter2D(lines, -1, np.ones(1, np.float32), taps, borderType=border),
    )


def box_mean(values: Float32, side: int = 3) -> Float32:
    """Over windows of `side` sites along each axis, with zeros beyond the edge."""
    return _filtered(values, np.full(side, 1 / side, np.float32), cv2.BORDER_CONSTANT)


def blur(values: Float32, sigma: float, border: int = cv2.BORDER_REFLECT) -> Float32:
    """Gaussian, with a deviation of `sigma` sites."""
    return _filtered(values, _gaussian(sigma), border)


@lru_cache(maxsize=64)
def _gaussian(sigma: float) -> Float32:
    """Out to four deviations."""
    return np.asarray(cv2.getGaussianKernel(round(8 * sigma + 1) | 1, sigma), np.float32)


def dilate(values: Array, reach: int) -> Array:
    """The largest value within `reach` sites along each axis."""
    return _separable(
        values,
        lambda plane: cv2.dilate(plane, _square(reach)),
        lambda lines: cv2.dilate(lines, _square(reach)[:, :1]),
    )


@lru_cache(maxsize=16)
def _square(reach: int) -> Array:
    return np.ones((2 * reach + 1, 2 * reach + 1), np.uint8)


def label(mask: Array) -> Array:
    """Numbers the parts of a mask of bytes that join at faces, from 1."""
    if len(mask) > 1:
        return np.asarray(ndimage.label(mask)[0])
    return np.asarray(cv2.connectedComponents(mask[0], connectivity=4)[1][None])


def erode(values: Float32, reach: int) -> Float32:
    return np.negative(dilate(-values, reach))


def valid_mean(planes: Float32, side: int = 3) -> Float32:
    """`box_mean` of each of `planes` over its valid sites. An invalid site stays NaN."""
    valid = np.asarray(np.isfinite(planes).all(axis=0))
    share = np.where(valid, box_mean(valid.astype(np.float32), side), np.float32(np.nan))
    return np.stack(
        [box_mean(np.where(valid, each, np.float32(0)), side) / share for each in planes]
    )


def valid_blur(planes: Float32, sigma: float) -> Float32:
    """`blur` of each of `planes` over its valid sites. An invalid site stays NaN."""
    valid = np.isfinite(planes[0])
    if valid.all():
        return np.stack([blur(each, sigma) for each in planes])
    share = np.where(valid, blur(valid.astype(np.float32), sigma), np.float32(np.nan))
    return np.stack([blur(np.where(valid, each, np.float32(0)), sigma) / share for each in planes])
