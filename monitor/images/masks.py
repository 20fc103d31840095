"""An ignore mask's file as pixels: a picture, a georeferenced raster on any grid, or GeoJSON."""

import re
from collections.abc import Iterator
from functools import partial

import numpy as np

from monitor.errors import FrameRejectedError
from monitor.images.coverage import in_pixels, inside
from monitor.images.decoding import open_source
from monitor.images.image import Grid, Image
from monitor.images.scene import Scene
from monitor.images.source import Source
from monitor.images.warp import warped
from monitor.polygons import polygons_in
from srpm.arrays import Bools, Window

_JSON = re.compile(rb"(?:\xef\xbb\xbf)?\s*\{")
_STRIP_ROWS = 512  # A whole tile's mask is the only array of its size.


def strips(size: tuple[int, ...]) -> Iterator[Window]:
    height, width = size[-2:]
    for top in range(0, height, _STRIP_ROWS):
        yield slice(top, min(top + _STRIP_ROWS, height)), slice(0, width)


def draw_mask(source: Source, grid: Grid | None, onto: Bools) -> None:
    """Set what the mask covers in `onto`, which lies on `grid`. Raises FrameRejectedError."""
    if isinstance(source.data, bytes) and _JSON.match(source.data):
        _draw_polygons(source.data, grid, onto)
        return
    with open_source(source) as mask:
        read = partial(_painted, mask, _threshold(mask))
        if grid and mask.grid:
            try:
                on_grid = warped(read, mask.grid, mask.shape[:-1], grid, nearest=True)
            except FrameRejectedError:  # It lies on other ground, and hides none of this.
                return
        elif mask.shape[:-1] == onto.shape:
            on_grid = read
        else:
            sizes = (" × ".join(map(str, size[::-1])) for size in (mask.shape[:-1], onto.shape))
            raise FrameRejectedError("it is {}; the frames are {}".format(*sizes))
        for window in strips(onto.shape):
            onto[..., *window] |= on_grid(window).values[..., 0] > 0


def _draw_polygons(geojson: bytes, grid: Grid | None, onto: Bools) -> None:
    if grid is None:
        raise FrameRejectedError("GeoJSON needs georeferenced scenes, under their own preset")
    try:
        outline = in_pixels(polygons_in(geojson), grid)
    except ValueError as error:
        raise FrameRejectedError(str(error)) from error
    for window in strips(onto.shape):
        onto[window] |= inside(outline, window)


def _threshold(mask: Scene) -> float:
    """Half-way, so that a mask saved as JPEG or with soft edges means what it shows."""
    darkest, brightest, has_gaps = np.inf, 0.0, False
    for window in strips(mask.shape[:-1]):
        part = mask.read(*window)
        brightness = part.values.max(axis=-1)
        if part.valid is not None:
            brightness, has_gaps = brightness[part.valid], True
        if brightness.size:
            darkest = min(darkest, float(brightness.min()))
            brightest = max(brightest, float(brightness.max()))
    is_one_colour = darkest > brightest / 2 or brightest == 0
    # Paint of any colour on a transparent layer.
    return -np.inf if has_gaps and is_one_colour else brightest / 2


def _painted(mask: Scene, threshold: float, window: Window) -> Image:
    part = mask.read(*window)
    painted = part.values.max(axis=-1) > threshold
    if part.valid is not None:
        painted &= part.valid
    return Image(painted.view(np.uint8)[..., None])
