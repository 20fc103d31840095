import os
import pickle
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from monitor.errors import FrameRejectedError, UserError
from monitor.images import (
    ReadSettings,
    StillChangingError,
    companions,
    is_frame_name,
    list_frames,
    load,
    natural_key,
    read_image,
    source,
    time_from_name,
)

LANDSAT = ReadSettings(
    band_files=("{scene}_B4.TIF", "{scene}_B5.TIF"), cloud_mask="../qa/{scene}_BQA.TIF"
)
quick = settings(derandomize=True, deadline=None, max_examples=300)


@pytest.mark.parametrize(
    "name",
    ["a.JPG", "2024/01/a.tiff", "b\udcff.png", "x.nii.gz", "part.png", "./a.jp2", "a\nb.bmp"],
)
def test_frames(name):
    assert is_frame_name(name)


@pytest.mark.parametrize(
    "name",
    [
        *(".a.jpg", "._a.jpg", "d/.sync/a.jpg", "@eaDir/a.jpg/thumb.jpg", "Thumbs.db", "~a.png"),
        *("a.jpg.part", "a.tmp.jpg", "a.jpg~", "a.tif.aux.xml", "a.tif.ovr", "a.json", "a.gz"),
    ],
)
def test_not_frames(name):
    assert not is_frame_name(name)


@pytest.mark.parametrize(
    ("reading", "frame", "others"),
    [
        (LANDSAT, "frames/x_B4.TIF", ["frames/x_B5.TIF", "frames/../qa/x_BQA.TIF"]),
        (ReadSettings(cloud_mask="{scene}_cloud.tif"), "a.b.tif", ["a.b_cloud.tif"]),
        (ReadSettings(cloud_mask="masks/{scene}.tif"), "a.tif", ["masks/a.tif"]),
        (ReadSettings(band_files=("B04.jp2", "B08.jp2")), "day/B04.jp2", ["day/B08.jp2"]),
        (ReadSettings(band_files=("{scene}.tif", "{scene}_nir.tif")), "a.tif", ["a_nir.tif"]),
    ],
)
def test_companions_are_not_frames(reading, frame, others):
    assert is_frame_name(frame, reading)
    assert companions(Path(frame), reading) == list(map(Path, others))
    assert not any(is_frame_name(os.path.normpath(other), reading) for other in others)


def test_masks_in_the_folder_above_do_not_hide_the_frames():
    assert is_frame_name("a.tif", ReadSettings(cloud_mask="../{scene}.tif"))


def test_a_mask_pattern_that_fits_every_frame_is_refused():
    with pytest.raises(ValidationError, match="itself"):
        ReadSettings(band_files=("{scene}.tif",), cloud_mask="{scene}.tif")


def test_natural_order():
    names = ["f.png", "f_09.png", "f_9.png", "f_10.png", f"f_{'9' * 5000}.png", "f_a", "f_\udcff"]
    assert sorted(names[3:] + names[2::-1], key=natural_key) == names


@quick
@given(st.integers(0), st.integers(0), st.text("ab_/.", max_size=4))
def test_numbers_sort_by_value(first, second, prefix):
    keys = [natural_key(f"{prefix}{number}.png") for number in (first, second)]
    assert (keys[0] < keys[1]) == (first < second)


