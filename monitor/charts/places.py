"""CUSUMs by place, for a stain or drift that is too faint for any one frame.

Every window of cells has an upward and a downward sum, in units of its long-run deviation. A
window that crosses the limit becomes a *watch*: the sums around it rest, and a CUSUM in the other
direction tests whether its shift has ended. So the end of a fault shows as quickly as its start
did, however long it lasted.
"""

from collections.abc import Collection
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from monitor.charts.arithmetic import cusum, cusum_limit, ewma
from monitor.charts.chart import (
    HISTORY,
    Calibration,
    Chart,
    Onset,
    Place,
    Signal,
    Statistic,
    Update,
)
from monitor.charts.windows import Windows, long_run_deviations, window_sums, windows_of
from monitor.observation import Observation
from srpm.arrays import Float32
from srpm.kernels.jit import gil_kernel

FEWEST_FRAMES = 12
ALLOWANCE = 1.0
# No frame adds more than this share of the limit, so one or two bad parts are not a lasting shift.
LARGEST_STEP = 0.36
# The log likelihood ratio at which a watched shift has ended.
ENDED = 9.0
LEVEL_SMOOTHING = 0.1
# The change point is when the sum last stood below the first of these shares of the limit. The
# other two bound its interval.
ONSET_MARKS = (0.15, 0.0, 0.4)
# The memory holds each window's two sums (float32), then its three ages (bytes), then the watches.
SUM_BYTES, WINDOW_BYTES = 8, 11


class Watch(NamedTuple):
    window: float
    level: float  # The shift, signed.
    doubt: float  # The evidence that it has ended.


class PlacesChart(Chart):
    weight = 0.15

    name: Literal["places"] = "places"
    shape: tuple[int, int, int]
    allowance: float
    largest_shift: float  # That one frame counts with.
    centres: bytes  # float32, by cell.
    gains: bytes  # float32, by window: one over the long-run deviation, or 0 if there is none.

    @classmethod
    def applies(cls, calibration: Calibration) -> bool:
        seen = sum(each.places is not None for each in calibration.judged)
        return calibration.preset == "camera" and seen >= FEWEST_FRAMES

    @classmethod
    def calibrate(cls, calibration: Calibration, rate: float) -> list[Self]:
        grids = [each.places for each in calibration.judged if each.places is not None]
        cells = np.array(grids, dtype=np.float32)
        windows = windows_of(cells.shape[1:])
        known = np.ma.masked_invalid(cells)
        centres = known.mean(axis=0).astype("<f4").filled(np.nan)
        centres[known.count(axis=0) < len(cells) / 2] = np.nan
        centres.flags.writeable = False  # As in `step`, so that the kernel compiles once.
        sums = np.array([window_sums(each, centres, windows) for each in cells], float)
        gains = np.zeros(len(windows), "<f4")
        for channel, side in np.unique(windows[:, [0, 3]], axis=0):
            alike = (windows[:, 0] == channel) & (windows[:, 3] == side) & (sums.std(axis=0) > 1e-6)
            if alike.any():
                gains[alike] = 1 / long_run_deviations(sums[:, alike])
        gains /= max(calibration.phase_one.wander, 1.0)
        # A short baseline leaves the centres so unsure that the allowance must cover their error.
        allowance = max(ALLOWANCE, 8 / len(cells) ** 0.5)
        limit = max(cusum_limit(allowance, rate / (2 * len(windows)), len(cells)), 4 * allowance)
        step = min(LARGEST_STEP, 1 / (2 * calibration.settings.min_frames - 1))
        return [
            cls(
                limit=limit,
                shape=cells.shape[1:],
                allowance=allowance,
                largest_shift=allowance + step * limit,
                centres=centres.tobytes(),
                gains=gains.tobytes(),
            )
        ]

    def start(self) -> bytes:
        return bytes(WINDOW_BYTES * len(windows_of(self.shape)))

    def step(self, memory: bytes, observation: Observation) -> Update:
        if observation.places is None or observation.places.shape != self.shape:
            return Update(memory, None)
        windows = windows_of(self.shape)
        count = len(windows)
        kept = bytearray(memory[: WINDOW_BYTES * count])
        sums, ages = (
            np.ndarray((2, count), "<f4", kept),
            np.ndarray((3, count), "u1", kept, SUM_BYTES * count),
        )
        cells = np.ascontiguousarray(observation.places, np.float32)
        shifts = window_sums(cells, self._grid(self.centres), windows)
        shifts *= np.frombuffer(self.gains, "<f4")
        highest = _accumulate(sums, ages, shifts, self.allowance, self.largest_shift, self.limit)

        stored = np.frombuffer(memory, "<f4", offset=WINDOW_BYTES * count).reshape(-1, 3).tolist()
        watches = [self._follow(Watch(*fields), shifts) for fields in stored]
        for watch in watches:
            _rest(sums, ages, windows, int(watch.window))
        watches = _going_on(watches)
        signals = [
            Signal(self.name, False, place=self._place(int(each.window))) for each in watches
        ]
        while highest > self.limit and (over := sums.max(axis=0) > self.limit).any():
            window = int(np.argmax(np.where(over, abs(shifts), -1)))
            likeliest, earliest, latest = (int(age) - 1 for age in ages[:, window])
            upward, downward = sums[:, window]
            level = self.allowance + max(upward, downward) / (likeliest + 1)
            watches.append(Watch(window, np.copysign(level, upward - downward), 0.0))
            onset = Onset(likeliest, earliest + 1, latest)
            signals.append(Signal(self.name, True, onset, self._place(window)))
            _rest(sums, ages, windows, window)
        memory = bytes(kept) + np.array(watches, "<f4").tobytes()
        value = max([highest, *(self.limit + ENDED - watch.doubt for watch in watches)])
        return Update(memory, Statistic(value, self.limit), signals)

    def forget(self, memory: bytes, place: Place, episodes: Collection[str]) -> bytes:
        watches = np.frombuffer(memory, "<f4", offset=len(self.start())).reshape(-1, 3)
        elsewhere = [self._place(int(window)).gap(place) > 0 for window in watches[:, 0]]
        return self.start() + bytes(watches[np.array(elsewhere, bool)])

    def _grid(self, stored: bytes) -> Float32:
        return np.frombuffer(stored, "<f4").reshape(self.shape)

    def _follow(self, watch: Watch, shifts: Float32) -> Watch:
        sign, level = np.sign(watch.level), abs(watch.level)
        shift = min(sign * float(shifts[int(watch.window)]), self.largest_shift)
        doubt = max(watch.doubt + level * (level / 2 - shift), 0.0)
        level = max(ewma(level, shift, LEVEL_SMOOTHING), 1.5 * self.allowance)
        return Watch(watch.window, sign * level, doubt)

    def _place(self, window: int) -> Place:
        _, rows, columns = self.shape
        _, top, left, side = windows_of(self.shape)[window].tolist()
        return Place(left / columns, top / rows, (left + side) / columns, (top + side) / rows)


