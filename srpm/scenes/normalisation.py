"""Relative radiometric normalisation: the ground in a scene's light, from its unchanged part.

Usually that is the majority. But where radiometry is calibrated, a majority that lies far from what
is expected has itself changed, and the ground that still looks as expected is the guide.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from srpm.arrays import Array, Bools, Float32, Float64
from srpm.filters import valid_blur
from srpm.kernels.quantile import median, quantile
from srpm.noise.robust import sample_of
from srpm.scenes import regression
from srpm.scenes.acquisition import Acquisition
from srpm.scenes.history import History
from srpm.scenes.regression import Fit, fit_robustly, predicted

SMOOTHING, BROAD, WIDE = 1.0, 2.0, 6.0  # Gaussians, in sites.
LEAST_UNCHANGED = 0.15  # A smaller share of a scene is no guide.
CLOSE = 0.5  # Noise under this share of the tolerance leaves no room for a second population.
# Unchanged ground stands apart: twice the tolerance takes in under this many times as much of it.
GAP = 1.4
FAR = 2.5  # In tolerances. Up to here, a shift of the whole scene is light, haze or weather.
MOST_NOISE = 4.0  # Times the baseline's.
# Correlations of detail: with any of the ground, without cloud, and of the same picture.
LEAST_LIKENESS, CLEAR_LIKENESS, SAME_LIKENESS = 0.08, 0.5, 0.9
LIGHT = 2.1  # Files that declare no scale may differ by such a gain.
NARROWINGS = 1.0, 0.5, 0.25  # Shares of the tolerance within which unchanged ground is sought.


class Normalisation(NamedTuple):
    map: Float64
    unchanged: Bools | None  # The sites of the sample to learn noise from. None if all changed.
    problem: str | None = None  # Why the scene cannot be judged.


def is_veil(residuals: Array) -> Bools:
    """Cloud, haze and snow are white, so they raise the first bands about as much as any.

    Bands are taken to go by wavelength. Without infrared, bare soil would look the same.
    """
    return np.asarray((residuals[0] > np.abs(residuals).max(axis=0) / 2) & (residuals[1] > 0))


def likeness(first: Float32, second: Float32, chosen: Bools) -> float:
    """The highest correlation of any band's bounded detail, whatever its sign."""
    one, other = (sample_of(each, chosen) for each in (first, second))
    if not one.size:
        return 0.0
    one, other = (np.tanh(x / (quantile(abs(x), 0.8)[:, None] + 1e-20)) for x in (one, other))
    sizes = np.linalg.norm(one, axis=1) * np.linalg.norm(other, axis=1) + 1e-20
    return float(np.abs((one * other).sum(axis=1) / sizes).max())


def detail_of(planes: Float32) -> Float32:
    """A difference of Gaussians, which drops both noise and broad change."""
    return valid_blur(planes, SMOOTHING) - valid_blur(planes, WIDE)


def normalise(scene: Acquisition, loadings: Float32, history: History) -> Normalisation:
    """`loadings` are those of the sample."""
    seen, season = np.isfinite(scene.sample[0] + loadings[0]), history.season(scene.day)
    if not seen.any():
        return Normalisation(history.maps[season[0]], seen)
    return _Search(scene, loadings, history, seen, season).best()


