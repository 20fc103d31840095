"""Products, bands by name, indices and snow."""

from datetime import UTC, datetime
from functools import partial

import numpy as np
import pytest
from pydantic import ValidationError

from monitor.errors import FrameRejectedError
from monitor.images import ReadSettings, decode, list_frames, load, open_scene, read_image
from monitor.images.clouds import is_clear
from monitor.images.source import digest_of
from tests.products import CLOUD, FOREST, ground, hls, landsat, safe, write

PRODUCTS = {
    "safe": safe,
    "safe before the offset": partial(safe, baseline="0301", added=0),
    **{name: partial(landsat, satellite=name) for name in ("LT04", "LT05", "LE07", "LC08", "LC09")},
    **{sensor: partial(hls, sensor=sensor) for sensor in ("S30", "L30")},
}
METADATA = """<n1:Level-2A_User_Product xmlns:n1="https://example.org/psd"><n1:General_Info>
<BOA_QUANTIFICATION_VALUE unit="none">10000</BOA_QUANTIFICATION_VALUE>
<BOA_ADD_OFFSET_VALUES_LIST>{}</BOA_ADD_OFFSET_VALUES_LIST>
</n1:General_Info></n1:Level-2A_User_Product>"""


def read(folder, **settings):
    [frame] = list_frames(folder, ReadSettings(**settings))
    return read_image(frame, ReadSettings(**settings))


def assert_shows(image, *bands):
    assert image.values[image.valid] == pytest.approx(np.dstack(bands)[image.valid], abs=1e-4)


@pytest.mark.parametrize("make", PRODUCTS.values(), ids=PRODUCTS)
def test_every_product_is_one_frame_of_the_same_reflectances(make, tmp_path):
    make(tmp_path, bands := ground())
    image = read(tmp_path)
    assert_shows(image, bands["red"], bands["nir"], bands["swir1"])
    assert not image.valid[CLOUD].any() and np.count_nonzero(~image.valid) == 24
    assert image.calibrated
    day = datetime(2023, 7, 1, tzinfo=UTC)
    assert image.acquired in (day, day.replace(hour=9, minute=20, second=31))
    assert (image.acquired == day) == any(tmp_path.glob("L*"))
    assert_shows(read(tmp_path, bands=["SWIR22", "blue"]), bands["swir2"], bands["blue"])
    with open_scene(*list_frames(tmp_path)) as scene:
        assert scene.calibrated
        assert np.array_equal(scene.read(slice(7, 20), slice(3, 9)).values, image.values[7:20, 3:9])


def test_sentinels_offset_comes_from_its_metadata_before_its_name(tmp_path):
    top = safe(tmp_path, bands := ground(), baseline="0301", added=500)
    offsets = (f'<BOA_ADD_OFFSET band_id="{i}">-500</BOA_ADD_OFFSET>' for i in (3, 7, 11))
    (top / "MTD_MSIL2A.xml").write_text(METADATA.format("".join(offsets)))
    top = top.rename(tmp_path / "copy of 2020-01-01")
    assert_shows(image := read(top), bands["red"], bands["nir"], bands["swir1"])
    assert image.acquired.year == 2023
    (top / "MTD_MSIL2A.xml").write_text(METADATA[:50])
    with pytest.raises(FrameRejectedError, match=r"MTD_MSIL2A\.xml is damaged"):
        read(top)
    (top / "MTD_MSIL2A.xml").unlink()
    with pytest.raises(FrameRejectedError, match="offset is not known"):
        read(top)
    assert_shows(read(top, offset=-0.05), bands["red"], bands["nir"], bands["swir1"])


def test_metadata_that_agrees_with_the_name_makes_no_other_frame(tmp_path):
    [frame] = list_frames(top := safe(tmp_path, ground()))
    digests = [load(frame).digest]
    for added in -1000, -900:
        offsets = (f'<BOA_ADD_OFFSET band_id="{i}">{added}</BOA_ADD_OFFSET>' for i in range(13))
        (top / "MTD_MSIL2A.xml").write_text(METADATA.format("".join(offsets)))
        digests.append(load(frame).digest)
    assert digests[0] == digests[1] != digests[2]


def test_a_stored_zero_is_missing_and_not_a_reflectance(tmp_path):
    bands = ground()
    bands["swir1"][20:22, 20:22] = -0.1
    assert not read(safe(tmp_path, bands)).valid[20:22, 20:22].any()


