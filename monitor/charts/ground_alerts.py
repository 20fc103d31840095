"""Where a satellite stream's alert lies, and how large it is."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from monitor.charts.fold import ChartState
from monitor.charts.tracks import PATCH, Tracks, direction_of, packed_tracks
from monitor.errors import UserError
from monitor.images.regions import geometries, in_degrees, outline_of, rounded
from srpm.runlength import Runs


class AlertGround(NamedTuple):
    sites: Runs
    outlines: list[Any]  # Of its patches, in sites, the largest first.
    polygon: dict[str, Any] | None  # GeoJSON. Like the numbers, it needs georeferencing.
    columns: dict[str, Any]  # Of the alert's row.


def grounds_of(state: ChartState, keys: list[str]) -> dict[str, AlertGround]:
    """For those of the episodes that are about a piece of ground."""
    if not (keys and (memory := packed_tracks(state.memories))):
        return {}
    tracks = Tracks.from_bytes(memory)
    known = {each.key for each in tracks.alerts}
    return {key: _ground(tracks, key) for key in keys if key in known}


def _ground(tracks: Tracks, key: str) -> AlertGround:
    import shapely

    sites = tracks.of_alert(key)
    parts = sorted(
        sites.split(sites.values[:, PATCH].astype(int)).items(), key=lambda p: -p[1].size
    )
    patches, sizes = tracks.patches[[at for at, _ in parts]], [each.size for _, each in parts]
    outlines = [outline_of(each) for _, each in parts]
    columns: dict[str, Any] = {"direction": direction_of(np.sign(patches["magnitude"]) @ sizes)}
    polygon = None
    if grid := tracks.grid:
        with suppress(UserError):
            pieces = shapely.get_parts(outlines)
            [polygon] = geometries(
                [pieces[0] if len(pieces) == 1 else shapely.multipolygons(pieces)], grid
            )
            column, row = shapely.get_coordinates(outlines[0].point_on_surface()).T
            longitude, latitude = (
                round(float(each[0]), 6) for each in in_degrees(grid, row, column)
            )
            hectares = rounded(patches["site_hectares"] @ sizes)
            columns |= {"area_hectares": hectares, "longitude": longitude, "latitude": latitude}
    return AlertGround(Runs.bare(sites.start, sites.stop), outlines, polygon, columns)
