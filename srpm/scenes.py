"""The reference of a satellite or radar stream, against which scenes are compared in tiles."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from srpm.arrays import Bools, Float32, Window
from srpm.clusters.predictive import Layers
from srpm.comparison import Comparison, Criteria, compare_frame
from srpm.descriptors.pixels import layer_grids
from srpm.evidence import Evidence, Scale
from srpm.kernels.residuals import CELL
from srpm.lazy import map_in_order
from srpm.noise.pair import PAIR_SCORES, Pair, PairNoise, PairPrior, learn_noise
from srpm.noise.seasons import Seasons, day_of, light_of
from srpm.options import FRAMES_PER_FALSE_REJECT
from srpm.preprocess.acquisition import Acquisition, Reader, reader_of
from srpm.preprocess.geometry import Geometry
from srpm.preprocess.light import Light
from srpm.preprocess.motion import STILL
from srpm.preprocess.planes import channels_last
from srpm.preprocess.preprocessor import Frame
from srpm.result import ChangeMap, Result
from srpm.tiling import mosaic, tiles, with_halo
from srpm.variants import Variant

MOST_THREADS = 8  # Each holds a tile's working arrays.


@dataclass(frozen=True)
class TileJob:
    """All that a tile takes but the reference, so that it can be done wherever that is."""

    window: Window
    planes: Float32  # The scene's, with the halo.
    day: float | None
    light: Light
    noise: PairNoise
    limit: float
    criteria: Criteria


# Makes each window's job, has `compare_tile` do it, and yields the results in order.
TileMap = Callable[[Callable[[Window], TileJob], Sequence[Window]], Iterator[Comparison]]


@dataclass(frozen=True)
class SceneReference:
    geometry: Geometry
    radar: bool
    expected: Seasons | Acquisition  # An acquisition is read as needed, and cannot be stored.
    prior: PairPrior
    ignored: Bools | None = None
    channel_axis: int | None = -1
    variants: tuple[Variant, ...] = ()  # What has been accepted since the fit.

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.geometry.shape, len(self.prior.floor))

    @property
    def clusters(self) -> Layers:
        return self.prior.clusters

    @property
    def windows(self) -> list[Window]:
        return tiles(*self.geometry.grid[1:])

    def compare(
        self,
        image: ArrayLike,
        seed: int = 0,
        sweeps: int | None = None,
        *,
        frames_per_false_reject: float = FRAMES_PER_FALSE_REJECT,
        min_area: float = 0.0,
        acquired: datetime | None = None,
    ) -> Result:
        """Judge a scene on the reference's grid, against the ground of its time of year."""
        pixels = channels_last(image, self.channel_axis)
        if pixels.shape != self.shape:
            raise ValueError(f"the image has shape {pixels.shape} and the reference {self.shape}")
        scene = self.acquisition(reader_of(pixels))
        criteria = Criteria(seed, sweeps, frames_per_false_reject, min_area)
        return self.compare_tiles(scene, acquired, criteria)

    def acquisition(self, read: Reader, threads: int = 1) -> Acquisition:
        return Acquisition(read, self.geometry, self.radar, threads)

    def compare_tiles(
        self,
        scene: Acquisition,
        acquired: datetime | None,
        criteria: Criteria,
        tile_map: TileMap | None = None,
        progress: Callable[[float], None] = lambda share: None,
    ) -> Result:
        day, size = day_of(acquired), self.geometry.grid[1:]
        light, noise = self.conditions(scene, day)
        limit = criteria.limit or PAIR_SCORES.limit(criteria.frames_per_false_reject)

        def job_for(window: Window) -> TileJob:
            seed = (criteria.seed + window[0].start * size[1] + window[1].start) % 2**63
            planes = scene.planes(with_halo(window, size)[0])
            return TileJob(window, planes, day, light, noise, limit, criteria._replace(seed=seed))

        compared = (tile_map or partial(self._map_here, scene.threads))(job_for, self.windows)
        return replace(self._join(compared, limit, progress), unlike=not noise.related)

    def conditions(self, scene: Acquisition, day: float | None) -> tuple[Light, PairNoise]:
        """From a sample of the whole scene, so that tiles agree."""
        before, inflation = self._sample(day, scene.threads)
        light, after = light_of(before, scene.sample, self.radar), scene.sample.copy()
        light.undo(after[:, 0], before[:, 0])
        return light, learn_noise(Pair(before, after, inflation), self.prior)

    def pair(self, planes: Float32, window: Window, day: float | None, light: Light) -> Pair:
        """The expected ground in a window, and a scene's `planes` there in the same light."""
        (before, inflation), after = self._expect(day, window), planes.copy()
        light.undo(after[:, 0], before[:, 0])
        for variant in self.variants:
            variant.remove(after, before, window)
        return Pair(before, after, inflation)

    def compare_tile(self, job: TileJob) -> Comparison:
        """Its evidence is one map of scores, over the tile's cells."""
        outer, core = with_halo(job.window, self.geometry.grid[1:])
        frame = Frame(job.noise.difference(self.pair(job.planes, outer, job.day, job.light)))
        model = job.noise.model(frame.planes.shape[1:])
        found = compare_frame(model, frame, job.limit, job.criteria, self.geometry.binning, core)
        sites = np.where(found.sites, 0, np.nan) if found.sites.dtype == bool else found.sites
        scores = found.evidence.highest[:, *_cells(core)]
        return replace(
            found, evidence=_of_scores(scores), sites=sites.astype(np.float16), places=None
        )

    def _map_here(
        self, threads: int, job_for: Callable[[Window], TileJob], windows: Sequence[Window]
    ) -> Iterator[Comparison]:
        threads = min(threads, MOST_THREADS, len(windows))
        return map_in_order(lambda window: self.compare_tile(job_for(window)), windows, threads)

    def _join(
        self, compared: Iterator[Comparison], limit: float, progress: Callable[[float], None]
    ) -> Result:
        grid, windows = self.geometry.grid, self.windows
        probability = np.empty(grid, np.float16)
        scores, done = np.empty(layer_grids(grid, 1)[0], np.float32), []
        for window, tile in zip(windows, compared, strict=True):
            probability[:, *window], scores[:, *_cells(window)] = tile.sites, tile.evidence.highest
            done.append((tile.movers, tile.valid, tile.rim, tile.inexact_draws))
            progress(len(done) / len(windows))
        movers, valid, rims, inexact = zip(*done, strict=True)
        rounds, evidence = max(map(len, movers)), _of_scores(scores)
        watched = probability.size - (0 if self.ignored is None else np.count_nonzero(self.ignored))
        return Result(
            np.sum([np.resize(each, rounds) for each in movers], axis=0) / (sum(valid) or np.nan),
            ChangeMap(self.geometry, STILL, probability),
            evidence,
            PAIR_SCORES.p_value(evidence.score),
            limit,
            sum(valid) / max(watched, 1),
            rim=sum(rims) / max(sum(valid), 1),
            inexact_draws=sum(inexact),
        )

    def _expect(self, day: float | None, window: Window) -> tuple[Float32, Float32 | None]:
        """The planes that a scene of this day should show, and each site's inflation of noise."""
        if isinstance(self.expected, Acquisition):
            planes, inflation = self.expected.planes(window), None
        else:
            planes, inflation = self.expected.on(day, window)
        if self.ignored is not None:
            planes = np.where(self.ignored[window], np.float32(np.nan), planes)
        return planes, inflation

    def _sample(self, day: float | None, threads: int) -> tuple[Float32, Float32 | None]:
        def stacked(window: Window) -> Float32:
            planes, inflation = self._expect(day, window)
            return planes if inflation is None else np.concatenate([planes, inflation[None]])

        both, bands = mosaic(stacked, *self.geometry.grid[1:], threads), self.shape[-1]
        return both[:bands], both[bands] if len(both) > bands else None


def _cells(window: Window) -> list[slice]:
    return [slice(span.start // CELL, -(-span.stop // CELL)) for span in window]


def _of_scores(scores: Float32) -> Evidence:
    one = np.ones(1, np.float32)
    return Evidence([scores], Scale(one, one))
