"""A CUSUM on ψ, for a lasting change whose score stays under the Shewhart limit."""

from typing import Literal, Self

import numpy as np

from monitor.charts.arithmetic import cusum
from monitor.charts.chart import Calibration, Chart, Place, Signal, Statistic, Verdict, reading_of
from monitor.charts.onset import VALUE, estimate_onset, remember
from monitor.charts.tails import correlation_time, upper_limit
from monitor.observation import Observation

FEWEST_FRAMES = 12
# The sum is in units of the allowance and a frame adds at most 1, so it takes 4 frames to fire.
LIMIT = 3.5
CEILING = 4.0
# ψ is 0 in most good frames, so a baseline may show nothing to set the allowance from.
SMALLEST_ALLOWANCE = 0.002
COMMONEST_EXCESS = 0.02


class PsiChart(Chart):
    weight = 0.1

    name: Literal["psi"] = "psi"
    allowance: float

    @classmethod
    def applies(cls, calibration: Calibration) -> bool:
        return calibration.preset == "camera" and len(calibration.judged) >= FEWEST_FRAMES

    @classmethod
    def calibrate(cls, calibration: Calibration, rate: float) -> list[Self]:
        """The allowance is a level that good frames pass too rarely to do so four times running."""
        wander = max(calibration.phase_one.wander, 1.0)
        charts = []
        for (region, shares, part), (_, scores, _) in zip(
            calibration.series("psi", rate), calibration.series("score", rate), strict=True
        ):
            memory = max(correlation_time(shares), correlation_time(scores))
            chance = min(part ** min(memory / CEILING, 1.0), COMMONEST_EXCESS)
            # ψ is an area; its root, a length, has a tail like the score's.
            lengths = np.sqrt(shares)
            level = upper_limit(lengths, chance) if np.median(lengths) > 0 else lengths.max()
            allowance = max(level**2, SMALLEST_ALLOWANCE) * wander**2
            charts.append(cls(region=region, limit=LIMIT, allowance=allowance))
        return charts

    def start(self) -> bytes:
        return VALUE.pack(0.0)

    def step(self, memory: bytes, observation: Observation) -> Verdict:
        reading = reading_of(observation, self.region)
        if reading is None:
            return Verdict(memory, None)
        value = min(reading.psi / self.allowance, 2.0)
        total = min(cusum(VALUE.unpack_from(memory)[0], value, 1.0), CEILING)
        history = remember(memory[VALUE.size :], value)
        signals = []
        if total > self.limit - 1:
            onset = estimate_onset(history, centre=0.0, spread=0.5, span=int(CEILING))
            place = Place.around(reading.peak)
            signals.append(Signal(self.name, total > self.limit, onset, place, self.region, False))
        return Verdict(VALUE.pack(total) + history, Statistic(total, self.limit), signals)
