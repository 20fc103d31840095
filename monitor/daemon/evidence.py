"""Gathers the evidence for alerts."""

import json
import logging
from collections import OrderedDict
from contextlib import AbstractContextManager
from dataclasses import asdict
from typing import Any

from monitor.analysis import Analysis
from monitor.images import Source, decode
from monitor.images.pictures import LARGE, SMALL, change_png, jpeg
from monitor.pipeline import Baseline, analyse
from monitor.store import alerts, evidence
from monitor.store.columns import finite
from monitor.store.database import StoreError
from monitor.store.frames import frames_around, frames_by_number
from monitor.store.sources import PastFrames, source_to_bytes
from monitor.store.streams import Lease
from monitor.store.tables import Record
from monitor.store.tables import alerts as alert_table

# Previews show this many frames on each side of the change point.
REACH = 3
# The newest frames stay in memory, in case their files are deleted as soon as they are scored.
RECENT_FRAMES = 32
RECENT_BYTES = 16 << 20
NUMBERS = ("psi", "psi_low", "psi_high", "p_different", "score", "valid_share", "p_value", "limit")


def result_columns(analysis: Analysis) -> dict[str, Any]:
    """What is stored of every analysed frame."""
    regions = analysis.observation.regions
    return {
        "status": analysis.status,
        "reason": analysis.reason,
        "verdict": analysis.verdict,
        **{name: getattr(analysis, name) for name in NUMBERS},
        "changed_regions": [asdict(region) for region in analysis.changed_regions] or None,
        "regions": {name: {"psi": r.psi, "score": r.score} for name, r in regions.items()} or None,
        "extras": analysis.extras or None,
    }


class _SparingTheAlert(AbstractContextManager[None]):
    """An alert matters more than its pictures, so a failure to make them is only logged."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __exit__(self, _: object, error: BaseException | None, __: object) -> bool:
        if not isinstance(error, Exception) or isinstance(error, StoreError):
            return False
        logging.getLogger(__name__).error("no evidence from %s: %r", self._name, error)
        return True


class Witness:
    def __init__(self, past: PastFrames, baseline: Baseline, lease: Lease, most_bytes: int) -> None:
        self._past, self._baseline, self._lease = past, baseline, lease
        self._most_bytes = most_bytes
        self._recent: OrderedDict[str, Source] = OrderedDict()
        self._recent_bytes = 0
        self._may_owe_previews = True

    def remember(self, source: Source) -> None:
        if source.digest not in self._recent and not source.companions:
            self._recent[source.digest] = source
            self._recent_bytes += len(source.data)
        while len(self._recent) > RECENT_FRAMES or self._recent_bytes > RECENT_BYTES:
            self._recent_bytes -= len(self._recent.popitem(last=False)[1].data)

    def gather(self, source: Source, analysis: Analysis) -> dict[str, bytes]:
        """The items that are stored in the same transaction as the alert."""
        if not self._most_bytes:
            return {}
        self._may_owe_previews = True
        with _SparingTheAlert(source.name):
            return self._items(source, analysis)
        return {}

    def _items(self, source: Source, analysis: Analysis) -> dict[str, bytes]:
        image = decode(source, self._past.reading)
        result = result_columns(analysis) | {
            "draws": [] if analysis.draws is None else analysis.draws.ravel().tolist(),
            "height": image.values.shape[-3],
            "width": image.values.shape[-2],
        }
        items = {
            evidence.RESULT: json.dumps(finite(result), default=float).encode(),
            evidence.PICTURE: jpeg(image, LARGE, like=self._baseline.picture),
        }
        if analysis.change_map:
            items[evidence.CHANGE_MAP] = change_png(analysis.change_map())
        original = source_to_bytes(source)
        if len(original) <= self._most_bytes / 2:
            items[evidence.SOURCE] = original
        return items

    def gather_again(self, frame: Record) -> dict[str, bytes]:
        """For an earlier frame, which a late scene has turned into the one that raises an alert."""
        with _SparingTheAlert(frame.path):
            if source := self._source(frame):
                return self.gather(
                    source, analyse(self._baseline, decode(source, self._past.reading))
                )
        return {}

    def add_previews(self) -> None:
        """After a commit, since some frames around a change point come later than its alert."""
        if not self._may_owe_previews:
            return
        with self._past.store.reading() as connection:
            query = alerts.of_stream(self._lease.stream_id).where(alert_table.c.wants_previews)
            owed = []
            for alert in connection.execute(query).all():
                number = alert.change_point_number
                centre = frames_by_number(connection, alert.stream_id, [number]).get(number)
                owed.append((alert, frames_around(connection, centre, REACH) if centre else {}))
        awaited = [self._add_previews(alert, around) for alert, around in owed]
        self._may_owe_previews = any(awaited)

    def _add_previews(self, alert: Record, around: dict[int, Record]) -> bool:
        """Whether more frames are awaited."""
        shown, items = {each["number"]: each for each in alert.previews or ()}, {}
        for offset, frame in around.items():
            if frame.number not in shown and (picture := self._preview(frame)):
                items[evidence.preview_name(frame.number)] = picture
            if frame.number in shown or evidence.preview_name(frame.number) in items:
                shown[frame.number] = {"number": frame.number, "path": frame.path, "offset": offset}
        awaited = bool(around) and REACH not in around
        if items or not awaited:
            previews = sorted(shown.values(), key=lambda each: each["offset"])
            with self._past.store.writing() as connection:
                self._lease.update(connection)
                evidence.add_evidence(connection, alert.stream_id, alert.id, items)
                alerts.change_alert(connection, alert.id, previews=previews, wants_previews=awaited)
        return awaited

    def _preview(self, frame: Record) -> bytes | None:
        with _SparingTheAlert(frame.path):
            if source := self._source(frame):
                return jpeg(decode(source, self._past.reading), SMALL, like=self._baseline.picture)
        return None

    def _source(self, frame: Record) -> Source | None:
        return self._recent.get(frame.digest) or self._past.source(frame.path, frame.digest)
