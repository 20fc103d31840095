"""NumPy and NIfTI arrays. Axes keep their order: the first of three is the depth."""

import gzip
import io
import math
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from monitor.errors import FrameRejectedError
from monitor.images.formats.raster import Raster, cut_short, in_memory, not_real_numbers
from monitor.images.limits import check_memory, check_shape, too_large
from srpm.arrays import Array

_MOST_COLOUR_CHANNELS = 4
_MAX_NIFTI_HEADER_BYTES = 2**26


def read_npy(data: bytes) -> Raster:
    file = io.BytesIO(data)
    if np.lib.format.read_magic(file) == (1, 0):
        shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(file)
    else:
        shape, fortran_order, dtype = np.lib.format.read_array_header_2_0(file)
    has_channels = len(shape) == 4 or (len(shape) == 3 and shape[-1] <= _MOST_COLOUR_CHANNELS)
    shape = shape if has_channels else (*shape, 1)
    _check(shape, dtype)
    return _raster(_view(data, file.tell(), shape, dtype, "F" if fortran_order else "C"))


def read_nifti(data: bytes) -> Raster:
    try:
        import nibabel.nifti1
        import nibabel.nifti2
    except ImportError as error:
        raise FrameRejectedError("NIfTI needs: pip install '.[nifti]'") from error

    file = gzip.open(io.BytesIO(data)) if data.startswith(b"\x1f\x8b") else io.BytesIO(data)  # noqa: SIM115
    start = file.read(540)
    header: Any
    if start[344:348] == b"n+1\0":
        header = nibabel.nifti1.Nifti1Header(start[:348], check=False)
    elif start[4:8] == b"n+2\0":
        header = nibabel.nifti2.Nifti2Header(start, check=False)
    else:
        raise FrameRejectedError("a gzip file that does not hold a NIfTI image")
    lengths, dtype = header.get_data_shape(), header.get_data_dtype()
    colours = len(dtype.names or ())
    shape = (*lengths[:3], colours or math.prod(lengths[3:]))
    dtype = dtype[0] if colours else dtype
    if colours and math.prod(lengths[3:]) > 1:
        raise FrameRejectedError("a NIfTI series of colour volumes is not one frame")
    _check(shape, dtype)
    offset = max(header.get_data_offset(), header.single_vox_offset)
    if offset > _MAX_NIFTI_HEADER_BYTES:
        raise too_large(f"a NIfTI header of {offset:,} bytes")
    file.seek(offset)
    content = file.read(math.prod(shape) * dtype.itemsize)
    file.read(1)  # Reaching the end makes gzip verify its checksum.
    if colours:
        samples = np.moveaxis(_view(content, 0, (colours, *shape[:-1]), dtype, "F"), 0, -1)
    else:
        samples = _view(content, 0, shape, dtype, "F")
    raster = _raster(samples[:, :, 0] if samples.shape[2:-1] == (1,) else samples)
    slope, intercept = header.get_slope_inter()
    if slope is None or colours:
        return raster
    return replace(raster, scales=(slope,) * raster.bands, offsets=(intercept,) * raster.bands)


def _check(shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    if dtype.kind not in "buif" or dtype.itemsize > 8:
        raise not_real_numbers(dtype)
    if len(shape) not in (3, 4):
        raise FrameRejectedError("an image has 2 or 3 axes, and one more for its channels")
    check_shape(shape[:-1], shape[-1])
    check_memory(shape, dtype.itemsize)


def _view(
    data: bytes, offset: int, shape: tuple[int, ...], dtype: np.dtype[Any], order: Literal["C", "F"]
) -> Array:
    if len(data) < offset + math.prod(shape) * dtype.itemsize:
        raise cut_short()
    return np.frombuffer(data, dtype, math.prod(shape), offset).reshape(shape, order=order)


def _raster(samples: Array) -> Raster:
    if samples.ndim == 4 and len(samples) == 1:
        samples = samples[0]
    if samples.dtype.kind == "b":
        return replace(in_memory(samples.astype(np.uint8, order="C")), bits=1)
    dtype = samples.dtype.newbyteorder("=")
    return in_memory(samples.astype(np.float32 if dtype == np.float16 else dtype, order="C"))
