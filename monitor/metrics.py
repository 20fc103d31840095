"""Prometheus metrics. Labels hold stream names and fixed words, never a file name.

Results are read from the database at each scrape, so only what is committed is ever shown, and
counters go on from where they were after a restart or a takeover.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from monitor.store.alerts import KINDS
from monitor.store.database import Store, StoreError
from monitor.store.frames import STATUSES
from monitor.store.streams import list_streams, now, software_version
from monitor.store.summary import Summary, summarise
from monitor.store.tables import Record

REJECTIONS = (
    "unreadable",
    "too_large",
    "wrong_shape",
    "no_overlap",
    "missed",
    "dropped",
    "crashed",
)
VERDICTS = ("pass", "fail", "unknown")
STAGES = ("read", "analyse", "commit", "total")
STAGE_BUCKETS = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 60, 600)
LATELY, MOST_ALERTS = timedelta(hours=1), 50  # Bounds on the series of single alerts.

# Each follows "srpm_". A name that ends in _total is a counter, and any other a gauge.
DESCRIPTIONS = {
    "build_info": "The release, as a label.",
    "database_up": "Whether the database can be read and written.",
    "stream_owned": "1 if this daemon works on the stream, 0 if it stands by.",
    "stream_up": "0 while the stream is held up by its folder, its baseline or the database.",
    "source_up": "Whether the stream's folder, video or camera can be read.",
    "receiver_up": "Whether the MQTT broker or the webhook takes messages.",
    "outbox_messages": "Messages that wait for a receiver.",
    "backlog_frames": "Files that wait for a verdict.",
    "learning": "1 while the stream has no baseline, or one is being learned.",
    "baseline_version": "The active baseline, or 0.",
    "baseline_weak": "1 while the active baseline is too short, or can detect little.",
    "frames_total": "Frames recorded.",
    "verdicts_total": "Frames that passed, failed, or could not be judged.",
    "rejections_total": "Frames rejected.",
    "last_frame_timestamp_seconds": "When the last usable frame was recorded.",
    "last_frame_judged": "1 if the last frame was scored, 0 if unknown, rejected or baseline.",
    "psi": "Changed share of the last scored frame.",
    "psi_low": "Lower end of the interval for the true changed share.",
    "psi_high": "Upper end of the interval for the true changed share.",
    "changed_hectares": "Changed area in the last scored scene, confirmed or not.",
    "confirmed_hectares": "All the ground on which change has been confirmed, by direction.",
    "score": "Strongest local evidence of change in the last scored frame.",
    "valid_share": "Share of the last frame's pixels that could be judged.",
    "light_ratio": "The last scored frame's brightness over the reference's.",
    "region_psi": "Changed share of a named region.",
    "region_alarm": "1 while an alert is open for a named region.",
    "chart_statistic": "A control chart's value at the last scored frame.",
    "chart_limit": "A control chart's limit.",
    "alarm": "1 while any alert is open.",
    "alerts_total": "Alerts raised.",
    "alerts_by_kind_total": "Alerts raised, by kind.",
    "open_alerts": "Alerts that have not cleared.",
    "unacknowledged_alerts": "Open alerts that nobody has acknowledged.",
    "unacknowledged_alert_id": "The alert of a kind to look at: an open one, else the newest.",
    "unacknowledged_alert": "For each such alert: 1 while it is open, then 0 for an hour at most.",
    "last_alert_id": "The newest alert's id, or 0.",
    "last_alert_acknowledged": "1 if the newest alert has been acknowledged.",
    "last_alert_timestamp_seconds": "When the newest alert was raised, or 0.",
    "change_point_timestamp_seconds": "When the change behind the newest alert began, or 0.",
}

# A name in DESCRIPTIONS, the labels other than the stream, and the value. None shows as NaN.
Sample = tuple[str, dict[str, str], float | None]


@dataclass(frozen=True)
class Health:
    """What only the running daemon knows about a stream."""

    stream_id: int
    name: str
    owned: bool
    backlog: int
    learning: float | None  # The share done.
    source_up: bool
    store_up: bool
    problem: str | None
    receivers: dict[str, tuple[bool, int]]  # Whether each is up, and how many messages wait for it.


def stage_histogram(registry: CollectorRegistry, names: Sequence[str]) -> Histogram:
    description = "Time to read, analyse and commit, and in total from first sight to verdict."
    histogram = Histogram(
        "srpm_stage_seconds",
        description,
        ["stream", "stage"],
        buckets=STAGE_BUCKETS,
        registry=registry,
    )
    for name in names:
        for stage in STAGES:
            histogram.labels(name, stage)
    return histogram


class StreamCollector(Collector):
    """While the database is away, it repeats the last results that it read."""

    def __init__(
        self, store: Store, health: Callable[[], list[Health]], store_up: Callable[[], bool]
    ) -> None:
        self._store, self._health, self._store_up = store, health, store_up
        self._summaries: dict[int, Summary] = {}
        self._version = software_version()

    def register(self, registry: CollectorRegistry) -> None:
        registry.register(self)
        ProcessCollector(registry=registry)

    def collect(self) -> Iterator[Metric]:
        families = {
            name: Metric(
                f"srpm_{name}".removesuffix("_total"),
                text,
                "counter" if name.endswith("_total") else "gauge",
            )
            for name, text in DESCRIPTIONS.items()
        }
        for name, labels, value in self._samples():
            families[name].add_sample(f"srpm_{name}", labels, math.nan if value is None else value)
        return (family for family in families.values() if family.samples)

    def _samples(self) -> Iterator[Sample]:
        streams, store_up = self._health(), self._store_up()
        owned = {health.stream_id for health in streams if health.owned}
        if store_up:
            store_up = False
            with suppress(StoreError), self._store.reading() as connection:
                mine = [stream for stream in list_streams(connection) if stream.id in owned]
                self._summaries = {stream.id: summarise(connection, stream) for stream in mine}
                store_up = True
        yield "build_info", {"version": self._version}, 1
        yield "database_up", {}, store_up
        for health in streams:
            yield "stream_owned", {"stream": health.name}, health.owned
            if health.owned and (summary := self._summaries.get(health.stream_id)):
                for name, labels, value in (
                    *_work(health, summary),
                    *_results(summary),
                    *_alerts(summary),
                ):
                    yield name, {"stream": health.name, **labels}, value


def _work(health: Health, summary: Summary) -> Iterator[Sample]:
    version = summary.stream.baseline_version
    yield "stream_up", {}, health.problem is None
    yield "source_up", {}, health.source_up
    for receiver, (is_up, waiting) in health.receivers.items():
        yield "receiver_up", {"receiver": receiver}, is_up
        yield "outbox_messages", {"receiver": receiver}, waiting
    yield "backlog_frames", {}, health.backlog
    yield "learning", {}, version is None or health.learning is not None
    yield "baseline_version", {}, version or 0
    yield "baseline_weak", {}, bool(summary.stream.weaknesses)
    yield from _counts("frames_total", "status", STATUSES, summary.total("frames"))
    yield from _counts("verdicts_total", "verdict", VERDICTS, summary.total("verdicts"))
    yield from _counts("rejections_total", "reason", REJECTIONS, summary.total("rejections"))
    if summary.stream.last_frame_at:
        yield "last_frame_timestamp_seconds", {}, summary.stream.last_frame_at.timestamp()


def _results(summary: Summary) -> Iterator[Sample]:
    latest, scored = summary.latest, summary.scored
    yield "last_frame_judged", {}, latest is not None and latest is scored
    yield "valid_share", {}, latest.valid_share if latest else None
    for name in ("psi", "psi_low", "psi_high", "score"):
        yield name, {}, getattr(scored, name, None)
    for direction, hectares in summary.total("hectares").items():
        yield "confirmed_hectares", {"direction": direction}, hectares
    if scored is None:
        return
    if "hectares" in (scored.extras or {}):
        yield "changed_hectares", {}, scored.extras["hectares"]
    yield "light_ratio", {}, scored.light
    for region, reading in (scored.regions or {}).items():
        yield "region_psi", {"region": region}, reading["psi"]
        in_alarm = any(alert.region == region for alert in summary.open_alerts)
        yield "region_alarm", {"region": region}, in_alarm
    for chart, statistic in (scored.charts or {}).items():
        yield "chart_statistic", {"chart": chart}, statistic["value"]
        yield "chart_limit", {"chart": chart}, statistic["limit"]


def _alerts(summary: Summary) -> Iterator[Sample]:
    opened, last = summary.open_alerts, summary.last_alert
    yield "alarm", {}, bool(opened)
    yield "alerts_total", {}, sum(summary.total("alerts").values())
    yield from _counts("alerts_by_kind_total", "kind", KINDS, summary.total("alerts"))
    yield from _counts("open_alerts", "kind", KINDS, _by_kind(opened))
    unseen = [alert for alert in opened if not alert.acknowledged_at]
    yield from _counts("unacknowledged_alerts", "kind", KINDS, _by_kind(unseen))
    for alert in {each.kind: each for each in (*summary.recent_alerts[::-1], *unseen)}.values():
        if not alert.acknowledged_at:
            yield "unacknowledged_alert_id", {"kind": alert.kind}, alert.id
    lately = [
        alert
        for alert in summary.recent_alerts
        if alert.cleared_at and not alert.acknowledged_at and now() - alert.cleared_at < LATELY
    ]
    for alert in (*unseen[-MOST_ALERTS:], *lately):
        labels = {"kind": alert.kind, "alert_id": str(alert.id)}
        yield "unacknowledged_alert", labels, not alert.cleared_at
    yield "last_alert_id", {}, last.id if last else 0
    yield "last_alert_acknowledged", {}, bool(last and last.acknowledged_at)
    yield "last_alert_timestamp_seconds", {}, _timestamp(last.raised_at if last else None)
    yield "change_point_timestamp_seconds", {}, _timestamp(last.change_point_at if last else None)


def _counts(
    name: str, label: str, known: Sequence[str], counts: dict[str, int]
) -> Iterator[Sample]:
    """Every series exists from the start, since one first seen at 1 shows no increase."""
    for value, count in (dict.fromkeys(known, 0) | counts).items():
        yield name, {label: value}, count


def _by_kind(alerts: Sequence[Record]) -> dict[str, int]:
    return Counter(alert.kind for alert in alerts)


def _timestamp(time: datetime | None) -> float:
    return time.timestamp() if time else 0
