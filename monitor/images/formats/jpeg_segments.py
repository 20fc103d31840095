"""The header of a JPEG file: its segments up to the first scan."""

import re
import struct
from dataclasses import dataclass

from monitor.errors import FrameRejectedError
from monitor.images.formats.raster import cut_short

HUFFMAN_TABLES, START_OF_SCAN, RESTART_INTERVAL = 0xC4, 0xDA, 0xDD
JFIF, EXIF, ADOBE = 0xE0, 0xE1, 0xEE
SEQUENTIAL = (0xC0, 0xC1)

_FRAMES = set(range(0xC0, 0xD0)) - {HUFFMAN_TABLES, 0xC8, 0xCC}
# Searching for the next marker steps over stray bytes between segments.
_MARKER = re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]")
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


def read_header(data: bytes) -> Header:
    segments: list[tuple[int, bytes]] = []
    position, marker, coding, frame = 2, 0, 0, b""
    while marker != START_OF_SCAN and len(segments) < _MAX_SEGMENTS:
        match = _MARKER.search(data, position)
        if not match:
            raise cut_short()
        start = match.end()
        marker = data[start - 1]
        position = start + max(int.from_bytes(data[start : start + 2]), 2)
        if position > len(data):
            raise cut_short()
        segments.append((marker, data[start + 2 : position]))
        if marker in _FRAMES and not frame:
            coding, frame = segments[-1]
    if marker != START_OF_SCAN or len(frame) < 9:
        raise FrameRejectedError("damaged JPEG: its header describes no picture")
    bits, height, width = struct.unpack_from(">BHH", frame)
    return Header(segments, position, coding, bits, height, width, frame[7::3])