def test_list_frames(tmp_path):
    for name in ("d10/f1.png", "d9/f10.png", "d9/f9.PNG", ".cache/f1.png", "d9/notes.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    expected = ["d9/f9.PNG", "d9/f10.png", "d10/f1.png"]
    assert list_frames(tmp_path) == [tmp_path / name for name in expected]
    with pytest.raises(UserError, match="No such file"):
        list_frames(tmp_path / "missing")


@pytest.mark.parametrize(
    ("name", "pattern", "expected"),
    [
        ("20150711T100008.tif", None, (2015, 7, 11, 10, 0, 8)),
        ("TERRA_MODIS_012010_NDVI_2013-09-14.jp2", None, (2013, 9, 14)),
        ("LC08_L1TP_013032_20180131_20180207_01_T1_B4.TIF", None, (2018, 1, 31)),
        ("LC08_L2SP_201101_20180131_B4.TIF", None, (2018, 1, 31)),
        ("LC80130322018031LGN00_B4.TIF", None, (2018, 1, 31)),
        ("MOD13Q1.A2020060.h12v10.061.2020335010203.tif", None, (2020, 2, 29)),
        ("s1a-iw-grd-vv-20200102t030405-20200102t030430.tiff", None, (2020, 1, 2, 3, 4, 5)),
        ("cam_2024-01-05_12-00-01.250.jpg", None, (2024, 1, 5, 12, 0, 1, 250_000)),
        ("2024-01-05T12:00:01+02:00.png", None, (2024, 1, 5, 10, 0, 1)),
        ("2019-01-01/frame_000123.jpg", None, None),
        ("20180231.tif", None, None),
        ("in120180131.jpg", None, None),
        ("x_05.01.24-1230.jpg", "%d.%m.%y-%H%M", (2024, 1, 5, 12, 30)),
        ("root/2024/005/a.jpg", "%Y/%j", None),
        ("root/2024/005.jpg", "%Y/%j", (2024, 1, 5)),
        ("1704412800.png", "%s", (2024, 1, 5)),
        ("2024-01-05.png", "t%Y%m%d", None),
    ],
)
def test_times(name, pattern, expected):
    found = time_from_name(name, ReadSettings(time_pattern=pattern))
    assert found == (expected and datetime(*expected, tzinfo=UTC))


def test_a_counter_after_a_date_keeps_its_order():
    times = [time_from_name(f"cam_20240105_{count:06}.jpg") for count in range(0, 300_000, 37)]
    assert times == sorted(times)


def test_a_folder_for_each_scene_gives_its_time():
    reading = ReadSettings(band_files=("B04.tif", "B08.tif"))
    assert time_from_name("S2A_33TVM_20200102_0_L2A/B04.tif", reading).day == 2


fragments = st.sampled_from(
    [*"/.\\([*_0\n\udcff", "..", "{scene}", "%Y", "%j", "%z", "%", "2020", "0229", "+99:99", ".tif"]
)
texts = st.lists(fragments, max_size=6).map("".join)


@quick
@given(texts, texts, st.sampled_from(["band_files", "cloud_mask", "time_pattern"]))
def test_any_name_with_any_pattern(name, pattern, field):
    try:
        reading = ReadSettings(**{field: (pattern,) if field == "band_files" else pattern})
    except ValidationError:
        return
    time = time_from_name(name, reading)
    assert time is None or time.tzinfo == UTC
    if is_frame_name(name, reading):
        assert len(companions(Path(name), reading)) == (field == "cloud_mask")


def test_the_digest_covers_every_part_and_not_the_name(tmp_path):
    reading = ReadSettings(cloud_mask="{scene}.mask")
    for name, content in {"a.png": b"12", "a.mask": b"3", "b.png": b"12", "b.mask": b"3"}.items():
        (tmp_path / name).write_bytes(content)
    first = load(tmp_path / "a.png", reading)
    assert pickle.loads(pickle.dumps(first)) == first
    assert load(tmp_path / "b.png", reading).digest == first.digest
    (tmp_path / "b.mask").write_bytes(b"4")
    assert load(tmp_path / "b.png", reading).digest != first.digest


def test_a_file_that_grows_during_the_read(tmp_path, monkeypatch):
    path = tmp_path / "latest.jpg"
    path.write_bytes(b"half")
    monkeypatch.setattr(source, "check_file_size", lambda size: path.write_bytes(b"half and more"))
    with pytest.raises(StillChangingError):
        load(path)


def test_what_is_not_a_file(tmp_path):
    os.mkfifo(tmp_path / "pipe.png")
    with pytest.raises(FrameRejectedError, match="regular file"):
        read_image(tmp_path / "pipe.png")
    with pytest.raises(FileNotFoundError):
        load(tmp_path / "missing.png")
