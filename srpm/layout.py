"""From the arrays that users hold to the one layout that the models use."""

import numpy as np
from numpy.typing import ArrayLike

from srpm.arrays import Float32


def to_planes(image: ArrayLike, channel_axis: int | None = -1) -> Float32:
    """Return C-contiguous float32 of shape (channels, *spatial), with NaN for masked values.

    A 2-D array is grey whatever `channel_axis` says, and None means that no axis holds channels.
    The result may share memory with `image`.
    """
    array = np.asanyarray(image)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"an image holds real numbers, not {array.dtype}")
    if array.ndim < 2 or array.size == 0:
        raise ValueError(f"an image has two or more axes, none empty, not shape {array.shape}")
    if isinstance(array, np.ma.MaskedArray):
        array = np.where(array.mask, np.float32(np.nan), array.data)
    if array.ndim == 2 or channel_axis is None:
        array = array[np.newaxis]
    else:
        array = np.moveaxis(array, channel_axis, 0)
    # numba compiles again for a read-only array.
    return np.require(array, np.float32, ["C_CONTIGUOUS", "WRITEABLE", "ENSUREARRAY"])


def from_planes(planes: Float32, axes: int, channel_axis: int | None = -1) -> Float32:
    """Undo `to_planes` for an image that had this many `axes`."""
    return (
        planes[0, ...]
        if axes == 2 or channel_axis is None
        else np.moveaxis(planes, 0, channel_axis)
    )
