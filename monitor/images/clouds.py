"""Which pixels a cloud mask leaves clear."""

from dataclasses import replace

import numpy as np

from monitor.errors import FrameRejectedError
from monitor.images.channels import count_channels, read_channels
from monitor.images.formats.raster import Raster
from monitor.images.image import Image
from monitor.images.settings import CloudKind
from srpm.arrays import Array, Bools, Window

# Dark area, vegetation, bare ground, water, unclassified. Snow hides the ground as cloud does.
_SCL_CLEAR = (2, 4, 5, 6, 7)
# Bits 0 to 5: fill, dilated cloud, cirrus, cloud, shadow, snow.
_QA_PIXEL_HIDDEN = 0b111111
# Bits 0 to 4: cirrus, cloud, beside a cloud, shadow, snow. Fill is 255.
_FMASK_HIDDEN = 0b11111
# Bits 0 and 4: fill, cloud. Then the two-bit confidences of shadow, snow and cirrus.
_BQA_HIDDEN = 0b10001
_BQA_CONFIDENCES = (7, 9, 11)
_HIGH = 0b11


def read_clear(raster: Raster, band: int | None, kind: CloudKind, window: Window) -> Image:
    """An image that is valid where the ground shows. Without `band`, the whole file is the mask."""
    if kind == "plain" and band is None and (raster.palette is None or count_channels(raster) == 1):
        # As it is seen, so that black is clear however the file spells black.
        seen = replace(raster, nodata=None, scales=None, offsets=None, transparent=None)
        mask = read_channels(seen, window, range(count_channels(seen)))
        clear = ~np.asarray(mask.values.any(axis=-1))
        if mask.valid is not None and raster.dtype.kind == "f":
            clear &= mask.valid
    else:
        clear = is_clear(raster.read(window, [band or 0])[..., 0], kind)
    return Image(clear.view(np.uint8)[..., None], clear)


def is_clear(codes: Array, kind: CloudKind) -> Bools:
    if kind == "plain":
        return np.asarray(codes == 0)
    if kind == "scl":
        return np.isin(codes, _SCL_CLEAR)
    if codes.dtype.itemsize < 2 and kind != "fmask":
        raise FrameRejectedError(f"a cloud mask of kind {kind} has 16 bits, and this one has 8")
    with np.errstate(invalid="ignore"):
        flags = np.nan_to_num(codes, nan=1).astype(np.uint16)  # Bit 0 hides, in each kind.
    if kind == "fmask":
        return np.asarray(flags & _FMASK_HIDDEN == 0)
    if kind == "qa_pixel":
        return np.asarray(flags & _QA_PIXEL_HIDDEN == 0)
    clear = flags & _BQA_HIDDEN == 0
    for shift in _BQA_CONFIDENCES:
        clear &= (flags >> shift) & _HIGH != _HIGH
    return np.asarray(clear)
