"""Tells a hole in a JPEG from the harmless slips of real cameras.

libjpeg reports both as warnings, and only the first warning of a file. So each harmless slip is
taken out of the bytes, and the strict decoder runs again.
"""

import math
import re
from collections.abc import Iterator
from itertools import product

from monitor.errors import FrameRejectedError
from monitor.images.formats import jpeg_segments as segments
from monitor.images.formats.jpeg_segments import Header
from monitor.images.formats.raster import cut_short
from monitor.images.limits import too_large

END_OF_IMAGE = b"\xff\xd9"

_EXTRANEOUS = re.compile(r"(\d+) extraneous bytes before marker 0x(d[0-79])")
_RESTART = re.compile(rb"\xff[\xd0-\xd7]")
_NOT_ZERO = re.compile(rb"[^\0]")
_ZERO_RUN = bytes(256)
# A hole throws the decoder out of step, and it finishes with real data left over.
_MAX_STRAY_BYTES = 16
_MAX_SCANS = 500


def hole() -> FrameRejectedError:
    return FrameRejectedError("damaged JPEG: part of the picture is missing")


def check_scans(data: bytes, header: Header) -> None:
    """Refuse what the decoder would not notice, or would take too long to."""
    if header.height * header.width > 1024 * len(data) and header.coding <= 0xC2:
        raise cut_short()  # Huffman codes take at least a bit for each block of 64 pixels.
    if header.coding in segments.PROGRESSIVE:
        _check_progression(data, header)
    elif (  # Zeros are valid codes, so a hole can end in step by chance.
        data.find(_ZERO_RUN, header.scan_start) >= 0
        and not _zeros_can_be_flat(header)
        and _has_zero_run(data, header.scan_start, _end(data, header))
    ):
        raise hole()


def tidy_header(data: bytes, header: Header) -> bytes:
    """The file without stray bytes between segments, or odd values in fields that mean nothing."""
    parts = [data[:2]]
    for marker, payload in header.segments:
        if marker == segments.JFIF and payload.startswith(b"JFIF\0"):
            payload = b"JFIF\0\1" + payload[6:]
        elif marker == segments.START_OF_SCAN and header.coding in segments.SEQUENTIAL:
            payload = payload[:-3] + bytes((0, 63, 0))
        elif marker > segments.JFIF and marker != segments.ADOBE:
            continue
        parts += (bytes((0xFF, marker)), (len(payload) + 2).to_bytes(2), payload)
    return b"".join((*parts, data[header.scan_start :]))


def without_stray_end(data: bytes, header: Header, warning: str) -> bytes | None:
    """The file without the bytes before its end marker, if `warning` is about harmless ones."""
    match = _EXTRANEOUS.search(warning)
    if not match or match[2] != "d9":
        return None
    end = _end(data, header)
    start = max(end - int(match[1]), header.scan_start)
    stray = data[start:end]
    if len(stray) > _MAX_STRAY_BYTES:
        # Filler is one repeated byte. If the picture itself ends in it, it covers a hole.
        filler = stray[-1:]
        if stray.strip(filler) or data.endswith(filler * _MAX_STRAY_BYTES, 0, start):
            raise hole()
    return data[:start] + END_OF_IMAGE


def only_pads_restarts(data: bytes, header: Header, warning: str) -> bool:
    """Whether `warning` is about a few bytes before a restart marker, and no marker is missing."""
    match = _EXTRANEOUS.search(warning)
    intervals = header.payloads(segments.RESTART_INTERVAL)
    if not match or not intervals or int(match[1]) > _MAX_STRAY_BYTES:
        return False
    sampling = header.sampling if len(header.sampling) > 1 else b"\x11"
    across = math.ceil(header.width / (8 * max(factors >> 4 for factors in sampling)))
    down = math.ceil(header.height / (8 * max(factors & 15 for factors in sampling)))
    expected = math.ceil(across * down / max(int.from_bytes(intervals[-1]), 1)) - 1
    found = _RESTART.findall(data, header.scan_start, _end(data, header))
    return [marker[1] & 7 for marker in found] == [i % 8 for i in range(expected)]


def _check_progression(data: bytes, header: Header) -> None:
    """libjpeg does not mind whole scans missing: the picture is merely blurred."""
    finished: set[tuple[int, int]] = set()
    scans = [each[1:] for each in segments.walk(data) if each[0] == segments.START_OF_SCAN]
    if len(scans) > _MAX_SCANS:
        raise too_large(f"more than {_MAX_SCANS} JPEG scans")
    for scan, start in scans:
        first, last, precision = scan[-3:]
        if precision & 15 == 0:  # Down to the last bit.
            finished.update(product(scan[1:-3:2], range(first, last + 1)))
        # Flat areas give runs of zeros in a scan of block means, but not in one of detail.
        if first > 0 and _has_zero_run(data, start, segments.scan_end(data, start)):
            raise hole()
    if len(finished) < 64 * len(header.sampling):
        raise hole()


def _has_zero_run(data: bytes, start: int, end: int) -> bool:
    """Whether a run of zeros lies in this stretch, other than as padding at its end."""
    run = data.find(_ZERO_RUN, start, end)
    return run >= 0 and _NOT_ZERO.search(data, run, end) is not None


def _end(data: bytes, header: Header) -> int:
    end = data.find(END_OF_IMAGE, header.scan_start)
    if end < 0:
        raise cut_short()
    return end


def _zeros_can_be_flat(header: Header) -> bool:
    """Whether zero bits spell empty blocks, as they may with tables made for one picture."""
    symbols = list(_first_ac_symbols(header))
    return bool(symbols) and not any(symbols)


def _first_ac_symbols(header: Header) -> Iterator[int]:
    for payload in header.payloads(segments.HUFFMAN_TABLES):
        while len(payload) > 17:
            if payload[0] >> 4:
                yield payload[17]
            payload = payload[17 + sum(payload[1:17]) :]
