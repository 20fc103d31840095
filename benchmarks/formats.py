"""Reads public format test files and compares every value with an independent decoder's.

python -m benchmarks.formats --data DIR

Needs tifffile, imagecodecs, pypng and OpenCV. None of them is used by the monitor.
"""

import argparse
import gzip
import struct
import sys
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
import png
import tifffile

from monitor.errors import FrameRejectedError
from monitor.images import is_frame_name, read_image

OUTCOMES = ("equal", "within rounding", "equal luma", "refused", "no peer", "WRONG")
LUMA = (0.299, 0.587, 0.114)


def widened(values, bits):
    return np.rint(values * (255 / (2**bits - 1))) if bits < 8 else values


def from_palette(indexes, palette):
    colours = palette[indexes]
    return colours[..., :1] if (palette == palette[:, :1]).all() else colours


def by_pypng(path):
    width, height, rows, info = png.Reader(bytes=path.read_bytes()).read()
    values = np.array([list(row) for row in rows]).reshape(height, width, -1)
    if not info["greyscale"] and info["planes"] == 1:
        palette = np.array([(*colour, 255)[:4] for colour in info["palette"]])
        return from_palette(values[..., 0], palette[:, :3]), palette[values[..., 0], 3] > 0, 0
    if info["alpha"]:
        return values[..., :-1], values[..., -1] > 0, 0
    valid = (values != info.get("transparent", -1)).any(axis=-1)
    return widened(values, info["bitdepth"]), valid, 0


def by_opencv(path):
    values = np.atleast_3d(cv2.imread(str(path), cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH))
    return values[..., ::-1], np.ones(values.shape[:-1], bool), 0


def by_tifffile(path):
    with tifffile.TiffFile(path) as file:
        page = file.pages[0]
        pages = [
            each for each in file.pages if not each.subfiletype & 5 and each.shape == page.shape
        ]
        layers = [np.atleast_3d(each.asarray()) for each in pages]
        if page.planarconfig == 2 and page.samplesperpixel > 1:
            layers = [np.moveaxis(layer, 0, -1) for layer in layers]
        values = np.stack(layers) if len(layers) > 1 else layers[0]
        valid = np.isfinite(values).all(axis=-1)
        for mask in file.pages:
            if mask.subfiletype == 4:
                valid &= mask.asarray() > 0
        if "GDAL_NODATA" in page.tags:
            nodata = values.dtype.type(float(page.tags["GDAL_NODATA"].value))
            valid &= (values != nodata).all(axis=-1)
        if page.extrasamples and page.extrasamples[-1]:
            values, valid = values[..., :-1], valid & (values[..., -1] > 0)
        return tiff_colours(values, page), valid, 0


def tiff_colours(values, page):
    white = 2**page.bitspersample - 1
    if page.photometric == tifffile.PHOTOMETRIC.PALETTE:
        return from_palette(values[..., 0].astype(int), page.colormap.T >> 8)
    if page.photometric == tifffile.PHOTOMETRIC.SEPARATED:
        return np.rint((1 - values[..., :3] / white) * (1 - values[..., 3:] / white) * white)
    if page.photometric == tifffile.PHOTOMETRIC.MINISWHITE:
        values = white - values.astype(int)
    return values if page.is_geotiff else widened(values, page.bitspersample)


def by_nifti_standard(path):
    """Straight from the header's byte offsets, since the monitor reads headers with nibabel."""
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    order = "<" if data[0] else ">"
    if struct.unpack_from(f"{order}i", data)[0] == 348:
        fields = struct.unpack_from(f"{order}40x8h14xh36x3f", data)
        (rank, *lengths), code = fields[:8], fields[8]
    else:
        fields = struct.unpack_from(f"{order}12xh2x8q88xq2d", data)
        code, (rank, *lengths) = fields[0], fields[1:9]
    offset, slope, intercept = fields[-3:]
    dtype = order + {2: "u1", 4: "i2", 8: "i4", 16: "f4", 64: "f8"}[code]
    values = np.frombuffer(data, dtype, np.prod(lengths[:rank]), int(offset))
    values = values.reshape((*lengths[:3], -1), order="F")
    if slope and np.isfinite(slope):
        values = values * float(slope) + intercept
    # Scaled values are held as float32.
    return values, np.ones(values.shape[:-1], bool), 1e-6 * float(np.abs(values).max())


PEERS = {
    ".png": by_pypng,
    **dict.fromkeys((".jpg", ".pbm", ".pgm", ".ppm"), by_opencv),
    **dict.fromkeys((".tif", ".tiff"), by_tifffile),
    **dict.fromkeys((".nii", ".gz"), by_nifti_standard),
}


def judge(path):
    """One of OUTCOMES, and what there is to say about it."""
    try:
        image = read_image(path)
    except FrameRejectedError as error:
        return "refused", str(error)
    try:
        values, valid, tolerance = PEERS[path.suffix.lower()](path)
    except Exception as error:
        return "no peer", repr(error)
    if values.shape != image.values.shape:
        return "WRONG", f"shape {image.values.shape}, not {values.shape}"
    if (valid != (True if image.valid is None else image.valid)).any():
        return "WRONG", "other pixels are valid"
    if np.array_equal(values[valid], image.values[valid]):
        return "equal", ""
    gap = np.abs(values[valid].astype(float) - image.values[valid]).max()
    note = f"differs by up to {gap:.3g}"
    if gap <= tolerance:
        return "within rounding", note
    if differs_only_in_chroma(path, values, image.values):
        return (
            "equal luma",
            f"{note}, {np.abs(values - image.values.astype(float)).mean():.2f} on average",
        )
    return "WRONG", note


def differs_only_in_chroma(path, theirs, ours):
    """JPEG leaves it to the decoder how subsampled colour is interpolated."""
    if PEERS[path.suffix.lower()] is not by_tifffile:
        return False
    with tifffile.TiffFile(path) as file:
        page = file.pages[0]
        if page.compression != tifffile.COMPRESSION.JPEG or page.subsampling in (None, (1, 1)):
            return False
    gaps = theirs - ours.astype(float)
    unclipped = ((np.minimum(theirs, ours) > 0) & (np.maximum(theirs, ours) < 255)).all(axis=-1)
    return np.abs(gaps[unclipped] @ LUMA).max() < 1 and np.abs(gaps).mean() < 0.5


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds formats/")
    root = parser.parse_args().data / "formats"
    counts = {}
    for path in sorted(each for each in root.rglob("*") if each.is_file()):
        name = path.relative_to(root)
        if not is_frame_name(name):
            print(f"{name}: not an image")
            continue
        outcome, note = judge(path)
        counts.setdefault(name.parts[0], Counter())[outcome] += 1
        if note:
            print(f"{name}: {outcome}: {note}")
    counts["all"] = total = sum(counts.values(), Counter())
    print(f"\n{'':18}", *(f"{outcome:>16}" for outcome in OUTCOMES))
    for folder, count in counts.items():
        print(f"{folder:18}", *(f"{count[outcome]:16}" for outcome in OUTCOMES))
    sys.exit(not total or total["WRONG"] + total["no peer"] > 0)


if __name__ == "__main__":
    main()
