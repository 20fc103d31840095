"""What is stored, in words and as fields."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import typer
from pydantic_core import to_json

from monitor.logs import printable
from monitor.store.frames import STATUSES
from monitor.store.summary import Summary
from monitor.store.tables import Record


def local_time(time: datetime) -> str:
    return f"{time.astimezone():%Y-%m-%d %H:%M:%S}"


def show_rows(rows: Sequence[dict[str, Any]], as_json: bool) -> None:
    """As aligned columns, or as one JSON object a line."""
    if as_json or not rows:
        for row in rows:
            typer.echo(to_json(row))
        return
    table = [list(rows[0]), *([_cell(value) for value in row.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for line in table:
        typer.echo("  ".join(map(str.ljust, line, widths)).rstrip())


def _cell(value: Any) -> str:
    if isinstance(value, datetime):
        return local_time(value)
    return "yes" if value is True else printable(str(value or ""))


def describe_stream(summary: Summary) -> str:
    stream, latest, counts = summary.stream, summary.latest, summary.total("frames")
    counted = [f"{counts[status]:,} {status}" for status in STATUSES if counts.get(status)]
    held_up = ", held up" if summary.problem else ""
    running = f"running on {stream.owner}, {stream.backlog:,} frames waiting{held_up}"
    lines = [
        ("daemon", running if summary.running else "not running"),
        ("problem", summary.problem),
        ("frames", ", ".join(counted) or "none yet"),
        ("latest", latest and _describe_frame(latest)),
        (
            "baseline",
            f"version {stream.baseline_version}" if stream.baseline_version else "not learned yet",
        ),
        *(("weak", weakness) for weakness in stream.weaknesses or ()),
        ("next", summary.request and f"baseline from {summary.request.origin}"),
        ("alerts", f"{sum(summary.total('alerts').values()):,}, {len(summary.open_alerts)} open"),
        *((f"alert {alert.id}", _describe_alert(alert)) for alert in summary.open_alerts),
    ]
    details = [printable(f"  {label:<9} {text}") for label, text in lines if text]
    return "\n".join([f"{stream.name}: {summary.condition}", *details])


def _describe_frame(frame: Record) -> str:
    verdict = f"{frame.status}: {frame.reason}" if frame.reason else frame.status
    if frame.psi is not None and frame.score is not None:
        verdict = f"psi {frame.psi:.4f}, score {frame.score:.2f}"
    return f"{frame.path} at {local_time(frame.recorded_at)}, {verdict}"


def _describe_alert(alert: Record) -> str:
    parts = [
        f"{alert.kind} in {alert.region}" if alert.region else alert.kind,
        alert.change_point and f"since {alert.change_point}",
        f"raised {local_time(alert.raised_at)}",
        alert.acknowledged_at and f"acknowledged by {alert.acknowledged_by}",
        alert.note and f"note: {alert.note}",
    ]
    return ", ".join(filter(None, parts))
