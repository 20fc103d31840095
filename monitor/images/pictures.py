"""Pictures small enough to store and quick to show."""

import io

import numpy as np
import PIL.Image

from monitor.images.image import Image
from monitor.images.previews import display_limits, preview
from srpm.arrays import Array, Float32

# The longer side, in pixels.
LARGE = 2048
SMALL = 480


def jpeg(image: Image, side: int, like: Image | None = None) -> bytes:
    """`like` sets black and white, so that a frame can be compared with its reference."""
    step = max(max(image.values.shape[-3:-1]) // (2 * side), 1)  # Spares memory on a huge scene.
    valid = None if image.valid is None else image.valid[..., ::step, ::step]
    thinned = Image(image.values[..., ::step, ::step, :], valid)
    return _encode(preview(thinned, display_limits(like or image)), side, "JPEG")


def change_png(probability: Float32) -> bytes:
    """Of a volume, the strongest change through its depth."""
    flat = np.nan_to_num(probability).reshape(-1, *probability.shape[-2:]).max(axis=0)
    return _encode(np.rint(flat * 255).astype(np.uint8), LARGE, "PNG")


def _encode(values: Array, side: int, image_format: str) -> bytes:
    picture = PIL.Image.fromarray(values)
    picture.thumbnail((side, side), PIL.Image.Resampling.BOX)
    encoded = io.BytesIO()
    picture.save(encoded, image_format, quality=90, compress_level=3)
    return encoded.getvalue()
