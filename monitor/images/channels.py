"""From a file's stored samples to channels and validity: colour, nodata, scale and offset."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from monitor.errors import FrameRejectedError
from monitor.images.formats.raster import Raster
from monitor.images.image import Image, both_valid
from monitor.images.settings import ReadSettings
from srpm.arrays import Array, Bools, Window


def overridden(raster: Raster, settings: ReadSettings) -> Raster:
    """The raster with the stream's nodata, scale and offset in place of the file's."""
    if settings.nodata is not None:
        raster = replace(raster, nodata=None if settings.nodata == "none" else settings.nodata)
    count = max(raster.bands, 3)
    if settings.scale is not None:
        raster = replace(raster, scales=(settings.scale,) * count)
    if settings.offset is not None:
        raster = replace(raster, offsets=(settings.offset,) * count)
    return raster


def count_channels(raster: Raster) -> int:
    if raster.palette is not None:
        return 1 if (raster.palette[:, :3] == raster.palette[:, :1]).all() else 3
    return 3 if raster.cmyk else raster.bands - (raster.alpha is not None)


def stored_white(raster: Raster) -> int | None:
    """White in a picture of under 8 bits. It is read as the same picture saved with 8 would be."""
    if not raster.bits or raster.bits >= 8 or raster.dtype != np.uint8:
        return None
    is_picture = raster.palette is None and raster.grid is None and not is_scaled(raster)
    return (1 << raster.bits) - 1 if is_picture else None


def bytes_per_value(raster: Raster) -> int:
    dtype = np.result_type(raster.dtype, np.float32) if is_scaled(raster) else raster.dtype
    return dtype.itemsize


def read_channels(raster: Raster, window: Window, channels: Sequence[int]) -> Image:
    """The chosen channels, counted from 0. A pixel that any of them lacks is not valid."""
    is_mixed = raster.palette is not None or raster.cmyk
    bands = [band for band in range(raster.bands) if band != raster.alpha]
    if not is_mixed and raster.transparent is None:
        bands, channels = [bands[channel] for channel in channels], range(len(channels))
    values, valid = _read_stored(raster, window, bands)
    if raster.palette is not None:
        values, opaque = _look_up(values[..., 0], raster.palette)
        valid = both_valid(valid, opaque)
    elif raster.cmyk:
        values = _inks_to_rgb(values, _white(raster))
    elif raster.white_is_zero:
        values = ~values if values.dtype.kind == "i" else _white(raster) - values
    if list(channels) != list(range(values.shape[-1])):
        values = values.take(channels, axis=-1)
    if white := stored_white(raster):
        values = ((values.astype(np.uint16) * 255 + white // 2) // white).astype(np.uint8)
    if is_scaled(raster):
        values = _scale(values, raster, [0] if is_mixed else [bands[i] for i in channels])
    if values.dtype.kind == "f":
        valid = both_valid(valid, _in_every_band(np.isfinite(values)))
        if valid is not None:  # NaN, or nodata near the type's limit, would spoil later sums.
            values = values if values.flags.owndata else values.copy()
            values[~valid] = 0
    return Image(values, valid)


def _read_stored(raster: Raster, window: Window, bands: list[int]) -> tuple[Array, Bools | None]:
    valid = raster.read_mask(window) if raster.read_mask else None
    if raster.alpha is None:
        samples = raster.read(window, bands)
    else:
        samples = raster.read(window, [*bands, raster.alpha])
        samples, valid = samples[..., :-1], both_valid(valid, samples[..., -1] > 0)
    if raster.transparent is not None:
        valid = both_valid(valid, np.asarray((samples != raster.transparent).any(axis=-1)))
    if raster.nodata is not None and not np.isnan(raster.nodata):
        valid = both_valid(valid, _in_every_band(_differs(samples, raster.nodata)))
    return samples, valid


def _differs(samples: Array, nodata: float) -> Bools:
    if samples.dtype.kind != "f":
        return np.asarray(samples != (int(nodata) if float(nodata).is_integer() else nodata))
    # The type's limit is a usual nodata, and is usually written with too few digits.
    limit = float(np.finfo(samples.dtype).max) * (1 - 1e-5)
    if abs(nodata) >= limit:
        return samples > -limit if nodata < 0 else samples < limit
    return np.asarray(samples != samples.dtype.type(nodata))


def _in_every_band(good: Bools) -> Bools | None:
    # Band by band, since NumPy is slow to reduce a short last axis.
    return None if good.all() else np.asarray(reduce(np.logical_and, np.moveaxis(good, -1, 0)))


def _white(raster: Raster) -> int:
    return 1 if raster.dtype.kind == "f" else (1 << (raster.bits or 8 * raster.dtype.itemsize)) - 1


def _look_up(indexes: Array, palette: Array) -> tuple[Array, Bools | None]:
    if indexes.max() >= len(palette):
        raise FrameRejectedError("damaged: a pixel's colour is not in the palette")
    opaque = palette[:, 3] > 0
    return palette[:, :3][indexes], None if opaque.all() else opaque[indexes]


def _inks_to_rgb(inks: Array, white: int) -> Array:
    """The plain product of the paper left by each ink and by black, with no colour profile."""
    paper: Array = white - inks[..., :4].astype(np.float32 if inks.itemsize == 1 else np.float64)
    rgb = paper[..., :3] * (paper[..., 3:] / white)
    return np.asarray(rgb if inks.dtype.kind == "f" else np.rint(rgb), inks.dtype)


def is_scaled(raster: Raster) -> bool:
    return any(scale != 1 for scale in raster.scales or ()) or any(raster.offsets or ())


def _scale(values: Array, raster: Raster, bands: list[int]) -> Array:
    scaled = values.astype(np.result_type(values.dtype, np.float32))
    with np.errstate(over="ignore", invalid="ignore"):
        if raster.scales:
            scaled *= np.take(raster.scales, bands)
        if raster.offsets:
            scaled += np.take(raster.offsets, bands)
    return scaled
