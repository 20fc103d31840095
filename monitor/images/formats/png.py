"""PNG. The chunks are checked here, and Pillow is given only the pixel stream.

Opening the file with Pillow would skip the pixels' checksums, cut 16-bit colour to 8 bits and
inflate text chunks.
"""

import struct
import zlib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import PIL.Image

from monitor.errors import FrameRejectedError
from monitor.images.formats.raster import Raster, cut_short, in_memory
from monitor.images.formats.tags import exif_orientation
from monitor.images.limits import check_picture
from srpm.arrays import Array

_GREY, _COLOUR, _PALETTE, _GREY_ALPHA, _COLOUR_ALPHA = 0, 2, 3, 4, 6
_MODES = {_GREY: "L", _COLOUR: "RGB", _PALETTE: "P", _GREY_ALPHA: "LA", _COLOUR_ALPHA: "RGBA"}
_KEPT = (b"IHDR", b"PLTE", b"tRNS", b"eXIf", b"acTL")
_BEST_DEFLATE_RATIO = 1032


def read_png(data: bytes) -> Raster:
    chunks, stream = _checked_chunks(data)
    width, height, bits, kind, _, _, interlaced = struct.unpack(">IIBBBBB", chunks[b"IHDR"])
    if kind not in _MODES or bits not in (1, 2, 4, 8, 16) or (bits < 8 and len(_MODES[kind]) > 1):
        raise FrameRejectedError(f"damaged PNG: colour type {kind} with {bits} bits")
    mode = _MODES[kind]
    check_picture((height, width), len(mode), bits)
    if int.from_bytes(chunks.get(b"acTL", b"")[:4]) > 1:
        raise FrameRejectedError("an animated PNG is not one frame")
    least_bytes = height * (1 + (width * len(mode) * bits + 7) // 8)
    if least_bytes > _BEST_DEFLATE_RATIO * len(stream):
        raise cut_short()
    samples = _unpack(stream, mode, bits, (width, height), interlaced)
    # Pillow leaves rows black, without a word, when the stream ends early.
    if not samples[-2:].any(axis=(1, 2)).all() and _inflated_size(stream) < least_bytes:
        raise cut_short()
    raster = replace(in_memory(samples, exif_orientation(chunks.get(b"eXIf", b""))), bits=bits)
    transparency = chunks.get(b"tRNS", b"")
    if kind == _PALETTE:
        return replace(raster, palette=_palette(chunks.get(b"PLTE", b""), transparency))
    if kind in (_GREY_ALPHA, _COLOUR_ALPHA):
        return replace(raster, alpha=raster.bands - 1)
    if len(transparency) == 2 * raster.bands:
        return replace(raster, transparent=struct.unpack(f">{raster.bands}H", transparency))
    return raster


def png_exif(data: bytes) -> bytes:
    return next((bytes(body) for name, body, _ in _chunks(data) if name == b"eXIf"), b"")


def _chunks(data: bytes) -> Iterator[tuple[bytes, memoryview, int]]:
    view, position, name = memoryview(data), 8, b""
    while name != b"IEND":
        end = position + 8 + int.from_bytes(data[position : position + 4])
        name = data[position + 4 : position + 8]
        if end + 4 > len(data) or not name.isalpha():
            raise cut_short()
        yield name, view[position + 8 : end], int.from_bytes(data[end : end + 4])
        position = end + 4


def _checked_chunks(data: bytes) -> tuple[dict[bytes, bytes], bytearray]:
    chunks, stream = {}, bytearray()
    for name, body, checksum in _chunks(data):
        if name != b"IDAT" and name not in _KEPT:
            continue
        if zlib.crc32(body, zlib.crc32(name)) != checksum:
            raise FrameRejectedError(f"damaged PNG: wrong checksum in {name.decode()}")
        if name == b"IDAT":
            stream += body
        else:
            chunks[name] = bytes(body)
    if len(chunks.get(b"IHDR", b"")) != 13:
        raise FrameRejectedError("damaged PNG: it has no header")
    return chunks, stream


def _unpack(
    stream: bytearray, mode: str, bits: int, size: tuple[int, int], interlaced: int
) -> Array:
    def run(target: str, layout: str) -> Array:
        picture = PIL.Image.frombytes(target, size, stream, "zip", layout, interlaced)
        return np.atleast_3d(np.array(picture))

    if bits < 8:
        return run("P", f"P;{bits}")
    if bits == 8:
        return run(mode, mode)
    if len(mode) <= 2:  # Pixels of two or four bytes pass through as they are stored.
        carrier = "LA" if mode == "L" else "RGBA"
        return run(carrier, carrier).view(">u2").astype(np.uint16)
    # Pillow keeps the high byte of each sample, so the other byte order gives the low one.
    high, low = run(mode, f"{mode};16B"), run(mode, f"{mode};16L")
    return np.stack([low, high], axis=-1).view("<u2")[..., 0]


def _inflated_size(stream: bytearray) -> int:
    inflater, size, step = zlib.decompressobj(), 0, 2**14
    for start in range(0, len(stream), step):
        size += len(inflater.decompress(stream[start : start + step]))
        if inflater.eof or size > 2**31:
            break
    return size


def _palette(colours: bytes, opacities: bytes) -> Array:
    if not colours or len(colours) % 3:
        raise FrameRejectedError("damaged PNG: it has no palette")
    rgb = np.frombuffer(colours, np.uint8).reshape(-1, 3)
    alpha = np.frombuffer(opacities.ljust(len(rgb), b"\xff"), np.uint8, len(rgb))
    return np.column_stack([rgb, alpha])
