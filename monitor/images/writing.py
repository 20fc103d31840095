"""Writes pictures and arrays. A file appears under its name only once it is complete."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import PIL.Image

from monitor.errors import UserError
from monitor.images.image import Grid
from srpm.arrays import Array

_PILLOW: dict[str, dict[str, Any]] = {
    ".png": {"format": "PNG"},
    ".bmp": {"format": "BMP"},
    ".webp": {"format": "WEBP", "lossless": True},
    **{suffix: {"format": "JPEG", "quality": 95, "subsampling": 0} for suffix in (".jpg", ".jpeg")},
    **{suffix: {"format": "PPM"} for suffix in (".pgm", ".ppm", ".pnm")},
}
_TIFF = (".tif", ".tiff")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A hidden file that takes the place of `path` if the block succeeds."""
    draft = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        try:
            with draft.open("x+b") as file:
                yield file
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        reason = error.strerror or error.__cause__ or error  # rasterio puts GDAL's in the cause.
        raise UserError(f"cannot write {path}: {reason}") from error


def write_map_png(path: Path, probability: Array) -> None:
    """255 × probability, and 0 where it is not known. A volume's slices go one below another."""
    levels = probability if probability.dtype == np.uint8 else to_bytes(probability)
    picture = PIL.Image.fromarray(levels.reshape(-1, levels.shape[-1]))
    with replacing(path) as file:
        picture.save(file, "PNG", compress_level=3)


def write_image(path: Path, values: Array, grid: Grid | None = None) -> None:
    """Write (height, width) values, or ones shaped as `Image.values`, in the format of the suffix.

    TIFF and .npy keep any values, and TIFF the grid. In the other formats floats run from 0 to 1
    and become 8 bits.
    """
    suffix = path.suffix.lower()
    values = np.atleast_3d(values)
    if suffix not in (*_PILLOW, *_TIFF, ".npy"):
        known = ", ".join((*_PILLOW, *_TIFF, ".npy"))
        raise UserError(f"cannot write {path}: the name must end in one of {known}")
    with replacing(path) as file:
        if suffix == ".npy":
            np.save(file, _unambiguous(values), allow_pickle=False)
        elif values.ndim == 4 and suffix in _TIFF and _fits_pages(values):
            first, *rest = (PIL.Image.fromarray(_squeezed(page)) for page in values)
            first.save(file, "TIFF", save_all=True, append_images=rest)
        elif values.ndim == 4:
            raise UserError(f"cannot write {path}: this volume needs .npy")
        elif suffix in _TIFF:
            file.write(_with_gdal(values, "GTiff", grid, compress="deflate", alpha="unspecified"))
        elif suffix == ".png" and values.dtype == np.uint16 and values.shape[-1] == 3:
            file.write(_with_gdal(values, "PNG", None))
        else:
            PIL.Image.fromarray(_picture(values, path)).save(file, **_PILLOW[suffix])


def georeferencing(grid: Grid | None) -> dict[str, Any]:
    from affine import Affine

    return {"crs": grid.crs, "transform": Affine(*grid.transform)} if grid else {}


def to_bytes(shares: Array) -> Array:
    scaled = np.nan_to_num(shares).clip(0, 1) * np.float32(255)
    return np.asarray(np.rint(scaled, out=scaled), np.uint8)


def _squeezed(values: Array) -> Array:
    return values[..., 0] if values.shape[-1] == 1 else values


def _unambiguous(values: Array) -> Array:
    """The fewest axes that read back as the same image."""
    if values.ndim == 3:
        return _squeezed(values) if values.shape[-1] <= 4 else values[None]
    return _squeezed(values) if values.shape[-2] > 4 else values


def _fits_pages(values: Array) -> bool:
    return (values.shape[-1], values.dtype.name) in (
        (3, "uint8"),
        *((1, name) for name in ("uint8", "uint16", "int32", "float32")),
    )


def _picture(values: Array, path: Path) -> Array:
    if values.dtype.kind in "fb":
        values = to_bytes(values)
    deep_grey = values.dtype == np.uint16 and values.shape[-1] == 1
    fits = values.dtype == np.uint8 or (deep_grey and path.suffix.lower() in (".png", ".pgm"))
    if not fits or values.shape[-1] not in (1, 3):
        content = f"{values.shape[-1]} channels of {values.dtype}"
        raise UserError(f"cannot write {path}: {content} need .tif or .npy")
    return _squeezed(values)


def _with_gdal(values: Array, driver: str, grid: Grid | None, **options: str) -> bytes:
    from rasterio import MemoryFile

    from monitor.images.formats.gdal import gdal_environment

    height, width, count = values.shape
    with gdal_environment(), MemoryFile() as memory:
        with memory.open(
            driver, width, height, count, dtype=values.dtype, **georeferencing(grid), **options
        ) as dataset:
            dataset.write(values.transpose(2, 0, 1))
        return bytes(memory.read())