def test_what_a_product_lacks_is_named(tmp_path):
    landsat(tmp_path, ground())
    for bands in ["rededge1"], [4]:
        with pytest.raises(FrameRejectedError, match="Landsat 8 has these, by name: coastal, blue"):
            read(tmp_path, bands=bands)
    next(tmp_path.glob("*_B5.TIF")).unlink()
    with pytest.raises(FrameRejectedError, match=r"No such file.*_SR_B5\.TIF"):
        read(tmp_path)
    next(tmp_path.glob("*_B4.TIF")).unlink()
    assert [frame.name[-9:] for frame in list_frames(tmp_path)] == ["SR_B4.TIF"]


def test_patterns_and_a_users_own_files_are_read_as_before(tmp_path):
    landsat(tmp_path, ground())
    settings = ReadSettings(band_files=["{scene}_SR_B4.TIF", "{scene}_SR_B2.TIF"])
    [frame] = list_frames(tmp_path, settings)
    files = (next(tmp_path.glob(f"*_B{number}.TIF")).read_bytes() for number in (4, 2))
    source = load(frame, settings)
    assert source.digest == digest_of(*files)
    image = decode(source, settings)
    assert image.values.dtype == np.uint16 and image.valid is None and not image.calibrated
    own = write(frame.with_name(frame.name.replace("SR_B4.TIF", "ndvi.tif")), np.ones((4, 4)))
    assert list_frames(tmp_path) == [frame, own]


def test_fmask_hides_all_but_water_and_aerosol():
    codes = np.array([0, 64, 96, 192, 65, 66, 68, 72, 80, 255], np.uint8)
    assert is_clear(codes, "fmask").tolist() == [True] * 4 + [False] * 6


def test_an_index_is_the_same_from_a_product_a_described_stack_and_a_named_one(tmp_path):
    bands = ground()
    stack = np.rint(np.array([*bands.values()]) * 1e4).astype(np.uint16)
    write(tmp_path / "described/a.tif", stack, names=[name.title() for name in bands])
    write(tmp_path / "plain/a.tif", stack)
    expected = (bands["nir"] - bands["swir2"]) / (bands["nir"] + bands["swir2"])
    for image in (
        read(safe(tmp_path, bands), index="nbr"),
        read(tmp_path / "described", index="nbr"),
        read(tmp_path / "plain", index="nbr", band_names=[*bands]),
    ):
        assert image.calibrated and image.values.shape == (48, 48, 1)
        assert image.values[4:, :, 0] == pytest.approx(expected[4:], abs=1e-3)
    with pytest.raises(FrameRejectedError, match=r"nir is needed for nbr.*no names.*band_names"):
        read(tmp_path / "plain", index="nbr")
    assert not read(tmp_path / "described").calibrated
    assert read(tmp_path / "plain", scale=1e-4).calibrated


def test_dark_water_has_an_index(tmp_path):
    write(tmp_path / "a.tif", np.float32([0.004, -0.005]).reshape(2, 1, 1), names=["green", "nir"])
    assert 0.9 < read(tmp_path, index="ndwi").values.item() <= 1


@pytest.mark.parametrize("settings", [{}, {"index": "ndvi"}, {"bands": ["green"]}])
def test_snow_that_the_mask_missed_is_hidden_and_water_is_not(settings, tmp_path):
    covers = {  # Green and red, near infrared, short-wave infrared, and whether it shows.
        "snow": (0.8, 0.7, 0.08, False),
        "snow among trees": (0.2, 0.3, 0.08, False),
        "lake": (0.04, 0.01, 0.003, True),
        "muddy flood": (0.18, 0.13, 0.02, True),
        "sand": (0.35, 0.45, 0.5, True),
    }
    bands = ground()
    for place, (visible, *rest, _) in enumerate(covers.values()):
        for name, value in zip(
            ("green", "red", "nir", "swir1"), (visible, visible, *rest), strict=True
        ):
            bands[name][10 + 2 * place : 12 + 2 * place] = value
    landsat(tmp_path / "product", bands)
    stack = np.rint(np.array([*bands.values()]) * 1e4).astype(np.uint16)
    write(tmp_path / "stack/a.tif", stack, names=[*FOREST], scale=1e-4)
    for folder in "product", "stack":
        valid = read(tmp_path / folder, **settings).valid
        assert valid[10:20:2, 9].tolist() == [cover[-1] for cover in covers.values()]
        assert valid[20:].all()


@pytest.mark.parametrize(
    "settings", [{"index": "ndvi", "bands": [1]}, {"bands": [0]}, {"band_names": ["a", "A"]}]
)
def test_settings_that_contradict_are_refused(settings):
    with pytest.raises(ValidationError):
        ReadSettings(**settings)
