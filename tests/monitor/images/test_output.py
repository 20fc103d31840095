"""Maps, pictures and previews."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import PIL.Image
import pytest
import rasterio
from numpy.testing import assert_array_equal

from monitor.errors import UserError
from monitor.images import (
    Grid,
    Image,
    display_limits,
    preview,
    probability_writer,
    read_image,
    same_grid,
    write_image,
    write_map_png,
)

GRID = Grid("EPSG:32633", (10, 0, 500_000, 0, -10, 5_000_000), 300, 400)


@pytest.fixture
def probability():
    return np.random.default_rng(0).random((300, 400), np.float32)


@pytest.mark.parametrize(
    ("nodata", "written"), [(-9999, -9999), (None, np.nan), (0, np.nan), (-1.7e308, np.nan)]
)
def test_probability_geotiff(nodata, written, tmp_path, probability):
    valid = probability > 0.1
    with probability_writer(tmp_path / "map.tif", GRID, nodata) as writer:
        writer.write(slice(None), slice(None), np.where(valid, probability, np.nan))
    with rasterio.open(tmp_path / "map.tif") as file:
        assert (file.crs.to_epsg(), file.transform[:6]) == (32633, GRID.transform)
        assert_array_equal(file.nodata, written)
        assert_array_equal(file.read_masks(1) > 0, valid)
        assert_array_equal(file.read(1)[valid], probability[valid])


def test_windows_from_several_threads(tmp_path, probability):
    path = tmp_path / "b\udcff.tif"
    windows = [np.s_[i : i + 70, j : j + 90] for i in range(0, 280, 70) for j in range(0, 400, 90)]
    with probability_writer(path, GRID) as writer, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda window: writer.write(*window, probability[window]), windows))
        assert not path.exists()
    image = read_image(path)
    assert_array_equal(image.values[:280, :, 0], probability[:280])
    assert not image.valid[280:].any()


def test_a_failed_write_keeps_the_old_file(tmp_path, probability):
    path = tmp_path / "map.tif"
    path.write_bytes(b"old")
    with pytest.raises(ValueError, match="shape"), probability_writer(path, GRID) as writer:
        writer.write(slice(0, 5), slice(0, 5), probability)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"old"]
    with pytest.raises(UserError, match="No such file"):
        write_map_png(tmp_path / "missing" / "map.png", probability)


def test_map_png(tmp_path):
    write_map_png(tmp_path / "map.png", np.array([[0, 0.499, 0.501, 1, np.nan]]))
    assert np.array(PIL.Image.open(tmp_path / "map.png")).tolist() == [[0, 127, 128, 255, 0]]


@pytest.mark.parametrize(
    ("suffixes", "shape", "dtype"),
    [
        ((".png", ".BMP", ".webp", ".ppm", ".tif", ".npy"), (9, 8, 3), np.uint8),
        ((".png", ".pgm", ".tif"), (9, 8, 1), np.uint16),
        ((".png", ".tif"), (9, 8, 3), np.uint16),
        ((".tif", ".npy"), (9, 8, 4), np.uint8),
        ((".tif", ".npy"), (9, 8, 6), np.float64),
        ((".tif", ".npy"), (5, 9, 3, 1), np.float32),
    ],
)
def test_what_is_written_reads_back(suffixes, shape, dtype, tmp_path):
    values = (np.random.default_rng(0).random(shape) * 60_000).astype(int).astype(dtype)
    for suffix in suffixes:
        write_image(tmp_path / f"a{suffix}", values)
        assert_array_equal(read_image(tmp_path / f"a{suffix}").values, values, strict=True)


def test_write_image(tmp_path, probability):
    write_image(tmp_path / "a.tif", probability, GRID)
    assert same_grid(read_image(tmp_path / "a.tif").grid, GRID)
    write_image(tmp_path / "a.png", probability)
    assert_array_equal(read_image(tmp_path / "a.png").values[..., 0], np.rint(probability * 255))
    for name in ("a.gif", "a.jpg"):
        with pytest.raises(UserError, match=r"\.tif"):
            write_image(tmp_path / name, np.zeros((4, 4, 6)))


def test_preview_leaves_8_bits_alone(photo):
    assert_array_equal(preview(photo // 2), photo // 2)
    assert_array_equal(preview(photo[..., 0]), photo[..., [0, 0, 0]])


@pytest.mark.parametrize("channels", [1, 2, 3, 13])
@pytest.mark.parametrize("dtype", [np.int16, np.uint16, np.float32])
def test_preview_stretches_to_the_data(channels, dtype, probability):
    values = (1000 + 3000 * probability[..., None].repeat(channels, axis=-1)).astype(dtype)
    picture = preview(values)
    assert (picture.shape, picture.dtype) == ((300, 400, 3), np.uint8)
    assert abs(picture[..., 1] - 255 * probability).max() < 3
    assert preview(values // 2, display_limits(values)).max() < 100


def test_preview_of_what_is_not_valid(probability):
    valid = probability > 0.5
    holed = np.where(valid, probability, np.nan)
    assert display_limits(holed)[0] > 0.5
    assert_array_equal(preview(holed), preview(Image(probability[..., None], valid)))
    assert len(np.unique(preview(holed * np.nan).reshape(-1, 3), axis=0)) == 1


def test_preview_of_a_speck_in_a_volume():
    volume = np.zeros((5, 50, 50, 1))
    volume[2, 7, 8] = 0.01
    assert np.argwhere(preview(volume)[..., 0] == 255).tolist() == [[7, 8]]
