"""JPEG, decoded by libjpeg-turbo straight into the array that is returned."""

from dataclasses import replace

import simplejpeg

from monitor.errors import FrameRejectedError
from monitor.images.formats import jpeg_damage
from monitor.images.formats.jpeg_segments import Header, read_header
from monitor.images.formats.raster import Raster, cut_short, in_memory
from monitor.images.formats.tags import exif_orientation
from monitor.images.limits import check_picture
from srpm.arrays import Array

_COLOUR_SPACES = {1: "GRAY", 3: "RGB", 4: "CMYK"}
_MAX_REPAIRS = 4


def read_jpeg(data: bytes) -> Raster:
    header = read_header(data)
    check_picture((header.height, header.width), len(header.sampling), header.bits)
    jpeg_damage.check_scans(data, header)
    try:
        samples = _decode(data, header)
    except ValueError:
        samples = _decode_untidy(jpeg_damage.tidy_header(data, header))
    orientation = exif_orientation(header.exif)
    if samples.shape[-1] == 4:  # JPEG stores inks inverted.
        return replace(in_memory(~samples, orientation), cmyk=True)
    return in_memory(samples, orientation)


def _decode(data: bytes, header: Header, strict: bool = True) -> Array:
    colour_space = _COLOUR_SPACES.get(len(header.sampling), "RGB")
    samples: Array = simplejpeg.decode_jpeg(data, colour_space, strict=strict)
    return samples


def _decode_untidy(data: bytes) -> Array:
    header = read_header(data)
    if data.find(jpeg_damage.END_OF_IMAGE, header.scan_start) < 0:
        raise cut_short()
    for _ in range(_MAX_REPAIRS):
        try:
            return _decode(data, header)
        except ValueError as error:
            warning = str(error)
        if header.bits == 12 or "subsampling" in warning:
            from monitor.images.formats.gdal import decode_with_gdal

            return decode_with_gdal(data, "JPEG")  # simplejpeg takes neither.
        repaired = jpeg_damage.without_stray_end(data, header, warning)
        if repaired is None:
            break
        data = repaired
    if jpeg_damage.only_pads_restarts(data, header, warning):
        return _decode(data, header, strict=False)
    raise FrameRejectedError(f"damaged JPEG: {warning.removeprefix('Corrupt JPEG data: ')}")
