"""What the ground looks like at each time of year, from a short and gappy run of dates."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from srpm.arrays import Array, Float32, Float64
from srpm.filters import valid_mean
from srpm.kernels.jit import kernel
from srpm.noise.robust import sample_of
from srpm.preprocess.light import GAIN_AND_OFFSET, OFFSET_ONLY, Light, photometry_of

DAY, YEAR = 86_400, 365.25  # In seconds, and in days.
SEASONS = 12
# A year of dates ends one revisit short of its first anniversary.
SHORTEST_SPAN = 330
# A season draws on the dates within about so many days, and on at least so many dates.
REACH_DAYS, FEWEST_DATES = 30.0, 4


@dataclass(frozen=True)
class Seasons:
    """Item 0 stands for the whole year. It is followed by one for each season, or by none."""

    planes: Float32  # (items, channels, 1, rows, columns); NaN where no date saw the ground.
    inflation: Float32 | None  # (items, 1, rows, columns): how much more than most a site varies.

    def on(self, day: float | None, window: tuple[slice, slice]) -> tuple[Float32, Float32 | None]:
        """The planes and the inflation on a day counted from any first of January."""
        shares = {0: 1.0}
        if day is not None and len(self.planes) > 1:
            season, part = divmod(day / YEAR * SEASONS, 1)
            shares = {1 + int(season) % SEASONS: 1 - part, 1 + int(season + 1) % SEASONS: part}

        def blend(items: Float32) -> Float32:
            parts = [items[at][..., *window] * np.float32(share) for at, share in shares.items()]
            return np.asarray(sum(parts[1:], parts[0]))

        return blend(self.planes), None if self.inflation is None else blend(self.inflation)


def day_of(acquired: datetime | None) -> float | None:
    return None if acquired is None else acquired.timestamp() / DAY


def light_of(expected: Float32, planes: Float32, radar: bool) -> Light:
    """Over the sites that both show. On radar's log scale, a gain is an offset."""
    seen = np.isfinite(expected[0] + planes[0])
    if not seen.all() and (side := int(np.count_nonzero(seen) ** 0.5)):
        # Cloud would spoil most cells, so what is seen is packed into a square.
        expected, planes = (
            each[:, seen][:, : side**2].reshape(-1, 1, side, side) for each in (expected, planes)
        )
    free = OFFSET_ONLY if radar else GAIN_AND_OFFSET
    return photometry_of(expected[:, 0]).measure(planes[:, 0], free)


def is_seasonal(days: Float64) -> bool:
    """`days` is NaN for a date that is not known."""
    return len(days) >= FEWEST_DATES and bool(np.ptp(days) >= SHORTEST_SPAN)


def level_dates(dates: Float32, radar: bool) -> None:
    """Bring (dates, channels, 1, rows, columns) to one radiometric scale, in place."""
    # Clouds cut the first median into patches of different dates; the second is smooth.
    for _ in range(2 if len(dates) > 1 else 0):
        typical = _medians(dates, np.ones((1, len(dates))))[0]
        for date in dates:
            light_of(typical, date, radar).undo(date[:, 0], typical[:, 0])


def learn_seasons(dates: Float32, days: Float64, floor: Array, used: Array) -> Seasons:
    """From the levelled `dates` that are marked as `used`.

    A median is not misled by the haze and shadow that cloud masks miss.
    """
    weights = _weights(days, used)
    planes = _medians(dates, weights)
    if np.count_nonzero(used) < FEWEST_DATES:
        return Seasons(planes, None)
    # How a site varies takes more dates to learn than what it looks like.
    inflation = [
        _inflation(dates, *item, floor) for item in zip(planes, np.sqrt(weights), strict=True)
    ]
    return Seasons(planes, np.stack(inflation))


def _weights(days: Float64, used: Array) -> Float64:
    """(items, dates). They fall off slowly, so that a gap is filled from the nearest dates."""
    weights = [np.ones(len(days))]
    for season in range(SEASONS if is_seasonal(days) else 0):
        apart = np.abs((days - season * YEAR / SEASONS + YEAR / 2) % YEAR - YEAR / 2)
        reach = max(REACH_DAYS, np.sort(apart[used])[:FEWEST_DATES].max())
        weights.append((1 + (apart / reach) ** 2) ** -4.0)
    return np.array(weights) * used


def _inflation(dates: Float32, expected: Float32, weights: Float64, floor: Array) -> Float32:
    total, share = np.zeros_like(expected), np.zeros_like(expected)
    for date, weight in zip(dates, weights.astype(np.float32), strict=True):
        if weight > 0.01 * weights.max():
            distance = np.abs(date - expected)
            total += weight * np.fmax(distance, 0)
            share += weight * np.isfinite(distance)
    total /= np.where(share > 0, share, np.float32(np.nan))
    scatter = valid_mean(total)
    seen = np.isfinite(scatter[0])
    if not seen.any():
        return np.ones(seen.shape, np.float32)
    usual = np.maximum(np.median(sample_of(scatter, seen), axis=1), floor).astype(np.float32)
    inflation: Float32 = np.fmax((scatter / usual.reshape(-1, 1, 1, 1)).mean(axis=0), 1)
    return inflation


def _medians(dates: Float32, weights: Float64) -> Float32:
    medians = _weighted_medians(dates.reshape(len(dates), -1), weights)
    return medians.reshape(-1, *dates.shape[1:])


@kernel
def _weighted_medians(values: Float32, weights: Float64) -> Float32:
    """Of each column's finite values, for each row of weights. Neighbouring ranks are blended."""
    medians = np.full((len(weights), values.shape[1]), np.nan, np.float32)
    ranked, owners = np.empty(len(values), np.float32), np.empty(len(values), np.int64)
    for column in range(values.shape[1]):
        count = 0
        for date in range(len(values)):
            value = values[date, column]
            if value == value and weights[0, date] > 0:
                at = count
                while at and ranked[at - 1] > value:
                    ranked[at], owners[at] = ranked[at - 1], owners[at - 1]
                    at -= 1
                ranked[at], owners[at] = value, date
                count += 1
        for item in range(len(weights) if count else 0):
            weight, left = weights[item], 0.0
            for at in range(count):
                left += weight[owners[at]] / 2
            left -= weight[owners[0]] / 2
            median = ranked[0]
            for at in range(1, count):
                step = (weight[owners[at - 1]] + weight[owners[at]]) / 2
                median += (ranked[at] - ranked[at - 1]) * np.float32(min(left / step, 1.0))
                left -= step
                if left <= 0:
                    break
            medians[item, column] = median
    return medians
