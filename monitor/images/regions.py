"""The changed regions of a probability map, as GeoJSON (RFC 7946)."""

from typing import Any

import numpy as np

from monitor.errors import UserError
from monitor.images.ground import LONGITUDE_LATITUDE, hectares_at, reproject_points, to_ground
from monitor.images.image import Grid
from srpm.arrays import Array, Bools, Float64

# A long straight edge on the map is a curve in degrees, so it gets a vertex this often, in pixels.
_VERTEX_SPACING = 64


def regions_geojson(
    probability: Array, grid: Grid, valid: Bools | None = None, threshold: float = 0.5
) -> dict[str, Any]:
    """One feature for each patch above `threshold` whose pixels share edges, largest first.

    A map of bytes holds 255 × probability.
    """
    from rasterio.features import shapes
    from rasterio.warp import transform_geom
    from scipy import ndimage

    certain = 255 if probability.dtype == np.uint8 else 1
    changed = probability > threshold * certain
    if valid is not None:
        changed &= valid
    labels, count = ndimage.label(changed)
    if not count:
        return {"type": "FeatureCollection", "features": []}
    rows, columns = np.nonzero(changed)
    members = labels[changed] - 1
    del labels  # Four bytes a pixel, which GDAL would copy.
    pixels = np.bincount(members)
    row, column, mean = (
        np.bincount(members, weights) / pixels
        for weights in (rows + 0.5, columns + 0.5, probability[changed] / certain)
    )
    if np.isnan(
        reproject_points(grid.crs, LONGITUDE_LATITUDE, *to_ground(grid, row, column))
    ).any():
        raise UserError("GeoJSON needs longitude and latitude, and this grid has none")
    hectares = pixels * hectares_at(grid, row, column)
    places, outlines = rows * grid.width + columns, {}
    for shape, _ in shapes(changed.view(np.uint8), changed):
        # An outline's first corner in reading order is that of one of its own pixels.
        first = min(y * grid.width + x for x, y in shape["coordinates"][0])
        outlines[members[places.searchsorted(int(first))]] = shape["coordinates"]
    order = np.argsort(-hectares, kind="stable")
    polygons = [
        {"type": "Polygon", "coordinates": [_on_ground(ring, grid) for ring in outlines[region]]}
        for region in order
    ]
    # This also cuts a region in two at the date line.
    geometries = transform_geom(grid.crs, LONGITUDE_LATITUDE, polygons, precision=7)
    features = [
        {
            "type": "Feature",
            "geometry": _wound(geometry),
            "properties": {
                "area_hectares": float(f"{hectares[region]:.7g}"),
                "pixels": int(pixels[region]),
                "mean_probability": round(float(mean[region]), 4),
            },
        }
        for region, geometry in zip(order, geometries, strict=True)
    ]
    return {"type": "FeatureCollection", "features": features}


def _on_ground(ring: list[tuple[float, float]], grid: Grid) -> list[list[float]]:
    corners = np.array(ring)
    distances = np.append(0, np.abs(np.diff(corners, axis=0)).sum(axis=1).cumsum())
    stops = np.union1d(distances, np.arange(0, distances[-1], _VERTEX_SPACING))
    columns, rows = (np.interp(stops, distances, axis) for axis in corners.T)
    return list(np.column_stack(to_ground(grid, rows, columns)).tolist())


def _wound(geometry: dict[str, Any]) -> dict[str, Any]:
    """Outer rings anticlockwise and holes clockwise."""
    several = geometry["type"] == "MultiPolygon"
    polygons = [
        [_turning(np.array(ring), anticlockwise=i == 0).tolist() for i, ring in enumerate(rings)]
        for rings in (geometry["coordinates"] if several else [geometry["coordinates"]])
    ]
    return {"type": geometry["type"], "coordinates": polygons if several else polygons[0]}


def _turning(ring: Float64, anticlockwise: bool) -> Float64:
    x, y = (ring - ring[0]).T
    return ring if (x[:-1] @ y[1:] > x[1:] @ y[:-1]) == anticlockwise else ring[::-1]
