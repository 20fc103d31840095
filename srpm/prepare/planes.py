"""From a decoder's interleaved pixels to float planes at the working resolution."""

import numpy as np
from numpy.typing import ArrayLike

from srpm.arrays import Array, Float32
from srpm.kernels.jit import inline, kernel
from srpm.layout import to_planes


@inline
def _spread_row(sums: Float32, channels: int, binning: int, planes: Float32, y: int) -> None:
    weight = np.float32(1 / (binning * binning))
    for channel in range(channels):
        target = planes[channel, y]
        for x in range(target.size):
            total = np.float32(0)
            for step in range(binning):
                total += sums[(x * binning + step) * channels + channel]
            target[x] = total * weight


@kernel
def _bin_pixels(rows: Array, channels: int, binning: int) -> Float32:
    """`rows` is (height, width × channels). The last row and column fill out a partial bin."""
    height, length = rows.shape
    planes = np.empty(
        (channels, -(-height // binning), -(-length // (channels * binning))), np.float32
    )
    sums = np.empty(planes.shape[2] * binning * channels, np.float32)
    for y in range(planes.shape[1]):
        sums[:] = 0
        for step in range(binning):
            row = rows[min(y * binning + step, height - 1)]
            for i in range(length):
                sums[i] += np.float32(row[i])
        for i in range(length, sums.size):
            sums[i] = sums[i - channels]
        # With its strides as constants the loop vectorises, so the usual cameras get their own.
        if channels == 3 and binning == 1:
            _spread_row(sums, 3, 1, planes, y)
        elif channels == 3 and binning == 2:
            _spread_row(sums, 3, 2, planes, y)
        elif channels == 1 and binning == 1:
            _spread_row(sums, 1, 1, planes, y)
        elif channels == 1 and binning == 2:
            _spread_row(sums, 1, 2, planes, y)
        else:
            _spread_row(sums, channels, binning, planes, y)
    return planes


def binned_planes(pixels: Array, binning: int = 1) -> Float32:
    """New planes (channels, rows, columns) of `pixels`, whose last axis holds the channels.

    A bin that holds a NaN or an infinity is NaN. A volume's slices are stacked down the rows.
    """
    if pixels.dtype not in (np.uint8, np.uint16):
        with np.errstate(over="ignore"):
            pixels = pixels.astype(np.float32, copy=False)
        finite = np.isfinite(pixels)
        if not finite.all():
            pixels = np.where(finite.all(axis=-1, keepdims=True), pixels, np.float32(np.nan))
    rows = np.ascontiguousarray(pixels).reshape(-1, pixels.shape[-2] * pixels.shape[-1])
    # numba compiles anew for read-only arrays, which some decoders give: make them all so.
    rows.flags.writeable = False
    return _bin_pixels(rows, pixels.shape[-1], binning)


@kernel
def grey(planes: Float32) -> Float32:
    """The mean over channels."""
    channels = planes.shape[0]
    mean = np.zeros(planes.shape[1:], np.float32)
    weight = np.float32(1 / channels)
    for y in range(planes.shape[1]):
        target = mean[y]
        for channel in range(channels):
            row = planes[channel, y]
            for x in range(row.size):
                target[x] += row[x] * weight
    return mean


def channels_last(image: ArrayLike, channel_axis: int | None) -> Array:
    """A picture or a volume as `binned_planes` takes it. The arguments are those of `to_planes`."""
    array = np.asanyarray(image)
    if type(array) is np.ndarray and array.dtype.kind == "u" and array.ndim > 1 and array.size:
        is_grey = array.ndim == 2 or channel_axis is None
        pixels = array[..., None] if is_grey else np.moveaxis(array, channel_axis or 0, -1)
    else:
        pixels = np.moveaxis(to_planes(array, channel_axis), 0, -1)
    if pixels.ndim > 4:
        raise ValueError(f"the default model takes pictures and volumes, not shape {array.shape}")
    return pixels
