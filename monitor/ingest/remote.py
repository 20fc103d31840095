"""A GeoTIFF on a server, read by byte ranges. GDAL gets bytes, and never an address."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import rasterio
import requests

from monitor.config.addresses import Address
from monitor.errors import FrameRejectedError
from monitor.images.formats import rejecting
from monitor.images.formats.gdal import Datasets, describe, gdal_environment
from monitor.images.formats.raster import Raster
from monitor.images.limits import MAX_SCENE_PIXELS, check_memory, check_shape
from monitor.ingest.hosts import Hosts, SourceError, bad_answer, failure

HEAD_BYTES = 1 << 15  # A cloud-optimised file has its directories here.
_NAME = "asset.tif"
_TIFF = re.compile(rb"II[*+]\0|MM\0[*+]")


@contextmanager
def remote_raster(hosts: Hosts, href: str) -> Iterator[Raster]:
    """A server's fault is raised as itself on leaving, whatever GDAL made of it."""
    asset = _Asset(hosts, hosts.over_http(href))
    if not _TIFF.match(asset.head):
        raise FrameRejectedError("one of its assets is not a GeoTIFF")

    def opener(name: str, mode: str = "rb") -> io.BufferedReader:
        if name != _NAME:
            raise FileNotFoundError(name)
        return io.BufferedReader(_File(asset))

    try:
        with gdal_environment():
            with rejecting():
                dataset = rasterio.open(_NAME, driver="GTiff", opener=opener)
            with dataset:
                check_shape(dataset.shape, dataset.count, MAX_SCENE_PIXELS)
                check_memory(dataset.block_shapes[0], 8 * dataset.count)
                with rejecting():
                    raster = describe(_Opened(dataset))
                yield raster
    finally:
        if asset.error:
            raise asset.error


class _Opened(Datasets):
    """One handle, for the one thread that opened it."""

    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset

    @contextmanager
    def borrow(self, prefix: str = "") -> Iterator[Any]:
        yield self._dataset


class _Asset:
    def __init__(self, hosts: Hosts, url: str) -> None:
        self._hosts, self._url = hosts, url
        self._version: tuple[int, str | None] | None = None
        self.error: Exception | None = None
        self.size = 0
        self.head = self._fetch(0, HEAD_BYTES)

    def read(self, start: int, length: int) -> bytes:
        if start < len(self.head):
            return self.head[start : start + length]
        if start < self.size and not self.error:
            try:
                return self._fetch(start, length)
            except Exception as error:  # It cannot pass through GDAL, which gets a short read.
                self.error = error
        return b""

    def _fetch(self, start: int, length: int) -> bytes:
        headers = {"Range": f"bytes={start}-{start + length - 1}", "Accept-Encoding": "identity"}
        host = Address(self._url)
        try:
            with self._hosts.get(self._url, headers=headers, stream=True) as response:
                if response.status_code in (404, 410, 416):
                    raise FrameRejectedError(f"an asset is missing: {bad_answer(response)}")
                if not response.ok:
                    raise bad_answer(response)
                given = response.headers.get("Content-Range", "")
                if not (found := re.fullmatch(rf"bytes {start}-\d+/(\d+)", given)):
                    raise SourceError(f"{host} does not serve parts of a file (HTTP ranges)")
                version = int(found[1]), response.headers.get("ETag")
                if self._version not in (None, version):
                    raise SourceError(f"a file at {host} changed while it was read")
                self._version, self.size = version, version[0]
                wanted, data = min(length, self.size - start), bytearray()
                for chunk in response.iter_content(1 << 16):
                    data += chunk
                    if len(data) > wanted:
                        break
        except requests.RequestException as error:
            raise failure(self._url, error) from None
        if len(data) != wanted:
            raise SourceError(f"{host} gave another part of a file than was asked for")
        return bytes(data)


class _File(io.RawIOBase):
    def __init__(self, asset: _Asset) -> None:
        self._asset, self._position = asset, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._asset.size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = self._asset.read(self._position, len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
