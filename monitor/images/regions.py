"""Patches of ground as GeoJSON (RFC 7946)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from monitor.errors import UserError
from monitor.images.ground import LONGITUDE_LATITUDE, hectares_at, reproject_points, to_ground
from monitor.images.image import Grid
from srpm.arrays import Array, Float64
from srpm.runlength import ROW, Runs

# A long straight edge on the map is a curve in degrees, so it gets a vertex this often, in pixels.
_VERTEX_SPACING = 64


def outline_of(patch: Runs) -> Any:
    """As a shapely geometry, with columns for x and rows for y."""
    import shapely
    from affine import Affine
    from rasterio.features import shapes

    rows, columns = window = patch.window
    mask, corner = patch.mask(window), Affine.translation(columns.start, rows.start)
    found = (
        shape["coordinates"] for shape, _ in shapes(mask.view(np.uint8), mask, transform=corner)
    )
    parts = [shapely.Polygon(rings[0], rings[1:]) for rings in found]
    return parts[0] if len(parts) == 1 else shapely.MultiPolygon(parts)


def in_degrees(grid: Grid, rows: Array, columns: Array) -> tuple[Float64, Float64]:
    """Longitudes and latitudes. NaN where the grid has none."""
    return reproject_points(grid.crs, LONGITUDE_LATITUDE, *to_ground(grid, rows, columns))


def geometries(outlines: Sequence[Any], grid: Grid) -> list[dict[str, Any]]:
    """Of outlines in pixels. Outer rings run anticlockwise, and none crosses the date line."""
    import shapely
    from rasterio.warp import transform_geom
    from shapely.geometry import mapping, shape

    if not len(outlines):
        return []
    columns, rows = shapely.get_coordinates(shapely.centroid(outlines)).T
    if np.isnan(in_degrees(grid, rows, columns)).any():
        raise UserError("GeoJSON needs longitude and latitude, and this grid has none")
    on_map = shapely.transform(
        shapely.segmentize(outlines, _VERTEX_SPACING),
        lambda points: np.column_stack(to_ground(grid, points[:, 1], points[:, 0])),
    )
    moved = transform_geom(grid.crs, LONGITUDE_LATITUDE, [*map(mapping, on_map)], precision=7)
    return [*map(mapping, shapely.orient_polygons([*map(shape, moved)]))]


def rounded(value: float) -> float:
    return float(f"{value:.7g}")


def regions_geojson(probability: Array, grid: Grid) -> dict[str, Any]:
    """One feature for each patch above one half whose pixels share edges, largest first.

    A map of bytes holds 255 × probability.
    """
    certain = 255 if probability.dtype == np.uint8 else 1
    runs = Runs.of(probability > certain / 2)
    patches = list(runs.split(runs.labels(by_edges=True)).values())
    pixels = np.array([each.size for each in patches])
    centres = np.reshape([centre_of(each) for each in patches], (-1, 2))
    hectares = pixels * hectares_at(grid, *centres.T) if patches else pixels
    order = np.argsort(-hectares, kind="stable")
    shapes = geometries([outline_of(patches[at]) for at in order], grid)
    features = [
        {
            "type": "Feature",
            "geometry": geometry,
            "properties": {
                "area_hectares": rounded(hectares[at]),
                "pixels": int(pixels[at]),
                "mean_probability": round(
                    float(probability[patches[at].sites()].mean(dtype=float)) / certain, 4
                ),
            },
        }
        for at, geometry in zip(order, shapes, strict=True)
    ]
    return {"type": "FeatureCollection", "features": features}


def centre_of(patch: Runs) -> Float64:
    """Row and column."""
    middles = [patch.start // ROW + 0.5, patch.start % ROW + patch.lengths / 2]
    return np.asarray(np.average(middles, axis=1, weights=patch.lengths))
