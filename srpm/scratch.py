"""A raster in a temporary file, so that memory does not grow with its area."""

import tempfile
import threading
import weakref

import numpy as np
from numpy.typing import DTypeLike

from srpm.arrays import Array, Window
from srpm.tiling import window_shape

IN_MEMORY = 32 << 20  # A smaller one never reaches the disk.


class Scratch:
    """Of (rows, columns, channels). Any thread may write windows, and read what is written."""

    def __init__(self, columns: int, channels: int, dtype: DTypeLike) -> None:
        self._columns, self._channels, self._dtype = columns, channels, np.dtype(dtype)
        self._file = tempfile.SpooledTemporaryFile(IN_MEMORY)  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def __setitem__(self, window: Window, values: Array) -> None:
        lines = np.ascontiguousarray(values, self._dtype)
        with self._lock:
            for row, line in enumerate(lines, window[0].start):
                self._seek(row, window[1].start)
                self._file.write(line.view(np.uint8).data)

    def __getitem__(self, window: Window) -> Array:
        rows, columns = window_shape(window)
        lines = np.empty((rows, columns, self._channels), self._dtype)
        with self._lock:
            for row, line in enumerate(lines, window[0].start):
                self._seek(row, window[1].start)
                self._file.readinto(line.view(np.uint8))
        return lines

    def _seek(self, row: int, column: int) -> None:
        self._file.seek((row * self._columns + column) * self._channels * self._dtype.itemsize)
