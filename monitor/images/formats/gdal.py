"""GDAL, held to one driver and one file, and made to report damage."""

import os
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from threading import Lock
from typing import Any, BinaryIO

import numpy as np
import rasterio
from rasterio.enums import ColorInterp, MaskFlags

from monitor.errors import FrameRejectedError
from monitor.images.formats.raster import Raster, not_real_numbers
from monitor.images.image import Grid
from monitor.images.limits import MAX_SCENE_PIXELS, check_memory, check_shape, too_large
from srpm.arrays import Array, Bools, Window
from srpm.tiling import window_shape

_OPTIONS = {
    # No sidecars: .aux.xml, .msk, .ovr and world files can each name further files.
    "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR",
    "GDAL_PAM_ENABLED": "NO",
    "GDAL_GEOREF_SOURCES": "INTERNAL",
    # With more threads, a cut JPEG 2000 gives garbage and no error.
    "GDAL_NUM_THREADS": "1",
    "GDAL_ERROR_ON_LIBJPEG_WARNING": "TRUE",
}
_MAX_TILE_PADDING = 4096**2
# A coordinate system can name a datum grid or a list of definitions for PROJ to open.
_NAMES_A_FILE = re.compile(r'PARAMETERFILE|(?:grids=|_GRIDS",")(?!@null[\s"])|\b(?:init|file)=')

warnings.filterwarnings("ignore", category=rasterio.errors.NotGeoreferencedWarning)
if "GDAL_CACHEMAX" not in os.environ:  # The default is a twentieth of the machine's memory.
    rasterio.env.set_gdal_config("GDAL_CACHEMAX", 256 * 2**20)


def gdal_environment() -> Any:
    return rasterio.Env(**_OPTIONS)


def gdal_name(file: BinaryIO) -> str:
    """A name for an open file that is never taken for a URL, and is always valid UTF-8."""
    descriptor = f"/dev/fd/{file.fileno()}"
    return descriptor if Path(descriptor).exists() else str(Path(file.name).absolute())


class Datasets:
    """Handles on one file. A handle serves one thread at a time, so each reader borrows its own."""

    def __init__(self, content: bytes | Path, driver: str, stack: ExitStack) -> None:
        self._driver = driver
        self._stack = stack
        self._lock = Lock()
        self._idle: list[tuple[str, Any]] = []
        self._place: str | Path
        if isinstance(content, bytes):
            memory = rasterio.MemoryFile(content)
            stack.callback(memory.close)
            self._place = str(memory.name)
        else:
            self._place = content

    @contextmanager
    def borrow(self, prefix: str = "") -> Iterator[Any]:
        """Lend a handle that is kept for later reads."""
        with gdal_environment():
            with self._lock:
                found = next((pair for pair in self._idle if pair[0] == prefix), None)
                if found:
                    self._idle.remove(found)
                else:
                    found = prefix, self._open(prefix, self._stack)
            yield found[1]
            with self._lock:  # Not after a failure: GDAL may then serve the bad block as good.
                self._idle.append(found)

    @contextmanager
    def once(self, prefix: str) -> Iterator[Any]:
        with gdal_environment(), ExitStack() as stack:
            yield self._open(prefix, stack)

    def _open(self, prefix: str, stack: ExitStack) -> Any:
        name = self._place
        if isinstance(name, Path):
            name = gdal_name(stack.enter_context(name.open("rb")))
        dataset = rasterio.open(prefix + name, driver=self._driver)
        stack.callback(dataset.close)
        _check(dataset)
        return dataset


def open_with_gdal(content: bytes | Path, driver: str, stack: ExitStack) -> Raster:
    return describe(Datasets(content, driver, stack))


def decode_with_gdal(data: bytes, driver: str) -> Array:
    with ExitStack() as stack:
        raster = open_with_gdal(data, driver, stack)
        return raster.read(raster.whole, range(raster.bands))


def describe(datasets: Datasets, prefix: str = "") -> Raster:
    def read(window: Window, bands: Sequence[int]) -> Array:
        with datasets.borrow(prefix) as dataset:
            samples = np.empty((*window_shape(window), len(bands)), dataset.dtypes[0])
            read_into(samples, dataset, window, bands)
        return samples

    def read_mask(window: Window) -> Bools:
        with datasets.borrow(prefix) as dataset:
            return np.asarray(dataset.read_masks(1, window=gdal_window(window)) > 0)

    with datasets.borrow(prefix) as dataset:
        meanings = dataset.colorinterp
        has_mask = dataset.mask_flag_enums[0] == [MaskFlags.per_dataset]
        has_alpha = ColorInterp.alpha in meanings[1:]
        return Raster(
            shape=dataset.shape,
            bands=dataset.count,
            dtype=np.dtype(dataset.dtypes[0]),
            read=read,
            read_mask=read_mask if has_mask else None,
            bits=int(dataset.tags(1, "IMAGE_STRUCTURE").get("NBITS", 0)) or None,
            alpha=meanings.index(ColorInterp.alpha, 1) if has_alpha else None,
            palette=_palette(dataset) if meanings[0] == ColorInterp.palette else None,
            nodata=dataset.nodata,
            scales=dataset.scales,
            offsets=dataset.offsets,
            grid=_grid(dataset),
        )


def read_into(samples: Array, dataset: Any, window: Window, bands: Sequence[int]) -> None:
    """GDAL follows the strides, so bands land interleaved without a second copy."""
    indexes = [band + 1 for band in bands]
    dataset.read(indexes, out=samples.transpose(2, 0, 1), window=gdal_window(window))


def gdal_window(window: Window) -> Any:
    return rasterio.windows.Window.from_slices(*window)


def _check(dataset: Any) -> None:
    check_shape(dataset.shape, dataset.count, MAX_SCENE_PIXELS)
    if dataset.dtypes[0].startswith("complex"):
        raise not_real_numbers(dataset.dtypes[0])
    rows, columns = dataset.block_shapes[0]
    if rows * columns > max(4 * dataset.height * dataset.width, _MAX_TILE_PADDING):
        raise too_large(f"tiles of {rows:,} × {columns:,} pixels, far larger than the image")
    check_memory((rows, columns), dataset.count * np.dtype(dataset.dtypes[0]).itemsize)


def _palette(dataset: Any) -> Array:
    return np.array(list(dataset.colormap(1).values()), np.uint8)


def _grid(dataset: Any) -> Grid | None:
    transform = dataset.transform
    if transform.is_identity or not dataset.crs:
        return None
    if transform.is_degenerate or not np.isfinite(transform[:6]).all():
        raise FrameRejectedError("its georeferencing gives pixels no size")
    crs = dataset.crs.to_wkt()
    if _NAMES_A_FILE.search(crs):
        raise FrameRejectedError("its coordinate system refers to another file")
    return Grid(crs, transform[:6], dataset.height, dataset.width)
