"""What every chart is: limits set once from Phase I, and a pure step over its own memory."""

from abc import abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from monitor.charts.settings import ChartSettings
from monitor.charts.tails import upper_limit
from monitor.observation import Observation, PhaseOne, Reading
from monitor.settings import Preset
from srpm.arrays import Float64

# A change point lies at most this many judged frames back.
HISTORY = 128
# With fewer judged frames than this, Phase I counts as empty.
FEWEST_FRAMES = 4
# How far a peak's place reaches on each side, as a share of the image.
PEAK_REACH = 1 / 32
# An alert is rarer than a reject, and a scene drifts further in the time between two.
MARGIN_POWER = 1.3


class Place(NamedTuple):
    """A box in shares of the image's width and height."""

    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def around(cls, peak: tuple[float, float]) -> Self:
        row, column = peak
        return cls(
            max(column - PEAK_REACH, 0.0),
            max(row - PEAK_REACH, 0.0),
            min(column + PEAK_REACH, 1.0),
            min(row + PEAK_REACH, 1.0),
        )

    @classmethod
    def bounding(cls, places: Sequence["Place"]) -> "Place":
        left, top, right, bottom = zip(*places, strict=True)
        return Place(min(left), min(top), max(right), max(bottom))

    @property
    def area(self) -> float:
        return (self.right - self.left) * (self.bottom - self.top)

    def holds(self, other: "Place", margin: float) -> bool:
        """Whether the other box lies inside this one, widened by a margin on each side."""
        overhangs = np.subtract(other, self) * [-1, -1, 1, 1]
        return bool(overhangs.max() <= margin)

    def gap(self, other: "Place") -> float:
        """The distance to another box along the axis that parts them most; negative on overlap."""
        return max(
            self.left - other.right,
            other.left - self.right,
            self.top - other.bottom,
            other.top - self.bottom,
        )


class Onset(NamedTuple):
    """How many judged frames ago a change began (0 is this frame), and the interval of that."""

    likeliest: int = 0
    earliest: int = 0
    latest: int = 0


class Statistic(NamedTuple):
    """A chart's value and its upper limit."""

    value: float
    limit: float


class Signal(NamedTuple):
    """Evidence that keeps an episode open and, if `firing`, may raise one."""

    chart: str
    firing: bool
    onset: Onset = Onset()
    place: Place | None = None
    region: str | None = None
    # The score of what `place` outlines. None if it is only a window in which something is faint.
    strength: float | None = None
    # Whether it is about the stream as a whole, and its place only an example.
    scattered: bool = False
    kind: str = "change"
    # Of its episode, if the chart itself knows which one it is and when that is over.
    key: str | None = None


class Update(NamedTuple):
    memory: bytes
    statistic: Statistic | None
    signals: Sequence[Signal] = ()


@dataclass(frozen=True)
class Calibration:
    """What a chart's limits are set from."""

    phase_one: PhaseOne
    settings: ChartSettings
    preset: Preset
    regions: Sequence[str] = ()
    tolerated: float = 0.0  # Frames up to this score pass by the user's own choice.

    @property
    def judged(self) -> list[Observation]:
        judged = [each for each in self.phase_one.observations if each.whole is not None]
        return judged if len(judged) >= FEWEST_FRAMES else []

    def alert_limit(self, rate: float) -> float:
        """The score that one good frame exceeds at this rate."""
        return float(upper_limit(self.scores, rate) * self.phase_one.wander**MARGIN_POWER)

    @property
    def scores(self) -> Float64:
        return np.array([each.whole.score for each in self.judged if each.whole])


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")


class Chart(Stored):
    """A chart for changes. To add one, subclass this and name it in `limits.AnyChart`."""

    # Its weight when the false-alarm budget is divided among the charts that apply.
    weight: ClassVar[float]

    name: str
    region: str | None = None
    limit: float

    @property
    def label(self) -> str:
        return self.name if self.region is None else f"{self.name}:{self.region}"

    @classmethod
    @abstractmethod
    def applies(cls, calibration: Calibration) -> bool:
        """Whether a stream with this preset, these settings and this baseline runs the chart."""

    @classmethod
    @abstractmethod
    def calibrate(cls, calibration: Calibration, rate: float) -> list[Self]:
        """Charts that together raise at most `rate` false alerts a frame."""

    @classmethod
    def advice(cls, calibration: Calibration, rate: float) -> list[str]:
        """What the user should know about these limits, in whole sentences."""
        return []

    def start(self) -> bytes:
        """The memory before the first frame."""
        return b""

    def resume(self, memories: tuple[bytes, ...], episodes: Collection[str]) -> bytes:
        """The memory under new limits, given those under the old and the open episodes' keys."""
        return self.start()

    @abstractmethod
    def step(self, memory: bytes, observation: Observation) -> Update:
        """Take in one judged frame."""

    def forget(self, memory: bytes, place: Place, episodes: Collection[str]) -> bytes:
        """The memory without what it has gathered in a place that is now accepted."""
        return memory


def reading_of(observation: Observation, region: str | None) -> Reading | None:
    return observation.whole if region is None else observation.regions.get(region)
