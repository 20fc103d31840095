"""How the ground looked on each date of the baseline."""

from dataclasses import dataclass

import numpy as np

from srpm.arrays import Array, Float32, Float64
from srpm.kernels.quantile import weighted_quantile

YEAR = 365.25
# A season is the dates within so many days of the year, and at least so many dates.
REACH_DAYS, FEWEST_DATES = 45.0, 4
# Calibrated scenes agree to this share of their level, and radar to 1.3 dB.
AGREEMENT, RADAR_AGREEMENT = 0.1, 0.3
OFTEN = 0.85  # A cluster is as noisy as on this quantile of the dates. One shadow is not enough.
WANDER = 2.5  # A scene may lie this many times as far from its season as the dates there do.


@dataclass(frozen=True)
class History:
    maps: Float64  # (dates, bands, 1 + rank); see `srpm.scenes.regression`.
    days: Float64  # NaN where a date's time is not known.
    noise: Float64  # (dates, bands): what each map leaves. NaN with too few dates to tell.
    reach: Float64  # (dates, clusters): how far each cluster strayed, over Gaussian noise.
    moments: Float64  # The mean of [1, loadings] times its transpose.
    # Whether the dates were brought to one level, and so tell nothing of it.
    levelled: bool = False

    @property
    def is_series(self) -> bool:
        return len(self.days) >= FEWEST_DATES

    def season(self, day: float) -> Array:
        """The indices of its dates."""
        apart = np.nan_to_num(self._apart(day))
        return np.flatnonzero(apart <= max(REACH_DAYS, np.sort(apart)[:FEWEST_DATES].max()))

    def covers(self, day: float) -> bool:
        return self.is_series and not self._apart(day).min() > REACH_DAYS

    def distances(self, mapping: Float64, dates: Array) -> Float64:
        """The root mean square length of the difference from each date's scene."""
        steps = self.maps[dates] - mapping
        return np.asarray(np.abs(np.einsum("dbi,ij,dbj->d", steps, self.moments, steps)) ** 0.5)

    def tolerance(self, dates: Array, radar: bool) -> float:
        """How far from the nearest of these dates an unchanged scene may lie."""
        level = float(np.median(self.distances(0 * self.maps[0], dates)))
        least = RADAR_AGREEMENT * self.maps.shape[1] ** 0.5 if radar else AGREEMENT * level
        apart = np.sort([self.distances(self.maps[each], dates) for each in dates])
        return float(max(least, WANDER * np.median(apart[:, :2].max(axis=1)), np.median(apart)))

    def noise_ratio(self, noise: Float64, dates: Array) -> float:
        """Over that of the season, or of the year if that is more."""
        usual = np.maximum(np.median(self.noise[dates], axis=0), np.median(self.noise, axis=0))
        return float(np.exp(np.log(noise / usual).mean()))

    def inflation(self, day: float, sizes: Float64) -> Float32:
        """Of each cluster's noise. Meadows are mown and crops cut on other dates every year."""
        reach = np.quantile(self.reach[self.season(day)], OFTEN, axis=0)
        usual = weighted_quantile(reach, sizes, 0.5)
        return np.asarray(np.maximum(reach / usual, 1), np.float32)

    def _apart(self, day: float) -> Float64:
        return np.asarray(np.abs((self.days - day + YEAR / 2) % YEAR - YEAR / 2))


def moments_of(loadings: Float32) -> Float64:
    """Of samples, (rank, count)."""
    extended = np.vstack([np.ones(loadings.shape[1]), loadings])
    return np.asarray(extended @ extended.T / max(loadings.shape[1], 1))
