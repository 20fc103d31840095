"""Learning a satellite or radar reference from in-control dates."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime

import numpy as np

from srpm.arrays import Bools
from srpm.errors import BaselineError
from srpm.lazy import map_in_order
from srpm.noise.pair import PairPrior
from srpm.noise.seasons import day_of, learn_seasons, level_dates
from srpm.options import Options
from srpm.preprocess.acquisition import Acquisition, Reader
from srpm.preprocess.geometry import Geometry
from srpm.preprocess.preprocessor import ignored_sites
from srpm.result import LEAST_VALID_SHARE
from srpm.scenes import SceneReference

FOLDS, FEWEST_FOLDED = 5, 8

# A date's pixels and time, or why it cannot be used.
Date = tuple[Reader, datetime | None] | str


def one_scene(
    read: Reader,
    shape: tuple[int, ...],
    radar: bool,
    options: Options,
    ignore: Bools | None,
    threads: int = 1,
) -> SceneReference:
    """A reference that reads its scene as needed. `shape` is (height, width)."""
    geometry = Geometry(shape, options.binning or 1)
    scene = Acquisition(read, geometry, radar, threads)
    prior = PairPrior(geometry.grid, scene.floor(), options.band + 1)
    return SceneReference(geometry, radar, scene, prior, ignored_sites(geometry, ignore))


class SceneFitting:
    """The dates of a baseline on `first`'s grid. `left_out` gives the reason for each not used."""

    def __init__(
        self,
        first: SceneReference,
        dates: Sequence[Date],
        threads: int = 1,
        progress: Callable[[float], None] = lambda share: None,
    ) -> None:
        def read(index: int) -> tuple[np.ndarray, float | None] | str:
            if isinstance(date := dates[index], str):
                return date
            planes = first.acquisition(date[0]).planes()
            if (share := np.isfinite(planes[0]).mean()) < LEAST_VALID_SHARE:
                return f"only {share:.0%} of it is valid"
            return planes, day_of(date[1])

        planes = np.empty((len(dates), first.shape[-1], *first.geometry.grid), np.float32)
        self.left_out: dict[int, str] = {}
        days: dict[int, float | None] = {}
        for index, date in enumerate(map_in_order(read, range(len(dates)), threads)):
            progress(index / len(dates))
            if isinstance(date, str):
                self.left_out[index] = date
            else:
                planes[len(days)], days[index] = date[0], date[1]
        if not days:
            raise BaselineError("; ".join(sorted(set(self.left_out.values()))))
        self._kept, self._days = list(days), np.array(list(days.values()), float)
        self._planes, self._first = planes[: len(days)], first
        self.clearest = self._kept[np.argmax([np.isfinite(each[0]).sum() for each in self._planes])]
        level_dates(self._planes, first.radar)
        self.reference = self._reference(np.ones(len(days), bool))

    def held_out(self) -> Iterator[tuple[list[int], SceneReference]]:
        """Some dates, and a reference that did not see them.

        They are pairs of neighbours, spread so that no season is lost.
        """
        folds = np.arange(len(self._kept)) // 2 % FOLDS
        for fold in np.unique(folds) if len(folds) >= FEWEST_FOLDED else ():
            yield np.compress(folds == fold, self._kept).tolist(), self._reference(folds != fold)

    def _reference(self, used: Bools) -> SceneReference:
        seasons = learn_seasons(self._planes, self._days, self._first.prior.floor, used)
        return replace(self._first, expected=seasons)
