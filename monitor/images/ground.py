"""Places and areas on the ground. Pixel (0, 0) covers rows and columns 0 to 1."""

from functools import lru_cache

import numpy as np

from monitor.images.image import Grid
from srpm.arrays import Array, Float64

LONGITUDE_LATITUDE = "EPSG:4326"

_HECTARE = 10_000.0
_EQUATOR_RADIUS = 6_378_137.0  # WGS 84.
_ECCENTRICITY_SQUARED = 0.00669437999014
# Within this share of the true area, the map's own area is used, as a GIS would report it.
_FAITHFUL = 0.01
_NO_TRANSFORMATION = 6  # GDAL's CPLE_NotSupported: no way leads from one system to the other.

Points = tuple[Float64, Float64]


def to_ground(grid: Grid, rows: Array, columns: Array) -> Points:
    a, b, c, d, e, f = grid.transform
    return a * columns + b * rows + c, d * columns + e * rows + f


def from_ground(grid: Grid, x: Array, y: Array) -> Points:
    """Rows and columns."""
    a, b, c, d, e, f = grid.transform
    determinant = a * e - b * d
    return (a * (y - f) - d * (x - c)) / determinant, (e * (x - c) - b * (y - f)) / determinant


@lru_cache(maxsize=256)
def same_crs(first: str, second: str) -> bool:
    if first == second:
        return True
    from rasterio.crs import CRS

    return bool(CRS.from_user_input(first) == CRS.from_user_input(second))


def reproject_points(source_crs: str, target_crs: str, x: Array, y: Array) -> Points:
    """The same places in another coordinate system. NaN where it has no such place."""
    if same_crs(source_crs, target_crs):
        return x, y
    from rasterio.warp import transform

    def convert(points: Float64) -> Float64:
        try:
            return np.array(transform(source_crs, target_crs, *points))
        except Exception as error:  # rasterio has no public class for GDAL's numbered errors.
            if (number := getattr(error, "errno", None)) is None:
                raise
            if number == _NO_TRANSFORMATION or points.shape[1] == 1:
                return np.full_like(points, np.nan)
            # One point off the map fails the whole call.
            return np.hstack([convert(half) for half in np.array_split(points, 2, axis=1)])

    moved = convert(np.array([x.ravel(), y.ravel()], np.float64))
    moved[~np.isfinite(moved)] = np.nan
    return moved[0].reshape(x.shape), moved[1].reshape(y.shape)


def pixel_hectares(grid: Grid) -> float:
    """The ground area of the pixel at the grid's centre."""
    return float(hectares_at(grid, np.array([grid.height / 2]), np.array([grid.width / 2]))[0])


def hectares_at(grid: Grid, rows: Array, columns: Array) -> Float64:
    """The ground area of a pixel centred at each place. It varies in degrees and in Mercator."""
    from rasterio.crs import CRS

    steps = np.array([[-0.5, 0.5, 0, 0], [0, 0, -0.5, 0.5]])[..., None]
    sides = to_ground(grid, rows + steps[0], columns + steps[1])
    top, bottom, left, right = _from_earth_centre(
        *reproject_points(grid.crs, LONGITUDE_LATITUDE, *sides)
    )
    area = np.linalg.norm(np.cross(bottom - top, right - left), axis=-1)
    crs = CRS.from_user_input(grid.crs)
    if not crs.is_geographic:
        a, b, _, d, e, _ = grid.transform
        on_map = abs(a * e - b * d) * crs.units_factor[1] ** 2
        area = np.where(abs(area / on_map - 1) > _FAITHFUL, area, on_map)
    return np.asarray(area / _HECTARE)


def _from_earth_centre(longitude: Float64, latitude: Float64) -> Float64:
    """Metres along three axes, in which neither the poles nor the date line are special."""
    east, north = np.radians(longitude), np.radians(latitude)
    radius = _EQUATOR_RADIUS / np.sqrt(1 - _ECCENTRICITY_SQUARED * np.sin(north) ** 2)
    ring, height = radius * np.cos(north), radius * (1 - _ECCENTRICITY_SQUARED) * np.sin(north)
    return np.stack([ring * np.cos(east), ring * np.sin(east), height], axis=-1)
