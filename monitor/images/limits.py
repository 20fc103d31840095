"""What is too large to read. Headers are checked against these before pixels take memory."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from monitor.errors import FrameRejectedError
from monitor.images.memory import usable_memory

GIB = 2**30

MAX_FILE_BYTES = 8 * GIB  # A frame and its companions together.
MAX_DECODED_BYTES = 8 * GIB  # 10,980 × 10,980 × 13 bands take 5.8 GiB as float32.
MAX_SCENE_PIXELS = 500_000_000  # TIFF and JPEG 2000. A Sentinel-1 scene has 430 million.
MAX_PIXELS = 250_000_000  # Other formats, and volumes.
MAX_BANDS = 512
MAX_PAGES = 10_000
DECODED_SHARE = 0.5  # Of the usable memory.
# A decoder that cannot read windows holds up to so many copies of the samples at once.
DECODER_COPIES = 4


class Allowance(NamedTuple):
    """The most that one frame may be."""

    pixels: int = MAX_SCENE_PIXELS
    file_bytes: int = MAX_FILE_BYTES


_allowance: ContextVar[Allowance] = ContextVar("allowance", default=Allowance())  # noqa: B039


@contextmanager
def within(allowance: Allowance) -> Iterator[None]:
    """Hold what this thread reads and decodes to a stream's own limits."""
    token = _allowance.set(allowance)
    try:
        yield
    finally:
        _allowance.reset(token)


def too_large(reason: str) -> FrameRejectedError:
    return FrameRejectedError(f"too large: {reason}", "too_large")


def check_file_size(size: int) -> None:
    if size > (limit := _allowance.get().file_bytes):
        raise too_large(f"{size / GIB:.2f} GiB on disk, and the limit is {limit / GIB:.2f}")


def check_shape(shape: tuple[int, ...], bands: int, max_pixels: int = MAX_PIXELS) -> None:
    if min(*shape, bands) < 1:
        raise FrameRejectedError("the image has no pixels")
    if math.prod(shape) > (limit := min(max_pixels, _allowance.get().pixels)):
        size = " × ".join(f"{length:,}" for length in shape)
        raise too_large(f"{size} pixels, and the limit is {limit:,}")
    if bands > MAX_BANDS:
        raise too_large(f"{bands:,} bands, and the limit is {MAX_BANDS}")


def check_memory(shape: tuple[int, ...], bytes_per_pixel: int) -> None:
    size = math.prod(shape) * bytes_per_pixel
    if size > (limit := min(MAX_DECODED_BYTES, DECODED_SHARE * usable_memory())):
        raise too_large(f"{size / GIB:.2f} GiB to decode, and the limit is {limit / GIB:.2f}")


def check_picture(shape: tuple[int, ...], bands: int, bits: int = 8) -> None:
    """For a format that is decoded whole."""
    check_shape(shape, bands)
    check_memory(shape, DECODER_COPIES * bands * math.ceil(bits / 8))
