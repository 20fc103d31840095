"""The ground of satellite streams: the tiles of their references, and what each alert covers."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from sqlalchemy import Connection

from monitor.store.blobs import Shelf, model_shelf
from monitor.store.database import Store
from monitor.store.tables import Record
from srpm.lazy import LazyMapping
from srpm.runlength import Runs


def _tile_shelf(stream_id: int) -> Shelf:
    """Named by content, so versions that differ only by an acceptance share them."""
    return Shelf(stream_id, "tiles")


def _outline_shelf(stream_id: int) -> Shelf:
    """Kept as long as alerts are, which is for ever."""
    return Shelf(stream_id, "outlines")


def stored_tiles(store: Store, stream_id: int) -> Mapping[str, bytes]:
    """Each is read when it is needed."""
    shelf = _tile_shelf(stream_id)

    def read(name: str) -> bytes:
        with store.reading() as connection:
            return shelf.get(connection, name) or b""

    with store.reading() as connection:
        return LazyMapping(shelf.names(connection), read)


def stage_tiles(store: Store, stream_id: int, tiles: Mapping[str, bytes]) -> None:
    """Ahead of `save_tiles`, one at a time, so that no long transaction holds up other streams."""
    for name in tiles.keys() - stored_tiles(store, stream_id).keys() if tiles else ():
        tile = tiles[name]
        with store.writing() as connection:
            _tile_shelf(stream_id).put(connection, name, tile)


def save_tiles(
    connection: Connection, stream_id: int, version: int, tiles: Mapping[str, bytes]
) -> None:
    if tiles:
        shelf = _tile_shelf(stream_id)
        for name in tiles.keys() - shelf.names(connection):
            shelf.put(connection, name, tiles[name])
        model_shelf(stream_id).put(connection, f"{version} tiles", " ".join(tiles).encode())
        drop_spare_tiles(connection, stream_id)


def tiles_of(connection: Connection, stream_id: int, version: int) -> Iterator[tuple[str, bytes]]:
    names = model_shelf(stream_id).get(connection, f"{version} tiles") or b""
    for name in names.decode().split():
        yield name, _tile_shelf(stream_id).get(connection, name) or b""


def drop_spare_tiles(connection: Connection, stream_id: int) -> None:
    models, shelf = model_shelf(stream_id), _tile_shelf(stream_id)
    lists = (models.get(connection, each) for each in models.names(connection) if "tiles" in each)
    for name in shelf.names(connection) - set(b" ".join(filter(None, lists)).decode().split()):
        shelf.remove(connection, name)


def save_outline(
    connection: Connection, stream_id: int, alert_id: int, sites: Runs, polygon: Any
) -> None:
    shelf = _outline_shelf(stream_id)
    shelf.put(connection, f"{alert_id} sites", sites.to_bytes())
    shelf.put(connection, f"{alert_id} polygon", json.dumps(polygon).encode())


def polygon_of(connection: Connection, alert: Record) -> Any:
    """A GeoJSON geometry in degrees, or None."""
    stored = _outline_shelf(alert.stream_id).get(connection, f"{alert.id} polygon")
    return json.loads(stored) if stored else None


def sites_of(connection: Connection, stream_id: int, alert_id: int) -> Runs | None:
    stored = _outline_shelf(stream_id).get(connection, f"{alert_id} sites")
    return Runs.from_bytes(stored) if stored else None
