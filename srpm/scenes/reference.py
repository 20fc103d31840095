"""The reference of a satellite or radar stream, against which scenes are compared in tiles."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike

from srpm.arrays import Array, Bools, Float32, Window
from srpm.clusters.predictive import Clusters, Layers
from srpm.comparison import Criteria
from srpm.descriptors.pixels import pyramid_of
from srpm.evidence import Evidence, Scale
from srpm.lazy import map_in_order
from srpm.noise.pair import PAIR_SCORES, PairPrior
from srpm.noise.robust import sample_of
from srpm.options import FRAMES_PER_FALSE_REJECT
from srpm.preprocess.geometry import Geometry
from srpm.preprocess.motion import STILL
from srpm.preprocess.planes import channels_last
from srpm.result import ChangeMap, Result
from srpm.scenes.acquisition import Acquisition, Reader, binned, day_of, reader_of
from srpm.scenes.backscatter import DECIBELS, Backscatter
from srpm.scenes.conditions import SHADING, SceneConditions, learn_conditions
from srpm.scenes.cover import places_of
from srpm.scenes.direction import Greenness, greenness_of
from srpm.scenes.findings import Findings
from srpm.scenes.ground import Ground
from srpm.scenes.history import History
from srpm.scenes.normalisation import normalise
from srpm.scenes.registration import shift_of
from srpm.scenes.regression import predicted
from srpm.scenes.scaling import Pair
from srpm.scenes.tile import TileJob, TileResult, cells_of, pair_of
from srpm.tiling import mosaic, overlap, tiles, with_halo
from srpm.variants import Variant

MOST_THREADS = 8  # Each holds a tile's working arrays.

# Makes each window's job, has it called, and yields the results in order.
TileMap = Callable[[Callable[[Window], TileJob], Sequence[Window]], Iterator[TileResult]]


@dataclass(frozen=True)
class SceneReference:
    geometry: Geometry
    radar: bool
    ground: Ground
    history: History
    cover: Clusters
    prior: PairPrior
    ignored: Bools | None = None
    channel_axis: int | None = -1
    variants: tuple[Variant, ...] = ()  # What has been accepted since the fit.

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.geometry.shape, len(self.prior.floor))

    @property
    def clusters(self) -> Layers:
        return Layers([*self.prior.clusters, self.cover])

    @property
    def windows(self) -> list[Window]:
        return tiles(*self.ground.size)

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
        criteria = Criteria(seed, sweeps, frames_per_false_reject, min_area)
        return self.compare_tiles(self.acquisition(reader_of(pixels), acquired), criteria)

    def acquisition(
        self, read: Reader, acquired: datetime | None, calibrated: bool = False, threads: int = 1
    ) -> Acquisition:
        scene = Acquisition.of(read, self.geometry, self.radar, threads)
        return replace(scene, day=day_of(acquired), calibrated=calibrated)

    def compare_tiles(
        self,
        scene: Acquisition,
        criteria: Criteria,
        tile_map: TileMap | None = None,
        progress: Callable[[float], None] = lambda share: None,
    ) -> Result:
        scene, conditions, problem = self.conditions(scene)
        limit = criteria.limit or PAIR_SCORES.limit(criteria.frames_per_false_reject)
        unit = DECIBELS if self.radar else 1.0

        def job_for(window: Window) -> TileJob:
            seed = criteria.seed + window[0].start * self.ground.size[1] + window[1].start
            outer = with_halo(window, self.ground.size)[0]
            return TileJob(
                window,
                outer,
                scene.planes(outer),
                self._masked(self.ground.tile(window), self._ignored(outer)),
                self.cover,
                tuple(each for each in self.variants if overlap(each.window, outer)),
                conditions,
                criteria._replace(seed=seed % 2**63, limit=limit),
                self.geometry.binning,
                self.history.is_series and scene.is_multispectral,
                self._greenness,
                unit,
            )

        if problem:
            return self._unjudged(scene, limit, problem)
        compared = (tile_map or partial(_map_here, scene.threads))(job_for, self.windows)
        result = self._join(compared, limit, progress)
        return replace(
            result, throughout=conditions.throughout, least_step=unit * conditions.least_step
        )

    def conditions(self, scene: Acquisition) -> tuple[Acquisition, SceneConditions, str | None]:
        """The scene in register, what holds for all of it, and why it cannot be judged."""
        size = self.ground.size
        ignored = None if self.ignored is None else mosaic(self.ignored.__getitem__, size, 1)
        ground = self._masked(self.ground.sample(), ignored)
        found = normalise(scene, ground[:-1], self.history)
        if shift := shift_of(scene.sample, predicted(found.map, ground[:-1])):
            scene = scene.registered(shift)
            found = normalise(scene, ground[:-1], self.history)
        pair = pair_of(scene.sample, ground, mosaic(places_of, size, 1), found.map, self.cover)
        shading = None if self.radar or self.history.is_series else SHADING * scene.is_multispectral
        usual = self.history.inflation(scene.day, self.cover.size)
        return (
            scene,
            learn_conditions(pair, found.map, found.unchanged, self.prior, usual, shading),
            found.problem,
        )

    def pair(self, scene: Acquisition, window: Window, conditions: SceneConditions) -> Pair:
        """The expected ground in any window, and the scene there without what is accepted."""
        ground, planes = self.ground.read(window), scene.planes(window).copy()
        pair = pair_of(planes, ground, places_of(window), conditions.map, self.cover)
        for variant in self.variants:
            variant.remove(planes, pair.expected, window)
        return pair

    def usual(self, window: Window, day: float) -> Float32:
        """The ground as the baseline's dates show it at that time of year."""
        mapping = np.median(self.history.maps[self.history.season(day)], axis=0)
        return predicted(mapping, self.ground.read(window)[:-1])

    def planes(self, read: Reader, window: Window) -> Float32:
        """Of one window of a scene, on the scale of `usual`, without reading the rest."""
        planes = binned(read, self.geometry, window)
        return Backscatter.of(planes).logarithm(planes) if self.radar else planes

    @cached_property
    def _greenness(self) -> Greenness | None:
        """Of the ground in all seasons, so that every scene agrees on what a loss is."""
        loadings = self.ground.sample()[:-1]
        loadings = sample_of(loadings, np.isfinite(loadings[0]))
        usual = predicted(np.median(self.history.maps, axis=0), loadings)
        return None if self.radar else greenness_of(usual.mean(axis=1, dtype=float))

    def _ignored(self, window: Window) -> Bools | None:
        return None if self.ignored is None else self.ignored[window]

    @staticmethod
    def _masked(ground: Array, ignored: Bools | None) -> Array:
        return ground if ignored is None else np.where(ignored, ground.dtype.type(np.nan), ground)

    def _unjudged(self, scene: Acquisition, limit: float, problem: str) -> Result:
        nothing = ChangeMap(self.geometry, STILL, np.broadcast_to(False, self.geometry.grid))
        evidence = _of_scores(np.zeros((1, 1, 1), np.float32))
        share = float(np.isfinite(scene.sample[0]).mean())
        return Result(np.full(1, np.nan), nothing, evidence, np.nan, limit, share, problem=problem)

    def _join(
        self, compared: Iterator[TileResult], limit: float, progress: Callable[[float], None]
    ) -> Result:
        grid, windows = self.geometry.grid, self.windows
        probability = np.empty(grid, np.float16)
        scores, done = np.empty(pyramid_of(grid).grids[0], np.float32), []
        for window, (tile, cells, findings) in zip(windows, compared, strict=True):
            probability[:, *window], scores[:, *cells_of(window)] = tile.sites, cells
            done.append((tile.movers, tile.valid, tile.rim, tile.inexact_draws, findings))
            progress(len(done) / len(windows))
        movers, valid, rims, inexact, found = zip(*done, strict=True)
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
            findings=Findings.joined(found),
        )


def _map_here(
    threads: int, job_for: Callable[[Window], TileJob], windows: Sequence[Window]
) -> Iterator[TileResult]:
    threads = min(threads, MOST_THREADS, len(windows))
    return map_in_order(lambda window: job_for(window)(), windows, threads)


def _of_scores(scores: Float32) -> Evidence:
    one = np.ones(1, np.float32)
    return Evidence([scores], Scale(one, one))
