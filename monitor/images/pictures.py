"""Pictures small enough to store and quick to show."""

import io

import cv2
import numpy as np
import PIL.Image

from monitor.images.image import Image
from monitor.images.previews import display_limits, preview
from srpm.arrays import Float32

# The longer side, in pixels.
LARGE = 2048
SMALL = 480


def jpeg(image: Image, side: int, like: Image | None = None) -> bytes:
    """`like` sets black and white, so that a frame can be compared with its reference."""
    step = max(max(image.values.shape[-3:-1]) // (2 * side), 1)  # Spares memory on a huge scene.
    valid = None if image.valid is None else image.valid[..., ::step, ::step]
    thinned = Image(image.values[..., ::step, ::step, :], valid)
    picture = PIL.Image.fromarray(preview(thinned, display_limits(like or image)))
    picture.thumbnail((side, side), PIL.Image.Resampling.BOX)
    encoded = io.BytesIO()
    picture.save(encoded, "JPEG", quality=90)
    return encoded.getvalue()


def change_png(probability: Float32) -> bytes:
    """Of a volume, the strongest change through its depth."""
    flat = np.fmax.reduce(probability.reshape(-1, *probability.shape[-2:]), initial=0)
    grey = cv2.convertScaleAbs(flat, alpha=255)
    if (scale := LARGE / max(grey.shape)) < 1:
        size = [max(round(scale * side), 1) for side in grey.shape[::-1]]
        grey = cv2.resize(grey, size, interpolation=cv2.INTER_AREA)
    return cv2.imencode(".png", grey)[1].tobytes()
