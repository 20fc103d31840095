"""A decoded image as the array that `srpm` takes."""

from pathlib import Path

import numpy as np

from monitor.errors import FrameRejectedError, UserError
from monitor.images import Grid, Image, Source, load
from monitor.images.coverage import in_pixels, inside, window_around
from monitor.images.masks import draw_mask, strips
from monitor.images.source import reporting_os_errors
from monitor.settings import AnalysisSettings, Region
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
    gappy = values.astype(np.result_type(values, np.float32))
    gappy[~image.valid] = np.nan
    return gappy


def ignored_pixels(
    settings: AnalysisSettings,
    size: tuple[int, ...],
    mask: Source | None = None,
    grid: Grid | None = None,
) -> Bools | None:
    """What is masked or outside the area, after checking that the regions fit the reference.

    `mask` is the ignore mask's file, if that has been read. `grid` is the reference's.
    """
    _check_places(settings, size, grid)
    if not (settings.ignore_mask or settings.ignore_boxes or settings.area):
        return None
    ignored = np.zeros(size, bool)
    if path := settings.ignore_mask:
        try:
            draw_mask(mask or load_mask(path), grid, ignored)
        except FrameRejectedError as error:
            raise UserError(f"ignore_mask {path}: {error}") from error
        if ignored.all():
            raise UserError(f"ignore_mask {path} hides the whole image; white marks what to ignore")
    for left, top, across, down in settings.ignore_boxes:
        ignored[..., top : top + down, left : left + across] = True
    if ignored.all():
        raise UserError("ignore_boxes hide the whole image")
    if settings.area and grid:
        for window in strips(size):
            ignored[window] |= ~inside(in_pixels(settings.area, grid), window)
        if ignored.all():
            raise UserError("no pixel of the area is left: it is masked, or thinner than a pixel")
    return ignored


def _check_places(settings: AnalysisSettings, size: tuple[int, ...], grid: Grid | None) -> None:
    height, width = size[-2:]
    places: dict[str, Region] = {"area": settings.area} if settings.area else {}
    places |= {f"region {name!r}": place for name, place in settings.regions.items()}
    places |= {f"ignore_boxes: {list(box)}": box for box in settings.ignore_boxes}
    for name, place in places.items():
        if not isinstance(place, str):
            left, top, across, down = place
            if not (0 <= left < left + across <= width and 0 <= top < top + down <= height):
                raise UserError(f"{name} does not lie inside the frames' {width} × {height} pixels")
        elif grid is None:
            raise UserError(f"{name} is given in degrees, and the reference has no georeferencing")
        elif not window_around(in_pixels(place, grid)):
            raise UserError(f"{name} does not overlap the reference's ground")


def load_mask(path: Path) -> Source:
    try:
        with reporting_os_errors(path):
            return load(path)
    except FrameRejectedError as error:
        raise UserError(f"ignore_mask {path}: {error}") from error
