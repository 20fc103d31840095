"""Gathers the evidence for alerts."""

import json
import logging
from collections import OrderedDict
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import asdict
from functools import cache
from typing import Any

from monitor.analysis import Analysis
from monitor.charts.ground_alerts import AlertGround
from monitor.daemon.jobs import change_picture
from monitor.images import Scene, Source, open_source
from monitor.images.overviews import overview, overview_of
from monitor.images.pictures import LARGE, SMALL, change_png, jpeg
from monitor.images.source import MOST_HELD
from monitor.judging.close_ups import close_up, svg_path, view_around
from monitor.judging.ground_map import GroundMap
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


class AlertSnapshots:
    def __init__(self, past: PastFrames, baseline: Baseline, lease: Lease, most_bytes: int) -> None:
        self._past, self._baseline, self._lease = past, baseline, lease
        self._most_bytes = most_bytes
        self._recent: OrderedDict[str, Source] = OrderedDict()
        self._recent_bytes = 0
        self._may_owe_previews = True

    def remember(self, source: Source) -> None:
        if source.digest not in self._recent and not source.companions:
            self._recent[source.digest] = source
            self._recent_bytes += source.size
        while len(self._recent) > RECENT_FRAMES or self._recent_bytes > RECENT_BYTES:
            self._recent_bytes -= self._recent.popitem(last=False)[1].size

    def gather(
        self, source: Source, analysis: Analysis, ground: AlertGround | None, alerts: int
    ) -> dict[str, bytes]:
        """The items that are stored in the same transaction as one of the frame's `alerts`."""
        if not self._most_bytes:
            return {}
        self._may_owe_previews = True
        with _SparingTheAlert(source.name), open_source(source, self._past.reading) as scene:
            items, shown = (
                self._of_ground(scene, analysis, ground) if ground else self._whole(scene, analysis)
            )
            draws = [] if analysis.draws is None else analysis.draws.ravel().tolist()
            result = result_columns(analysis) | {"draws": draws} | shown
            items[evidence.RESULT] = json.dumps(finite(result), default=float).encode()
            if source.size <= min(self._most_bytes / 2 / alerts, MOST_HELD):
                items[evidence.SOURCE] = source_to_bytes(source)
            return items
        return {}

    def _whole(self, scene: Scene, analysis: Analysis) -> tuple[dict[str, bytes], dict[str, Any]]:
        picture = overview(scene, side=2 * LARGE)
        items = {evidence.PICTURE: jpeg(picture, LARGE, like=self._baseline.picture)}
        if shown := change_picture(analysis):
            items[evidence.CHANGE_MAP] = shown
        return items, {"height": scene.shape[-3], "width": scene.shape[-2]}

    def _of_ground(
        self, scene: Scene, analysis: Analysis, ground: AlertGround
    ) -> tuple[dict[str, bytes], dict[str, Any]]:
        """A window of the reference's sites, around the alert's largest patch."""
        assert isinstance(analysis.change_map, GroundMap)
        sites = analysis.change_map.sites
        rows, columns = view = view_around(ground.outlines[0], sites.shape)
        expected, observed = close_up(self._baseline, scene, view, LARGE)
        items = {
            evidence.PICTURE: observed,
            evidence.EXPECTED: expected,
            evidence.CHANGE_MAP: change_png(sites[view].astype("f4")),
        }
        return items, {
            "height": rows.stop - rows.start,
            "width": columns.stop - columns.start,
            "view": [rows.start, rows.stop, columns.start, columns.stop],
            "outline": svg_path(ground.outlines, view),
        }

    def again(self, frame: Record) -> tuple[Source | None, Analysis | None]:
        """An earlier frame, which a late scene has turned into the one that raises an alert."""
        with _SparingTheAlert(frame.path):
            if self._most_bytes and (source := self._source(frame.path, frame.digest)):
                with open_source(source, self._past.reading) as scene:
                    return source, analyse(self._baseline, scene)
        return None, None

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
                around = frames_around(connection, centre, REACH) if centre else {}
                owed.append(
                    (alert, around, (evidence.get_result(connection, alert) or {}).get("view"))
                )
        source_of = cache(
            self._source
        )  # Several alerts share a scene, and finding it means hashing it.
        awaited = [self._add_previews(*each, source_of) for each in owed]
        self._may_owe_previews = any(awaited)

    def _add_previews(
        self,
        alert: Record,
        around: dict[int, Record],
        view: list[int] | None,
        source_of: Callable[[str, str], Source | None],
    ) -> bool:
        """Whether more frames are awaited."""
        shown, items = {each["number"]: each for each in alert.previews or ()}, {}
        for offset, frame in around.items():
            if frame.number not in shown and (
                picture := self._preview(frame.path, source_of(frame.path, frame.digest), view)
            ):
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

    def _preview(self, path: str, source: Source | None, view: list[int] | None) -> bytes | None:
        with _SparingTheAlert(path):
            if source and view:
                with open_source(source, self._past.reading) as scene:
                    return close_up(
                        self._baseline, scene, (slice(*view[:2]), slice(*view[2:])), SMALL
                    )[1]
            if source:
                picture = overview_of(source, self._past.reading)
                return jpeg(picture, SMALL, like=self._baseline.picture)
        return None

    def _source(self, path: str, digest: str) -> Source | None:
        return self._recent.get(digest) or self._past.source(path, digest)
