"""A Shewhart chart on `score`, for the single bad part."""

import struct
from typing import Literal, Self

import numpy as np

from monitor.charts.chart import (
    Calibration,
    Chart,
    Onset,
    Place,
    Signal,
    Statistic,
    Update,
    reading_of,
)
from monitor.charts.onset import estimate_onset, remember
from monitor.charts.tails import SMALLEST_SPREAD, frames_needed
from monitor.observation import Observation, Spot

# Without a Phase I, the score comes scaled for this limit.
FIXED_LIMIT = 1.5
# Frames without noise score far under 1, and what is below plain noise is never a change.
LOWEST_LIMIT = 1.2
# A frame that passes keeps an episode open if it is this far along from the centre to the limit.
HOLD = 0.7
RUN = struct.Struct("<q")  # How many frames running have shown something new over the limit.
NOTABLE_WANDER = 1.1
NOTABLE_SHORTFALL = 0.8  # The number of frames needed is itself an estimate.


class ScoreChart(Chart):
    weight = 0.65

    name: Literal["score"] = "score"
    centre: float = 1.0
    spread: float = 0.1
    min_frames: int = 1

    @classmethod
    def applies(cls, calibration: Calibration) -> bool:
        return calibration.preset != "published"

    @classmethod
    def calibrate(cls, calibration: Calibration, rate: float) -> list[Self]:
        """A region's score is never above the frame's, so the same limit adds no false alert."""
        chart = cls(limit=FIXED_LIMIT, min_frames=calibration.settings.min_frames)
        if len(scores := calibration.scores):
            learned = {
                "limit": max(calibration.alert_limit(rate), LOWEST_LIMIT),
                "centre": float(np.median(scores)),
                "spread": max(float(scores.std()), SMALLEST_SPREAD),
            }
            chart = chart.model_copy(update=learned)
        limit = {"limit": max(chart.limit, calibration.tolerated)}
        regions = None, *calibration.regions
        return [chart.model_copy(update=limit | {"region": each}) for each in regions]

    @classmethod
    def advice(cls, calibration: Calibration, rate: float) -> list[str]:
        frames, wander = len(calibration.judged), calibration.phase_one.wander
        needed = frames_needed(calibration.scores, rate)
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
                f"{wander:.2f} times or more. A baseline over a longer time would tighten them."
            )
        return notes

    def start(self) -> bytes:
        return RUN.pack(0)

    def step(self, memory: bytes, observation: Observation) -> Update:
        reading = reading_of(observation, self.region)
        if reading is None:
            return Update(memory, None)
        spots = [
            spot
            for spot in observation.spots
            if (self.region in spot.regions if self.region else not spot.regions)
        ]
        if not observation.spots and reading.score > self.centre + HOLD * (
            self.limit - self.centre
        ):
            spots = [Spot(Place.around(reading.peak), reading.score)]
        news = [spot.score for spot in spots if not spot.known]
        run = RUN.unpack_from(memory)[0] + 1 if max(news, default=0) > self.limit else 0
        # Only what is new is remembered, so that a second change is dated from its own start.
        usual = self.centre if spots else reading.score
        history = remember(memory[RUN.size :], max(news, default=usual))
        onset = estimate_onset(history, self.centre, self.spread) if news else Onset()
        signals = [
            Signal(
                self.name,
                spot.score > self.limit and run >= self.min_frames,
                onset,
                Place(*spot.box),
                self.region,
                spot.score,
            )
            for spot in spots
        ]
        return Update(RUN.pack(run) + history, Statistic(reading.score, self.limit), signals)
