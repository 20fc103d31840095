"""Every ordinary file gives the values that were put into it."""

import gzip
import io
import subprocess
import sys
from datetime import UTC, datetime

import cv2
import nibabel
import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest
from numpy.testing import assert_array_equal

from monitor.images import Source, acquisition_time


def npy(values):
    file = io.BytesIO()
    np.save(file, values)
    return file.getvalue()


def assert_reads(image, expected):
    expected = np.atleast_3d(expected)
    assert_array_equal(image.values, expected, strict=True)
    assert image.values.flags.c_contiguous
    assert image.values.flags.writeable
    assert image.valid is None


@pytest.mark.parametrize("grey", [False, True])
def test_every_lossless_format_gives_the_same_array(photo, grey, by_pillow, by_gdal, decoded):
    values = photo[..., 0] if grey else photo
    for data in (
        *(by_pillow(values, kind) for kind in ("PNG", "BMP", "TIFF", "PPM", "JPEG2000")),
        by_pillow(values, "JPEG2000", no_jp2=True),
        by_pillow(values, "WEBP", lossless=True),
        by_pillow(PIL.Image.fromarray(values).convert("LA" if grey else "RGBA"), "PNG"),
        by_gdal(values, interleave="band", compress="lzw"),
        by_gdal(values, tiled=True, bigtiff="yes", endianness="big", compress="zstd"),
        npy(values),
        npy(np.asfortranarray(values)),
    ):
        assert_reads(decoded(data), values)


@pytest.mark.parametrize("channels", [1, 3])
def test_16_bits_are_kept(channels, by_gdal, decoded):
    values = np.random.default_rng(0).integers(0, 2**16, (20, 31, channels), np.uint16)
    for suffix in (".png", ".tif", ".pnm"):
        assert_reads(decoded(cv2.imencode(suffix, values[..., ::-1])[1].tobytes()), values)
    assert_reads(decoded(by_gdal(values, "JP2OpenJPEG")), values)
    assert_reads(decoded(npy(values.astype(">u2"))), values)


def test_12_and_15_bits_are_not_rescaled(by_gdal, decoded):
    values = np.arange(4096, dtype=np.uint16).reshape(64, 64)
    assert_reads(decoded(b"P5 # camera\n64 64\n4095\n" + values.astype(">u2").tobytes()), values)
    assert_reads(decoded(by_gdal(values, nbits=12)), values)
    assert_reads(decoded(by_gdal(values, "JP2OpenJPEG", nbits=15)), values)


def test_one_bit_reads_as_the_same_picture_in_eight(photo, by_pillow, by_gdal, decoded):
    white = photo[..., 0] > 128
    for data in (
        *(by_pillow(white, kind) for kind in ("PNG", "BMP", "TIFF", "PPM")),
        by_pillow(white, "TIFF", compression="group4"),
        by_gdal((~white).astype(np.uint8), nbits=1, photometric="miniswhite"),
        npy(white),
    ):
        assert_reads(decoded(data), white * np.uint8(255))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (b"P1\n3 1\n01 0", [[255, 0, 255]]),
        (b"P2\r\n# note\r\n2 1\r\n255\r\n7 # note\r\n200\r\n", [[7, 200]]),
        (b"P3 1 1 255 1 2 30", [[[1, 2, 30]]]),
        (b"P5\r\n2 1\r\n255\r\n\x07\x08", [[7, 8]]),
        (b"P5 2 1 255\n\n\x08", [[10, 8]]),
    ],
)
def test_pnm_as_people_write_it(text, expected, decoded):
    assert_reads(decoded(text), np.array(expected, np.uint8))


@pytest.mark.parametrize("kind", ["PNG", "BMP", "TIFF"])
def test_palettes(kind, photo, by_pillow, decoded):
    picture = PIL.Image.fromarray(photo).quantize(16)
    assert_reads(decoded(by_pillow(picture, kind)), np.array(picture.convert("RGB")))
    picture.putpalette(np.repeat(np.arange(250, 10, -15, np.uint8), 3).tobytes())
    assert_reads(decoded(by_pillow(picture, kind)), np.array(picture.convert("L")))


