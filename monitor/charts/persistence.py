"""For satellites: change that consecutive valid looks share in the same place.

Cloud masks miss haze and shadow, but those seldom fall on the same ground twice running.
"""

import math
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Literal, Self

import numpy as np

from monitor.charts.chart import Calibration, Chart, Onset, Place, Signal, Statistic, Update
from monitor.charts.shewhart import FIXED_LIMIT
from monitor.charts.tracking import close, take_in
from monitor.charts.tracks import PATCH, Tracks, packed_tracks
from monitor.observation import Observation
from monitor.settings import GROUND_PRESETS
from srpm.verdict import MOST_OUTLIERS

# A real change inside the baseline must not blind the chart, so it raises the limit only this far.
HIGHEST_LEARNED = 2 * FIXED_LIMIT
# The fixed limit stands for one false alert in so many scenes. Each e-fold beyond adds the second.
VOUCHED_SCENES, RARER = 100, 0.1
# If so many held-out dates changed over this share of the ground, such a scene is likely weather.
WEATHER_DATES, WEATHER_SHARE = 2, 0.1


class PersistenceChart(Chart):
    weight = 1.0

    name: Literal["persistence"] = "persistence"
    weather_share: float = 1.0  # A scene with more changed is a doubtful look.

    @classmethod
    def applies(cls, calibration: Calibration) -> bool:
        return calibration.preset in GROUND_PRESETS

    @classmethod
    def calibrate(cls, calibration: Calibration, rate: float) -> list[Self]:
        usual = min(max(cls._in_control(calibration, rate), FIXED_LIMIT), HIGHEST_LEARNED)
        rarer = max(-math.log(rate * max(len(calibration.judged), VOUCHED_SCENES)), 0)
        return [cls(limit=round(usual + RARER * rarer, 2), weather_share=cls._weather(calibration))]

    @staticmethod
    def _weather(calibration: Calibration) -> float:
        wide = sum(each.whole.psi > WEATHER_SHARE for each in calibration.judged if each.whole)
        return WEATHER_SHARE if wide >= WEATHER_DATES else 1.0

    @classmethod
    def advice(cls, calibration: Calibration, rate: float) -> list[str]:
        if (reached := cls._in_control(calibration, rate)) <= HIGHEST_LEARNED:
            return []
        return [
            f"The baseline itself holds lasting change (strength {reached:.1f}), and more of the "
            f"same will raise alerts. Choose quieter dates, or hide such ground with ignore_mask."
        ]

    @classmethod
    def _in_control(cls, calibration: Calibration, rate: float) -> float:
        """What the chart exceeds at this rate on the baseline's held-out dates.

        One place that changed in a few of them must not raise the limit of all the others.
        """
        tracks = Tracks((0, 0), None)
        overpasses = filter(None, (each.overpass for each in calibration.judged))
        values = [0.0, *(take_in(tracks, each, math.inf) for each in overpasses)]
        return float(np.quantile(values, 1 - max(rate, MOST_OUTLIERS)))

    def resume(self, memories: tuple[bytes, ...], episodes: Collection[str]) -> bytes:
        """The ground's history outlives a baseline."""
        if not (memory := packed_tracks(memories)):
            return b""
        tracks = Tracks.from_bytes(memory)
        ended = [at for at, alert in enumerate(tracks.alerts) if alert.key not in episodes]
        close(tracks, np.isin(tracks.patches["alert"], ended))
        return tracks.to_bytes()

    def forget(self, memory: bytes, place: Place, episodes: Collection[str]) -> bytes:
        return self.resume((memory,), episodes)

    def step(self, memory: bytes, observation: Observation) -> Update:
        if (overpass := observation.overpass) is None:
            return Update(memory, None)
        tracks = Tracks.from_bytes(memory) if memory else Tracks(overpass.size, overpass.grid)
        if not overpass.is_on(tracks.size, tracks.grid):
            earlier = [*tracks.retired, replace(tracks, retired=[]).to_bytes()]
            tracks = Tracks(overpass.size, overpass.grid, retired=earlier)
        highest = round(take_in(tracks, overpass, self.limit, self.weather_share), 2)
        signals = list(self._signals(tracks))
        return Update(tracks.to_bytes(), Statistic(highest, self.limit), signals)

    def _signals(self, tracks: Tracks) -> Iterator[Signal]:
        """One for each alert with an open patch. It fires if it has new ground."""
        (rows, columns), now = tracks.size, len(tracks.times) - 1
        opened = tracks.patches[np.unique(tracks.opened.values[:, PATCH]).astype(int)]
        opened = opened[np.argsort(-opened["sites"], kind="stable")]
        for largest in opened[np.unique(opened["alert"], return_index=True)[1]]:
            key, region, (top, bottom, left, right), grown = tracks.alerts[largest["alert"]]
            began, calm = now - int(largest["first"]), now - int(largest["calm"])
            yield Signal(
                self.name,
                grown == now,
                Onset(began, max(calm - 1, began), began),
                Place(left / columns, top / rows, right / columns, bottom / rows),
                region,
                float(largest["score"]),
                key=key,
            )
