"""Which bands of a frame's files are read, by number or by name."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePath

from monitor.errors import FrameRejectedError
from monitor.images.channels import count_channels, is_scaled, overridden
from monitor.images.formats import open_raster, rejecting
from monitor.images.formats.raster import Raster
from monitor.images.names import product_at
from monitor.images.products import SAFE_METADATA, Product
from monitor.images.settings import ReadSettings
from monitor.images.spectral import DEFAULT_BANDS, common_name, snow_bands
from monitor.images.stack import Band, CloudMask

File = tuple[str, bytes | Path]  # Name and content.


@dataclass(frozen=True)
class Selection:
    bands: list[Band]
    chosen: int  # The first so many make the image. The rest are for the snow test alone.
    snow: list[int]  # The places in `bands` of what `is_snow` takes, if it can be done.
    mask: CloudMask | None
    is_scaled: bool


def select_bands(files: Sequence[File], settings: ReadSettings, stack: ExitStack) -> Selection:
    mask: CloudMask | None
    if product := product_at(f"/{files[0][0]}", settings):
        every, mask = _of_product(product, files, settings, stack)
        chosen = [_find(every, name, settings) for name in settings.wanted or DEFAULT_BANDS]
    else:
        every, mask = _of_files(files, settings, stack)
        numbers = [n for n in range(1, len(every) + 1) if n != settings.cloud_band]
        chosen = [_find(every, key, settings) for key in settings.wanted or numbers]
    if not chosen:
        raise FrameRejectedError("the image has no band but its cloud band", "wrong_shape")
    scaled = settings.scale is not None or all(is_scaled(every[i].raster) for i in chosen)
    # Without a scale, nothing says how bright a value is.
    names = snow_bands([band.name for band in every]) if scaled else ()
    tested = [_find(every, name, settings) for name in names]
    read = [*chosen, *(place for place in tested if place not in chosen)]
    snow = [read.index(place) for place in tested]
    return Selection([every[place] for place in read], len(chosen), snow, mask, scaled)


def _find(every: list[Band], key: int | str, settings: ReadSettings) -> int:
    if isinstance(key, int):
        if key > len(every):
            reason = f"band {key} is asked for, but the image has {len(every)}"
            raise FrameRejectedError(reason, "wrong_shape")
        return key - 1
    names = [band.name for band in every]
    if key not in names:
        known = ", ".join(filter(None, names))[:200]
        have = f"its bands are called {known}" if known else "its bands have no names"
        remedy = "Name them in order with band_names, such as blue,green,red,nir,swir1"
        raise FrameRejectedError(f"{_lacking(key, settings)} {have}. {remedy}", "wrong_shape")
    return names.index(key)


def _lacking(name: str, settings: ReadSettings) -> str:
    return (
        f"band {name} is {f'needed for {settings.index}' if settings.index else 'asked for'}, but"
    )


def _of_product(
    product: Product, files: Sequence[File], settings: ReadSettings, stack: ExitStack
) -> tuple[list[Band], CloudMask]:
    contents = {PurePath(name).name: content for name, content in files}

    def opened(path: str) -> Raster:
        if (name := PurePath(path).name) not in contents:
            raise FrameRejectedError(f"{name} is missing")
        return _open_companion((name, contents[name]), stack)

    metadata = contents.get(SAFE_METADATA, b"")
    with rejecting():
        metadata = metadata if isinstance(metadata, bytes) else metadata.read_bytes()
    bands = []
    for name in settings.product_bands:
        if name not in product.bands:
            have = f"{product.title} has these, by name: {', '.join(product.bands)}"
            raise FrameRejectedError(f"{_lacking(name, settings)} {have}", "wrong_shape")
        scale, offset = product.scaling(name, metadata)
        if offset is None and settings.offset is None:
            raise FrameRejectedError(
                f"its offset is not known: it has no {SAFE_METADATA}, and no processing baseline "
                "such as N0500 in its folder's name. Put either back, or set offset"
            )
        raster = opened(product.bands[name])
        raster = replace(raster, nodata=product.nodata, scales=(scale,), offsets=(offset or 0,))
        bands.append(Band(overridden(raster, settings), 0, name))
    return bands, CloudMask(opened(product.mask), 0, product.cloud_kind)


def _of_files(
    files: Sequence[File], settings: ReadSettings, stack: ExitStack
) -> tuple[list[Band], CloudMask | None]:
    if len(files) != max(len(settings.band_files), 1) + bool(settings.cloud_mask):
        raise ValueError("the frame was loaded with other settings")
    with rejecting():
        rasters = [open_raster(files[0][1], stack)]
    rasters += (_open_companion(file, stack) for file in files[1:])
    mask = CloudMask(rasters.pop(), None, settings.cloud_kind) if settings.cloud_mask else None
    rasters = [overridden(raster, settings) for raster in rasters]
    numbers = [key for key in settings.wanted or () if isinstance(key, int)]
    names: list[str | None] = [*settings.band_names]
    is_by_name = len(numbers) < len(settings.wanted or ())
    if not names and (is_by_name or settings.scale or any(map(is_scaled, rasters))):
        for (_, content), raster in zip(files, rasters, strict=False):
            names += _descriptions(content, raster, stack)
    named = [number for number, name in enumerate(names, 1) if name and name != "alpha"]
    highest = max((*numbers, *named, settings.cloud_band or 0))
    if len(rasters) == 1 and rasters[0].alpha is not None and highest > rasters[0].alpha:
        # GDAL labels the fourth of four 8-bit bands as alpha, though it is often near infrared.
        rasters = [replace(rasters[0], alpha=None)]
    places = [(raster, i) for raster in rasters for i in range(count_channels(raster))]
    if len(settings.band_names) > len(places):
        reason = f"band_names has {len(names)} names, but the image has {len(places)} bands"
        raise FrameRejectedError(reason, "wrong_shape")
    names += [None] * len(places)
    every = [Band(*place, name) for place, name in zip(places, names, strict=False)]
    if settings.cloud_band:
        mask = CloudMask(*places[_find(every, settings.cloud_band, settings)], settings.cloud_kind)
    return every, mask


def _open_companion(file: File, stack: ExitStack) -> Raster:
    try:
        with rejecting():
            return open_raster(file[1], stack)
    except FrameRejectedError as error:
        raise FrameRejectedError(f"{file[0]}: {error}", error.kind) from error


def _descriptions(content: bytes | Path, raster: Raster, stack: ExitStack) -> list[str | None]:
    """The names that a TIFF gives its bands."""
    from monitor.images.formats.gdal import Datasets

    with suppress(OSError), Datasets(content, "GTiff", stack).once("") as dataset:
        return [text and common_name(text) for text in dataset.descriptions]
    return [None] * count_channels(raster)