@pytest.mark.parametrize("kind", ["JPEG", "TIFF"])
def test_cmyk_becomes_rgb(kind, photo, by_pillow, decoded):
    inks = np.dstack([photo, photo[::-1, :, 0] // 2])
    data = by_pillow(PIL.Image.frombytes("CMYK", (131, 96), inks.tobytes()), kind)
    expected = np.array(PIL.Image.open(io.BytesIO(data)).convert("RGB"), int)
    assert abs(decoded(data).values - expected).max() <= 1


def test_min_is_white_is_inverted(photo, by_gdal, decoded):
    assert_reads(decoded(by_gdal(photo[..., 0], photometric="miniswhite")), ~photo[..., 0])


def test_transparency_is_not_valid(photo, by_pillow, by_gdal, decoded):
    seen = photo[..., 0] > 100
    rgba = np.dstack([photo, seen * np.uint8(200)])
    for data in (
        *(by_pillow(rgba, kind) for kind in ("PNG", "TIFF", "JPEG2000")),
        by_pillow(rgba, "WEBP", lossless=True),
        by_pillow(photo * seen[..., None], "PNG", transparency=(0, 0, 0)),
        by_gdal(rgba.astype(np.uint16), "PNG"),
        by_gdal(photo, prepare=lambda file: file.write_mask(seen)),
    ):
        image = decoded(data)
        assert_array_equal(image.valid, seen)
        assert_array_equal(image.values[seen], photo[seen])


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_exif_rotation(kind, orientation, photo, by_pillow, decoded):
    exif = PIL.Image.Exif()
    exif[274] = orientation
    data = by_pillow(photo, kind, exif=exif)
    expected = PIL.ImageOps.exif_transpose(PIL.Image.open(io.BytesIO(data)))
    assert_reads(decoded(data), np.array(expected))


def test_kinds_of_jpeg(photo, by_pillow, decoded):
    sampling = cv2.IMWRITE_JPEG_SAMPLING_FACTOR
    for data in (
        by_pillow(photo[..., 0], "JPEG"),
        by_pillow(photo, "JPEG", progressive=True),
        by_pillow(photo, "JPEG", keep_rgb=True),
        by_pillow(photo, "JPEG", exif=b"Exif\0\0II*\0\xff\xff\xff\x7f"),
        by_pillow(photo, "MPO", save_all=True, append_images=[PIL.Image.new("RGB", (8, 8))]),
        cv2.imencode(".jpg", photo, [sampling, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_411])[1].tobytes(),
        cv2.imencode(".jpg", photo, [sampling, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_440])[1].tobytes(),
    ):
        expected = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
        assert_reads(decoded(data), np.atleast_3d(expected)[..., ::-1])


def test_12_bit_jpeg(photo, by_gdal, decoded):
    values = photo[..., :1].astype(np.uint16) * 16
    image = decoded(by_gdal(values, "JPEG", quality=100))
    assert abs(image.values - values.astype(int)).max() <= 2


def test_volumes_agree(by_pillow, decoded):
    volume = np.random.default_rng(0).random((6, 7, 8), np.float32)
    first, *rest = map(PIL.Image.fromarray, volume)
    nifti = nibabel.Nifti1Image(volume, np.eye(4)).to_bytes()
    for data in (
        npy(volume),
        by_pillow(first, "TIFF", save_all=True, append_images=rest),
        nifti,
        gzip.compress(nifti),
        nibabel.Nifti2Image(volume, np.eye(4)).to_bytes(),
    ):
        assert_reads(decoded(data), volume[..., None])


def test_overviews_and_thumbnails_are_not_pages(photo, by_pillow, by_gdal, decoded):
    assert_reads(decoded(by_gdal(photo, prepare=lambda file: file.build_overviews([2, 4]))), photo)
    thumbnail = PIL.Image.new("RGB", (8, 8))
    assert_reads(decoded(by_pillow(photo, "TIFF", save_all=True, append_images=[thumbnail])), photo)


@pytest.mark.parametrize(
    ("stored", "read"),
    [
        ((9, 8), (9, 8, 1)),
        ((9, 8, 4), (9, 8, 4)),
        ((9, 8, 5), (9, 8, 5, 1)),
        ((1, 9, 8, 13), (9, 8, 13)),
        ((2, 9, 8, 3), (2, 9, 8, 3)),
    ],
)
def test_npy_axes(stored, read, decoded):
    assert decoded(npy(np.zeros(stored))).values.shape == read


@pytest.mark.parametrize(
    "values", [np.array([[None]]), np.zeros((2, 2), complex), np.zeros(5), np.zeros((0, 3))]
)
def test_arrays_that_are_not_images(values, refusal):
    assert refusal(npy(values)).kind == "unreadable"


@pytest.mark.parametrize("kind", ["PNG", "WEBP"])
def test_animations_are_refused(kind, photo, by_pillow, refusal):
    data = by_pillow(photo, kind, save_all=True, append_images=[PIL.Image.fromarray(~photo)])
    assert "animated" in refusal(data).reason


def test_time_comes_from_the_name_or_else_the_tags(photo, by_pillow, by_gdal, decoded):
    exif = PIL.Image.Exif()
    exif[306] = "2030:01:01 00:00:00"
    exif.get_ifd(34665).update({36867: "2021:03:04 07:06:07", 36881: "+02:00"})

    def tag(**tags):
        return lambda file: file.update_tags(**tags)

    sensed = tag(SENSING_TIME="2021-03-04T05:06:07Z", TIFFTAG_DATETIME="2030:01:01 00:00:00")
    for data in (
        *(by_pillow(photo, kind, exif=exif) for kind in ("JPEG", "PNG", "WEBP")),
        by_gdal(photo, prepare=tag(TIFFTAG_DATETIME="2021:03:04 05:06:07")),
        by_gdal(photo, prepare=sensed),
        by_gdal(photo, "JP2OpenJPEG", prepare=sensed, write_metadata=True),
    ):
        assert decoded(data).acquired == datetime(2021, 3, 4, 5, 6, 7, tzinfo=UTC)
        assert acquisition_time(Source("2007-09-14", data, "")).year == 2007
    assert acquisition_time(Source("frame", b"junk", "")) is None


def test_camera_frames_need_no_heavy_library(tmp_path, photo, by_pillow):
    (tmp_path / "a.jpg").write_bytes(by_pillow(photo, "JPEG"))
    script = (
        "import sys, monitor.images as images; images.read_image(sys.argv[1]);"
        "assert not {'rasterio', 'nibabel', 'numba', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "a.jpg"], check=True)
