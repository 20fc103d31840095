"""PBM, PGM and PPM. Pillow would rescale samples to fill 8 or 16 bits."""

import math
import re
from dataclasses import replace

import numpy as np

from monitor.errors import FrameRejectedError
from monitor.images.formats.raster import Raster, cut_short, in_memory
from monitor.images.limits import check_picture
from srpm.arrays import Array

_COMMENT = rb"#[^\r\n]*+"
_NUMBER = rb"(?:\s|" + _COMMENT + rb")++(\d{1,10})"
_HEADER_END = rb"(?:" + _COMMENT + rb")?\s"
_BITMAP = re.compile(rb"P[14]" + _NUMBER * 2 + _HEADER_END)
_TONES = re.compile(rb"P[2356]" + _NUMBER * 3 + _HEADER_END)


def read_pnm(data: bytes) -> Raster:
    header = _BITMAP.match(data) or _TONES.match(data)
    if not header:
        raise FrameRejectedError("damaged PNM: its header is not complete")
    kind = data[:2]
    width, height, white, *_ = (*map(int, header.groups()), 1)
    shape = height, width, 3 if kind in (b"P3", b"P6") else 1
    check_picture(shape[:2], shape[2], min(white.bit_length(), 16))
    if not 0 < white < 2**16:
        raise FrameRejectedError(f"damaged PNM: its largest value is {white}")
    start, count = header.end(), math.prod(shape)
    dtype = np.dtype(np.uint8 if white < 256 else np.uint16)
    if kind == b"P4":
        packed = _binary(data, start, height * math.ceil(width / 8), 1)
        samples = np.unpackbits(packed.reshape(height, -1), axis=1, count=width)
    elif kind in (b"P5", b"P6"):
        # A header written in text mode on Windows ends in two bytes, not one.
        if data[start - 1 : start + 1] == b"\r\n" and len(data) - start > count * dtype.itemsize:
            start += 1
        samples = _binary(data, start, count, dtype.itemsize)
    else:
        samples = _plain(data[start:], count, white, digits_run_on=kind == b"P1")
    raster = in_memory(samples.astype(dtype).reshape(shape))
    bits = white.bit_length() if white & (white + 1) == 0 else None
    return replace(raster, bits=bits, white_is_zero=kind in (b"P1", b"P4"))


def _binary(data: bytes, start: int, count: int, size: int) -> Array:
    if len(data) < start + count * size:
        raise cut_short()
    return np.frombuffer(data, f">u{size}", count, start)


def _plain(text: bytes, count: int, white: int, digits_run_on: bool) -> Array:
    text = re.sub(_COMMENT, b"", text)
    if digits_run_on:
        samples: Array = _binary(text.translate(None, b" \t\r\n"), 0, count, 1) - ord("0")
    else:
        samples = np.fromstring(text, np.int64, sep=" ")[:count]
        # With no space after it, a last number that has room for more digits may have lost some.
        if len(samples) < count or (text[-1:].isdigit() and samples[-1] * 10 <= white):
            raise cut_short()
    if samples.min() < 0 or samples.max() > white:
        raise FrameRejectedError(f"damaged PNM: it has values outside 0 to {white}")
    return samples
