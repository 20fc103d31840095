"""What is too large to read. Headers are checked against these before pixels take memory."""

import math

from monitor.errors import FrameRejectedError

GIB = 2**30

MAX_FILE_BYTES = 8 * GIB  # A frame and its companions together.
MAX_DECODED_BYTES = 8 * GIB  # 10,980 × 10,980 × 13 bands take 5.8 GiB as float32.
MAX_SCENE_PIXELS = 500_000_000  # TIFF and JPEG 2000. A Sentinel-1 scene has 430 million.
MAX_PIXELS = 250_000_000  # Other formats, and volumes.
MAX_BANDS = 512
MAX_PAGES = 10_000


def too_large(reason: str) -> FrameRejectedError:
    return FrameRejectedError(f"too large: {reason}", "too_large")


def check_file_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise too_large(f"{size / GIB:.1f} GiB on disk, and the limit is {MAX_FILE_BYTES // GIB}")


def check_shape(shape: tuple[int, ...], bands: int, max_pixels: int = MAX_PIXELS) -> None:
    if min(*shape, bands) < 1:
        raise FrameRejectedError("the image has no pixels")
    if math.prod(shape) > max_pixels:
        size = " × ".join(f"{length:,}" for length in shape)
        raise too_large(f"{size} pixels, and the limit is {max_pixels:,}")
    if bands > MAX_BANDS:
        raise too_large(f"{bands:,} bands, and the limit is {MAX_BANDS}")


def check_memory(shape: tuple[int, ...], bytes_per_pixel: int) -> None:
    size = math.prod(shape) * bytes_per_pixel
    if size > MAX_DECODED_BYTES:
        limit = MAX_DECODED_BYTES // GIB
        raise too_large(f"{size / GIB:.1f} GiB once decoded, and the limit is {limit}")
