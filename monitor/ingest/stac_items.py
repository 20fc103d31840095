"""What a STAC item says of a scene: its time, and which asset holds each band and the mask."""

from collections.abc import Iterator
from dataclasses import astuple, dataclass, replace
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urljoin, urlsplit

import xxhash

from monitor.errors import FrameRejectedError
from monitor.images import ReadSettings
from monitor.images.products import SENTINEL_SCALE, product_of, sentinel_offset
from monitor.images.settings import CloudKind
from monitor.images.spectral import DEFAULT_BANDS, common_name

Json = dict[str, Any]

_MASK_KEYS: dict[str, CloudKind] = {
    "scl": "scl",
    "scl_20m": "scl",
    "qa_pixel": "qa_pixel",
    "fmask": "fmask",
}
_PICTURES = {"visual", "overview", "thumbnail"}


@dataclass(frozen=True)
class Layer:
    """One band of an asset. What is None here is left to its file."""

    href: str
    channel: int = 0
    nodata: float | None = None
    scale: float | None = None
    offset: float | None = None


@dataclass(frozen=True)
class Item:
    acquired: datetime
    bands: dict[str, Layer]  # By common name: those to fetch.
    mask: tuple[Layer, CloudKind] | None
    version: str  # Changes when the item is published again, and not with a link's signature.


def read_item(item: Json, settings: ReadSettings, api: str) -> Item:
    try:
        return _read(item, settings, api)
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise FrameRejectedError("it is not a STAC item with a time and assets") from error


def _read(item: Json, settings: ReadSettings, api: str) -> Item:
    properties = item["properties"]
    time = datetime.fromisoformat((properties["datetime"] or properties["start_datetime"]).upper())
    own = next((link["href"] for link in item.get("links", ()) if link.get("rel") == "self"), "")
    assets = {
        key.lower(): asset | {"href": urljoin(urljoin(api, own), asset["href"])}
        for key, asset in sorted(item["assets"].items())
        if not _PICTURES & {*asset.get("roles", ()), key} and "jp2" not in asset.get("type", "")
    }
    mask = next(
        ((Layer(assets[key]["href"]), kind) for key, kind in _MASK_KEYS.items() if key in assets),
        None,
    )
    every: dict[str, Layer] = {}
    for name, layer in (*_by_file_name(assets), *_by_metadata(assets)):
        every.setdefault(name, layer)
    if "nir08" in every:  # Landsat's only near infrared.
        every.setdefault("nir", every["nir08"])
    for name in map(str, settings.wanted or DEFAULT_BANDS):
        if name not in every:
            known = ", ".join(every)[:200] or "none"
            reason = f"it has no GeoTIFF of band {name}; those that it has are: {known}"
            raise FrameRejectedError(reason, "wrong_shape")
    bands = {name: every[name] for name in settings.product_bands if name in every}
    if mask and mask[1] == "scl":
        bands = {name: _of_sentinel(layer, properties) for name, layer in bands.items()}
    for layer in (*bands.values(), *(mask or ())[:1]):
        if urlsplit(layer.href).scheme not in ("http", "https", "s3"):
            raise FrameRejectedError("one of its assets is not at an http, https or s3 address")
    layers = [astuple(replace(each, href=urlsplit(each.href).path)) for each in every.values()]
    version = xxhash.xxh3_64_hexdigest(ascii([properties.get("updated"), layers]).encode())
    return Item(time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC), bands, mask, version)


def _by_file_name(assets: dict[str, Json]) -> Iterator[tuple[str, Layer]]:
    """Landsat's and HLS's files keep their names in catalogues, some of which say nothing else."""
    for asset in assets.values():
        path = urlsplit(asset["href"]).path
        if product := product_of(path):
            layer = Layer(asset["href"], 0, product.nodata, product.scale, product.offset)
            yield from ((name, layer) for name, file in product.bands.items() if file == path)


def _by_metadata(assets: dict[str, Json]) -> Iterator[tuple[str, Layer]]:
    """By the assets' keys first, then by common names. Both STAC 1.0 and 1.1 are understood."""
    described = [(key, asset, _bands(asset)) for key, asset in assets.items()]
    for key, asset, bands in described:
        if len(bands) == 1 and "tiff" in asset.get("type", "tiff"):
            yield common_name(key), _layer(asset, 0, bands[0])
    for _, asset, bands in sorted(
        described, key=lambda each: (len(each[2]), each[1].get("gsd", 0))
    ):
        for channel, band in enumerate(bands):
            if name := band.get("common_name"):
                yield common_name(name), _layer(asset, channel, band)


def _bands(asset: Json) -> list[Json]:
    """Each band's fields, without the prefixes of their extensions."""
    lists = [asset.get(name) or [] for name in ("eo:bands", "raster:bands", "bands")]
    return [
        {
            name.rpartition(":")[2]: value
            for fields in (asset, *(each[channel] for each in lists if channel < len(each)))
            for name, value in fields.items()
        }
        for channel in range(max(1, *map(len, lists)))
    ]


def _layer(asset: Json, channel: int, band: Json) -> Layer:
    numbers = (band.get(name) for name in ("nodata", "scale", "offset"))
    return Layer(asset["href"], channel, *(None if n is None else float(n) for n in numbers))


def _of_sentinel(layer: Layer, properties: Json) -> Layer:
    """Catalogues of Sentinel-2 differ in what they declare, and in what they did to the offset."""
    baseline = properties.get("s2:processing_baseline") or properties.get("processing:version")
    if properties.get("earthsearch:boa_offset_applied"):
        layer = replace(layer, offset=0.0)
    elif layer.offset is None and baseline:
        layer = replace(layer, offset=sentinel_offset(float(baseline)))
    if layer.scale is None and layer.offset is not None:
        layer = replace(layer, scale=SENTINEL_SCALE)
    return replace(layer, nodata=layer.nodata or 0)
