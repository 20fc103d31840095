"""BMP and WebP, each through its own Pillow plugin and no other."""

import io
from dataclasses import replace

import numpy as np
from PIL import BmpImagePlugin, ImageFile, WebPImagePlugin

from monitor.errors import FrameRejectedError
from monitor.images.formats.raster import Raster, cut_short, in_memory
from monitor.images.formats.tags import exif_orientation
from monitor.images.limits import check_picture


def read_bmp(data: bytes) -> Raster:
    return _raster(BmpImagePlugin.BmpImageFile(io.BytesIO(data)))


def read_webp(data: bytes) -> Raster:
    picture = _open_webp(data)
    if picture.n_frames > 1:
        raise FrameRejectedError("an animated WebP is not one frame")
    raster = _raster(picture)
    # WebP has no grey mode: it stores a grey picture as three equal channels.
    samples = raster.read(raster.whole, range(raster.bands))
    if all(np.array_equal(samples[..., 0], samples[..., band]) for band in (1, 2)):
        return replace(in_memory(samples[..., 2:]), alpha=1 if raster.alpha else None)
    return raster


def webp_exif(data: bytes) -> bytes:
    return bytes(_open_webp(data).info.get("exif", b""))


def _open_webp(data: bytes) -> WebPImagePlugin.WebPImageFile:
    if len(data) < 8 + int.from_bytes(data[4:8], "little"):
        raise cut_short()
    if data[12:16] == b"VP8X":  # Opening sets memory aside for the canvas declared here.
        check_picture(tuple(1 + int.from_bytes(data[at : at + 3], "little") for at in (27, 24)), 4)
    return WebPImagePlugin.WebPImageFile(io.BytesIO(data))


def _raster(picture: ImageFile.ImageFile) -> Raster:
    check_picture((picture.height, picture.width), len(picture.getbands()))
    samples = np.atleast_3d(np.array(picture))
    if picture.mode == "1":
        return replace(in_memory(np.minimum(samples.view(np.uint8), 1)), bits=1)
    raster = in_memory(samples, exif_orientation(picture.info.get("exif", b"")))
    if picture.mode == "P":
        palette = np.array(picture.getpalette("RGBA"), np.uint8).reshape(-1, 4)
        return replace(raster, palette=palette)
    return replace(raster, alpha=3) if picture.mode == "RGBA" else raster
