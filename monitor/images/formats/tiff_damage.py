"""Finds holes of zeros in a compressed TIFF, which libtiff often decodes without a word."""

import math
import zlib
from itertools import product
from threading import Lock
from typing import BinaryIO

from monitor.errors import FrameRejectedError
from monitor.images.formats.jpeg import read_jpeg
from monitor.images.formats.tags import Directory, Tag
from srpm.arrays import Window

_LZW, _JPEG, _DEFLATE, _OLD_DEFLATE = 5, 7, 8, 32946
_ZERO_RUN = bytes(128)
_WIDEST_SAMPLE = 8


class HoleCheck:
    """Looks at each strip or tile of a page once, when a window first needs it."""

    def __init__(self, file: BinaryIO, page: Directory, lock: Lock) -> None:
        self._file = file
        self._lock = lock
        self._compression = page.number(Tag.COMPRESSION)
        self._tables = page.raw(Tag.JPEG_TABLES)
        height, width = page.number(Tag.HEIGHT, 1), page.number(Tag.WIDTH, 1)
        tiled = bool(page.number(Tag.TILE_WIDTH))
        rows = page.number(Tag.TILE_HEIGHT if tiled else Tag.STRIP_ROWS) or height
        self._block = rows if tiled else min(rows, height), page.number(Tag.TILE_WIDTH) or width
        self._across = math.ceil(width / self._block[1])
        self._per_plane = self._across * math.ceil(height / self._block[0])
        self._most_bytes = math.prod(self._block) * page.number(Tag.SAMPLES, 1) * _WIDEST_SAMPLE
        self._offsets = page.numbers(Tag.TILE_OFFSETS if tiled else Tag.STRIP_OFFSETS)
        self._lengths = page.numbers(Tag.TILE_BYTES if tiled else Tag.STRIP_BYTES)

    def __call__(self, window: Window) -> None:
        if self._compression not in (_LZW, _JPEG, _DEFLATE, _OLD_DEFLATE):
            return
        spans = (
            range(span.start // size, math.ceil(span.stop / size))
            for span, size in zip(window, self._block, strict=True)
        )
        for row, column in product(*spans):
            for block in range(row * self._across + column, len(self._lengths), self._per_plane):
                with self._lock:
                    self._file.seek(int(self._offsets[block]))
                    data = self._file.read(min(int(self._lengths[block]), self._most_bytes + 2**16))
                if _ZERO_RUN in data and not self._is_sound(data):
                    raise FrameRejectedError("damaged TIFF: part of the picture is missing")
                self._lengths[block] = 0  # Nothing is left to look at.

    def _is_sound(self, data: bytes) -> bool:
        if self._compression == _LZW:  # Its codes grow, so zeros can only be padding at the end.
            return _ZERO_RUN not in data.rstrip(b"\0")
        try:
            if self._compression == _JPEG:
                read_jpeg(self._tables[:-2] + data[2:] if self._tables else data)
                return True
            inflater = zlib.decompressobj()
            inflater.decompress(data, self._most_bytes + 1)
        except (FrameRejectedError, zlib.error):
            return False
        return inflater.eof  # Reached only through the checksum.
