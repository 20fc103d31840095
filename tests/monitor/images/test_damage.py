"""Cut, holed and oversized files are refused; harmless slips are not."""

import gzip
import io
import struct
import tracemalloc
import zlib

import nibabel
import numpy as np
import PIL.Image
import pytest
import rasterio
from numpy.testing import assert_array_equal

from monitor.errors import FrameRejectedError
from monitor.images import ReadSettings, load, open_scene, read_image
from monitor.images.limits import MAX_FILE_BYTES


@pytest.fixture
def files(photo, by_pillow, by_gdal):
    array = io.BytesIO()
    np.save(array, photo)
    nifti = nibabel.Nifti1Image(photo, np.eye(4)).to_bytes()
    pages = [PIL.Image.fromarray(~photo)] * 2
    return [
        *(by_pillow(photo, kind) for kind in ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "PPM")),
        by_pillow(photo, "JPEG", progressive=True),
        by_pillow(photo, "JPEG2000", no_jp2=True),
        by_pillow(photo, "TIFF", compression="tiff_lzw"),
        by_pillow(photo, "TIFF", save_all=True, append_images=pages),
        by_gdal(photo, georeferenced=True, tiled=True, compress="deflate"),
        by_gdal(photo, "JP2OpenJPEG", blockxsize=32, blockysize=32),
        by_gdal(photo.astype(np.uint16), "PNG"),
        array.getvalue(),
        nifti,
        gzip.compress(nifti),
    ]


def test_a_cut_file_is_never_decoded(files, refusal):
    for data in files:
        # The last few bytes of some are padding.
        for length in (*range(0, 40, 3), *np.linspace(40, len(data) - 20, 25, dtype=int)):
            assert refusal(data[:length]).kind == "unreadable"


def test_padding_after_the_end_changes_nothing(files, decoded):
    for data in files:
        assert_array_equal(decoded(data + bytes(3000)).values, decoded(data).values)


def test_scrambled_files_raise_nothing_but_a_rejection(files, decoded):
    generator = np.random.default_rng(0)
    rejected = 0
    for data in files:
        for _ in range(25):
            scrambled = np.frombuffer(data, np.uint8).copy()
            scrambled[generator.integers(0, 400, 3)] ^= 1 << generator.integers(0, 4, 3, np.uint8)
            try:
                decoded(scrambled.tobytes())
            except FrameRejectedError:
                rejected += 1
    assert rejected > 100


def with_hole(data, start, length):
    return data[:start] + bytes(length) + data[start + length :]


@pytest.mark.parametrize(
    "options", [{}, {"optimize": True}, {"progressive": True}, {"restart_marker_rows": 1}]
)
def test_jpeg_holes(options, photo, by_pillow, refusal):
    data = by_pillow(np.tile(photo, (2, 2, 1)), "JPEG", quality=90, **options)
    for start in range(1000, len(data) - 600, 211):
        assert refusal(with_hole(data, start, 512))
        if "progressive" not in options:  # Its last scan can fall back into step, leaving no sign.
            assert refusal(data[:start] + data[start + 512 :])
        assert refusal(with_hole(data, start, len(data) - start - 2))
        assert refusal(with_hole(data, start, len(data) - start))


def test_a_progressive_jpeg_without_its_last_scans(photo, by_pillow, refusal):
    data = by_pillow(photo, "JPEG", progressive=True)
    assert refusal(data[: data.rindex(b"\xff\xc4")] + b"\xff\xd9")


@pytest.mark.parametrize("method", ["deflate", "lzw", "jpeg"])
@pytest.mark.parametrize("layout", [{"tiled": True}, {"interleave": "band"}, {"zlevel": 1}])
def test_flat_tiffs_are_not_taken_for_holes(method, layout, by_gdal, decoded):
    data = by_gdal(np.zeros((900, 900, 3), np.uint8), compress=method, blockysize=512, **layout)
    assert not decoded(data).values.any()


