"""The satellite and radar presets: a scene against the ground as it should look on that day."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from monitor.analysis import Analysis
from monitor.images import Scene
from monitor.images.image import Window
from monitor.observation import Observation, PhaseOne
from monitor.prepare.looks import Layout, Look, Pixels, day_of
from monitor.prepare.vitals import measure_vitals
from monitor.scorers.ground_dates import Dates, ignored_sites, thumbnail
from monitor.scorers.ground_map import GroundMap, ground_cells, hectares
from monitor.scorers.lesson import Learned, Lesson
from monitor.scorers.summary import summarise
from monitor.settings import AnalysisSettings
from srpm.arrays import Array, Bools, Float32
from srpm.cluster_rows import ClusterRow
from srpm.clusters import Clusters, fit_clusters
from srpm.evidence.pair.model import scene_extent
from srpm.evidence.pair.noise import Pair, learn_noise
from srpm.evidence.pair.radiometry import match_radiometry
from srpm.evidence.pair.seasons import Seasons, learn_seasons
from srpm.evidence.pair.tiled import MOST_THREADS, Part, Tile, TiledComparison, mosaic, tiles
from srpm.lazy import map_in_order
from srpm.result import Result


@dataclass(frozen=True)
class TileJob:
    """All that a tile takes but the reference, so that it can be done wherever that is."""

    comparison: TiledComparison
    window: Window
    day: float | None
    planes: Float32  # The scene's, with the halo and on the reference's scale.


# Makes each window's job, has `GroundScorer.compare_tile` do it, and yields the tiles in order.
TileMap = Callable[[Callable[[Window], TileJob], Sequence[Window]], Iterator[Tile]]


@dataclass(frozen=True)
class GroundScorer:
    layout: Layout
    expected: Seasons | Look  # A look stays on disk, and cannot be stored.
    floor: Array
    ignored: Bools | None
    clusters: Clusters | None  # None for a scene of several tiles.

    @classmethod
    def learn(cls, lesson: Lesson) -> Learned["GroundScorer"]:
        settings, dates = lesson.settings, Dates(lesson)
        layout, floor = dates.layout, dates.floor
        seasons = learn_seasons(dates.planes, dates.days, floor, np.ones(len(dates.days), bool))
        clusters = None
        if len(tiles(*layout.sites)) == 1:
            clusters = fit_clusters(seasons.planes[:1], floor=floor, seed=settings.seed)
        scorer = cls(layout, seasons, floor, ignored_sites(settings, layout), clusters)

        def observe(fold: "GroundScorer", index: int) -> Observation:
            return fold.analyse(lesson.frames[index], settings).observation

        found: dict[int, Observation] = {}
        for held_out in dates.folds():
            fold = replace(
                scorer, expected=learn_seasons(dates.planes, dates.days, floor, ~held_out)
            )
            indices = np.compress(held_out, dates.kept).tolist()
            observed = map_in_order(partial(observe, fold), indices, dates.threads)
            found |= zip(indices, observed, strict=True)
            lesson.progress(0.5 + 0.5 * len(found) / len(dates.kept))
        phase_one = PhaseOne([found[index] for index in sorted(found)], [0] * len(found))
        return Learned(scorer, dates.picture, phase_one, dates.left_out)

    @classmethod
    def on_disk(
        cls, reference: Scene, settings: AnalysisSettings, threads: int
    ) -> Learned["GroundScorer"]:
        """One scene of any size, which must stay open. The numbers are those of `learn`."""
        layout = Layout.of(reference, settings)
        look = Look(reference, layout, threads)
        scorer = cls(layout, look, look.floor(), ignored_sites(settings, layout), None)
        return Learned(scorer, thumbnail(reference, threads), PhaseOne([], []))

    def analyse(
        self,
        image: Pixels,
        settings: AnalysisSettings,
        threads: int = 1,
        progress: Callable[[float], None] = lambda share: None,
        tile_map: TileMap | None = None,
    ) -> Analysis:
        look, day = Look(image, self.layout, threads), day_of(image.acquired)
        raw = self._sample(day, look, threads)
        radiometry = match_radiometry(
            raw.before, raw.after, self.floor, gains=not self.layout.radar
        )
        sample = replace(raw, after=radiometry.undo(raw.after))
        noise = learn_noise(sample, self.floor, int(np.prod(self.layout.sites)), even=True)
        comparison = TiledComparison(
            self.layout.geometry,
            noise,
            scene_extent(sample, noise),
            self.floor,
            self.clusters,
            settings.seed,
            settings.sweeps,
        )

        def job_for(window: Window) -> TileJob:
            planes = radiometry.undo(look.planes(comparison.with_halo(window)))
            return TileJob(comparison, window, day, planes)

        compared = (tile_map or partial(self._map_here, threads))(job_for, self.windows)
        analysis = self._describe(*comparison.join(compared, progress), image, look, settings)
        if noise.related or analysis.status == "unknown":
            return analysis
        # It is most likely all cloud or snow, and must not confirm what another date showed.
        observation = replace(analysis.observation, ground=None)
        return replace(analysis, observation=observation, extras=analysis.extras | {"unlike": 1})

    @property
    def windows(self) -> list[Window]:
        return tiles(*self.layout.sites)

    def compare_tile(self, job: TileJob) -> Tile:
        window = job.comparison.with_halo(job.window)
        before, leeway = self._expect(job.day, window)
        typical = before if isinstance(self.expected, Look) else self._expect(None, window)[0]
        return job.comparison.compare(job.window, Part(Pair(before, job.planes, leeway), typical))

    def cluster_rows(self) -> Iterator[ClusterRow]:
        return iter(()) if self.clusters is None else self.clusters.rows()

    def _map_here(
        self, threads: int, job_for: Callable[[Window], TileJob], windows: Sequence[Window]
    ) -> Iterator[Tile]:
        threads = min(threads, MOST_THREADS, len(windows))
        return map_in_order(lambda window: self.compare_tile(job_for(window)), windows, threads)

    def _expect(self, day: float | None, window: Window) -> tuple[Float32, Float32 | None]:
        """The planes that a scene of this day should show, and each site's leeway."""
        if isinstance(self.expected, Look):
            planes, leeway = self.expected.planes(window), None
        else:
            planes, leeway = self.expected.on(day, window)
        if self.ignored is not None:
            planes = np.where(self.ignored[window], np.float32(np.nan), planes)
        return planes, leeway

    def _sample(self, day: float | None, look: Look, threads: int) -> Pair:
        def stacked(window: Window) -> Float32:
            planes, leeway = self._expect(day, window)
            return planes if leeway is None else np.concatenate([planes, leeway[None]])

        both, bands = mosaic(stacked, *self.layout.sites, threads), self.layout.bands
        return Pair(both[:bands], look.sample, both[bands] if len(both) > bands else None)

    def _describe(
        self, result: Result, scores: Float32, image: Pixels, look: Look, settings: AnalysisSettings
    ) -> Analysis:
        analysis = summarise(result, settings, self.layout.geometry.shape, None)
        if analysis.status == "unknown":
            return analysis
        probability = result.sites.probability[0]
        cells = ground_cells(probability, scores[0])
        change_map = GroundMap(probability, self.layout, image.grid)
        vitals = measure_vitals(look.sample, look.sample[:, 0], np.inf)
        return replace(
            analysis,
            observation=replace(analysis.observation, vitals=vitals, places=None, ground=cells),
            changed_regions=[change_map.located(region) for region in analysis.changed_regions],
            extras=analysis.extras | hectares(analysis, self.layout.grid or image.grid, cells),
            change_map=change_map,
        )
