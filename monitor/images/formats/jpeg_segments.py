"""The segments of a JPEG file. Those up to its first scan are its header."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass

from monitor.errors import FrameRejectedError
from monitor.images.formats.raster import cut_short
from monitor.images.limits import too_large

HUFFMAN_TABLES, START_OF_SCAN, RESTART_INTERVAL = 0xC4, 0xDA, 0xDD
JFIF, EXIF, ADOBE = 0xE0, 0xE1, 0xEE
SEQUENTIAL, PROGRESSIVE = (0xC0, 0xC1), (0xC2, 0xCA)

_FRAMES = set(range(0xC0, 0xD0)) - {HUFFMAN_TABLES, 0xC8, 0xCC}
# Searching for the next marker steps over stray bytes between segments.
_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd9-\xfe]")
_END_OF_IMAGE = 0xD9
_MAX_SEGMENTS = 10_000


@dataclass(frozen=True)
class Header:
    segments: list[tuple[int, bytes]]  # Marker and payload.
    scan_start: int
    coding: int  # The frame's marker.
    bits: int
    height: int
    width: int
    sampling: bytes  # One byte a component: horizontal factor, then vertical.

    def payloads(self, marker: int) -> list[bytes]:
        return [payload for found, payload in self.segments if found == marker]

    @property
    def exif(self) -> bytes:
        return next((found for found in self.payloads(EXIF) if found.startswith(b"Exif\0")), b"")


def walk(data: bytes) -> Iterator[tuple[int, bytes, int]]:
    """The marker, payload and end of each segment, up to the end of the image."""
    position = 2
    for _ in range(_MAX_SEGMENTS):
        match = _MARKER.search(data, position)
        if not match:
            raise cut_short()
        start = match.end()
        if data[start - 1] == _END_OF_IMAGE:
            return
        position = start + max(int.from_bytes(data[start : start + 2]), 2)
        if position > len(data):
            raise cut_short()
        yield data[start - 1], data[start + 2 : position], position
    raise too_large(f"more than {_MAX_SEGMENTS:,} JPEG segments")


def scan_end(data: bytes, start: int) -> int:
    match = _MARKER.search(data, start)
    return match.start() if match else len(data)


def read_header(data: bytes) -> Header:
    segments: list[tuple[int, bytes]] = []
    coding, frame = 0, b""
    for marker, payload, end in walk(data):
        segments.append((marker, payload))
        if marker in _FRAMES and not frame:
            coding, frame = marker, payload
        elif marker == START_OF_SCAN and len(frame) >= 9:
            bits, height, width = struct.unpack_from(">BHH", frame)
            return Header(segments, end, coding, bits, height, width, frame[7::3])
    raise FrameRejectedError("damaged JPEG: its header describes no picture")
