"""Learning a satellite or radar reference: its factors from a sample, then the ground by tile."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import NamedTuple

import numpy as np

from srpm import tiling
from srpm.arrays import Array, Bools, Float32, Window
from srpm.clusters.predictive import Clusters
from srpm.errors import BaselineError
from srpm.filters import valid_blur
from srpm.lazy import map_in_order
from srpm.noise.pair import PairPrior
from srpm.noise.robust import sample_of
from srpm.options import Options
from srpm.preprocess.geometry import Geometry
from srpm.result import LEAST_VALID_SHARE
from srpm.scenes.acquisition import Acquisition, Reader, day_of, reader_of
from srpm.scenes.cover import labels_of, learn_cover, places_of, reach_by_cluster
from srpm.scenes.factors import Factors, fit_date, learn_factors, sites_of
from srpm.scenes.ground import STORED, Ground
from srpm.scenes.history import History, moments_of
from srpm.scenes.normalisation import MOST_NOISE, SMOOTHING, detail_of, likeness
from srpm.scenes.reference import MOST_THREADS, SceneReference
from srpm.scenes.registration import shift_of, shifted
from srpm.scenes.regression import predicted, whitening_of
from srpm.scratch import Scratch

FOLDS, FEWEST_FOLDED = 5, 8  # Of the cross-validation, and the fewest dates that get one.
SAMPLE_SIDE = 500
# Of all dates together: in the sample, and in the part of a tile that one thread solves.
SAMPLE_BYTES, TILE_BYTES, ALL_TILES_BYTES = 256 << 20, 512 << 20, 2048 << 20
# A date whose detail is less like the ground's than this share of the usual shows cloud.
LEAST_LIKENESS = 0.3


class Date(NamedTuple):
    open: Callable[[], AbstractContextManager[Reader]]  # Called for the sample and for each tile.
    acquired: datetime | None = None
    calibrated: bool = False

    @classmethod
    def of(cls, pixels: Callable[[], Array], acquired: datetime | None = None) -> "Date":
        return cls(lambda: nullcontext(reader_of(pixels())), acquired)


class SceneFitting:
    """`shape` is (height, width, bands). `left_out` gives the reason for each date not used."""

    def __init__(
        self,
        dates: Sequence[Date],
        shape: tuple[int, ...],
        radar: bool,
        options: Options,
        threads: int = 1,
        progress: Callable[[float], None] = lambda share: None,
        are_composites: bool = False,
    ) -> None:
        """Composites of many dates say nothing of how far one date strays."""
        self._dates, self._radar, self._options = dates, radar, options
        self._geometry = Geometry(shape[:2], options.binning or 1)
        self._size, self._threads = self._geometry.grid[1:], min(threads, MOST_THREADS)
        self._side = min(SAMPLE_SIDE, int((SAMPLE_BYTES / (4 * len(dates) * shape[2])) ** 0.5))
        self.left_out: dict[int, str] = {}
        self._scenes: dict[int, Acquisition] = {}
        for index, scene in enumerate(map_in_order(self._sampled, dates, self._threads)):
            progress(0.2 * index / len(dates))
            if not are_composites and (reason := self._unfit(scene.sample)):
                self.left_out[index] = reason
            else:
                self._scenes[index] = scene
        if not self._scenes:
            raise BaselineError("; ".join(sorted(set(self.left_out.values()))))
        self._floor = np.median([each.floor for each in self._scenes.values()], axis=0)
        if len(self._scenes) > 1:
            self._register()
        self._factors = self._learn_factors()
        self.clearest = max(self._scenes, key=lambda at: np.isfinite(self._scenes[at].sample).sum())
        ground = self._learn_ground(progress)
        cover = learn_cover(ground)
        self._unseen = [] if are_composites else list(self._without_folds())
        prior = PairPrior(self._geometry.grid, self._floor, options.band + 1)
        history = self._learn_history(ground, cover)
        self.reference = SceneReference(self._geometry, radar, ground, history, cover, prior)

    def held_out(self, ignored: Bools | None) -> Iterator[tuple[int, Acquisition, SceneReference]]:
        """Each date's sample, and a reference of the sample that did not see it."""
        whole = self.reference
        if ignored is not None:
            ignored = tiling.mosaic(ignored.__getitem__, self._size, 1, self._side)
        for indices, planes in self._unseen:
            geometry = Geometry(size := planes.shape[2:])
            scratch = Scratch(size[1], len(planes), STORED)
            scratch[slice(0, size[0]), slice(0, size[1])] = _channels_last(planes)
            location = whole.cover.location.rescaled(np.divide(size, self._size), np.zeros(2))
            reference = replace(
                whole,
                geometry=geometry,
                ground=Ground.of(scratch, size),
                cover=replace(whole.cover, grid=geometry.grid, location=location),
                prior=replace(whole.prior, grid=geometry.grid),
                ignored=ignored,
            )
            for index in indices:
                yield index, replace(self._scenes[index], geometry=geometry), reference

    def _without_folds(self) -> Iterator[tuple[list[int], Float32]]:
        """Some dates, and the sample's ground without them.

        They are pairs of neighbours, spread so that no season is lost.
        """
        folds = np.arange(len(self._scenes)) // 2 % FOLDS
        for fold in np.unique(folds) if len(folds) >= FEWEST_FOLDED else ():
            dates = self._whitened(self._factors)
            dates[folds == fold] = np.nan
            indices = np.compress(folds == fold, list(self._scenes)).tolist()
            yield indices, self._factors.ground(dates)

    def _unfit(self, sample: Float32) -> str | None:
        if (share := np.isfinite(sample[0]).mean()) < LEAST_VALID_SHARE:
            return f"only {share:.0%} of it is valid"
        if len(self._dates) > 1 and np.nanmin(sample) == np.nanmax(sample):
            return "it is blank"
        last = next(reversed(self._scenes.values()), None)
        is_repeat = last and np.array_equal(last.sample, sample, equal_nan=True)
        return "it repeats the frame before it" if is_repeat else None

    def _sampled(self, date: Date) -> Acquisition:
        with date.open() as read:
            scene = Acquisition.of(read, self._geometry, self._radar, side=self._side)
        # Its reader would keep the whole date alive.
        return replace(
            scene,
            read=reader_of(np.empty(0)),
            day=day_of(date.acquired),
            calibrated=date.calibrated,
        )

    @property
    def _days(self) -> Array:
        return np.array([each.day for each in self._scenes.values()])

    def _learn_factors(self, **options: int) -> Factors:
        sites = sites_of([each.sample for each in self._scenes.values()])
        return learn_factors(sites, self._days, self._floor, **options)

    def _whitened(self, factors: Factors) -> Float32:
        scenes = list(self._scenes.values())
        dates = np.empty((len(scenes), *scenes[0].sample.shape), np.float32)
        for date, scene in enumerate(scenes):
            dates[date] = factors.whitened(date, scene.sample)
        return dates

    def _register(self) -> None:
        """On the ground of all dates together, which has no room for a shift of its own."""
        factors = self._learn_factors(extra=0)
        loadings = factors.ground(self._whitened(factors))[:-1]

        def register(scene: Acquisition, mapping: Array) -> Acquisition:
            shift = shift_of(scene.sample, predicted(mapping, loadings))
            return replace(scene, shift=shift, sample=shifted(scene.sample, shift))

        pairs = zip(self._scenes.values(), factors.maps, strict=True)
        moved = list(map_in_order(lambda each: register(*each), pairs, self._threads))
        self._scenes = dict(zip(self._scenes, moved, strict=True))

    def _learn_history(self, ground: Ground, cover: Clusters) -> History:
        """Of the dates that show the ground well. The others must not make cloud look usual."""
        maps, days, sample = self._factors.maps, self._days, ground.sample()[:-1]
        moments, count = moments_of(sample_of(sample, np.isfinite(sample[0]))), len(cover.size)
        if not self._unseen:
            noise = np.full(maps.shape[:2], np.nan)
            return History(maps, days, noise, np.ones((len(days), count)), moments)
        places = tiling.mosaic(places_of, self._size, 1, self._side)
        measured: dict[int, tuple[Array, float, Array]] = {}
        for indices, planes in self._unseen:
            labels = labels_of(cover, places, planes[:-1])
            work = partial(_measure, planes[:-1], labels, count, self._floor)
            samples = [self._scenes[index].sample for index in indices]
            measured |= dict(zip(indices, map_in_order(work, samples, self._threads), strict=True))
        noise, alike, reach = map(
            np.array, zip(*map(measured.__getitem__, self._scenes), strict=True)
        )
        ratios = np.exp(np.log(noise / np.median(noise, axis=0)).mean(axis=1))
        clear = (ratios <= MOST_NOISE) & (alike >= LEAST_LIKENESS * np.quantile(alike, 0.75))
        clear |= ~clear.any()
        return History(maps[clear], days[clear], noise[clear], reach[clear], moments)

    def _learn_ground(self, progress: Callable[[float], None]) -> Ground:
        scratch = Scratch(self._size[1], self._factors.maps.shape[2], STORED)
        line = 4 * math.prod(self._factors.maps.shape[:2]) * min(tiling.TILE, self._size[1])
        step = max(min(TILE_BYTES // line, tiling.TILE), 1)
        parts = [
            (slice(top, min(top + step, rows.stop)), columns)
            for rows, columns in tiling.tiles(*self._size)
            for top in range(rows.start, rows.stop, step)
        ]

        own = threading.local()

        def learn(window: Window) -> None:
            shape = *self._factors.maps.shape[:2], 1, *tiling.window_shape(window)
            if not hasattr(own, "memory"):  # Fresh memory for each tile would cost a fifth more.
                own.memory = np.empty(line * step // 4, np.float32)
            dates = own.memory[: math.prod(shape)].reshape(shape)
            for date, (index, scene) in enumerate(self._scenes.items()):
                with self._dates[index].open() as read:
                    # A margin would have the neighbouring blocks of every file decoded as well.
                    planes = replace(scene, read=read).planes(window, margin=0)
                dates[date] = self._factors.whitened(date, planes)
            scratch[window] = _channels_last(self._factors.ground(dates))

        threads = min(self._threads, max(ALL_TILES_BYTES // (line * step), 1))
        for done, _ in enumerate(map_in_order(learn, parts, threads)):
            progress(0.2 + 0.8 * done / len(parts))
        return Ground.of(scratch, self._size)


def _measure(
    loadings: Float32, labels: Array, count: int, floor: Array, planes: Float32
) -> tuple[Array, float, Array]:
    """A held-out date's noise, its likeness to the ground, and each cluster's reach."""
    seen = np.isfinite(planes[0] + loadings[0])
    if np.count_nonzero(seen) <= len(loadings):
        return floor, 0.0, np.ones(count)
    factors, values = (sample_of(valid_blur(each, SMOOTHING), seen) for each in (loadings, planes))
    fit = fit_date(factors, values, floor)
    residuals = predicted(whitening_of(fit.covariance), values - predicted(fit.map, factors))
    alike = likeness(detail_of(planes), detail_of(predicted(fit.map, loadings)), seen)
    owners = sample_of(labels[None], seen)[0].astype(int)
    return np.diag(fit.covariance) ** 0.5, alike, reach_by_cluster(residuals, owners, count)


def _channels_last(planes: Float32) -> Float32:
    return np.moveaxis(planes[:, 0], 0, -1)
