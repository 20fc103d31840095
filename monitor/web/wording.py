"""Alerts, states and numbers in the words that the pages use."""

from datetime import datetime
from typing import NamedTuple
from urllib.parse import quote

from monitor.charts import Place
from monitor.store.streams import now
from monitor.store.summary import Summary
from monitor.store.tables import Record


class Kind(NamedTuple):
    title: str
    meaning: str


class Badge(NamedTuple):
    label: str
    tone: str  # A class in the style sheet.


KINDS = {
    "change": Kind("The picture changed", "Part of it no longer looks like the reference."),
    "camera_moved": Kind("The camera moved", "Frames no longer line up with the reference."),
    "bit_depth": Kind("The bit depth changed", "Values are on another scale than the reference's."),
    "frozen": Kind("The camera froze", "The same picture comes again and again."),
    "black": Kind("The picture is black", "Frames are too dark or too flat to judge."),
    "saturated": Kind("The picture is washed out", "Too much of it is white to judge."),
    "blurred": Kind("The picture is blurred", "It is less sharp than any in the baseline."),
    "light": Kind("The light changed", "Brightness stays beyond its tolerance."),
    "unjudged": Kind("Frames cannot be judged", "Too little of them is valid, time after time."),
    "silent": Kind("The stream went silent", "No usable frame has come."),
}
CHARTS = {
    "score": Kind("Score", "strongest evidence in a single frame"),
    "places": Kind("By place", "faint evidence, summed over frames"),
    "persistence": Kind("Two looks", "change that consecutive valid scenes share"),
    "psi": Kind("Suspicious run", "the odds of a change, summed over frames"),
    "light": Kind("Light", "brightness, as a departure from the reference's"),
    "paper_rule": Kind("Published rule", "P(ψ > ψ*)"),
}
# The most urgent first, which is how streams are listed.
STREAM_STATES = {
    "alarm": Badge("Alarm", "bad"),
    "held up": Badge("Held up", "bad"),
    "not judging": Badge("Not judging", "bad"),
    "stopped": Badge("Stopped", "warn"),
    "acknowledged": Badge("Alarm, acknowledged", "warn"),
    "unknown": Badge("Unknown", "plain"),
    "learning": Badge("Learning", "info"),
    "in control": Badge("In control", "good"),
}
_THIRDS = (
    ("Upper left", "Top", "Upper right"),
    ("Left", "Centre", "Right"),
    ("Lower left", "Bottom", "Lower right"),
)
_UNITS = ((86400, "d"), (3600, "h"), (60, "min"), (1, "s"))


def stream_state(summary: Summary) -> Badge:
    """A stream that nobody scores is never shown as in control."""
    if any(not alert.acknowledged_at for alert in summary.open_alerts):
        return STREAM_STATES["alarm"]
    if not summary.running:
        return STREAM_STATES["stopped"]
    if summary.problem:
        return STREAM_STATES["held up"]
    if summary.is_failing_to_judge:
        return STREAM_STATES["not judging"]
    return STREAM_STATES["acknowledged" if summary.open_alerts else summary.condition]


def alert_state(alert: Record) -> Badge:
    if alert.cleared_at:
        return Badge("Cleared", "plain")
    return Badge("Acknowledged", "warn") if alert.acknowledged_at else Badge("Open", "bad")


def chart_kind(label: str) -> Kind:
    name = label.partition(":")[0]
    return CHARTS.get(name, Kind(name, ""))


def whereabouts(place: dict[str, float]) -> str:
    left, top, right, bottom = Place(**place)
    if (right - left) * (bottom - top) > 0.5:
        return "Most of the picture"
    return _THIRDS[min(int(1.5 * (top + bottom)), 2)][min(int(1.5 * (left + right)), 2)]


def hectares(area: float) -> str:
    return f"{area:,.{2 if area < 100 else 0}f} ha"


def percent(share: float | None) -> str:
    if share is None:
        return "–"
    return "< 0.001%" if 0 < share < 1e-5 else f"{figure(100 * share)}%"


def figure(value: float | None) -> str:
    """Three significant digits, but never an exponent."""
    if value is None:
        return "–"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{round(value, 3):.3g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def ago(time: datetime) -> str:
    seconds = (now() - time).total_seconds()
    spans = (f"{seconds // size:.0f} {unit} ago" for size, unit in _UNITS if seconds >= 2 * size)
    return next(spans, "just now")


def stream_url(name: str, page: str = "") -> str:
    """In the query, since a browser would resolve a name such as `..` in the path."""
    return f"/stream{page}?name={quote(name, safe='')}"


FILTERS = (
    *(stream_state, alert_state, chart_kind, whereabouts),
    *(percent, hectares, figure, counted, ago, stream_url),
)
