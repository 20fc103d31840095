"""A CUSUM of the log odds that ψ is above 0, for a run of frames that are each only suspicious.

A good frame's p-value is uniform. A bad one's is taken to have the density θ p^(θ − 1), so a frame
adds log θ − (1 − θ) log p.
"""

import math
from collections.abc import Collection
from functools import cached_property
from typing import Literal, Self

import numpy as np

from monitor.charts.arithmetic import cusum
from monitor.charts.chart import Calibration, Chart, Place, Signal, Statistic, Update, reading_of
from monitor.charts.onset import VALUE, estimate_onset, remember
from monitor.charts.tails import correlation_time
from monitor.observation import Observation
from srpm.verdict import FAR_OUT, GoodScores, outliers

FEWEST_FRAMES = 12
THETA = 0.15
NEUTRAL = THETA ** (1 / (1 - THETA))  # A frame counts if its p-value is under this, 0.11.
# The mean run length to a limit h is about exp(h + this), even with p-values from a short baseline.
OVERSHOOT = 1.5
SHORTEST_RUN = 4
# A drifting scene stays near the edge of its margin for long, so it gets this power of the margin.
MARGIN_POWER = 2.0
ALIKE_FRAMES = 40  # At least, for each unit of margin: a short baseline cannot show so many.
HOLD = 0.6


class PsiChart(Chart):
    weight = 0.2

    name: Literal["psi"] = "psi"
    scores: tuple[float, ...]  # Held out, in ascending order.
    margin: float
    largest_step: float
    # Frames that are alike share one step between them, unless they score beyond `glaring`.
    alike_frames: float
    glaring: float

    @classmethod
    def applies(cls, calibration: Calibration) -> bool:
        return calibration.preset == "camera" and len(calibration.judged) >= FEWEST_FRAMES

    @classmethod
    def calibrate(cls, calibration: Calibration, rate: float) -> list[Self]:
        scores, wander = calibration.scores, calibration.phase_one.wander
        limit = max(-math.log(rate) - OVERSHOOT, 1.0)
        good = GoodScores(np.sort(scores[~outliers(scores, FAR_OUT)]))
        chart = cls(
            limit=limit,
            scores=good.scores.tolist(),
            margin=max(wander**MARGIN_POWER, calibration.tolerated / good.limit(1 / NEUTRAL)),
            largest_step=limit / max(SHORTEST_RUN - 0.5, 2 * calibration.settings.min_frames - 1),
            alike_frames=max(correlation_time(scores), ALIKE_FRAMES * min(wander - 1, 0.5))
            if wander > 1.05
            else 1.0,
            glaring=calibration.alert_limit(rate),
        )
        return [chart.model_copy(update={"region": each}) for each in (None, *calibration.regions)]

    @cached_property
    def _good(self) -> GoodScores:
        return GoodScores(np.array(self.scores), self.margin)

    def start(self) -> bytes:
        return VALUE.pack(0.0)

    def forget(self, memory: bytes, place: Place, episodes: Collection[str]) -> bytes:
        return self.start()

    def step(self, memory: bytes, observation: Observation) -> Update:
        reading = reading_of(observation, self.region)
        if reading is None:
            return Update(memory, None)
        score, place, strength = reading.score, Place.around(reading.peak), None
        spots = [each for each in observation.spots if self.region in (None, *each.regions)]
        if news := [each for each in spots if not each.known]:
            worst = max(news, key=lambda each: each.score)
            score, place, strength = worst.score, Place(*worst.box), worst.score
        elif observation.spots:
            score = -math.inf  # What has its alert, or lies elsewhere, is no evidence here.
        p_value = max(self._good.p_value(score), 1e-300)
        step = min(math.log(THETA) - (1 - THETA) * math.log(p_value), self.largest_step)
        if step > 0 and score <= self.glaring:
            step /= self.alike_frames
        (before,) = VALUE.unpack_from(memory)
        total = min(cusum(before, step, 0.0), self.limit + self.largest_step / 2)
        history, signals = remember(memory[VALUE.size :], step), []
        if total > HOLD * self.limit:
            onset = estimate_onset(history, centre=-1.0, spread=1.2, span=SHORTEST_RUN)
            firing = total > self.limit and step > 0
            signals.append(Signal(self.name, firing, onset, place, self.region, strength, True))
        return Update(VALUE.pack(total) + history, Statistic(total, self.limit), signals)
