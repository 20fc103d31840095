import io

import numpy as np
import PIL.Image
import pytest
import rasterio
from affine import Affine

from monitor.errors import FrameRejectedError
from monitor.images import ReadSettings, Source, decode

UTM = {"crs": "EPSG:32633", "transform": Affine(10, 0, 500_000, 0, -10, 5_000_000)}


def pytest_collection_modifyitems(items):
    quiet = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
    for item in items:
        if item.path.parent.name == "images":
            item.add_marker(quiet)


@pytest.fixture
def photo():
    """A smooth colour picture with grain, 96 × 131."""
    rows, columns = np.mgrid[:96, :131]
    waves = [np.sin(rows / 9 + shift) * np.cos(columns / 13 - shift) for shift in range(3)]
    grain = np.random.default_rng(0).normal(0, 6, (96, 131, 3))
    return (128 + 90 * np.dstack(waves) + grain).clip(0, 255).astype(np.uint8)


@pytest.fixture
def by_pillow():
    def encode(picture, kind, **options):
        if isinstance(picture, np.ndarray):
            picture = PIL.Image.fromarray(picture)
        file = io.BytesIO()
        picture.save(file, kind, **options)
        return file.getvalue()

    return encode


@pytest.fixture
def by_gdal():
    """Encode (height, width[, bands]) values. `prepare` is given the open dataset."""

    def encode(values, driver="GTiff", prepare=None, georeferenced=False, **options):
        height, width, count = np.atleast_3d(values).shape
        options = {**UTM, **options} if georeferenced else options
        if driver == "JP2OpenJPEG":
            options = {"quality": 100, "reversible": True, **options}
        with rasterio.MemoryFile(ext=".jp2" if driver == "JP2OpenJPEG" else ".tif") as memory:
            with memory.open(driver, width, height, count, dtype=values.dtype, **options) as file:
                file.write(np.atleast_3d(values).transpose(2, 0, 1))
                if prepare:
                    prepare(file)
            return memory.read()

    return encode


@pytest.fixture
def save_scene(tmp_path, by_gdal):
    def save(name, values, **options):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(by_gdal(values, georeferenced=True, **options))
        return path

    return save


@pytest.fixture
def decoded():
    return lambda data, **settings: decode(Source("frame", data, ""), ReadSettings(**settings))


@pytest.fixture
def refusal(decoded):
    def refuse(data, **settings):
        with pytest.raises(FrameRejectedError) as caught:
            decoded(data, **settings)
        return caught.value

    return refuse
