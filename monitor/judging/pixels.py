"""A decoded image as the array that `srpm` takes."""

from pathlib import Path

import numpy as np

from monitor.errors import FrameRejectedError, UserError
from monitor.images import Image, Source, decode, load
from monitor.images.source import reporting_os_errors
from monitor.settings import AnalysisSettings
from srpm.arrays import Array, Bools


def describe_shape(shape: tuple[int, ...]) -> str:
    *lengths, channels = shape
    size = " × ".join(map(str, lengths[::-1]))
    return f"{size} with {channels} channel{'s' * (channels > 1)}"


def pixels_of(image: Image, shape: tuple[int, ...] | None = None) -> Array:
    """Channels last, NaN where invalid, and of the reference's `shape` if one is given."""
    values = image.values
    if shape is not None and values.shape != shape:
        # A grey picture may be saved as colour, and some encoders save a colourless one as grey.
        alike = values.shape[:-1] == shape[:-1] and {values.shape[-1], shape[-1]} == {1, 3}
        if not alike or np.any(values != values[..., :1]):
            reason = (
                f"it is {describe_shape(values.shape)}; the reference is {describe_shape(shape)}"
            )
            raise FrameRejectedError(reason, "wrong_shape")
        values = np.repeat(values[..., :1], shape[-1], axis=-1)
    if image.valid is None:
        return values
    return np.where(image.valid[..., None], values, np.float32(np.nan))


def ignored_pixels(
    settings: AnalysisSettings, size: tuple[int, ...], mask: Source | None = None
) -> Bools | None:
    """The ignore mask, after checking that it and the named regions fit frames of this size.

    `mask` is its file, if that has been read.
    """
    height, width = size[-2:]
    boxes = {f"region {name!r}": box for name, box in settings.regions.items()}
    boxes |= {f"ignore_boxes: {list(box)}": box for box in settings.ignore_boxes}
    for name, (left, top, across, down) in boxes.items():
        if not (0 <= left < left + across <= width and 0 <= top < top + down <= height):
            raise UserError(f"{name} does not lie inside the frames' {width} × {height} pixels")
    if not (settings.ignore_mask or settings.ignore_boxes):
        return None
    ignored = np.zeros(size, bool)
    if path := settings.ignore_mask:
        ignored |= _decode_mask(path, mask or load_mask(path), size)
    for left, top, across, down in settings.ignore_boxes:
        ignored[..., top : top + down, left : left + across] = True
    if ignored.all():
        raise UserError("ignore_boxes hide the whole image")
    return ignored


def load_mask(path: Path) -> Source:
    try:
        with reporting_os_errors(path):
            return load(path)
    except FrameRejectedError as error:
        raise UserError(f"ignore_mask {path}: {error}") from error


def _decode_mask(path: Path, source: Source, size: tuple[int, ...]) -> Bools:
    try:
        mask = decode(source)
    except FrameRejectedError as error:
        raise UserError(f"ignore_mask {path}: {error}") from error
    if mask.values.shape[:-1] != size:
        expected = " × ".join(map(str, size[::-1]))
        raise UserError(
            f"ignore_mask {path} is {describe_shape(mask.values.shape)}; the frames are {expected}"
        )
    # Half-way, so that a mask saved as JPEG or with soft edges means what it shows.
    brightness = mask.values.max(axis=-1)
    ignored: Bools = brightness > brightness.max() / 2
    if mask.valid is not None:  # Paint of any colour on a transparent layer.
        ignored = (
            mask.valid
            if ignored[mask.valid].all() or not ignored[mask.valid].any()
            else ignored & mask.valid
        )
    if ignored.all():
        raise UserError(f"ignore_mask {path} hides the whole image; white marks what to ignore")
    return ignored