class _Search:
    def __init__(
        self, scene: Acquisition, loadings: Float32, history: History, seen: Bools, season: Array
    ) -> None:
        self.scene, self.history, self.seen, self.season = scene, history, seen, season
        self.planes, self.loadings = (
            np.where(seen, each, np.float32(np.nan)) for each in (scene.sample, loadings)
        )
        self.values, self.factors = (
            sample_of(valid_blur(each, SMOOTHING), seen) for each in (self.planes, self.loadings)
        )
        # Of the season's dates, the one that the closest quarter of the scene is most like.
        misfits = [
            _lengths(self.values - predicted(each, self.factors)) for each in history.maps[season]
        ]
        self.expected = history.maps[season[np.argmin(quantile(np.array(misfits), 0.25))]]
        self.tolerance = history.tolerance(season, scene.backscatter is not None)

    def best(self) -> Normalisation:
        majority = self._fit(None)
        usual, distance = Normalisation(majority.map, self.seen), self._distance(majority)
        is_usual = distance <= 1 and not self._is_noisy(majority)
        if is_usual and np.trace(majority.covariance) ** 0.5 < CLOSE * self.tolerance:
            return usual
        if not self.history.levelled and (self.history.is_series or not self.scene.stretched):
            for share in NARROWINGS if not is_usual else NARROWINGS[:1]:
                if guided := self._by_minority(share * self.tolerance):
                    return guided
        if is_usual:
            return usual
        alike = likeness(*self._details, self.seen)
        step = median(sample_of(self._departures, self.seen))
        if np.linalg.norm(step) > FAR * self.tolerance and self._is_calibrated(alike, step):
            # An index falls under cloud as it does after a fire, but cloud leaves little detail.
            is_cloud = (
                is_veil(step).any() if self.scene.is_multispectral else alike < CLEAR_LIKENESS
            )
            if self.scene.backscatter or not is_cloud:
                return Normalisation(self.expected, None)
            return usual._replace(problem="cloud, haze or snow covers it")
        if self._is_noisy(majority):
            return usual._replace(problem="it is far noisier than the baseline, as under haze")
        if alike < LEAST_LIKENESS and distance > FAR:
            return usual._replace(problem="it shows nothing of the reference's ground")
        return usual

    def _fit(self, trusted: Bools | None) -> Fit:
        solve = regression.by_loadings
        if len(self.history.days) == 1:
            is_radar = self.scene.backscatter is not None
            solve = regression.by_offset if is_radar else regression.by_canonical_variates
        return fit_robustly(
            solve, self.factors, self.values, self.expected, self.scene.floor, trusted
        )

    def _distance(self, fit: Fit) -> float:
        """In tolerances."""
        return float(self.history.distances(fit.map, self.season).min() / (self.tolerance or 1))

    def _is_noisy(self, fit: Fit) -> bool:
        return self.history.noise_ratio(np.diag(fit.covariance) ** 0.5, self.season) > MOST_NOISE

    def _by_minority(self, reach: float) -> Normalisation | None:
        """If the ground within `reach` of the expected keeps its detail, and stands apart."""
        near = _lengths(self._departures) <= reach
        if np.count_nonzero(near) < LEAST_UNCHANGED * np.count_nonzero(self.seen):
            return None
        inside, outside = (likeness(*self._details, each) for each in (near, self.seen & ~near))
        if inside <= outside / 2 - LEAST_LIKENESS:
            return None
        fit = self._fit(sample_of(near[None], self.seen)[0] > 0)
        rest = _lengths(valid_blur(self.planes - predicted(fit.map, self.loadings), BROAD))
        is_apart = np.count_nonzero(rest <= 2 * reach) < GAP * np.count_nonzero(rest <= reach)
        is_guide = is_apart and self._distance(fit) <= 1 and not self._is_noisy(fit)
        return Normalisation(fit.map, rest <= reach) if is_guide else None

    def _is_calibrated(self, alike: float, step: Array) -> bool:
        """By its files, or by a baseline of its season. The same picture in more light is not."""
        scene, history = self.scene, self.history
        if history.levelled:
            return False
        if scene.backscatter:
            return history.covers(scene.day) if history.is_series else scene.backscatter.calibrated
        level = median(self.values)
        gain = np.linalg.norm(level) / (np.linalg.norm(level - step) or 1)
        is_light = not scene.calibrated and alike > SAME_LIKENESS and 1 / LIGHT < gain < LIGHT
        if is_light:
            return False
        return history.covers(scene.day) if history.is_series else scene.calibrated

    @cached_property
    def _departures(self) -> Float32:
        return valid_blur(self.planes - predicted(self.expected, self.loadings), BROAD)

    @cached_property
    def _details(self) -> tuple[Float32, Float32]:
        return detail_of(self.planes), detail_of(predicted(self.expected, self.loadings))


def _lengths(vectors: Float32) -> Float32:
    return np.asarray(np.sqrt(np.einsum("i...,i...", vectors, vectors)))
