"""Image files in and out. rasterio, nibabel and numba are imported only when needed."""

from monitor.images.decoding import acquisition_time, decode, open_scene, open_source, read_image
from monitor.images.geotiff import ProbabilityWriter, probability_writer
from monitor.images.ground import hectares_at, pixel_hectares
from monitor.images.image import Grid, Image
from monitor.images.names import companions, is_frame_name, list_frames, natural_key, time_from_name
from monitor.images.previews import display_limits, preview
from monitor.images.regions import regions_geojson
from monitor.images.scene import Scene
from monitor.images.settings import ReadSettings
from monitor.images.source import Source, StillChangingError, load
from monitor.images.warp import same_grid
from monitor.images.writing import write_image, write_map_png

__all__ = [
    "Grid",
    "Image",
    "ProbabilityWriter",
    "ReadSettings",
    "Scene",
    "Source",
    "StillChangingError",
    "acquisition_time",
    "companions",
    "decode",
    "display_limits",
    "hectares_at",
    "is_frame_name",
    "list_frames",
    "load",
    "natural_key",
    "open_scene",
    "open_source",
    "pixel_hectares",
    "preview",
    "probability_writer",
    "read_image",
    "regions_geojson",
    "same_grid",
    "time_from_name",
    "write_image",
    "write_map_png",
]
