"""PNG. The chunks are checked here, and a decoder is given only the header and the pixels.

Opening the file with Pillow would skip the pixels' checksums, cut 16-bit colour to 8 bits and
inflate text chunks.
"""

import io
import struct
import zlib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from PIL import PngImagePlugin

from monitor.errors import FrameRejectedError
from monitor.images.formats.raster import Raster, cut_short, in_memory
from monitor.images.formats.tags import exif_orientation
from monitor.images.limits import check_picture
from srpm.arrays import Array

_GREY, _COLOUR, _PALETTE, _GREY_ALPHA, _COLOUR_ALPHA = 0, 2, 3, 4, 6
_BANDS = {_GREY: 1, _COLOUR: 3, _PALETTE: 1, _GREY_ALPHA: 2, _COLOUR_ALPHA: 4}
_KIND_BY_BYTES = {1: _GREY, 2: _GREY_ALPHA, 3: _COLOUR, 4: _COLOUR_ALPHA}  # Of a pixel, at 8 bits.
_HEADER = struct.Struct(">IIBBBBB")
_KEPT = (b"IHDR", b"PLTE", b"tRNS", b"eXIf", b"acTL")
_BEST_DEFLATE_RATIO = 1032  # 258 bytes in two bits.


def read_png(data: bytes) -> Raster:
    chunks, stream = _checked_chunks(data)
    width, height, bits, kind, _, _, interlaced = _HEADER.unpack(chunks[b"IHDR"])
    if kind not in _BANDS or bits not in (1, 2, 4, 8, 16) or (bits < 8 and _BANDS[kind] > 1):
        raise FrameRejectedError(f"damaged PNG: colour type {kind} with {bits} bits")
    bands = _BANDS[kind]
    check_picture((height, width), bands, bits)
    if int.from_bytes(chunks.get(b"acTL", b"")[:4]) > 1:
        raise FrameRejectedError("an animated PNG is not one frame")
    least_bytes = height * (1 + (width * bands * bits + 7) // 8)
    if least_bytes > _BEST_DEFLATE_RATIO * len(stream):
        raise cut_short()
    samples = _decode(stream, kind, bits, (width, height), interlaced)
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
    if len(chunks.get(b"IHDR", b"")) != _HEADER.size:
        raise FrameRejectedError("damaged PNG: it has no header")
    return chunks, stream


def _decode(
    stream: bytearray, kind: int, bits: int, size: tuple[int, int], interlaced: int
) -> Array:
    """The samples as they are stored.

    Pillow would rescale or cut those that do not have 8 bits. PNG's filters depend only on the
    bytes in a pixel, so the header names a kind of that size which Pillow leaves as it is.
    """
    pixel_bytes = _BANDS[kind] * bits // 8
    if pixel_bytes > max(_KIND_BY_BYTES):  # 16-bit colour has no such kind.
        from monitor.images.formats.gdal import decode_with_gdal

        return decode_with_gdal(_file(stream, kind, bits, size, interlaced), "PNG")
    file = _file(stream, _KIND_BY_BYTES.get(pixel_bytes, _PALETTE), min(bits, 8), size, interlaced)
    picture = PngImagePlugin.PngImageFile(io.BytesIO(file))
    picture.decodermaxblock = len(stream)  # Each further block would wait for the GIL again.
    samples = np.atleast_3d(np.array(picture))
    return samples.view(">u2").astype(np.uint16) if bits == 16 else samples


def _file(stream: bytearray, kind: int, bits: int, size: tuple[int, int], interlaced: int) -> bytes:
    header = _HEADER.pack(*size, bits, kind, 0, 0, interlaced)
    chunks: dict[bytes, bytes | bytearray] = {b"IHDR": header}
    if kind == _PALETTE:
        chunks[b"PLTE"] = bytes(3 << bits)
    chunks[b"IDAT"], chunks[b"IEND"] = stream, b""
    parts: list[bytes | bytearray] = [b"\x89PNG\r\n\x1a\n"]
    for name, body in chunks.items():
        parts += len(body).to_bytes(4), name, body, zlib.crc32(body, zlib.crc32(name)).to_bytes(4)
    return b"".join(parts)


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
