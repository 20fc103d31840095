"""An item's window as one GeoTIFF that describes itself: named bands, scale, clouds as nodata."""

from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import rasterio

from monitor.errors import FrameRejectedError
from monitor.images.formats import rejecting
from monitor.images.formats.gdal import gdal_environment, gdal_window
from monitor.images.formats.raster import Raster
from monitor.images.geotiff import TILED
from monitor.images.masks import strips
from monitor.images.stack import Band, CloudMask, Stack, finest_of
from monitor.images.writing import georeferencing
from monitor.ingest.hosts import Hosts
from monitor.ingest.remote import remote_raster
from monitor.ingest.stac_items import Item, Layer

_LAYOUT = {**TILED, "blockxsize": 256, "blockysize": 256}
_AS_BANDS = {"photometric": "minisblack", "alpha": "unspecified"}  # Never colours or opacity.


def fetch_scene(hosts: Hosts, item: Item, area: str | None) -> bytes | None:
    """None if the area is all cloud or outside the scene. The same item gives the same bytes."""
    with ExitStack() as files:
        opened: dict[str, Raster] = {}

        def raster_of(layer: Layer) -> Raster:
            if layer.href not in opened:
                opened[layer.href] = files.enter_context(remote_raster(hosts, layer.href))
            if not 0 <= layer.channel < opened[layer.href].bands:
                raise FrameRejectedError("one of its assets has fewer bands than it declares")
            return opened[layer.href]

        bands = [_stored(raster_of(layer), layer, name) for name, layer in item.bands.items()]
        mask = CloudMask(raster_of(item.mask[0]), 0, item.mask[1]) if item.mask else None
        scaling = [_scaling(raster_of(layer), layer) for layer in item.bands.values()]
        with rejecting():
            return _encoded(Stack(bands, mask, finest_of(bands), area), bands, scaling)


def _stored(raster: Raster, layer: Layer, name: str) -> Band:
    """Values stay as they are stored, so that nothing is rounded and `scale` can still be set."""
    nodata = raster.nodata if layer.nodata is None else layer.nodata
    plain = replace(raster, nodata=nodata, scales=None, offsets=None, alpha=None)
    return Band(plain, layer.channel, name)


def _scaling(raster: Raster, layer: Layer) -> tuple[float, float]:
    assert raster.scales and raster.offsets
    scale, offset = raster.scales[layer.channel], raster.offsets[layer.channel]
    return layer.scale or scale, offset if layer.offset is None else layer.offset


def _encoded(stack: Stack, bands: list[Band], scaling: list[tuple[float, float]]) -> bytes | None:
    dtype = np.result_type(*(band.raster.dtype for band in bands))
    nodata = np.nan if dtype.kind == "f" else bands[0].raster.nodata
    if nodata is None or not np.can_cast(np.min_scalar_type(int(np.nan_to_num(nodata))), dtype):
        nodata = np.iinfo(dtype).max
    profile = {
        "dtype": dtype,
        "nodata": nodata,
        **georeferencing(stack.grid),
        **_LAYOUT,
        **_AS_BANDS,
    }
    any_clear = False
    with gdal_environment(), rasterio.MemoryFile() as memory:
        with memory.open("GTiff", *stack.shape[::-1], len(bands), **profile) as dataset:
            dataset.descriptions = [band.name for band in bands]
            dataset.scales, dataset.offsets = zip(*scaling, strict=True)
            for window in strips(stack.shape):
                part = stack.read(window)
                if part.valid is not None:
                    part.values[~part.valid] = nodata
                any_clear |= part.valid is None or bool(part.valid.any())
                dataset.write(part.values.transpose(2, 0, 1), window=gdal_window(window))
        return bytes(memory.read()) if any_clear else None
