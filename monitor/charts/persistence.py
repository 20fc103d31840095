"""For satellites: change that two consecutive valid looks share in the same place.

Cloud masks miss haze and shadow, but those seldom fall on the same ground twice running.
"""

import math
import zlib
from collections.abc import Iterator
from typing import Literal, NamedTuple, Self

import numpy as np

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
from monitor.charts.episodes import NEARBY
from monitor.charts.packing import pack, unpack
from monitor.charts.shewhart import FIXED_LIMIT
from monitor.observation import SCORE_STEP, UNCHANGED, Observation
from monitor.settings import GROUND_PRESETS
from srpm.arrays import Array
from srpm.verdict import MOST_OUTLIERS

FEWEST_CELLS = 4
# Cells this near belong to one patch, and patches this share of the scene apart are two places.
JOINED, APART = 2, 0.02
MOST_PATCHES = 20
# So many scenes running with nothing in common with the reference are no longer weather.
UNLIKE_RUN = 6
# A real change inside the baseline must not blind the chart, so it raises the limit only this far.
HIGHEST_LEARNED = 2 * FIXED_LIMIT
# The fixed limit stands for one false alert in so many scenes. Rarer ones raise it.
VOUCHED_SCENES = 100


class Plot(Place):
    """A piece of ground. Unlike what a camera sees, it does not move, so its reach is short."""

    def gap(self, other: Place) -> float:
        return super().gap(other) + NEARBY - APART


class _Memory(NamedTuple):
    """Bytes for each cell. An age counts judged scenes."""

    last: Array  # Its latest valid look.
    shared: Array  # The weaker of its latest two, if both showed change, else 0.
    first_changed: Array  # The age of the look with which its run of changed looks began.
    last_unchanged: Array

    def after(self, look: Array) -> "_Memory":
        seen, changed, was_changed = look > 0, look > UNCHANGED, self.last > UNCHANGED
        first, unchanged = (np.minimum(age + 1, HISTORY) for age in self[2:])
        return _Memory(
            np.where(seen, look, self.last),
            np.where(seen, np.minimum(look, self.last) * (changed & was_changed), self.shared),
            first * (was_changed & (look != UNCHANGED)),
            unchanged * (look != UNCHANGED),
        )


class _Patch(NamedTuple):
    strength: float
    place: Plot
    onset: Onset


class PersistenceChart(Chart):
    weight = 1.0

    name: Literal["persistence"] = "persistence"

    @classmethod
    def applies(cls, calibration: Calibration) -> bool:
        return calibration.preset in GROUND_PRESETS

    @classmethod
    def calibrate(cls, calibration: Calibration, rate: float) -> list[Self]:
        usual = min(max(cls._in_control(calibration, rate), FIXED_LIMIT), HIGHEST_LEARNED)
        rarer = max(-math.log(rate * max(len(calibration.judged), VOUCHED_SCENES)), 0)
        return [cls(limit=round(usual + SCORE_STEP * rarer, 2))]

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
        chart, memory, values = cls(limit=FIXED_LIMIT), b"", [0.0]
        for observation in calibration.judged:
            memory, statistic, _ = chart.step(memory, observation)
            values.append(statistic.value if statistic else 0.0)
        return float(np.quantile(values, 1 - max(rate, MOST_OUTLIERS)))

    def forget(self, memory: bytes, place: Place) -> bytes:
        unlike, cells = _recall(memory)
        layers, (rows, columns) = np.stack(cells), cells.last.shape
        down = slice(int(place.top * rows), math.ceil(place.bottom * rows))
        layers[:, down, int(place.left * columns) : math.ceil(place.right * columns)] = 0
        return _remember(unlike, _Memory(*layers)) if memory else memory

    def step(self, memory: bytes, observation: Observation) -> Update:
        unlike, cells = _recall(memory)
        if (look := observation.ground) is None:
            unlike, look = unlike + 1, np.zeros_like(cells.last)
        else:
            unlike = 0
        cells = cells.after(look)
        patches = sorted(_patches(cells), reverse=True)[:MOST_PATCHES]
        signals = [
            Signal(self.name, strength > self.limit, onset, place, region, strength)
            for strength, place, onset in patches
            for region in _regions_at(place, observation) or [None]
        ]
        if unlike >= UNLIKE_RUN:
            signals.append(Signal(self.name, True, Onset(*[unlike - 1] * 3), Plot(0, 0, 1, 1)))
        highest = patches[0].strength if patches else 0.0
        return Update(_remember(unlike, cells), Statistic(highest, self.limit), signals)


def _remember(unlike: int, cells: _Memory) -> bytes:
    return pack([unlike, cells.last.shape], [zlib.compress(np.stack(cells).tobytes(), 1)])


def _recall(memory: bytes) -> tuple[int, _Memory]:
    """At the start, one unseen cell stands for a grid of any shape."""
    if not memory:
        return 0, _Memory(*np.zeros((len(_Memory._fields), 1, 1), np.uint8))
    (unlike, shape), [layers] = unpack(memory)
    return unlike, _Memory(*np.frombuffer(zlib.decompress(layers), np.uint8).reshape(-1, *shape))


def _patches(cells: _Memory) -> Iterator[_Patch]:
    from scipy import ndimage

    if not cells.shared.any():
        return
    # Where cloud hid one of the two looks, the other still holds a patch together.
    linked = (cells.shared > 0) | ((cells.last > UNCHANGED) & (cells.last_unchanged > 1))
    labels = ndimage.label(ndimage.maximum_filter(linked, JOINED + 1))[0] * linked
    height, width = linked.shape
    for label, window in enumerate(ndimage.find_objects(labels), 1):
        inside, (rows, columns) = (labels[window] == label) & (cells.shared[window] > 0), window
        _, shared, first, unchanged = (layer[window][inside] for layer in cells)
        if len(shared) >= FEWEST_CELLS:
            box = (
                columns.start / width,
                rows.start / height,
                columns.stop / width,
                rows.stop / height,
            )
            began = int(np.median(first))
            onset = Onset(began, max(int(np.median(unchanged)) - 1, began), began)
            yield _Patch(
                round(int(np.sort(shared)[-FEWEST_CELLS]) * SCORE_STEP, 1), Plot(*box), onset
            )


def _regions_at(place: Place, observation: Observation) -> list[str | None]:
    """The named regions whose strongest change lies in this place."""
    return [
        name
        for name, reading in observation.regions.items()
        if reading.psi
        and place.top <= reading.peak[0] <= place.bottom
        and place.left <= reading.peak[1] <= place.right
    ]
