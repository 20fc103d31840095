"""Faults of the input: frames that are black, saturated, frozen, moved, blurred, badly lit or
not to be judged."""

from math import isnan
from typing import NamedTuple, Self

import numpy as np

from monitor.charts.chart import Calibration, Onset, Signal, Statistic, Stored
from monitor.observation import Observation
from monitor.settings import GROUND_PRESETS

# How many frames running must show a fault before it is raised.
PATIENCE = {"frozen": 4, "blurred": 3, "light": 5, "unjudged": 20}
# A codec that repeats a still picture may go on this many times as long as the baseline showed.
LONGER_REPEATS, FEWEST_REPEATS = 5, 50
# After one of these, a frame says nothing about the scene.
UNUSABLE = ("black", "saturated", "frozen")
# A fault's limit lies at least this many deviations from the baseline's mean.
DEVIATIONS = 5
BLACK = 0.1  # Of the baseline's lowest brightness, or of its lowest contrast in a darker frame.
SATURATED_SHARE = 0.4  # Of the pixels that the baseline leaves unsaturated.
BLURRED_SHARPNESS = 0.8  # Of the baseline's lowest.
# An open light or blur episode holds until the value is this much of the way back.
HOLD = 0.95


class FaultMemory(NamedTuple):
    fingerprint: int | None
    runs: dict[str, int]  # How many frames running have shown each fault.


class FaultLimits(Stored):
    """The defaults stand where the baseline has no Phase I to say more."""

    black_contrast: float = 0.0
    darkest: float | None = None
    saturated_share: float = 0.98
    sharpness: float = 0.0
    dimmest: float | None = None
    brightest: float | None = None
    repeats: int = PATIENCE["frozen"]

    @classmethod
    def calibrate(cls, calibration: Calibration) -> Self:
        if calibration.preset in GROUND_PRESETS:
            return cls(saturated_share=1.0)  # Snow, haze and seasons are not the sensor's faults.
        tolerance = calibration.settings.light_tolerance
        accepted, repeats = calibration.phase_one.accepted, calibration.phase_one.repeats
        lights = np.array([each.light for each in calibration.judged] or [1.0])
        # Light that was accepted gets half the tolerance, so that it is not at the very limit.
        dimmer, brighter = (
            [each.light * (1 + side * tolerance / 2) for each in accepted] for side in (-1, 1)
        )
        limits = {
            "dimmest": min(1 - tolerance, lights.mean() - 3 * lights.std(), lights.min(), *dimmer),
            "brightest": max(
                1 + tolerance, lights.mean() + 3 * lights.std(), lights.max(), *brighter
            ),
        }
        if repeats:
            limits["repeats"] = max(LONGER_REPEATS * repeats, FEWEST_REPEATS)
        if vitals := [each.vitals for each in calibration.judged if each.vitals]:
            saturated = max(each.saturated_share for each in vitals)
            sharpness = np.array([each.sharpness for each in vitals])
            limits |= {
                "black_contrast": BLACK * min(each.contrast for each in vitals),
                "darkest": min(each.brightness for each in vitals),
                "saturated_share": saturated + SATURATED_SHARE * (1 - saturated),
                "sharpness": min(
                    BLURRED_SHARPNESS * sharpness.min(),
                    sharpness.mean() - DEVIATIONS * sharpness.std(),
                    *(
                        BLURRED_SHARPNESS * each.vitals.sharpness
                        for each in accepted
                        if each.vitals
                    ),
                ),
            }
        return cls(**limits)

    def unusable_by(self, observation: Observation) -> str | None:
        """`black` or `saturated` if the frame is, else None."""
        vitals = observation.vitals
        if vitals is None:
            return None
        if vitals.saturated_share > self.saturated_share and vitals.brightness > 0:
            return "saturated"
        black = vitals.contrast <= self.black_contrast
        if self.darkest is not None:
            unlit = 0 <= vitals.brightness < BLACK * self.darkest
            black = unlit or (black and vitals.brightness < self.darkest)
        return "black" if black else None

    def step(
        self, memory: FaultMemory, observation: Observation
    ) -> tuple[FaultMemory, list[Signal]]:
        shown = self._faults(observation, memory.fingerprint)
        runs = {kind: memory.runs.get(kind, 0) + 1 for kind, beyond in shown.items() if beyond}
        signals = []
        for kind in shown:
            run = runs.get(kind, 0)
            firing = run >= (self.repeats if kind == "frozen" else PATIENCE.get(kind, 1))
            if firing or kind not in ("frozen", "unjudged"):
                onset = Onset(*[max(run - 1, 0)] * 3)
                signals.append(Signal(kind, firing, onset, kind=kind))
        fingerprint = observation.vitals.fingerprint if observation.vitals else None
        return FaultMemory(fingerprint, runs), signals

    def statistics(self, observation: Observation) -> dict[str, Statistic]:
        found = {}
        if observation.whole and self.dimmest is not None and self.brightest is not None:
            limit = self.dimmest if observation.light < 1 else self.brightest
            found["light"] = Statistic(abs(observation.light - 1), abs(limit - 1))
        return found

    def _faults(self, observation: Observation, previous: int | None) -> dict[str, bool]:
        """The faults that a frame shows: True beyond the limit, False when only close to it."""
        if cause := self.unusable_by(observation):
            return {cause: True}
        shown = {}
        vitals = observation.vitals
        if vitals and vitals.fingerprint == previous:
            shown["frozen"] = True
        if observation.fault:
            shown[observation.fault] = True
        elif observation.whole is None or isnan(observation.whole.score):
            shown["unjudged"] = True
        if vitals and vitals.sharpness * HOLD < self.sharpness:
            shown["blurred"] = vitals.sharpness < self.sharpness
        light = self.statistics(observation).get("light")
        if light and light.value > HOLD * light.limit:
            shown["light"] = light.value > light.limit
        return shown
