"""Image files in and out. rasterio and nibabel are imported only when a file needs them."""

from monitor.images.decoding import acquisition_time, decode, read_image
from monitor.images.image import Grid, Image
from monitor.images.names import (
    companions,
    is_frame_name,
    list_frames,
    natural_key,
    time_from_name,
)
from monitor.images.settings import ReadSettings
from monitor.images.source import Source, StillChangingError, load

__all__ = [
    "Grid",
    "Image",
    "ReadSettings",
    "Source",
    "StillChangingError",
    "acquisition_time",
    "companions",
    "decode",
    "is_frame_name",
    "list_frames",
    "load",
    "natural_key",
    "read_image",
    "time_from_name",
]
