"""From a decoder's interleaved pixels to float planes at the working resolution."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from srpm.arrays import Array, Float32
from srpm.kernels.jit import inline, kernel
from srpm.layout import to_planes


@inline
def _spread_row(sums: Array, binning: int, planes: Float32, y: int) -> None:
    channels, weight = len(planes), np.float32(1 / (binning * binning))
    # Only with constant strides do the loops vectorise, so the usual cameras get their own.
    if channels == 3 and binning <= 2:
        red, green, blue = planes[0, y], planes[1, y], planes[2, y]
        if binning == 1:
            for x in range(red.size):
                red[x], green[x], blue[x] = sums[3 * x], sums[3 * x + 1], sums[3 * x + 2]
        else:
            for x in range(red.size):
                red[x] = (sums[6 * x] + sums[6 * x + 3]) * weight
                green[x] = (sums[6 * x + 1] + sums[6 * x + 4]) * weight
                blue[x] = (sums[6 * x + 2] + sums[6 * x + 5]) * weight
    elif channels == 1 and binning <= 2:
        target = planes[0, y]
        if binning == 1:
            for x in range(target.size):
                target[x] = sums[x]
        else:
            for x in range(target.size):
                target[x] = (sums[2 * x] + sums[2 * x + 1]) * weight
    else:
        stride = np.uint64(binning * channels)
        for channel in range(channels):
            target = planes[channel, y]
            for step in range(binning):
                source = sums[step * channels + channel :]
                for x in range(target.size):
                    value = np.float32(source[np.uint64(x) * stride]) * weight
                    target[x] = target[x] + value if step else value


@kernel
def _bin_pixels(rows: Array, channels: int, binning: int) -> Float32:
    """`rows` is (height, width × channels). The last row and column fill out a partial bin."""
    height, length = rows.shape
    grid = -(-height // binning), -(-length // (channels * binning))
    planes = np.empty((channels, *grid), np.float32)
    sums = np.empty(grid[1] * binning * channels, np.float32)
    for y in range(grid[0]):
        row = rows[y * binning]
        if binning == 1:
            _spread_row(row, 1, planes, y)
            continue
        for i in range(length):
            sums[i] = row[i]
        for step in range(1, binning):
            row = rows[min(y * binning + step, height - 1)]
            for i in range(length):
                sums[i] += np.float32(row[i])
        for i in range(length, sums.size):
            sums[i] = sums[i - channels]
        _spread_row(sums, binning, planes, y)
    return planes


def binned_planes(pixels: Array, binning: int = 1) -> Float32:
    """New planes (channels, rows, columns) of `pixels`, whose last axis holds the channels.

    A bin that holds a NaN or an infinity is NaN. A volume's slices are stacked down the rows.
    """
    if pixels.dtype not in (np.uint8, np.uint16):
        with np.errstate(over="ignore"):
            pixels = pixels.astype(np.float32, copy=False)
    rows = np.ascontiguousarray(pixels).reshape(-1, pixels.shape[-2] * pixels.shape[-1])
    # numba compiles anew for read-only arrays, which some decoders give: make them all so.
    rows.flags.writeable = False
    planes = _bin_pixels(rows, pixels.shape[-1], binning)
    if pixels.dtype.kind == "f" and not (finite := np.isfinite(planes).all(axis=0)).all():
        np.copyto(planes, np.float32(np.nan), where=~finite)
    return planes


def grey(planes: Float32) -> Float32:
    """The mean over channels. It may be a view of `planes`."""
    if len(planes) == 1:
        return planes[0, ...]
    return _channel_mean(planes.reshape(len(planes), -1)).reshape(planes.shape[1:])


@kernel
def _channel_mean(planes: Float32) -> Float32:
    mean, weight = np.empty(planes.shape[1], np.float32), np.float32(1 / len(planes))
    for channel in range(len(planes)):
        plane = planes[channel]
        for site in range(mean.size):
            mean[site] = weight * plane[site] + (mean[site] if channel else np.float32(0))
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


def median_frame(frames: Sequence[Float32]) -> Float32:
    """Per pixel, over the frames in which it is valid."""
    median = np.empty_like(frames[0])
    for channel in range(len(median)):
        ordered = np.sort([frame[channel] for frame in frames], axis=0)
        seen = np.isfinite(ordered).sum(axis=0, keepdims=True)
        lower, upper = (
            np.take_along_axis(ordered, rank, 0)[0] for rank in ((seen - 1) // 2, seen // 2)
        )
        median[channel] = (lower + upper) / 2
    return median


def quantisation(pixels: Array) -> Array:
    """Each channel's least deviation: half the step between its values, or next to nothing."""
    floors = []
    for channel in np.moveaxis(pixels, -1, 0):
        values = np.unique(channel.ravel()[:: channel.size // 100_000 | 1]).astype(float)
        values = values[np.isfinite(values)]
        largest = np.abs(values).max(initial=0) or 1.0
        step = np.diff(values).min(initial=np.inf)
        # A picture of a few flat tones says nothing of its sensor's step.
        floors.append(
            max(min(step, max(largest / 255, pixels.dtype.kind == "u")) / 2, 1e-5 * largest)
        )
    return np.array(floors)
