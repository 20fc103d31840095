"""A CUSUM on ψ, for a lasting change whose score stays under the Shewhart limit."""

from typing import Literal, Self

import numpy as np

from monitor.charts.arithmetic import cusum
from monitor.charts.chart import Calibration, Chart, Place, Signal, Statistic, Update, reading_of
from monitor.charts.onset import VALUE, estimate_onset, remember
from monitor.charts.tails import correlation_time, upper_limit
from monitor.observation import Observation

FEWEST_FRAMES = 12
# The sum is in units of the allowance and a frame adds at most 1. It fires after this many
# independent frames, each beyond a level that good frames pass with at most this chance.
RUN = 4
COMMONEST_EXCESS = 0.02
SMALLEST_ALLOWANCE = 1e-4
HOLD = 0.6


class PsiChart(Chart):
    weight = 0.1

    name: Literal["psi"] = "psi"
    allowance: float
    # ψ is 0 in most good frames, so a baseline says little about its tail. It says more about the
    # score's, so until the chart fires a frame counts only when its score is unusual too.
    least_score: float

    @classmethod
    def applies(cls, calibration: Calibration) -> bool:
        return calibration.preset == "camera" and len(calibration.judged) >= FEWEST_FRAMES

    @classmethod
    def calibrate(cls, calibration: Calibration, rate: float) -> list[Self]:
        wander = max(calibration.phase_one.wander, 1.0)
        charts = []
        for (region, shares, part), (_, scores, _) in zip(
            calibration.series("psi", rate), calibration.series("score", rate), strict=True
        ):
            chance = min(part ** (1 / RUN), COMMONEST_EXCESS)
            frames = round(RUN * max(correlation_time(shares), correlation_time(scores)))
            usual = float(np.quantile(shares, 1 - chance, method="higher"))
            charts.append(
                cls(
                    region=region,
                    limit=frames - 0.5,
                    allowance=max(usual, SMALLEST_ALLOWANCE) * wander**2,
                    least_score=upper_limit(scores, chance) * wander,
                )
            )
        return charts

    def start(self) -> bytes:
        return VALUE.pack(0.0)

    def step(self, memory: bytes, observation: Observation) -> Update:
        reading = reading_of(observation, self.region)
        if reading is None:
            return Update(memory, None)
        (before,) = VALUE.unpack_from(memory)
        counts = reading.score > self.least_score or before > self.limit
        value = min(reading.psi / self.allowance, 2.0) if counts else 0.0
        full = self.limit + 0.5
        # Frames without any change empty the sum quickly, however long it takes to fill.
        drain = 1.0 if reading.psi else full / RUN
        total = min(cusum(before, value, drain), full)
        if total <= HOLD * full < before:
            total = 0.0  # A second alert takes a whole new run.
        history = remember(memory[VALUE.size :], value)
        signals = []
        if total > HOLD * full:
            onset = estimate_onset(history, centre=0.0, spread=0.5, span=round(full))
            place = Place.around(reading.peak)
            signals.append(Signal(self.name, total > self.limit, onset, place, self.region, False))
        return Update(VALUE.pack(total) + history, Statistic(total, self.limit), signals)
