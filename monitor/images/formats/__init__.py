"""File formats, told apart by their first bytes and never by their names."""

import io
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path
from typing import BinaryIO

from monitor.errors import FrameRejectedError
from monitor.images.formats import jpeg, jpeg_segments, pillow, png, pnm, tags, volumes
from monitor.images.formats.raster import Raster, cut_short
from monitor.images.limits import too_large

_HEAD_BYTES = 348  # NIfTI-1's signature ends there.
_JP2_METADATA_BYTES = 2**18
_SIGNATURES = re.compile(
    rb"(?P<JPEG>\xff\xd8)"
    rb"|(?P<PNG>\x89PNG\r\n\x1a\n)"
    rb"|(?P<TIFF>II[*+]\0|MM\0[*+])"
    rb"|(?P<JP2>\0\0\0\x0cjP  \r\n\x87\n|\xff\x4f\xff\x51)"
    rb"|(?P<BMP>BM)"
    rb"|(?P<WebP>RIFF....WEBP)"
    rb"|(?P<PNM>P[1-6][\s#])"
    rb"|(?P<NumPy>\x93NUMPY)"
    rb"|(?P<NIfTI>\x1f\x8b|....n\+2\0|.{344}n\+1\0)",
    re.DOTALL,
)
_READERS = {
    "JPEG": jpeg.read_jpeg,
    "PNG": png.read_png,
    "BMP": pillow.read_bmp,
    "WebP": pillow.read_webp,
    "PNM": pnm.read_pnm,
    "NumPy": volumes.read_npy,
    "NIfTI": volumes.read_nifti,
}
_GDAL_FILE_NAME = re.compile(r"(?:/vsimem/\S+?|/dev/fd/\d+|[-0-9a-f]{36}\.\w*|^\d+)[:,] ?")


def open_raster(content: bytes | Path, stack: ExitStack) -> Raster:
    """TIFF and JPEG 2000 are read on demand until `stack` closes. The others are decoded now."""
    file = stack.enter_context(_opened(content))
    kind = _format(file)
    if kind == "TIFF":
        from monitor.images.formats.tiff import open_tiff

        return open_tiff(content, file, stack)
    if kind == "JP2":
        from monitor.images.formats.gdal import open_with_gdal

        _check_boxes(file)
        return open_with_gdal(content, "JP2OpenJPEG", stack)
    return _READERS[kind](file.read())


def tagged_time(content: bytes | Path) -> datetime | None:
    """The acquisition time in a file's tags. Damage is for `open_raster` to report."""
    try:
        with rejecting(), _opened(content) as file:
            match _format(file):
                case "TIFF":
                    return tags.Directory(file).time()
                case "JP2":
                    return tags.gdal_time(file.read(_JP2_METADATA_BYTES))
                case "JPEG":
                    data = file.read()
                    exif = jpeg_segments.read_header(data).exif if b"Exif\0" in data else b""
                case "PNG":
                    exif = png.png_exif(file.read())
                case "WebP":
                    exif = pillow.webp_exif(file.read())
                case _:
                    return None
            return tags.exif_directory(exif).time() if exif else None
    except FrameRejectedError:
        return None


@contextmanager
def rejecting() -> Iterator[None]:
    """Turn whatever a decoder raises for a bad file into a rejection."""
    try:
        yield
    except FrameRejectedError:
        raise
    except MemoryError as error:
        raise too_large("there is not enough memory to decode it") from error
    except Exception as error:
        cause: BaseException = error
        while cause.__cause__:  # rasterio's own message only points to the earlier ones.
            cause = cause.__cause__
        detail = _GDAL_FILE_NAME.sub("", str(cause)).strip()[:200] or type(cause).__name__
        raise FrameRejectedError(f"cannot be decoded: {detail}") from error


def _opened(content: bytes | Path) -> BinaryIO:
    return io.BytesIO(content) if isinstance(content, bytes) else content.open("rb")


def _format(file: BinaryIO) -> str:
    head = file.read(_HEAD_BYTES)
    file.seek(0)
    if not head:
        raise FrameRejectedError("the file is empty")
    match = _SIGNATURES.match(head)
    if not match:
        raise FrameRejectedError(
            "not a PNG, JPEG, TIFF, JPEG 2000, BMP, WebP, PNM, NumPy or NIfTI file"
        )
    return str(match.lastgroup)


def _check_boxes(file: BinaryIO) -> None:
    """Refuse a JPEG 2000 whose codestream lacks its end, also when only a window will be read."""
    size, start = file.seek(0, io.SEEK_END), 0
    for _ in range(1000):
        file.seek(start)
        box = file.read(16)
        length = int.from_bytes(box[:4])
        if box.startswith(b"\xff\x4f") or length == 0:
            length = size - start
        elif length == 1:
            length = int.from_bytes(box[8:])
        if len(box) < 16 or start + length > size:
            break
        if box.startswith(b"\xff\x4f") or box[4:8] == b"jp2c":
            file.seek(start + max(length - 4096, 0))
            if file.read(min(length, 4096)).rstrip(b"\0").endswith(b"\xff\xd9"):
                return
            break
        start += length
    raise cut_short()
