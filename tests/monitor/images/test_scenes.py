"""Bands, nodata, clouds and windows."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from affine import Affine
from numpy.testing import assert_allclose, assert_array_equal

from monitor.errors import FrameRejectedError
from monitor.images import ReadSettings, StillChangingError, open_scene, read_image

COARSE = Affine(20, 0, 500_000, 0, -20, 5_000_000)


@pytest.fixture
def bands():
    return np.random.default_rng(0).integers(1, 10_000, (40, 60, 6), np.uint16)


def doubled(values):
    return values.repeat(2, axis=0).repeat(2, axis=1)


def test_choice_of_bands(bands, by_gdal, decoded, refusal):
    assert_array_equal(decoded(by_gdal(bands), bands=(4, 1)).values, bands[..., [3, 0]])
    assert refusal(by_gdal(bands), bands=(7,)).kind == "wrong_shape"


def test_a_fourth_band_labelled_alpha_can_be_asked_for(bands, by_gdal, decoded):
    values = bands[..., :4].astype(np.uint8)
    assert decoded(by_gdal(values)).values.shape[-1] == 3
    assert_array_equal(decoded(by_gdal(values), bands=(1, 2, 3, 4)).values, values)


def test_nodata(bands, by_gdal, decoded):
    bands[3, 4, 5] = 0
    declared = by_gdal(bands, nodata=0)
    for image in (decoded(declared), decoded(by_gdal(bands), nodata=0)):
        assert np.argwhere(~image.valid).tolist() == [[3, 4]]
    for settings in ({"nodata": "none"}, {"nodata": -9999}, {"nodata": 0.5}, {"bands": (1, 2)}):
        assert decoded(declared, **settings).valid is None


def test_floats_that_are_not_numbers(by_gdal, decoded):
    values = np.array([[1, np.nan, np.inf, np.finfo(np.float32).min, 0.1]], np.float32)
    image = decoded(by_gdal(values), nodata=-3.40282e38)
    assert image.valid.tolist() == [[True, False, False, False, True]]
    assert not image.values[~image.valid].any()
    assert not decoded(by_gdal(values), nodata=0.1).valid[0, 4]


def test_scale_and_offset(bands, by_gdal, decoded):
    def declare(file):
        file.scales, file.offsets = [1, 2, 3, 4, 5, 6], [-1000] * 6

    bands[0, 0] = 0
    data = by_gdal(bands, prepare=declare, nodata=0)
    image = decoded(data, bands=(3,))
    assert image.values.dtype == np.float32
    assert not image.valid[0, 0]
    assert_allclose(image.values[1:, :, 0], bands[1:, :, 2] * 3.0 - 1000)
    image = decoded(data, scale=1e-4, offset=-0.1)
    assert_allclose(image.values[1:], bands[1:] * 1e-4 - 0.1, atol=1e-6)


@pytest.mark.parametrize(
    ("kind", "clear", "hidden"),
    [
        ("plain", [0], [1, 255]),
        ("scl", [2, 4, 5, 6, 7], [0, 1, 3, 8, 9, 10, 11]),
        ("qa_pixel", [21824, 21952], [1, 21762, 22280, 23888, 30048, 54596]),
        ("bqa", [2720, 2724, 2752], [1, 2800, 2976, 3744, 6816]),
    ],
)
def test_cloud_codes_in_a_band_or_a_file(kind, clear, hidden, save_scene):
    codes = np.array([clear + hidden], np.uint16)
    ground = np.full_like(codes, 7)
    save_scene("qa/a.tif", codes, nodata=0)
    for path, place in (
        (save_scene("both.tif", np.dstack([codes, ground])), {"cloud_band": 1}),
        (save_scene("frames/a.tif", ground), {"cloud_mask": "../qa/{scene}.tif"}),
    ):
        image = read_image(path, ReadSettings(cloud_kind=kind, scale=2, **place))
        assert image.valid[0].tolist() == [True] * len(clear) + [False] * len(hidden)
        assert image.values[image.valid].tolist() == [[14]] * len(clear)


def test_a_mask_without_georeferencing(tmp_path, bands, save_scene, by_pillow):
    path, reading = save_scene("a.tif", bands), ReadSettings(cloud_mask="{scene}.png")
    with pytest.raises(FrameRejectedError, match=r"No such file.*a\.png"):
        read_image(path, reading)
    cloud = bands[:20, :30, 0] > 5000
    for mask in (doubled(cloud), cloud):
        (tmp_path / "a.png").write_bytes(by_pillow(mask, "PNG"))
        assert_array_equal(read_image(path, reading).valid, ~doubled(cloud))
    (tmp_path / "a.png").write_bytes(by_pillow(cloud.T, "PNG"))
    with pytest.raises(FrameRejectedError, match="does not fit"):
        read_image(path, reading)
    (tmp_path / "a.png").write_bytes(by_pillow(cloud, "PNG")[:-30])
    with pytest.raises(FrameRejectedError, match=r"a\.png: the file is cut short"):
        read_image(path, reading)


@pytest.fixture
def band_files(bands, save_scene):
    classes = np.where(bands[:20, :30, 2] > 2000, 4, 9).astype(np.uint8)
    path = save_scene("x_B11.jp2", bands[:20, :30, 0], driver="JP2OpenJPEG", transform=COARSE)
    save_scene("x_B04.tif", bands[..., 1], tiled=True, blockxsize=16, blockysize=16)
    save_scene("x_SCL.tif", classes, transform=COARSE)
    patterns = {
        "band_files": ("{scene}_B11.jp2", "{scene}_B04.tif"),
        "cloud_mask": "{scene}_SCL.tif",
    }
    return path, ReadSettings(cloud_kind="scl", **patterns)


def test_band_files_land_on_the_finest_grid(bands, band_files):
    image = read_image(*band_files)
    assert image.grid.transform == (10, 0, 500_000, 0, -10, 5_000_000)
    assert_array_equal(image.values, np.dstack([doubled(bands[:20, :30, 0]), bands[..., 1]]))
    assert_array_equal(image.valid, doubled(bands[:20, :30, 2] > 2000))


def test_windows_from_several_threads_agree_with_the_whole(band_files):
    whole = read_image(*band_files)
    windows = [np.s_[i : i + 13, j : j + 17] for i in range(0, 40, 7) for j in range(0, 60, 9)]
    with open_scene(*band_files) as scene, ThreadPoolExecutor(4) as pool:
        assert (scene.shape, scene.grid) == (whole.values.shape, whole.grid)
        parts = list(pool.map(lambda window: scene.read(*window), windows))
    for window, part in zip(windows, parts, strict=True):
        assert_array_equal(part.values, whole.values[window])
        assert (whole.valid[window] == (True if part.valid is None else part.valid)).all()
        assert part.grid.transform[2] == 500_000 + 10 * window[1].start


@pytest.mark.parametrize("name", ["b\udcff.tif", "zip:a!b?c=d.tif", "GTIFF_DIR:1:a.tif"])
def test_any_name_can_be_opened(name, bands, save_scene):
    with open_scene(save_scene(name, bands)) as scene:
        assert_array_equal(scene.read().values, bands)


def test_a_scene_replaced_between_windows(bands, save_scene):
    with open_scene(save_scene("a.tif", bands)) as scene:
        scene.read(slice(0, 5))
        save_scene("a.tif", bands[:30])
        with pytest.raises(StillChangingError):
            scene.read(slice(35, 40))


@pytest.mark.parametrize("driver", ["GTiff", "JP2OpenJPEG"])
def test_a_cut_scene_is_refused_on_opening(driver, bands, save_scene):
    path = save_scene("a.tif", bands, driver=driver)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(FrameRejectedError, match="cut short"), open_scene(path):
        pass
