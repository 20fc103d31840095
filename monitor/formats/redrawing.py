"""Frames drawn from what format 1 stores of a camera, for when its own frames are gone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from monitor.images import Image
from monitor.judging.pixels import pixels_of
from srpm.arrays import Array, Float32, GridShape
from srpm.filters import blur, resize
from srpm.lazy import Mapped
from srpm.options import Options
from srpm.preprocess.geometry import Geometry
from srpm.preprocess.preprocessor import learn_preprocessor

DRAWN_FRAMES = 60
GAUSSIAN_PEAK = 4.5  # Of a window's signed distance, in a frame of Gaussian noise.
UPSAMPLED_DEVIATION = 2 / 3  # Of white noise under linear interpolation, as in two dimensions.
SOFTENING = 0.58  # In sites: the blur with which a shaky stream was resampled.


@dataclass(frozen=True)
class Entries:
    """The arrays under one dotted name. The entry that ends in a dot names a record's kind."""

    arrays: Mapping[str, Array]
    name: str

    @property
    def kind(self) -> Any:
        return self.value("")

    def __getitem__(self, key: str) -> Array:
        return self.arrays[f"{self.name}.{key}"]

    def get(self, key: str) -> Array | None:
        return self.arrays.get(f"{self.name}.{key}")

    def value(self, key: str) -> Any:
        return None if (array := self.get(key)) is None else array.tolist()

    def under(self, key: str) -> "Entries":
        return Entries(self.arrays, f"{self.name}.{key}")

    def all(self) -> dict[str, Array]:
        start = f"{self.name}."
        return {
            key[len(start) :]: each for key, each in self.arrays.items() if key.startswith(start)
        }


def _whitening(gaussians: Entries) -> tuple[Float32, Array, Array]:
    """The entries of each site's banded triangular matrix, with their rows and columns."""
    rows, columns = np.tril_indices(len(gaussians["mean"]))
    near = rows - columns <= gaussians.value("band")
    # They are stored as the upper halves of float32.
    entries = (gaussians["whitening"].astype(np.uint32) << 16).view(np.float32)
    return entries, rows[near], columns[near]


def heavy_tails(view: Entries) -> float:
    """How many times higher real frames peaked than Gaussian ones would."""
    return max(float(view["tails.quartile"][0].max()) / GAUSSIAN_PEAK, 1.0)


def _field(random: np.random.Generator, deviations: Float32, grid: GridShape) -> Float32:
    """Smooth noise on `grid`, about as wide as three cells of each of `deviations`."""
    coarse = (len(deviations), *(-(-length // 2) for length in deviations.shape[1:]))
    noise = random.standard_normal(coarse, np.float32) / np.float32(UPSAMPLED_DEVIATION)
    return np.stack(
        [resize(n, grid) * resize(d, grid) for n, d in zip(noise, deviations, strict=True)]
    )


def from_gaussians(view: Entries, grid: GridShape, softened: bool) -> Sequence[Float32]:
    """Each site has its Gaussian, and noise is as coherent as the stored windows' variances say."""
    sites = view.under("model.sites")
    mean, (weights, rows, columns) = sites["mean"], _whitening(sites)
    by_window, window_rows, window_columns = _whitening(view.under("model.signed"))
    variances, levels, cells, side = by_window[window_rows == window_columns] ** -2, [], grid, 3
    while variances.size:
        cells, side = (-(-cells[0] // 2), -(-cells[1] // 2), -(-cells[2] // 2)), 2 * side
        own, variances = np.split(variances, [np.prod(cells)], axis=1)
        levels.append(np.maximum(own - side ** -(2 + (grid[0] > 1)), 0).reshape(-1, *cells))
    # What a window has beyond the next wider one is noise of its own width.
    steps = [
        np.sqrt(np.maximum(own - np.stack([resize(each, own.shape[1:]) for each in wider]), 0))
        for own, wider in zip(levels, [*levels[1:], 0 * levels[-1]], strict=True)
    ]

    def draw(seed: int) -> Float32:
        random = np.random.default_rng(seed)
        noise = random.standard_normal(mean.shape, np.float32)
        noise += sum(_field(random, each, grid) for each in steps).reshape(mean.shape)  # type: ignore[union-attr]
        for weight, row, column in zip(weights, rows, columns, strict=True):
            noise[row] = (
                noise[row] / weight if row == column else noise[row] - weight * noise[column]
            )
        values = mean + noise
        if (matrix := view.get("view.projection.matrix")) is not None:
            values = np.linalg.solve(matrix, values) + view["view.projection.centre"][:, None]
        planes = values.reshape(-1, *grid)
        if softened:  # Frames now come sharper than the stored mean, by a varying amount.
            planes += random.uniform(0, 2) * (
                planes - np.stack([blur(each, SOFTENING) for each in planes])
            )
        return planes.astype(np.float32)

    return Mapped(draw, range(DRAWN_FRAMES))


def about_picture(typical: Float32, picture: Image, geometry: Geometry) -> Sequence[Float32]:
    """About the median frame, with the local variance of one real frame at several scales."""
    steps = learn_preprocessor(
        [np.moveaxis(typical, 0, -1)], Geometry(typical.shape[1:]), Options(), None
    )
    planes = geometry.to_sites(pixels_of(picture))
    lined_up = replace(steps, fixed=False).prepare(planes).planes
    rest, bands = np.nan_to_num(lined_up - typical[:, None]), []
    for sigma in (1, 2, 4, 8):
        smooth = np.stack([blur(each, sigma) for each in rest])
        bands.append(
            (np.stack([blur(each**2, 2 * sigma + 2) for each in rest - smooth]) ** 0.5, sigma)
        )
        rest = smooth

    def draw(seed: int) -> Float32:
        random, planes = np.random.default_rng(seed), typical[:, None].copy()
        for deviations, sigma in bands:
            noise = np.stack(
                [blur(each, sigma / 2) for each in random.standard_normal(planes.shape, np.float32)]
            )
            planes += deviations * noise / noise.std()
        return planes

    return Mapped(draw, range(DRAWN_FRAMES))
