"""Learning the evidence in three passes over the baseline, holding a few frames at a time.

The baseline is cut into consecutive blocks, since neighbouring frames are alike. The first pass
learns each site; the second learns each window from residuals against the other blocks; the third
finds how high those windows peak on frames that neither step saw.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from srpm.arrays import Array, Float32
from srpm.evidence.calibrated import CalibratedView
from srpm.evidence.model import BaselineEvidence
from srpm.evidence.outline import Gates
from srpm.evidence.scales import (
    Pyramid,
    Unrest,
    ViewModel,
    bulk_energy,
    pooled_residuals,
)
from srpm.evidence.site_model import Moments, SiteModel
from srpm.evidence.tails import fit_tails
from srpm.evidence.views import View, least_deviations
from srpm.lazy import map_in_order, spread

Made = TypeVar("Made")

BLOCKS = 5
# A site's residual counts up to CAP times the largest in a typical good frame, or LEAST_CAP if that
# is more. Under spiky noise it counts up to that largest, or SPIKE_CAP if that is less.
CAP, LEAST_CAP, SPIKE_CAP = 4.0, 50.0, 8.0
ENERGY_SAMPLES = 200_000


class _ViewFit:
    """The moments of one view, from which a model of any blocks can be made."""

    def __init__(self, view: View, typical: Float32, floor: Array, blocks: int, band: int) -> None:
        features = view.look(typical)
        self.view, self.pyramid, self.cap = view, Pyramid(features.shape[1:]), np.inf
        self.unrest = Unrest()
        self._site_models: dict[tuple[int, ...], SiteModel] = {}
        self.floor = least_deviations(view, floor)
        centre = features.reshape(len(features), -1)
        usual = np.nan_to_num(centre).mean(axis=1, keepdims=True)
        centre = np.where(np.isnan(centre), usual, centre)
        self.sites = Moments(centre, [self.pyramid.grid], blocks, band)
        cells, grids = self.pyramid.ends[-1], self.pyramid.grids
        self.signed, self.energy = (
            Moments(np.zeros((rows, cells), np.float32), grids, blocks, band)
            for rows in (len(features), 1)
        )

    def site_model(self, blocks: Sequence[int]) -> SiteModel:
        key = tuple(blocks)
        if key not in self._site_models:
            self._site_models[key] = self.sites.model(blocks, np.reshape(self.floor, (-1, 1)))
        return self._site_models[key]

    def model(self, blocks: Sequence[int]) -> ViewModel:
        # A third of what a window of independent residuals would vary by.
        cells = np.diff(self.pyramid.ends, prepend=0)
        dimensions = 2 + (self.pyramid.grid[0] > 1)
        floor = np.repeat((3 * 2.0 ** np.arange(1, len(cells) + 1)) ** (-dimensions / 2) / 3, cells)
        windows = self.signed.model(blocks, floor), self.energy.model(blocks, floor)
        return ViewModel(self.pyramid, self.site_model(blocks), self.cap, self.unrest, *windows)


@dataclass(frozen=True)
class Passes:
    """How the baseline is gone through. `tick` is called for every frame of every pass."""

    frames: Sequence[Float32]
    threads: int
    tick: Callable[[], None]

    def over(self, work: Callable[[Float32], Made], indices: Sequence[int]) -> Iterator[Made]:
        for made in map_in_order(lambda index: work(self.frames[index]), indices, self.threads):
            self.tick()
            yield made


class Calibration:
    def __init__(
        self, passes: Passes, views: Sequence[View], typical: Float32, floor: Array, band: int
    ) -> None:
        self._passes = passes
        count = min(BLOCKS, len(passes.frames))
        self.blocks = [part.tolist() for part in np.array_split(range(len(passes.frames)), count)]
        self._fits = [_ViewFit(view, typical, floor, count, band) for view in views]
        self._learn_sites()
        self._learn_restraints()
        self._energies = self._learn_windows()
        self.peaks = self._held_out_peaks()

    def evidence(self, without: int | None = None) -> BaselineEvidence:
        """From every block, or all but one."""
        return BaselineEvidence(
            self._views(without), Gates.of(len(self._passes.frames), self.wander)
        )

    def _views(self, without: int | None) -> list[CalibratedView]:
        return [
            CalibratedView(fit.view, fit.model(self._others(without)), fit_tails(peaks), energy)
            for fit, peaks, energy in zip(self._fits, self.peaks, self._energies, strict=True)
        ]

    @cached_property
    def wander(self) -> float:
        """How many times higher an end block scores against the far blocks than the near ones."""
        if len(self.blocks) < BLOCKS:
            return 1.0
        ratios = []
        for order in (range(BLOCKS), range(BLOCKS)[::-1]):
            views = self._views(without=order[0])
            tested = spread(self.blocks[order[0]], 12)
            near, far = (self._scores(views, fitted, tested) for fitted in (order[1:3], order[3:]))
            ratios.append(np.median(far / np.maximum(near, 0.5)))
        return max(float(np.mean(ratios)), 1.0)

    def _scores(
        self, views: list[CalibratedView], fitted: Sequence[int], tested: list[int]
    ) -> Array:
        views = [
            replace(each, model=replace(each.model, sites=fit.site_model(fitted)))
            for each, fit in zip(views, self._fits, strict=True)
        ]

        def score(planes: Float32) -> float:
            return max(view.see(planes).top.score for view in views)

        return np.array(list(self._passes.over(score, tested)))

    def _others(self, block: int | None) -> list[int]:
        return [other for other in range(len(self.blocks)) if other != block]

    def _look(self, planes: Float32) -> list[Float32]:
        return [fit.view.look(planes) for fit in self._fits]

    def _learn_sites(self) -> None:
        for block, indices in enumerate(self.blocks):
            for looks in self._passes.over(self._look, indices):
                for fit, features in zip(self._fits, looks, strict=True):
                    fit.sites.add(features.reshape(len(features), -1), block)

    def _learn_restraints(self) -> None:
        found = []
        for block, indices in enumerate(self.blocks):
            models = [fit.site_model(self._others(block)) for fit in self._fits]
            for views in self._passes.over(partial(self._pooled, models), spread(indices, 6)):
                found.append([_extremes(energy, windows) for energy, windows in views])
        # Where one site makes most of the highest window, the noise itself is spiky.
        site, window, _ = np.median(found, axis=0)[0]
        spiky = window * 6 ** (2 + (self._fits[0].pyramid.grid[0] > 1)) < 2 * site
        for fit, extremes in zip(self._fits, np.transpose(found, (1, 2, 0)), strict=True):
            largest, _, usual = np.median(extremes, axis=1).tolist()
            fit.cap = min(largest, SPIKE_CAP**2) if spiky else max(CAP**2 * largest, LEAST_CAP**2)
            usual = max(usual, 0.25)
            most = float(np.quantile(extremes[2], 0.95)) / usual
            fit.unrest = Unrest(usual, most if most > 1.2 else 1.0)

    def _pooled(self, models: list[SiteModel], planes: Float32) -> list[tuple[Float32, Float32]]:
        """For each view, the sites' energies and the windows' means."""
        pooled = []
        for fit, sites, features in zip(self._fits, models, self._look(planes), strict=True):
            found = pooled_residuals(features, fit.pyramid, sites, fit.cap, fit.unrest)
            pooled.append((found.energy.ravel(), found.windows))
        return pooled

    def _learn_windows(self) -> list[float]:
        """Returns each view's high energy."""
        samples: list[list[Float32]] = [[] for _ in self._fits]
        random = np.random.default_rng(0)
        each_frame = ENERGY_SAMPLES // len(self._passes.frames) + 1
        for block, indices in enumerate(self.blocks):
            models = [fit.site_model(self._others(block)) for fit in self._fits]
            for views in self._passes.over(partial(self._pooled, models), indices):
                for fit, sample, (energy, windows) in zip(self._fits, samples, views, strict=True):
                    fit.signed.add(windows[:-1], block)
                    fit.energy.add(windows[-1:], block)
                    sample.append(random.choice(energy, each_frame))
        valid = (energies[energies > 0] for energies in map(np.concatenate, samples))
        return [max(float(np.quantile(np.append(each, 0), 0.99)), 2.0) for each in valid]

    def _held_out_peaks(self) -> list[Array]:
        """For each view, (frames, 2, levels)."""

        def peaks(models: list[ViewModel], planes: Float32) -> list[Float32]:
            return [
                model.measure(look).peaks
                for model, look in zip(models, self._look(planes), strict=True)
            ]

        found: list[list[Float32]] = []
        for block, indices in enumerate(self.blocks):
            models = [fit.model(self._others(block)) for fit in self._fits]
            found += self._passes.over(partial(peaks, models), indices)
        return [np.array(view) for view in zip(*found, strict=True)]


def _extremes(energy: Float32, windows: Float32) -> tuple[float, float, float]:
    """The highest energy of a site and of a window, and the bulk's."""
    bulk = bulk_energy(np.where(energy > 0, energy, np.float32(np.nan)))
    return float(energy.max()), float(windows[-1].max()), bulk
