"""Simulated ground, and products of it as the agencies lay them out."""

import json

import numpy as np
import rasterio
from affine import Affine
from rasterio.warp import transform

CRS, WEST, NORTH = "EPSG:32635", 600_000, 5_200_000
FOREST = {"blue": 0.03, "green": 0.06, "red": 0.04, "nir": 0.35, "swir1": 0.15, "swir2": 0.07}
SOIL = {"blue": 0.09, "green": 0.12, "red": 0.17, "nir": 0.22, "swir1": 0.3, "swir2": 0.25}
CLOUD = np.s_[:4, :6]


def ground(seed=0, side=48, cleared=None):
    """Reflectance by band. It is even over 2 × 2 pixels, so that 20 m bands lose nothing."""
    texture = np.random.default_rng(0).uniform(0.8, 1.2, (side // 8, side // 8))
    random, bands = np.random.default_rng(seed + 1), {}
    for name, level in FOREST.items():
        coarse = level * np.kron(texture, np.ones((4, 4)))
        coarse += random.normal(0, 0.002, coarse.shape)
        bands[name] = np.kron(coarse, np.ones((2, 2)))
        if cleared:
            bands[name][cleared] += SOIL[name] - level
    return bands


def write(path, values, pixel=10, west=WEST, names=None, scale=None, **options):
    """Values are (height, width) or (bands, height, width)."""
    path.parent.mkdir(parents=True, exist_ok=True)
    values = values.reshape(-1, *values.shape[-2:])
    driver = "JP2OpenJPEG" if path.suffix == ".jp2" else "GTiff"
    options |= {"quality": 100, "reversible": True} if path.suffix == ".jp2" else {}
    options = {"crs": CRS, "transform": Affine(pixel, 0, west, 0, -pixel, NORTH)} | options
    with rasterio.open(
        path, "w", driver, *values.shape[::-1], dtype=values.dtype, **options
    ) as file:
        file.write(values)
        if names:
            file.descriptions = names
        if scale:
            file.scales = [scale] * len(values)
    return path


def classes(shape, clear, cloud, dtype=np.uint8):
    codes = np.full(shape, clear, dtype)
    codes[CLOUD] = cloud
    return codes


def safe(folder, bands, day="20230701", baseline="0500", added=1000):
    time = f"{day}T092031"
    top = folder / f"S2A_MSIL2A_{time}_N{baseline}_R093_T35TLM_20240101T120000.SAFE"
    granule = top / f"GRANULE/L2A_T35TLM_A010087_{time}"

    def put(code, metres, values):
        path = granule / f"IMG_DATA/R{metres}m/T35TLM_{time}_{code}_{metres}m.jp2"
        write(path, values[:: metres // 10, :: metres // 10], metres)

    stored = {name: np.rint(band * 1e4 + added).astype(np.uint16) for name, band in bands.items()}
    for code, name in {"B02": "blue", "B03": "green", "B04": "red", "B08": "nir"}.items():
        put(code, 10, stored[name])
    for code, name in {"B04": "red", "B11": "swir1", "B12": "swir2"}.items():
        put(code, 20, stored[name])
    put("SCL", 20, classes(bands["red"].shape, 4, 9))
    for extra in granule / "QI_DATA/MSK_CLDPRB_20m.jp2", top / "HTML/banner_1.png":
        extra.parent.mkdir()
        extra.write_bytes(b"never read")
    return top


def landsat(folder, bands, satellite="LC08", day="20230701"):
    name = f"{satellite}_L2SP_183028_{day}_20240101_02_T1"
    numbers = (2, 3, 4, 5, 6, 7) if satellite[-1] in "89" else (1, 2, 3, 4, 5, 7)
    for number, band in zip(numbers, bands.values(), strict=True):
        write(folder / f"{name}_SR_B{number}.TIF", np.rint((band + 0.2) / 2.75e-5).astype("u2"))
    write(folder / f"{name}_QA_PIXEL.TIF", classes(bands["red"].shape, 21824, 22280, np.uint16))
    for extra in "ST_B10.TIF", "QA_RADSAT.TIF", "thumb_large.jpeg":
        (folder / f"{name}_{extra}").write_bytes(b"never read")
    return folder


def hls(folder, bands, sensor="S30"):
    name = f"HLS.{sensor}.T35TLM.2023182T092031.v2.0"
    codes = (
        "B02",
        "B03",
        "B04",
        *(("B8A", "B11", "B12") if sensor == "S30" else ("B05", "B06", "B07")),
    )
    for code, band in zip(codes, bands.values(), strict=True):
        write(folder / f"{name}.{code}.tif", np.rint(band * 1e4).astype(np.int16))
    write(folder / f"{name}.Fmask.tif", classes(bands["red"].shape, 64, 66))
    (folder / f"{name}.jpg").write_bytes(b"never read")
    return folder


def polygon(*corners):
    """GeoJSON from columns and rows of the 10 m grid."""
    columns, rows = np.array([*corners, corners[0]], float).T
    degrees = transform(CRS, "EPSG:4326", WEST + 10 * columns, NORTH - 10 * rows)
    return {"type": "Polygon", "coordinates": [np.transpose(degrees).tolist()]}


def rectangle(left, top, right, bottom):
    return polygon((left, top), (right, top), (right, bottom), (left, bottom))


def geojson(path, **shapes):
    features = [
        {"type": "Feature", "properties": {"name": name}, "geometry": shape}
        for name, shape in shapes.items()
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path
