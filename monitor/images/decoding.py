"""From a frame's bytes to its image."""

import io
from datetime import datetime
from pathlib import Path

import numpy as np

from monitor.errors import FrameRejectedError
from monitor.images.image import Image
from monitor.images.names import time_from_name
from monitor.images.settings import DEFAULT_READING, ReadSettings
from monitor.images.source import Source, load, unreadable


def decode(source: Source, settings: ReadSettings = DEFAULT_READING) -> Image:
    import PIL.Image

    try:
        if source.data[:2] in (b"II", b"MM"):
            import rasterio

            with rasterio.MemoryFile(source.data) as file, file.open(driver="GTiff") as dataset:
                values = np.moveaxis(dataset.read(), 0, -1)
        else:
            picture = PIL.Image.open(io.BytesIO(source.data))
            values = np.atleast_3d(picture.convert("RGB") if picture.mode == "P" else picture)
    except Exception as error:
        raise FrameRejectedError(str(error)) from error
    valid = np.isfinite(values).all(-1) if values.dtype.kind == "f" else None
    valid = None if valid is None or valid.all() else valid
    return Image(np.array(values, order="C"), valid, None, acquisition_time(source, settings))


def acquisition_time(source: Source, settings: ReadSettings = DEFAULT_READING) -> datetime | None:
    return time_from_name(source.name, settings)


def read_image(path: Path, settings: ReadSettings = DEFAULT_READING) -> Image:
    try:
        return decode(load(Path(path), settings), settings)
    except OSError as error:
        raise unreadable(error, Path(path)) from error
