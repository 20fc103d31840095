"""Clusters as plain records, for a database."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from srpm.arrays import Array, Float64
from srpm.niw import Niw


@dataclass(frozen=True)
class ClusterRow:
    """One cluster's NIW posteriors. `size` is how many of one frame's sites it holds."""

    index: int
    tile: int
    size: float
    location_mean: list[float]
    location_kappa: float
    location_nu: float
    location_scale: list[list[float]]
    intensity_mean: list[float]
    intensity_kappa: float
    intensity_nu: float
    intensity_scale: list[list[float]]


def to_rows(tile: Array, size: Float64, location: Niw, intensity: Niw) -> Iterator[ClusterRow]:
    for index, fields in enumerate(zip(tile, size, *location, *intensity, strict=True)):
        yield ClusterRow(index, *(field.tolist() for field in fields))


def niw_to_arrays(part: str, niw: Niw) -> dict[str, Array]:
    return {f"{part}_{field}": array for field, array in niw._asdict().items()}


def niw_of_arrays(arrays: Any, part: str) -> Niw:
    return Niw(*(np.array(arrays[f"{part}_{field}"], float) for field in Niw._fields))


def check_version(arrays: Any, known: int) -> None:
    if (version := int(arrays["format_version"])) > known:
        raise ValueError(f"these clusters have format {version}; this release reads up to {known}")
