"""A Shewhart chart on `score`, for the single bad part."""

from typing import Literal, Self

import numpy as np

from monitor.charts.chart import (
    Calibration,
    Chart,
    Place,
    Signal,
    Statistic,
    Update,
    reading_of,
)
from monitor.charts.onset import estimate_onset, recall, remember
from monitor.charts.tails import SMALLEST_SPREAD, frames_needed, upper_limit
from monitor.observation import Observation

# Without a Phase I, the score comes scaled for this limit.
FIXED_LIMIT = 1.5
# Frames without noise score far under 1, and what is below plain noise is never a change.
LOWEST_LIMIT = 1.2
# An episode stays open while the score is this far along from the centre to the limit.
HOLD = 0.7
# The peak of a wide change hops about. It marks a second change only if the score leaps by this
# factor over those of the frames just before.
LEAP, LEAP_FRAMES = 1.3, 10
NOTABLE_WANDER = 1.1
NOTABLE_SHORTFALL = 0.8  # The number of frames needed is itself an estimate.


class ScoreChart(Chart):
    weight = 0.7

    name: Literal["score"] = "score"
    centre: float = 1.0
    spread: float = 0.1

    @classmethod
    def applies(cls, calibration: Calibration) -> bool:
        return calibration.preset != "published"

    @classmethod
    def calibrate(cls, calibration: Calibration, rate: float) -> list[Self]:
        wander = max(calibration.phase_one.wander, 1.0)
        charts = [
            cls(
                region=region,
                limit=max(upper_limit(scores, part) * wander, LOWEST_LIMIT),
                centre=float(np.median(scores)),
                spread=max(float(scores.std()), SMALLEST_SPREAD),
            )
            for region, scores, part in calibration.series("score", rate)
        ]
        return charts or [cls(limit=FIXED_LIMIT)]

    @classmethod
    def advice(cls, calibration: Calibration, rate: float) -> list[str]:
        frames, wander = len(calibration.judged), calibration.phase_one.wander
        series = calibration.series("score", rate) or [(None, np.empty(0), rate)]
        needed = max(frames_needed(scores, part) for _, scores, part in series)
        budget = f"one false alarm in {calibration.settings.budget(calibration.preset):,} frames"
        notes = []
        if not frames:
            notes.append(
                f"The baseline is too short to set limits from, so the score's limit is fixed at "
                f"{FIXED_LIMIT}. About {needed} baseline frames would support {budget}."
            )
        elif frames < NOTABLE_SHORTFALL * needed:
            notes.append(
                f"{frames} baseline frames are too few for {budget}, so the limits are wide and "
                f"faint changes may pass. About {needed} frames would support it."
            )
        if wander > NOTABLE_WANDER:
            notes.append(
                f"Later frames may differ more than the baseline shows, so the limits are widened "
                f"{wander:.2f} times. A baseline that covers a longer time would tighten them."
            )
        return notes

    def step(self, memory: bytes, observation: Observation) -> Update:
        reading = reading_of(observation, self.region)
        if reading is None:
            return Update(memory, None)
        memory = remember(memory, reading.score)
        statistic = Statistic(reading.score, self.limit)
        if reading.score <= self.centre + HOLD * (self.limit - self.centre):
            return Update(memory, statistic)
        onset = estimate_onset(memory, self.centre, self.spread)
        firing = reading.score > self.limit
        distinct = bool(reading.score > LEAP * recall(memory)[1 : LEAP_FRAMES + 1].max(initial=0))
        signal = Signal(self.name, firing, onset, Place.around(reading.peak), self.region, distinct)
        return Update(memory, statistic, [signal])
