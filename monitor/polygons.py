"""Places on the ground that a user names: a box in degrees, or the polygons of a GeoJSON file.

Settings hold them as well-known text (WKT) in longitude and latitude, and not as a file's name.
So a stored result keeps the ground that it was made with, and decoding opens no file.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator

MOST_BYTES = 64 << 20
_WKT = re.compile(r"(?:MULTI)?POLYGON ?\(")
_NUMBERS = re.compile(r"[-+\d.\s]*,[-+\d.,\s]*")
_BOX = "a box is west,south,east,north in degrees, with south below north"


def names_a_file(value: object) -> bool:
    is_text = isinstance(value, str) and not (_WKT.match(value) or _NUMBERS.fullmatch(value))
    return is_text or isinstance(value, Path)


def to_polygons(value: Any) -> str:
    """From a GeoJSON file's name, a box, or what this function returned before."""
    import shapely

    if names_a_file(value):
        return _merged([shape for _, shape in _features(_read(Path(value)))])
    if isinstance(value, str) and _WKT.match(value):
        if (shape := shapely.from_wkt(value, on_invalid="ignore")) is None:
            raise ValueError("the polygon is not well-known text")
        _merged([shape])
        return value
    try:
        west, south, east, north = map(float, value.split(",") if isinstance(value, str) else value)
    except (TypeError, ValueError):
        raise ValueError(f"must be a GeoJSON file or a box; {_BOX}") from None
    if not south < north or west == east:
        raise ValueError(_BOX)
    return _merged([box_in_degrees(west, south, east, north)])


def box_in_degrees(west: float, south: float, east: float, north: float) -> Any:
    """As in GeoJSON, a box whose west is the greater number crosses the date line."""
    import shapely

    spans = [(west, east)] if west < east else [(west, 180), (-180, east)]
    return shapely.MultiPolygon([shapely.box(left, south, right, north) for left, right in spans])


def polygons_in(geojson: bytes) -> str:
    return _merged([shape for _, shape in _features(geojson)])


def named_polygons(path: Path) -> dict[str, str]:
    """A file's features by their `name` property. Those of one name are one place."""
    found: dict[str, list[Any]] = {}
    for number, (name, shape) in enumerate(_features(_read(path)), 1):
        if name is None:
            raise ValueError(f"feature {number} of {path} has no property `name`")
        found.setdefault(str(name), []).append(shape)
    return {name: _merged(shapes) for name, shapes in found.items()}


def _read(path: Path) -> bytes:
    try:
        if not path.is_file():
            raise ValueError(f"there is no GeoJSON file {path}")
        if path.stat().st_size > MOST_BYTES:
            raise ValueError(f"{path} is over {MOST_BYTES >> 20} MiB; simplify its polygons")
        return path.read_bytes()
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None


def _features(geojson: bytes) -> Iterator[tuple[object, Any]]:
    from shapely.errors import ShapelyError
    from shapely.geometry import shape

    try:
        document = json.loads(geojson)
        for feature in document.get("features", [document]):
            if geometry := feature.get("geometry", feature):
                yield (feature.get("properties") or {}).get("name"), shape(geometry)
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError, ShapelyError):
        raise ValueError("the file is not GeoJSON") from None


def _merged(shapes: list[Any]) -> str:
    import numpy as np
    import shapely

    if not (np.abs(shapely.get_coordinates(shapes)) <= (180, 90)).all():
        raise ValueError("places must be longitude and latitude in degrees (EPSG:4326)")
    # Outlines that were drawn by hand often cross themselves.
    parts = shapely.get_parts(shapely.union_all(shapely.make_valid(shapely.force_2d(shapes))))
    polygons = [part for part in parts if part.area > 0]
    if not polygons:
        raise ValueError("it holds no polygon; points and lines have no area")
    return str(shapely.to_wkt(shapely.MultiPolygon(polygons), rounding_precision=9))


Polygons = Annotated[str, BeforeValidator(to_polygons)]