def test_holes_in_other_compressed_formats(photo, by_pillow, by_gdal, refusal):
    for data in (
        by_pillow(photo, "PNG"),
        *(by_gdal(photo, compress=method) for method in ("deflate", "lzw", "jpeg")),
    ):
        assert refusal(with_hole(data, len(data) // 2, 512))
        assert refusal(with_hole(data, len(data) // 2, len(data) // 2))


@pytest.mark.parametrize("options", [{}, {"optimize": True}, {"progressive": True}])
def test_harmless_slips_in_a_jpeg(options, photo, by_pillow, decoded):
    data = by_pillow(photo, "JPEG", **options)
    tables, scan = data.index(b"\xff\xdb"), data.index(b"\xff\xda")
    untidy = data[:tables] + b"\0\1\2" + data[tables:scan] + b"stray" + data[scan:]
    for slipped in (
        untidy,
        data.replace(b"JFIF\0\1", b"JFIF\0\7"),
        data + b"trailer\xff\xd8" * 50,
        *(data[:-2] + stray + data[-2:] for stray in (b"\0", b"stray bytes!", bytes(4000))),
        untidy[:-2] + bytes(30) + data[-2:],
    ):
        assert_array_equal(decoded(slipped).values, decoded(data).values)


def test_stray_bytes_do_not_hide_a_later_hole(photo, by_pillow, refusal):
    data = by_pillow(photo, "JPEG", quality=90)
    data = data.replace(b"\xff\xdb", b"\0\0\xff\xdb", 1)
    assert refusal(data[:2000] + data[2512:])


def test_padding_before_restart_markers(photo, by_pillow, decoded, refusal):
    data = by_pillow(photo, "JPEG", restart_marker_rows=1)
    padded = data.replace(b"\xff\xd0", bytes(10) + b"\xff\xd0")
    assert_array_equal(decoded(padded).values, decoded(data).values)
    assert refusal(padded[: padded.index(b"\xff\xd2")] + padded[padded.index(b"\xff\xd3") :])


@pytest.mark.parametrize("level", [0, 128, 255])
def test_flat_jpegs_are_not_taken_for_holes(level, photo, by_pillow, decoded):
    values = np.full((600, 800, 3), level, np.uint8)
    for _ in range(2):
        for options in ({}, {"optimize": True}, {"progressive": True}):
            for picture in (values, values[..., 0]):
                assert decoded(by_pillow(picture, "JPEG", **options)).values[-1, -1, 0] == level
        values[:96, :131] = photo


def png(height, width, pixels, *extra, bits=8, kind=0):
    header = struct.pack(">IIBBBBB", width, height, bits, kind, 0, 0, 0)
    chunks = (b"IHDR" + header, *extra, b"IDAT" + zlib.compress(pixels), b"IEND")
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4) for chunk in chunks
    )


@pytest.mark.parametrize(("bits", "kind", "bands"), [(8, 0, 1), (16, 0, 1), (16, 4, 2), (16, 2, 3)])
def test_a_png_with_too_few_rows(bits, kind, bands, decoded, refusal):
    row = b"\0" + (7).to_bytes(bits // 8) * 2 * bands
    assert (decoded(png(4, 2, row * 4, bits=bits, kind=kind)).values == 7).all()
    assert refusal(png(4, 2, row * 3, bits=bits, kind=kind))


def sparse_tiff(height, width, count, **options):
    with rasterio.MemoryFile() as memory:
        layout = {"dtype": "uint16", "tiled": True, "sparse_ok": True, "bigtiff": "yes", **options}
        memory.open("GTiff", width, height, count, **layout).close()
        return memory.read()


def test_limits_hold_before_memory_is_taken(photo, by_pillow, decoded, refusal):
    jpeg, bmp, jp2 = (by_pillow(photo, kind) for kind in ("JPEG", "BMP", "JPEG2000"))
    array = io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": (2000, 2000, 2000)}
    np.lib.format.write_array_header_1_0(array, header)
    nifti = nibabel.Nifti1Header()
    nifti.set_data_shape((2000, 2000, 2000))
    oversized = [
        png(20_000, 20_000, bytes(2**20)),
        jpeg.replace(struct.pack(">HH", 96, 131), struct.pack(">HH", 60_000, 60_000), 1),
        bmp[:18] + struct.pack("<ii", 60_000, 60_000) + bmp[26:],
        jp2.replace(struct.pack(">II", 131, 96), struct.pack(">II", 60_000, 60_000)).replace(
            struct.pack(">II", 96, 131), struct.pack(">II", 60_000, 60_000)
        ),
        b"P5 60000 60000 255\n",
        b"RIFF\x16\0\0\0WEBPVP8X\x0a\0\0\0\0\0\0\0" + b"\xff\xff\0" * 2,
        array.getvalue(),
        gzip.compress(nifti.binaryblock + bytes(200)),
        sparse_tiff(30_000, 30_000, 1),
        sparse_tiff(16, 16, 600),
        sparse_tiff(20_000, 20_000, 30),
        sparse_tiff(16, 16, 1, blockxsize=16_384, blockysize=16_384),
    ]
    inflating = [
        png(1, 1, b"\0\7" + bytes(2**25)),
        png(1, 1, b"\0\7", b"zTXt" + b"note\0\0" + zlib.compress(bytes(2**25))),
        gzip.compress(
            nibabel.Nifti1Image(np.full((9, 9, 9), 7, np.uint8), None).to_bytes() + bytes(2**25), 1
        ),
    ]
    tracemalloc.start()
    try:
        kinds = [refusal(data).kind for data in oversized]
        values = [decoded(data).values.max() for data in inflating]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert kinds == ["too_large"] * len(oversized)
    assert values == [7, 7, 7]
    assert peak < 2**24


def test_a_whole_sentinel_2_scene_is_within_the_limits(tmp_path):
    (tmp_path / "scene.tif").write_bytes(sparse_tiff(10_980, 10_980, 13))
    with open_scene(tmp_path / "scene.tif", ReadSettings(scale=1e-4)) as scene:
        assert scene.shape == (10_980, 10_980, 13)
        assert scene.read(slice(10_900, 11_000), slice(0, 50)).values.shape == (80, 50, 13)


def test_file_size_is_checked_before_reading(tmp_path):
    with (tmp_path / "huge.tif").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(FrameRejectedError, match="on disk"):
        load(tmp_path / "huge.tif")


def whole_and_windowed(path):
    yield read_image(path)
    with open_scene(path) as scene:
        yield scene.read()


def test_a_virtual_raster_named_tif_is_not_followed(tmp_path, photo, save_scene):
    other = save_scene("other.tif", photo)
    path = tmp_path / "frame.tif"
    path.write_text(
        '<VRTDataset rasterXSize="131" rasterYSize="96"><VRTRasterBand dataType="Byte" band="1">'
        f"<SimpleSource><SourceFilename>{other}</SourceFilename></SimpleSource>"
        "</VRTRasterBand></VRTDataset>"
    )
    with rasterio.open(path) as followed:
        assert_array_equal(followed.read(1), photo[..., 0])
    with pytest.raises(FrameRejectedError, match="not a PNG"):
        read_image(path)
    with pytest.raises(FrameRejectedError, match="not a PNG"), open_scene(path):
        pass


def test_sidecars_are_not_read(tmp_path, photo, by_gdal):
    path = tmp_path / "frame.tif"
    path.write_bytes(by_gdal(np.zeros_like(photo[..., 0])))
    (tmp_path / "frame.tfw").write_text("10\n0\n0\n-10\n5\n5\n")
    (tmp_path / "frame.tif.aux.xml").write_text(
        '<PAMDataset><SRS>EPSG:32633</SRS><PAMRasterBand band="1"><NoDataValue>0</NoDataValue>'
        "</PAMRasterBand></PAMDataset>"
    )
    with rasterio.open(path) as followed:
        assert followed.nodata == 0
    for image in whole_and_windowed(path):
        assert image.grid is None
        assert image.valid is None


def test_a_coordinate_system_cannot_name_a_file(tmp_path, photo, save_scene):
    crs = f"+proj=utm +zone=33 +ellps=bessel +nadgrids={tmp_path}/shift.gsb"
    try:
        grid = read_image(save_scene("frame.tif", photo, crs=crs)).grid
    except FrameRejectedError as error:
        assert "another file" in error.reason
    else:
        assert "shift.gsb" not in grid.crs
