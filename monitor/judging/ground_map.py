"""What a scene's result says of the ground: its map, hectares, and cells for the chart."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from monitor.analysis import Analysis, ChangedRegion
from monitor.images import Grid, Image, hectares_at, same_grid
from monitor.images.ground import from_ground, reproject_points, to_ground
from monitor.images.image import Window
from monitor.images.warp import Reader, warped
from monitor.observation import SCORE_STEP, UNCHANGED
from srpm.arrays import Array, Float32
from srpm.kernels.residuals import CELL
from srpm.preprocess.geometry import Geometry
from srpm.scenes import SceneReference
from srpm.tiling import tiles

MOST_CELLS = 2048  # Along a side.
CHANGED_SHARE, SEEN_SHARE = 0.25, 0.5  # Of a cell's sites.


@dataclass(frozen=True)
class GroundMap:
    """The probability of change in the input's own pixels, whole or a window at a time."""

    sites: Float32  # (rows, columns), on the reference's grid.
    geometry: Geometry
    ground: Grid | None  # The reference's.
    grid: Grid | None  # The input's.

    def __call__(self) -> Float32:
        probability, read = np.empty(self.size, np.float32), self.reader()
        for window in tiles(*self.size):
            probability[window] = read(window)
        return probability

    @property
    def size(self) -> tuple[int, ...]:
        return (self.grid.height, self.grid.width) if self.grid else self.geometry.shape

    def reader(self) -> partial[Float32]:
        """Of windows of the input. NaN where it was not judged."""
        read: Reader = self._on_reference
        if self.grid and self.ground:
            read = warped(read, self.ground, self.geometry.shape, self.grid)
        return partial(_with_gaps, read)

    def located(self, region: ChangedRegion) -> ChangedRegion:
        """A region of the reference's pixels, in the input's."""
        source, target = self.ground, self.grid
        if source is None or target is None or same_grid(source, target):
            return region
        left, top, across, down = region.box
        rows, columns = np.meshgrid([top, top + down], [left, left + across])
        ground = reproject_points(source.crs, target.crs, *to_ground(source, rows, columns))
        ys, xs = np.nan_to_num(from_ground(target, *ground))
        top, bottom = np.clip([ys.min(), ys.max()], 0, target.height).round().astype(int).tolist()
        left, right = np.clip([xs.min(), xs.max()], 0, target.width).round().astype(int).tolist()
        scale = np.linalg.det([[ys[0, 1], ys[1, 0]] - ys[0, 0], [xs[0, 1], xs[1, 0]] - xs[0, 0]])
        area = round(region.area * abs(scale) / (across * down))
        return replace(region, box=(left, top, right - left, bottom - top), area=area)

    def _on_reference(self, window: Window) -> Image:
        if (binning := self.geometry.binning) == 1:
            part = self.sites[window].astype(np.float32)
        else:
            rows, columns = (np.arange(span.start, span.stop) // binning for span in window)
            part = self.sites[np.ix_(rows, columns)].astype(np.float32)
        return Image(np.fmax(part, 0)[..., None], part >= 0)


def _with_gaps(read: Reader, window: Window) -> Float32:
    image = read(window)
    return np.where(image.valid, image.values[..., 0], np.float32(np.nan))  # type: ignore[arg-type]


def ground_cells(probability: Float32, scores: Float32) -> Array:
    """`Observation.ground`, from maps of sites and of their cells."""
    side = -(-max(probability.shape) // MOST_CELLS)
    strips = []
    for top in range(0, len(probability), 64 * side):
        part = probability[top : top + 64 * side].astype(np.float32)
        sites, seen = (_sums(each, side) for each in (np.ones(part.shape, bool), part >= 0))
        cells = (seen >= SEEN_SHARE * sites).astype(np.uint8) * np.uint8(UNCHANGED)
        if (marked := part > 0.5).any():
            changed = _sums(marked, side)
            found = scores[top // CELL : (top + 64 * side) // CELL].repeat(CELL, 0).repeat(CELL, 1)
            steps = _sums(marked * found[: len(part), : part.shape[1]], side) / np.maximum(
                changed, 1
            )
            codes = np.rint(steps / SCORE_STEP).clip(UNCHANGED + 1, 255)
            np.copyto(cells, codes, "unsafe", where=changed >= CHANGED_SHARE * sites)
        strips.append(cells)
    return np.concatenate(strips)


def _sums(values: Array, side: int) -> Float32:
    rows, columns = (-(-length // side) for length in values.shape)
    padded = np.zeros((rows * side, columns * side), np.float32)
    padded[: values.shape[0], : values.shape[1]] = values
    down = padded.reshape(rows, side, -1).sum(axis=1)
    sums: Float32 = sum((down[:, step::side] for step in range(1, side)), down[:, ::side])
    return sums


def hectares(
    analysis: Analysis, grid: Grid | None, cells: Array, reference: SceneReference
) -> dict[str, float]:
    """ψ and its interval as areas. A pixel's area is taken where the change lies."""
    if grid is None:
        return {}
    changed = np.argwhere(cells > UNCHANGED) + 0.5
    places = changed[:: len(changed) // 200 + 1] / cells.shape if len(changed) else [[0.5, 0.5]]
    pixel = float(hectares_at(grid, *np.multiply(places, (grid.height, grid.width)).T).mean())
    watched = 1 if reference.ignored is None else 1 - float(reference.ignored.mean())
    judged = pixel * grid.height * grid.width * watched * analysis.valid_share
    shares = {"": analysis.psi, "_low": analysis.psi_low, "_high": analysis.psi_high}
    areas = {f"hectares{end}": judged * (share or 0.0) for end, share in shares.items()}
    return areas if np.isfinite(judged) else {}
