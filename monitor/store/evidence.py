"""What is kept to explain an alert, even after its input files are gone."""

import json
from typing import Any

from sqlalchemy import Connection, update

from monitor.store.blobs import evidence_shelf
from monitor.store.tables import Record, alerts

SOURCE = "source"  # The shown frame's original bytes: see `sources.source_from_bytes`.
PICTURE = "picture"  # That frame as a JPEG.
EXPECTED = "expected"  # For an alert on the ground: the same view, as it should look.
CHANGE_MAP = "change map"  # A grey PNG of 255 × the probability of change.
RESULT = "result"  # JSON: its numbers, draws of psi, changed regions, height and width.


def preview_name(frame_number: int) -> str:
    """A small JPEG of one of the frames that the alert's `previews` column lists."""
    return f"preview {frame_number}"


def add_evidence(
    connection: Connection, stream_id: int, alert_id: int, items: dict[str, bytes]
) -> None:
    for name, data in items.items():
        evidence_shelf(stream_id, alert_id).put(connection, name, data)
    size = alerts.c.evidence_bytes + sum(map(len, items.values()))
    connection.execute(update(alerts).where(alerts.c.id == alert_id).values(evidence_bytes=size))


def replace_evidence(connection: Connection, alert: Record, items: dict[str, bytes]) -> None:
    """Of the frame that is shown. The previews stay."""
    shelf, freed = evidence_shelf(alert.stream_id, alert.id), 0
    for name in (SOURCE, PICTURE, EXPECTED, CHANGE_MAP, RESULT):
        freed += len(shelf.get(connection, name) or b"")
        shelf.remove(connection, name)
    size = alerts.c.evidence_bytes - freed
    connection.execute(update(alerts).where(alerts.c.id == alert.id).values(evidence_bytes=size))
    add_evidence(connection, alert.stream_id, alert.id, items)


def get_evidence(connection: Connection, alert: Record, name: str) -> bytes | None:
    """None if the alert never had this item, or retention has dropped it."""
    return evidence_shelf(alert.stream_id, alert.id).get(connection, name)


def get_result(connection: Connection, alert: Record) -> dict[str, Any] | None:
    stored = get_evidence(connection, alert, RESULT)
    return json.loads(stored) if stored else None
