"""Which pixels of a grid lie inside polygons. These are WKT in degrees, as settings hold them."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from monitor.images.ground import LONGITUDE_LATITUDE, from_ground, reproject_points, to_ground
from monitor.images.image import Grid
from monitor.polygons import box_in_degrees
from srpm.arrays import Bools, Float64, Window
from srpm.tiling import window_shape

# An edge that is straight in degrees curves on a map. Over this length, by a few centimetres.
_EDGE_DEGREES = 0.01
# In pixels. An outline that follows pixel edges is off by its rounding, and takes in no more.
_ROUNDING = 0.01


@lru_cache(maxsize=128)
def in_pixels(polygons: str, grid: Grid) -> Any:
    """The part that lies on the grid, as a shapely geometry with columns for x and rows for y."""
    import shapely
    from rasterio.warp import transform_bounds

    def project(points: Float64) -> Float64:
        ground = reproject_points(LONGITUDE_LATITUDE, grid.crs, *points.T)
        return np.column_stack(from_ground(grid, *ground)[::-1])

    # A map projection holds only near its own ground, so the rest is cut off first.
    x, y = to_ground(grid, np.array([0, grid.height] * 2), np.repeat([0, grid.width], 2))
    bounds = transform_bounds(grid.crs, LONGITUDE_LATITUDE, x.min(), y.min(), x.max(), y.max())
    around = box_in_degrees(*bounds).buffer(_EDGE_DEGREES, join_style="mitre")
    near = shapely.make_valid(shapely.from_wkt(polygons)) & around
    if not near.area:
        return shapely.Polygon()
    moved = shapely.transform(shapely.segmentize(near, _EDGE_DEGREES), project)
    on_grid = shapely.make_valid(moved) & shapely.box(0, 0, grid.width, grid.height)
    return on_grid.buffer(0)  # Without the lines and points where the two only touch.


def window_around(outline: Any) -> Window | None:
    """The smallest window that holds an outline in pixels. None if it has no area."""
    if not outline.area:
        return None
    left, top, right, bottom = outline.bounds
    rows, columns = (
        slice(math.floor(start + _ROUNDING), math.ceil(stop - _ROUNDING))
        for start, stop in ((top, bottom), (left, right))
    )
    return (rows, columns) if min(window_shape((rows, columns))) > 0 else None


def inside(outline: Any, window: Window, touching: bool = False) -> Bools:
    """The window's pixels whose centres lie in the outline or, with `touching`, any part."""
    from affine import Affine
    from rasterio.features import geometry_mask

    if not outline.area:
        return np.zeros(window_shape(window), np.bool_)
    origin = Affine.translation(window[1].start, window[0].start)
    return np.asarray(geometry_mask([outline], window_shape(window), origin, touching, invert=True))
