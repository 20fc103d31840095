"""The geometry of charts. Coordinates run from 0 to 100, rightwards and downwards."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import dropwhile, groupby
from typing import NamedTuple, TypeVar

import numpy as np

from monitor.store.tables import Record
from monitor.web.wording import CHARTS

SMALLEST_PSI_AXIS = 0.001
CURVE_POINTS = 81
MOST_TICKS, MOST_FAILURES = 200, 300

Value = TypeVar("Value")
Values = Sequence[float | None]


class Stretch(NamedTuple):
    """Frames running with the same verdict, if that is not simply in control."""

    verdict: str
    x: float
    width: float


class Mark(NamedTuple):
    alert_id: int
    x: float
    change_point_x: float | None


@dataclass(frozen=True)
class Plot:
    label: str
    line: str  # SVG path data, like `limit_line` and `band`.
    top: float | None  # The value at the upper edge, if it is worth a label.
    last: float
    highest: float
    limit: float | None = None
    limit_y: float = 0.0
    limit_line: str = ""
    band: str = ""


@dataclass(frozen=True)
class DensityPlot:
    curve: str  # SVG path data of the smoothed draws.
    ticks: list[float]  # Where the draws lie.
    low_x: float  # The ends of the interval.
    high_x: float


class Timeline:
    """Charts of the same frames, which stand at even steps from the oldest."""

    def __init__(self, frames: Sequence[Record], alerts: Iterable[Record] = ()) -> None:
        self.frames = frames = list(dropwhile(lambda frame: frame.status == "baseline", frames))
        self._charts = [frame.charts or {} for frame in frames]
        self._xs = [round(100 * (index + 0.5) / len(frames), 2) for index in range(len(frames))]
        x_of = {frame.number: x for frame, x in zip(frames, self._xs, strict=True)}
        self.marks = [
            Mark(alert.id, x_of[alert.frame_number], x_of.get(alert.change_point_number))
            for alert in alerts
            if alert.frame_number in x_of
        ]
        pairs = zip(frames, self._xs, strict=True)
        failures = [(frame.id, x) for frame, x in pairs if frame.verdict == "fail"]
        self.failures = failures[-MOST_FAILURES:]
        verdicts = ["alarm" if frame.alarm else frame.status for frame in frames]
        self.stretches = [Stretch(*span) for span in _spans(verdicts) if span[0] != "scored"]

    def charts(self, region: str | None = None) -> list[Plot]:
        """The control charts of the whole image, or of one named region."""
        labels = {label for charts in self._charts for label in charts}
        wanted = [label for label in labels if label.partition(":")[2] == (region or "")]
        rank = {name: index for index, name in enumerate(CHARTS)}
        wanted.sort(key=lambda label: (rank.get(label.partition(":")[0], len(rank)), label))
        return [plot for label in wanted if (plot := self.chart(label))]

    def chart(self, label: str) -> Plot | None:
        points = [charts.get(label, {}) for charts in self._charts]
        values, limits = ([point.get(key) for point in points] for key in ("value", "limit"))
        return self._limited(label, values, limits)

    def closeness(self) -> Plot | None:
        """Each frame's highest chart, as a share of its limit."""
        shares = [max(_shares_of_limits(charts), default=None) for charts in self._charts]
        return self._limited("nearest", shares, [1.0] * len(shares))

    def psi(self) -> Plot | None:
        values = [frame.psi for frame in self.frames]
        if not (known := _known(values)):
            return None
        lows = [each.psi_low for each in self.frames]
        highs = [each.psi_high for each in self.frames]
        top = _round_up(max(*known, *_known(highs), SMALLEST_PSI_AXIS))
        edges = zip(self._runs(highs, top), self._runs(lows, top), strict=False)
        band = "".join(f"M{' '.join(upper + lower[::-1])}z" for upper, lower in edges)
        return Plot("ψ", self._path(values, top), top, known[-1], max(known), band=band)

    def _limited(self, label: str, values: Values, limits: Values) -> Plot | None:
        known, known_limits = _known(values), _known(limits)
        if not known or not known_limits:
            return None
        ceiling, limit = max(known_limits), known_limits[-1]
        heights = [value and _squeezed(value, ceiling) for value in values]
        top = max(1.3 * ceiling, *_known(heights)) or 1.0
        limit_line = "".join(
            f"M{x} {_y(level, top)}h{width}" for level, x, width in _spans(limits) if level
        )
        line, axis_end = self._path(heights, top), max(known) if top > 1.4 * ceiling else None
        return Plot(label, line, axis_end, known[-1], max(known), limit, _y(limit, top), limit_line)

    def _path(self, values: Values, top: float) -> str:
        """A frame without a value leaves a gap, and one between two gaps is a dot."""
        return "".join(f"M{' '.join(run)}h0" for run in self._runs(values, top))

    def _runs(self, values: Values, top: float) -> list[list[str]]:
        points = [
            None if value is None else f"{x},{_y(value, top)}"
            for x, value in zip(self._xs, values, strict=True)
        ]
        return [list(filter(None, run)) for present, run in groupby(points, bool) if present]


def posterior(draws: Sequence[float], low: float, high: float) -> DensityPlot | None:
    """None if the draws all agree. The sampler often stops after a few, too few for a histogram."""
    if len(set(draws)) < 2:
        return None
    sample = np.asarray(draws)
    bandwidth = 1.06 * sample.std(ddof=1) * len(sample) ** -0.2  # Silverman's rule.
    first = max(min(low, sample.min()) - 2.5 * bandwidth, 0)
    last = min(max(high, sample.max()) + 2.5 * bandwidth, 1)
    grid = np.linspace(first, last, CURVE_POINTS)
    density = np.exp(-0.5 * ((grid[:, None] - sample) / bandwidth) ** 2).sum(axis=1)

    def across(values: Sequence[float]) -> list[float]:
        return list(np.interp(values, (first, last), (0, 100)).round(1).tolist())

    heights = [_y(each, density.max()) for each in density]
    curve = " ".join(f"{x},{y}" for x, y in zip(across(grid.tolist()), heights, strict=True))
    return DensityPlot(f"M0,100 {curve} 100,100z", across(draws[:MOST_TICKS]), *across((low, high)))


def _squeezed(value: float, limit: float) -> float:
    """Linear up to the limit and logarithmic above, so that one spike does not flatten the rest."""
    return limit * (1 + math.log(value / limit)) if value > limit > 0 else value


def _spans(values: Sequence[Value]) -> Iterator[tuple[Value, float, float]]:
    """Each run of one value, with its left edge and its width."""
    start = 0.0
    for value, run in groupby(values):
        width = 100 * len(list(run)) / len(values)
        yield value, round(start, 2), round(width, 2)
        start += width


def _known(values: Values) -> list[float]:
    return [value for value in values if value is not None]


def _shares_of_limits(charts: dict[str, dict[str, float | None]]) -> Iterable[float]:
    for point in charts.values():
        if (value := point["value"]) is not None and (limit := point["limit"]):
            yield value / limit


def _y(value: float, top: float) -> float:
    return round(100 - 100 * min(max(value / top, 0), 1), 1)


def _round_up(value: float) -> float:
    decade = math.pow(10, math.floor(math.log10(value)))
    return next(step * decade for step in (1, 1.5, 2, 3, 5, 7.5, 10) if step * decade >= value)
