"""The default model's reference: an sRPM for each tile, shared by all in-control frames."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from srpm import cluster_rows
from srpm.arrays import Array, Bools, Float32, Float64
from srpm.cluster_rows import ClusterRow
from srpm.niw import Niw
from srpm.projection import Projection, main_directions
from srpm.tile_fit import fit_tile
from srpm.tile_priors import TilePriors, carry_forward
from srpm.tiles import location_axes, tile_corners, tile_shape

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class Clusters:
    """Every cluster's tile, size and NIW posteriors, in order of tile.

    `grid` is the (depth, rows, columns) of sites. A location is (row, column) on that grid, with
    depth first in a volume. Intensities are in the units of the samples. The sizes in a tile add
    up to its valid sites in one frame, and the posteriors carry that much weight.
    """

    grid: Array
    tile: Array
    size: Float64
    location: Niw
    intensity: Niw

    def __len__(self) -> int:
        return len(self.tile)

    @property
    def channels(self) -> int:
        return int(self.intensity.mean.shape[1])

    @cached_property
    def projection(self) -> Projection | None:
        return main_directions(self.size, self.intensity)

    @cached_property
    def priors(self) -> TilePriors:
        """What the conditional sampler starts every frame from."""
        seen = self.projection.of_clusters(self.intensity) if self.projection else self.intensity
        return carry_forward(self.grid, self.tile, self.size, self.location, seen)

    def to_arrays(self) -> dict[str, Array]:
        return {
            "format_version": np.array(FORMAT_VERSION),
            "grid": self.grid,
            "tile": self.tile,
            "size": self.size,
            **cluster_rows.niw_to_arrays("location", self.location),
            **cluster_rows.niw_to_arrays("intensity", self.intensity),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "Clusters":
        cluster_rows.check_version(arrays, FORMAT_VERSION)
        return cls(
            np.array(arrays["grid"], np.int64),
            np.array(arrays["tile"], np.int64),
            np.array(arrays["size"], float),
            cluster_rows.niw_of_arrays(arrays, "location"),
            cluster_rows.niw_of_arrays(arrays, "intensity"),
        )

    def rows(self) -> Iterator[ClusterRow]:
        return cluster_rows.to_rows(self.tile, self.size, self.location, self.intensity)

    @classmethod
    def from_rows(
        cls, rows: Iterable[ClusterRow], *, grid: Iterable[int], channels: int
    ) -> "Clusters":
        """The inverse of `rows`, which may come in any order."""
        ordered = sorted(rows, key=lambda row: row.index)
        shape = np.array(list(grid), np.int64)
        return cls(
            shape,
            np.array([row.tile for row in ordered], np.int64),
            np.array([row.size for row in ordered], float),
            cluster_rows.niw_of_rows(ordered, "location", len(shape[location_axes(shape)])),
            cluster_rows.niw_of_rows(ordered, "intensity", channels),
        )


def fit_clusters(
    samples: Float32, *, floor: Array, seed: int, wanted: Bools | None = None
) -> Clusters:
    """Fit the clusters of in-control `samples`, (frames, channels, depth, rows, columns).

    NaN marks an invalid site. `floor` is each channel's least standard deviation. With `wanted`,
    (depth, rows, columns), only the tiles that hold a wanted site are fitted; they get the same
    clusters as in a full fit.
    """
    if samples.ndim != 5 or np.shape(floor) != samples.shape[1:2]:
        raise ValueError(f"samples of shape {samples.shape} do not go with floor {np.shape(floor)}")
    grid = np.array(samples.shape[2:])
    shape = tile_shape(grid)
    fits = {}
    for tile, corner in enumerate(tile_corners(grid)):
        window = tuple(map(slice, corner, corner + shape))
        if wanted is None or wanted[window].any():
            fit = fit_tile(samples[:, :, *window], corner, grid, floor, (seed, tile))
            if fit is not None:
                fits[tile] = fit
    if not fits:
        return Clusters.from_rows([], grid=grid, channels=samples.shape[1])
    sizes, locations, intensities = zip(*fits.values(), strict=True)
    return Clusters(
        grid,
        np.repeat(list(fits), [len(size) for size in sizes]),
        np.concatenate(sizes),
        Niw.join(*locations),
        Niw.join(*intensities),
    )
