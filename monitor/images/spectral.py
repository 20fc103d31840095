"""Bands by common name, and what is worked out from them: indices and the snow test."""

from collections.abc import Collection
from typing import Literal

import numpy as np

from srpm.arrays import Array, Bools, Float32

Index = Literal["ndvi", "nbr", "nbr2", "ndmi", "ndwi", "mndwi", "ndre"]

# Each is the normalised difference (first − second) / (first + second).
INDICES: dict[Index, tuple[str, str]] = {
    "ndvi": ("nir", "red"),
    "nbr": ("nir", "swir2"),
    "nbr2": ("swir1", "swir2"),
    "ndmi": ("nir", "swir1"),
    "ndwi": ("green", "nir"),
    "mndwi": ("green", "swir1"),
    "ndre": ("nir", "rededge1"),
}
# Every product has these. They tell plants, soil, water and snow apart, and suffer least from haze.
DEFAULT_BANDS = ("red", "nir", "swir1")

_STAC_SPELLINGS = {"swir16": "swir1", "swir22": "swir2"}
# One stored step. Dark water comes out a little below 0, which would throw a ratio anywhere.
_DARKEST = np.float32(1e-4)
# The potential snow layer of Fmask (Zhu and Woodcock 2012, equation 20).
_SNOW_NDSI, _SNOW_NIR, _SNOW_VISIBLE = 0.15, 0.11, 0.1
_BRIGHTEST_WATER = 0.3


def common_name(name: str) -> str:
    name = name.strip().lower()
    return _STAC_SPELLINGS.get(name, name)


def normalised_difference(first: Array, second: Array) -> Float32:
    first, second = (np.maximum(band, _DARKEST, dtype=np.float32) for band in (first, second))
    return np.asarray((first - second) / (first + second))


def snow_bands(names: Collection[str | None]) -> tuple[str, ...]:
    """What `is_snow` needs, or nothing if one lacks. Snow is white, so red can stand for green."""
    needed = ("green" if "green" in names else "red", "nir", "swir1")
    return needed if all(name in names for name in needed) else ()


def is_snow(visible: Array, nir: Array, swir1: Array) -> Bools:
    """From reflectances: bright, with a high normalised difference snow index (NDSI)."""
    snow = (visible > _SNOW_VISIBLE) & (nir > _SNOW_NIR)
    visible, nir, swir1 = visible[snow], nir[snow], swir1[snow]
    # Muddy water passes Fmask's test too. It is dimmer than open snow and, unlike snow among
    # plants, darker in the near infrared than in the visible.
    is_water = (nir < visible) & (visible < _BRIGHTEST_WATER)
    snow[snow] = (normalised_difference(visible, swir1) > _SNOW_NDSI) & ~is_water
    return np.asarray(snow)