def _going_on(watches: list[Watch]) -> list[Watch]:
    """Those that have not ended. One end makes others likely, so they get a head start."""
    going_on = [watch for watch in watches if watch.doubt < ENDED]
    least = ENDED / 2 if len(going_on) < len(watches) else 0.0
    return [watch._replace(doubt=max(watch.doubt, least)) for watch in going_on]


@gil_kernel
def _accumulate(
    sums: Float32,
    ages: NDArray[np.uint8],
    shifts: Float32,
    allowance: float,
    ceiling: float,
    limit: float,
) -> float:
    """Step every window's sums and the ages of their marks, in place. Returns the highest sum."""
    highest = 0.0
    upward, downward = sums[0], sums[1]
    for index in range(len(shifts)):
        shift = min(max(shifts[index], -ceiling), ceiling)
        upward[index] = cusum(upward[index], shift, allowance)
        downward[index] = cusum(downward[index], -shift, allowance)
        highest = max(highest, upward[index], downward[index])
    for mark in range(len(ONSET_MARKS)):
        height = ONSET_MARKS[mark] * limit
        for index in range(len(shifts)):
            older = min(ages[mark, index] + 1, HISTORY)
            ages[mark, index] = older if max(upward[index], downward[index]) > height else 0
    return highest


@gil_kernel
def _rest(sums: Float32, ages: NDArray[np.uint8], windows: Windows, watched: int) -> None:
    """Zero the windows, in every channel, that overlap or touch a watched one."""
    top, left, side = windows[watched, 1], windows[watched, 2], windows[watched, 3]
    for index in range(len(windows)):
        reach = windows[index, 3]
        if -reach <= windows[index, 1] - top <= side and -reach <= windows[index, 2] - left <= side:
            sums[:, index] = 0
            ages[:, index] = 0
