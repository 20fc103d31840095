"""`export changes`: all that a satellite stream has confirmed, as polygons or as a map."""

import json
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Connection, select

from monitor.charts import ChartState
from monitor.charts.tracks import LOOK, PATCH, Tracks, direction_of, packed_tracks
from monitor.errors import UserError
from monitor.images.geotiff import geotiff
from monitor.images.ground import from_ground, reproject_points, to_ground
from monitor.images.regions import geometries, outline_of, rounded
from monitor.images.writing import replacing
from monitor.judging.ground_map import grid_of_sites
from monitor.pipeline import Baseline
from monitor.store.baselines import baseline_model, find_baseline
from monitor.store.tables import Record, alerts, streams
from srpm.arrays import Array, Window
from srpm.runlength import Runs
from srpm.scenes.reference import SceneReference
from srpm.tiling import tiles, window_shape

BANDS = "first confirmed, as YYYYMMDD", "signed magnitude", "confidence"
STEP = 1e-4  # The bands share a type, so the last two are integers with this scale.


class _Alert(NamedTuple):
    id: int | None
    raised: float  # It stands in for the time of a scene that has none.


def export_changes(connection: Connection, stream: Record, path: Path) -> None:
    write = {
        ".tif": _write_map,
        ".tiff": _write_map,
        ".geojson": _write_polygons,
        ".json": _write_polygons,
    }
    if (suffix := path.suffix.lower()) not in write:
        raise UserError(f"cannot write {path}: the name must end in .tif or .geojson")
    query = select(*alerts.c["episode", "id", "raised_at"]).where(alerts.c.stream_id == stream.id)
    known = {key: _Alert(id_, raised.timestamp()) for key, id_, raised in connection.execute(query)}
    tracks = _tracks_of(connection, stream)
    write[suffix](path, [*map(Tracks.from_bytes, tracks.retired), tracks], known)


def _tracks_of(connection: Connection, stream: Record) -> Tracks:
    state = connection.scalar(select(streams.c.chart_state).where(streams.c.id == stream.id))
    memories = ChartState.from_bytes(state).memories if state else ()
    if memory := packed_tracks(memories):
        return Tracks.from_bytes(memory)
    version = find_baseline(connection, stream, None).version
    baseline = Baseline.from_bytes(baseline_model(connection, stream.id, version))
    if not isinstance(reference := baseline.reference, SceneReference):
        raise UserError(f"stream {stream.name} has neither the satellite nor the radar preset")
    grid = baseline.grid and grid_of_sites(baseline.grid, reference.geometry)
    return Tracks(reference.ground.size, grid)


def _patches(tracks: Tracks) -> Iterator[tuple[Any, Runs]]:
    parts: dict[int, Runs] = {}
    for runs in tracks.confirmed():
        parts |= runs.split(runs.values[:, PATCH].astype(int))
    return ((tracks.patches[at], parts[at]) for at in sorted(parts))


def _alert_of(tracks: Tracks, patch: Array, known: Mapping[str, _Alert]) -> _Alert:
    return known.get(tracks.alerts[patch["alert"]].key, _Alert(None, 0.0))


def _date(tracks: Tracks, look: int, alert: _Alert) -> datetime:
    return datetime.fromtimestamp(tracks.times[look] or alert.raised, UTC)


def _write_polygons(path: Path, eras: list[Tracks], known: Mapping[str, _Alert]) -> None:
    features = []
    for tracks in eras:
        if tracks.grid is None:
            raise UserError("GeoJSON needs georeferenced scenes; a .tif does not")
        patches, still_open = list(_patches(tracks)), set(tracks.opened.values[:, PATCH].tolist())
        shapes = geometries([outline_of(runs) for _, runs in patches], tracks.grid)
        for (patch, runs), geometry in zip(patches, shapes, strict=True):
            alert = _alert_of(tracks, patch, known)
            properties = {
                "first_seen": f"{_date(tracks, patch['first'], alert):%Y-%m-%d}",
                "confirmed": f"{_date(tracks, patch['confirmed'], alert):%Y-%m-%d}",
                "area_hectares": rounded(runs.size * patch["site_hectares"]),
                "direction": direction_of(patch["magnitude"]),
                "alert": alert.id,
                "magnitude": float(f"{patch['magnitude']:.4g}"),
                "confidence": round(float(patch["shown"] / patch["looks"]), 3),
                "open": float(runs.values[0, PATCH]) in still_open,
            }
            features.append({"type": "Feature", "geometry": geometry, "properties": properties})
    with replacing(path) as file:
        file.write(json.dumps({"type": "FeatureCollection", "features": features}).encode())


def _write_map(path: Path, eras: list[Tracks], known: Mapping[str, _Alert]) -> None:
    """Ground that was confirmed more than once keeps the first time."""
    present, layers = eras[-1], [layer for tracks in eras for layer in _layers(tracks, known)]
    with geotiff(path, present.size, present.grid, BANDS, dtype="int32", nodata=None) as dataset:
        dataset.scales = 1, STEP, STEP
        for window in tiles(*present.size):
            bands = np.zeros((len(BANDS), *window_shape(window)), np.int32)
            for tracks, runs, values in layers:
                rows, columns, at = _sites_in(window, present, tracks, runs)
                first = (bands[0, rows, columns] == 0) | (values[0, at] < bands[0, rows, columns])
                bands[:, rows[first], columns[first]] = values[:, at[first]]
            dataset.write(bands, window=tuple((span.start, span.stop) for span in window))


def _layers(tracks: Tracks, known: Mapping[str, _Alert]) -> Iterator[tuple[Tracks, Runs, Array]]:
    """Each set of confirmed ground, with its runs' values in the bands."""
    for runs in filter(len, tracks.confirmed()):
        pairs, inverse = np.unique(
            runs.values[:, [PATCH, LOOK]].astype(int), axis=0, return_inverse=True
        )
        patches = tracks.patches[pairs[:, 0]]
        dates = [
            int(f"{_date(tracks, look, _alert_of(tracks, patch, known)):%Y%m%d}")
            for patch, look in zip(patches, pairs[:, 1], strict=True)
        ]
        numbers = np.array([patches["magnitude"], patches["shown"] / patches["looks"]]) / STEP
        values = np.vstack([dates, np.rint(numbers).clip(-(2**31), 2**31 - 1)]).astype(np.int32)
        yield tracks, runs, values[:, inverse.ravel()]


def _sites_in(
    window: Window, present: Tracks, tracks: Tracks, runs: Runs
) -> tuple[Any, Any, Array]:
    """The window's sites that lie on these runs, which may be of an earlier grid, and on which."""
    there: Any
    if tracks is present:
        rows, columns = Runs.box(window).within(Runs.bare(runs.start, runs.stop)).sites()
        there = rows, columns
    elif tracks.grid and present.grid:
        rows, columns = np.mgrid[window].reshape(2, -1)
        ground = to_ground(present.grid, rows + 0.5, columns + 0.5)
        places = from_ground(
            tracks.grid, *reproject_points(present.grid.crs, tracks.grid.crs, *ground)
        )
        there = tuple(np.floor(np.nan_to_num(places, nan=-1)).astype(int))
    else:
        there = rows, columns = np.empty((2, 0), int)
    at = runs.holding(*there)
    return rows[at >= 0] - window[0].start, columns[at >= 0] - window[1].start, at[at >= 0]
