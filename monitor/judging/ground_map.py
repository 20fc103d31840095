"""What a scene's result says of the ground: its map and its hectares."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from monitor.analysis import Analysis, ChangedRegion
from monitor.images import Grid, Image, hectares_at, same_grid
from monitor.images.ground import from_ground, reproject_points, to_ground
from monitor.images.warp import Reader, warped
from monitor.observation import Overpass
from srpm.arrays import Float32, Window
from srpm.preprocess.geometry import Geometry
from srpm.runlength import ROW
from srpm.tiling import tiles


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

    def thinned(self, side: int) -> Float32:
        """At most `side` pixels a side, each the highest of those that it stands for."""
        (height, width), read = self.size, self.reader()
        step = -(-max(height, width) // side)
        strips = []
        for top in range(0, height, 64 * step):
            part = read((slice(top, min(top + 64 * step, height)), slice(0, width)))
            for axis, length in enumerate(part.shape):
                part = np.fmax.reduceat(part, np.arange(0, length, step), axis)
            strips.append(part)
        return np.concatenate(strips)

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


def grid_of_sites(grid: Grid, geometry: Geometry) -> Grid:
    (a, b, c, d, e, f), side = grid.transform, geometry.binning
    return Grid(grid.crs, (a * side, b * side, c, d * side, e * side, f), *geometry.grid[1:])


def hectares(analysis: Analysis, grid: Grid | None, overpass: Overpass) -> dict[str, float]:
    """ψ and its interval as areas. A pixel's area is taken where the change lies."""
    if grid is None:
        return {}
    findings, size = overpass.findings, np.array([grid.height, grid.width])
    runs = findings.changed if len(findings.changed) else findings.seen
    rows, columns = np.divmod(runs.start[:: len(runs) // 200 + 1], ROW)
    scale = size / overpass.size
    pixel = float(hectares_at(grid, (rows + 0.5) * scale[0], (columns + 0.5) * scale[1]).mean())
    judged = pixel * float(scale.prod()) * findings.seen.size
    shares = {"": analysis.psi, "_low": analysis.psi_low, "_high": analysis.psi_high}
    areas = {f"hectares{end}": judged * (share or 0.0) for end, share in shares.items()}
    return areas if np.isfinite(judged) else {}
