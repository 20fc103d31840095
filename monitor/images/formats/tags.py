"""TIFF directories, which are also how EXIF is stored."""

import io
import re
import struct
from collections.abc import Iterator
from datetime import datetime
from enum import IntEnum
from typing import BinaryIO

import numpy as np

from monitor.errors import FrameRejectedError
from monitor.images.formats.raster import cut_short
from monitor.images.limits import MAX_PAGES, too_large
from monitor.images.times import find_time
from srpm.arrays import Array


class Tag(IntEnum):
    SUBFILE_TYPE = 254
    WIDTH = 256
    HEIGHT = 257
    BITS = 258
    COMPRESSION = 259
    PHOTOMETRIC = 262
    STRIP_OFFSETS = 273
    ORIENTATION = 274
    SAMPLES = 277
    STRIP_ROWS = 278
    STRIP_BYTES = 279
    DATE_TIME = 306
    COLOUR_MAP = 320
    TILE_WIDTH = 322
    TILE_HEIGHT = 323
    TILE_OFFSETS = 324
    TILE_BYTES = 325
    SAMPLE_FORMAT = 339
    JPEG_TABLES = 347
    EXIF = 34665
    TAKEN = 36867
    TAKEN_ZONE = 36881
    TAKEN_FRACTION = 37521
    GDAL_METADATA = 42112


# Bytes in one value of each field type.
_SIZES = dict(enumerate((0, 1, 1, 2, 4, 8, 1, 1, 2, 4, 8, 4, 8, 4, 0, 0, 8, 8, 8)))
_MAX_ENTRIES = 4096
_MAX_VALUE_BYTES = 2**26
_GDAL_TIME = re.compile(
    rb'(?:name|key)="(?:ACQUISITION_?(?:DATE_?TIME|DATE|TIME)|SENSING_TIME|PRODUCT_START_TIME'
    rb'|DATE_ACQUIRED|DATETIME)"[^<>]{0,200}>([^<]{8,64})<',
    re.IGNORECASE,
)


class Directory:
    """The tags of one page. Anything that points past the end of the file is `cut_short`."""

    def __init__(self, file: BinaryIO, offset: int | None = None) -> None:
        self._file = file
        self._size = file.seek(0, io.SEEK_END)
        header = self._bytes(0, 8)
        self._order = "<" if header.startswith(b"II") else ">"
        self._big = b"+" in header[2:4]
        pointer, counter, entry = ("Q", "Q", "HHQ8s") if self._big else ("I", "H", "HHI4s")
        self._pointer = self._order + pointer
        self.offset = offset or self._unpack(pointer, 8 if self._big else 4)
        if not self.offset:
            raise cut_short()
        count = self._unpack(counter, self.offset)
        if count > _MAX_ENTRIES:
            raise FrameRejectedError("damaged TIFF: a directory has thousands of tags")
        start = self.offset + struct.calcsize(counter)
        table = self._bytes(start, count * struct.calcsize(self._order + entry))
        self._entries: dict[int, tuple[int, int, bytes]] = {
            tag: (_SIZES.get(kind, 0), length, value)
            for tag, kind, length, value in struct.iter_unpack(self._order + entry, table)
        }
        self._link = pointer, start + len(table)

    def chain(self) -> Iterator["Directory"]:
        """This directory and those after it."""
        directory, seen = self, {self.offset}
        while True:
            yield directory
            offset = self._unpack(*directory._link)
            if not offset or offset in seen:
                return
            if len(seen) >= MAX_PAGES:
                raise too_large(f"more than {MAX_PAGES:,} pages")
            seen.add(offset)
            directory = Directory(self._file, offset)

    def check_complete(self) -> None:
        """Refuse a page whose pixels or tags are not all there, before any is decoded."""
        for size, length, value in self._entries.values():
            if size * length > len(value) and self._target(value) + size * length > self._size:
                raise cut_short()
        for offsets, lengths in (
            (self.numbers(Tag.STRIP_OFFSETS), self.numbers(Tag.STRIP_BYTES)),
            (self.numbers(Tag.TILE_OFFSETS), self.numbers(Tag.TILE_BYTES)),
        ):
            if len(offsets) == len(lengths) and (offsets + lengths > self._size).any():
                raise cut_short()

    def raw(self, tag: Tag) -> bytes:
        size, length, value = self._entries.get(tag, (0, 0, b""))
        if size * length > _MAX_VALUE_BYTES:
            raise too_large(f"a tag of {size * length:,} bytes")
        if size * length <= len(value):
            return value[: size * length]
        return self._bytes(self._target(value), size * length)

    def numbers(self, tag: Tag) -> Array:
        size = self._entries[tag][0] if tag in self._entries else 1
        return np.frombuffer(self.raw(tag), f"{self._order}u{size or 1}").astype(np.uint64)

    def number(self, tag: Tag, default: int = 0) -> int:
        return int(next(iter(self.numbers(tag)), default)) if tag in self._entries else default

    def text(self, tag: Tag) -> str:
        return self.raw(tag)[:64].decode("latin-1").strip("\0 ")

    def time(self) -> datetime | None:
        """When the picture was taken or, failing that, when the file was made."""
        if time := gdal_time(self.raw(Tag.GDAL_METADATA)):
            return time
        if offset := self.number(Tag.EXIF):
            exif = Directory(self._file, offset)
            taken = f"{exif.text(Tag.TAKEN)}.{exif.text(Tag.TAKEN_FRACTION) or 0}"
            if time := find_time(taken + exif.text(Tag.TAKEN_ZONE)):
                return time
        return find_time(self.text(Tag.DATE_TIME))

    def _target(self, value: bytes) -> int:
        return int(struct.unpack(self._pointer, value)[0])

    def _unpack(self, code: str, offset: int) -> int:
        layout = self._order + code
        return int(struct.unpack(layout, self._bytes(offset, struct.calcsize(layout)))[0])

    def _bytes(self, offset: int, length: int) -> bytes:
        if offset + length > self._size:
            raise cut_short()
        self._file.seek(offset)
        return self._file.read(length)


def gdal_time(metadata: bytes) -> datetime | None:
    """The acquisition time in the XML that GDAL keeps in TIFF and JPEG 2000 files."""
    times = (find_time(match[1].decode("latin-1")) for match in _GDAL_TIME.finditer(metadata))
    return next(filter(None, times), None)


def exif_directory(exif: bytes) -> Directory:
    return Directory(io.BytesIO(exif.removeprefix(b"Exif\0\0")))


def exif_orientation(exif: bytes) -> int:
    try:
        return exif_directory(exif).number(Tag.ORIENTATION, 1) if exif else 1
    except FrameRejectedError:  # Cameras write broken EXIF around sound pictures.
        return 1
