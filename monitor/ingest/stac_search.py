"""Every item of a stream's collections that touches its area, since its history starts."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl

import shapely
from pystac_client import ItemSearch
from pystac_client.exceptions import APIError
from pystac_client.stac_api_io import StacApiIO
from shapely.errors import ShapelyError
from shapely.geometry import shape

from monitor.config import StreamConfig
from monitor.ingest.hosts import Hosts, SourceError
from monitor.ingest.stac_items import Json

PAGE_ITEMS = 100


def search_address(config: StreamConfig) -> str:
    """Without the login and the query. The specification fixes its path."""
    assert config.stac
    return f"{config.stac}{config.stac.parts.path.rstrip('/').removesuffix('/search')}/search"


def find_items(config: StreamConfig) -> Iterator[tuple[str, Json]]:
    """With their collection and id as one key.

    The whole history is asked for each time. Nothing else is sure to find an item that was
    published or replaced long after its date.
    """
    assert config.stac
    area, seen = shapely.from_wkt(config.area), set()
    with Hosts(config) as hosts:
        pages = _Pages(hosts, dict(parse_qsl(config.stac.parts.query)))
        search = ItemSearch(
            search_address(config),
            method="GET",  # The one that every API must have.
            stac_io=pages,
            limit=PAGE_ITEMS,
            collections=list(config.collections),
            bbox=area.bounds,
            datetime=f"{config.history_start}T00:00:00Z/..",
        )
        try:
            for item in search.items_as_dicts():
                key = f"{item.get('collection') or config.collections[0]}/{item.get('id')}"
                if key not in seen and _touches(item, area):
                    seen.add(key)
                    yield key, item
        except APIError as error:  # Its text may quote an address, or the server's page.
            if isinstance(error.__context__, SourceError):
                raise error.__context__ from None
            status = getattr(error, "status_code", None)
            raise SourceError(f"its search answered {status or 'in part'}") from None
        except (ValueError, LookupError, TypeError, AttributeError):
            raise SourceError("its search did not answer with STAC items") from None


class _Pages(StacApiIO):
    def __init__(self, hosts: Hosts, query: dict[str, str]) -> None:
        super().__init__()
        self.session = hosts
        self.update(parameters=query)
        self._seen: set[str] = set()

    def read_json(self, *args: Any, **options: Any) -> Json:
        """pystac-client would take any other JSON for the last page, and follow a ring for ever."""
        page = super().read_json(*args, **options)
        ids = str([(item.get("collection"), item.get("id")) for item in page["features"]])
        if ids in self._seen:
            raise SourceError("its search gives the same page again and again")
        self._seen.add(ids)
        return page


def _touches(item: Json, area: Any) -> bool:
    """True if its footprint cannot be read: its files will tell."""
    with suppress(ShapelyError, ValueError, LookupError, TypeError, AttributeError):
        return bool(shape(item["geometry"]).intersects(area))
    return True
