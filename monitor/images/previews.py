"""Any image as 8-bit RGB, for pages and plots."""

import numpy as np

from monitor.images.image import Image
from srpm.arrays import Array, Bools

DisplayLimits = tuple[float, float]

_NOT_VALID = (120, 134, 156)  # A slate blue that no grey picture holds.
_PERCENTILES = (0.5, 99.5)
_SAMPLE_SIDE = 512


def preview(image: Image | Array, limits: DisplayLimits | None = None) -> Array:
    """The first three channels, or the first of fewer, with `limits` as black and white.

    An array is (height, width) or shaped as `Image.values`. A volume shows its middle slice.
    """
    values, valid = _shown(image)
    low, high = limits or display_limits(image)
    if values.dtype != np.uint8 or (low, high) != (0, 255):
        with np.errstate(over="ignore", invalid="ignore"):
            shares = (values.astype(np.result_type(values, np.float32)) - low) / ((high - low) or 1)
        values = np.rint(np.nan_to_num(shares).clip(0, 1) * 255).astype(np.uint8)
    picture = np.repeat(values, 3, axis=-1) if values.shape[-1] == 1 else values.copy()
    if valid is not None:
        picture[~valid] = _NOT_VALID
    return picture


def display_limits(image: Image | Array) -> DisplayLimits:
    """Black and white for `preview`: 0 and 255 for 8 bits, otherwise from the valid values."""
    values, valid = _shown(image)
    if values.dtype == np.uint8:
        return 0.0, 255.0
    thinned = tuple(slice(None, None, 1 + length // _SAMPLE_SIDE) for length in values.shape[:2])
    sample = values[thinned] if valid is None else values[thinned][valid[thinned]]
    if not sample.size:
        return 0.0, 1.0
    low, high = np.percentile(sample.astype(np.float64), _PERCENTILES)
    if low == high:  # A speck on a flat ground must still show.
        every = values if valid is None else values[valid]
        low, high = float(every.min()), float(every.max())
    return (float(low), float(high)) if high > low else (low - 1.0, high + 1.0)


def _shown(image: Image | Array) -> tuple[Array, Bools | None]:
    values, valid = (image.values, image.valid) if isinstance(image, Image) else (image, None)
    if values.ndim == 4:
        middle = len(values) // 2
        values, valid = values[middle], None if valid is None else valid[middle]
    values = np.atleast_3d(values)
    values = values[..., : 3 if values.shape[-1] >= 3 else 1]
    if values.dtype.kind == "f":
        finite = np.asarray(np.isfinite(values).all(axis=-1))
        valid = finite if valid is None else valid & finite
    return values, valid
