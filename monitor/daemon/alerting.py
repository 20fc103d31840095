"""From the charts' episodes to stored alerts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from sqlalchemy import Connection

from monitor.charts import Episode, Place
from monitor.charts.episodes import BY_GROUND, NEARBY
from monitor.charts.ground_alerts import AlertGround
from monitor.store import alerts
from monitor.store.evidence import add_evidence, replace_evidence
from monitor.store.frames import Order, frames_by_number, order_of
from monitor.store.ground import save_outline
from monitor.store.tables import Record

# A replayed episode is looked for among this many of the newest alerts.
ALERTS_MATCHED = 1000
SAME_GROUND = 0.1  # The least overlap of an episode with the alert that has told of it.
ALWAYS: Order = (b"\xff", 0)


@dataclass
class AlertChange:
    episode: Episode
    cleared_by: int | None = None  # A frame's number; None while the episode is open.
    is_new: bool = False
    shown_by: int | None = None  # The number of a frame in which it has grown.
    alert_id: int | None = None  # The alert that already told of it, under another key.
    displaces: list[int] = field(default_factory=list)  # Alerts that had its key before.
    evidence: dict[str, bytes] = field(default_factory=dict)
    ground: AlertGround | None = None


def store_change(connection: Connection, change: AlertChange, provenance: dict[str, Any]) -> None:
    """`provenance` holds stream_id, baseline_version and settings_id."""
    episode, stream_id = change.episode, provenance["stream_id"]
    if change.shown_by:
        _show_anew(connection, stream_id, change, change.shown_by)
        return
    alert_id = _raise(connection, change, provenance) if change.is_new else change.alert_id
    if change.alert_id:
        alerts.change_alert(connection, change.alert_id, episode=episode.key)
        _set_ground(connection, stream_id, change.alert_id, change.ground)
    if change.cleared_by is not None:
        frame = frames_by_number(connection, stream_id, [change.cleared_by]).get(change.cleared_by)
        known = [alerts.get_alert(connection, alert_id)] if alert_id else []
        for alert in known or alerts.open_alerts(connection, stream_id):
            if alert.episode == episode.key:
                alerts.clear_alert(connection, alert, frame)
    elif change.alert_id:
        still_open = {"cleared_at": None, "cleared_number": None, "cleared": None}
        alerts.change_alert(connection, change.alert_id, **still_open)


def clear_all_but(
    connection: Connection, stream_id: int, episodes: Sequence[Episode], frame: Record | None
) -> None:
    """Clear the alerts of the charts that no open episode stands behind."""
    kept = {alerts.SILENT, *(episode.key for episode in episodes)}
    for alert in alerts.open_alerts(connection, stream_id):
        if alert.episode not in kept:
            alerts.clear_alert(connection, alert, frame)


def match_to_alerts(
    connection: Connection, stream_id: int, changes: Sequence[AlertChange], late: Order
) -> None:
    """After a replay, find the alert that has already told of each episode, or mark it new.

    A late scene can move an episode's start, and with it the key. It is still the same event if
    it overlaps an alert of its kind in time and place.
    """
    sent = alerts.recent_alerts(connection, stream_id, ALERTS_MATCHED)
    numbers = {
        number for each in sent for number in (each.change_point_number, each.cleared_number)
    }
    for change in changes:
        numbers |= {change.episode.frame, change.episode.change_point, change.cleared_by}
    known = frames_by_number(connection, stream_id, numbers - {None})
    orders = {number: order_of(frame) for number, frame in known.items()} | {late[1]: late}

    def span(first: int, last: int | None) -> tuple[Order, Order]:
        return orders.get(first, (b"", 0)), ALWAYS if last is None else orders.get(last, (b"", 0))

    def is_at_once(change: AlertChange, alert: Record) -> bool:
        start, end = span(change.episode.change_point, change.cleared_by)
        alert_start, alert_end = span(alert.change_point_number, alert.cleared_number)
        return start < alert_end and alert_start < end

    keys = {change.episode.key for change in changes}
    unclaimed = [alert for alert in sent if alert.chart == BY_GROUND and alert.episode not in keys]
    for change in changes:
        episode = change.episode
        if episode.chart == BY_GROUND:  # Its key names its ground, and each alert has its own.
            same = alerts.with_episode(connection, stream_id, episode.key)
            near = [each for each in unclaimed if is_at_once(change, each)]
            best = max(near, key=partial(_overlap, episode), default=None)
            if not same and best and _overlap(episode, best) >= SAME_GROUND:
                unclaimed.remove(best)
                same = [best]
        else:
            # A key names the raising frame, so from the late scene on it may mean another episode.
            is_settled = orders.get(episode.frame, (b"", 0)) < late
            same = [alert for alert in sent if is_settled and alert.episode == episode.key]
            for alert in sorted(sent, key=partial(_distance, episode)):
                if is_at_once(change, alert) and _distance(episode, alert) <= NEARBY:
                    same.append(alert)
            change.displaces = [alert.id for alert in sent if alert.episode == episode.key]
        change.alert_id = same[0].id if same else None
        change.is_new = not same


def _overlap(episode: Episode, alert: Record) -> float:
    """Of their boxes: the intersection over the union."""
    own, other = episode.place or Place(0, 0, 1, 1), Place(**alert.place)
    common = Place(*map(max, own[:2], other[:2]), *map(min, own[2:], other[2:])).area
    return common / (own.area + other.area - common) if own.gap(other) < 0 else 0.0


def _distance(episode: Episode, alert: Record) -> float:
    """As the charts measure it when they join signals into one episode."""
    if (alert.kind, alert.region) != (episode.kind, episode.region):
        return math.inf
    places = [place for place in (episode.place, *episode.footprint) if place]
    if not alert.place or not places:
        return NEARBY
    return min(Place(**alert.place).gap(place) for place in places)


def _stored(place: Place | None) -> dict[str, float] | None:
    return {side: float(at) for side, at in place._asdict().items()} if place else None


def _show_anew(connection: Connection, stream_id: int, change: AlertChange, number: int) -> None:
    path = frames_by_number(connection, stream_id, [number])[number].path
    shown = {"shown_number": number, "shown": path, "place": _stored(change.episode.place)}
    for alert in alerts.open_alerts(connection, stream_id):
        if alert.episode == change.episode.key:
            alerts.change_alert(connection, alert.id, **shown)
            replace_evidence(connection, alert, change.evidence)
            _set_ground(connection, stream_id, alert.id, change.ground)


def _raise(connection: Connection, change: AlertChange, provenance: dict[str, Any]) -> int:
    episode = change.episode
    named = {
        "frame": episode.frame,
        "change_point": episode.change_point,
        "change_point_earliest": episode.change_point_low,
        "change_point_latest": episode.change_point_high,
    }
    frames = frames_by_number(connection, provenance["stream_id"], set(named.values()))
    first = frames.get(episode.change_point)
    alert_id = alerts.add_alert(
        connection,
        **provenance,
        **{column: frames[number].path for column, number in named.items() if number in frames},
        **(change.ground.columns if change.ground else {}),
        kind=episode.kind,
        chart=episode.chart,
        region=episode.region,
        place=_stored(episode.place),
        episode=episode.key,
        frame_number=episode.frame,
        change_point_number=episode.change_point,
        change_point_at=first and (first.acquired_at or first.modified_at or first.recorded_at),
        wants_previews=bool(change.evidence),
    )
    add_evidence(connection, provenance["stream_id"], alert_id, change.evidence)
    _set_ground(connection, provenance["stream_id"], alert_id, change.ground)
    return alert_id


def _set_ground(
    connection: Connection, stream_id: int, alert_id: int, ground: AlertGround | None
) -> None:
    if ground:
        alerts.change_alert(connection, alert_id, **ground.columns)
        save_outline(connection, stream_id, alert_id, ground.sites, ground.polygon)
