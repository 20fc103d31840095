"""Accepting an alert: what it showed becomes normal too, in a new version of the baseline."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Connection

from monitor.charts import ChartState, Limits, Place, without
from monitor.charts.episodes import BY_GROUND
from monitor.config import StreamConfig
from monitor.errors import FrameRejectedError, UserError
from monitor.images import ReadSettings, Source, decode, open_source
from monitor.judging.accepting import with_change, with_conditions
from monitor.judging.accepting_ground import with_ground
from monitor.judging.masking import for_stream
from monitor.pipeline import Baseline
from monitor.settings import AnalysisSettings
from monitor.store import alerts, baselines, evidence, frames, tables
from monitor.store.actions import ACCEPTABLE_KINDS, RELEARNED_KINDS, note_acceptance
from monitor.store.baselines import Acceptance
from monitor.store.blobs import copy_shelf
from monitor.store.checkpoints import restart_checkpoints
from monitor.store.database import Store
from monitor.store.ground import sites_of
from monitor.store.sources import LARGEST_COPY, PastFrames, source_from_bytes, source_to_bytes
from monitor.store.streams import change_stream, get_stream, stream_config
from monitor.store.tables import Record
from monitor.versions.known_defects import check_known_defects
from monitor.versions.stored import describe, limits_of, stored_baseline, stored_mask
from srpm.errors import AlignmentError
from srpm.lazy import Mapped, spread
from srpm.published.reference import PublishedReference
from srpm.runlength import Runs

# What was shown is learned from up to this many frames, spread over the first so many of its alert.
MOST_FRAMES, MOST_SCENES, FRAMES_SEARCHED = 32, 4, 5000
FAINT_LIMITS = 1.5  # A change that scores under this many times the limit.
FEWEST_NEW_FRAMES = 30  # For a whole new baseline.


def accept_as_normal(store: Store, alert_id: int, actor: str, note: str = "") -> int:
    """Returns how many more frames must arrive before it takes effect."""
    with store.reading() as connection:
        alert = alerts.get_alert(connection, alert_id)
        stream = get_stream(connection, alert.stream_id)
        config = stream_config(connection, stream)
        active = baselines.find_baseline(connection, stream, None)
    if alert.kind not in ACCEPTABLE_KINDS:
        raise UserError(f"alert {alert_id} says {alert.kind}, which cannot be normal")
    if any(each.alert_id == alert_id for each in baselines.acceptances(active)):
        raise UserError(f"alert {alert_id} has been accepted already")
    if alert.kind in RELEARNED_KINDS or config.preset == "published":
        return _request_new_baseline(store, alert, config, actor, note)
    sources = _sources(store, alert, config)
    acceptance = Acceptance(
        alert_id,
        alert.kind,
        alert.place and Place(**alert.place),
        sources.faint,
        [(path, source.digest) for path, source in sources.frames],
    )

    def record(connection: Connection) -> Record:
        note_acceptance(connection, latest := alerts.get_alert(connection, alert_id), actor, note)
        return latest

    shown = [source for _, source in sources.frames]
    add_acceptance(
        store, stream.id, acceptance, shown, f"what alert {alert_id} showed", actor, record
    )
    return 0


def add_acceptance(
    store: Store,
    stream_id: int,
    acceptance: Acceptance,
    sources: Sequence[Source],
    origin: str,
    actor: str,
    record: Callable[[Connection], Record | None],
) -> None:
    """Activate a version that holds it.

    `record` joins that transaction, and may return an alert to end.
    """
    with store.reading() as connection:
        stream = get_stream(connection, stream_id)
        config = stream_config(connection, stream)
        active = baselines.find_baseline(connection, stream, None)
        members = baselines.baseline_members(connection, stream_id, active.version)
        ground = sites_of(connection, stream_id, acceptance.alert_id)
        mask = stored_mask(connection, stream_id, stream.settings_id)
    baseline = stored_baseline(store, stream_id, active.version)
    baseline = with_acceptance(baseline, acceptance, sources, config, mask, ground)
    new = describe(
        baseline,
        members=members,
        origin=f"version {active.version} and {origin}",
        accepted=[*baselines.acceptances(active), acceptance],
        **{name: getattr(active, name) for name in ("settings", "folder", "name")},
    )
    check_known_defects(store, stream_id, new)
    with store.writing() as connection:
        before = change_stream(connection, stream_id)
        if (before.baseline_version, before.settings_id) != (active.version, stream.settings_id):
            raise UserError("the stream's baseline or settings have just changed; try again")
        alert = record(connection)
        version = baselines.save_baseline(connection, stream_id, new, actor)
        baselines.switch_baseline(connection, stream_id, version, actor)
        for source in sources:
            if source.size <= LARGEST_COPY:
                copy_shelf(stream_id).put(connection, source.digest, source_to_bytes(source))
        limits = _limits_if_unchanged(before, baseline, config)
        if limits:  # Other alerts then lose nothing of what has been summed.
            change_stream(connection, stream_id, limits=limits.to_bytes())
        if alert:
            end_episode(connection, before, alert, limits)


def with_acceptance(
    baseline: Baseline,
    acceptance: Acceptance,
    sources: Sequence[Source],
    config: StreamConfig,
    mask: Source | None = None,
    ground: Runs | None = None,
) -> Baseline:
    """`ground` is that of a satellite stream's alert."""
    images = Mapped(partial(decode, settings=config.group(ReadSettings)), sources)
    refusal = f"what {acceptance.frames[0][0]} shows cannot be added to this baseline"
    try:
        if isinstance(baseline.reference, PublishedReference):
            raise UserError("the published preset has one image, and can be taught no more")
        if acceptance.kind != "change":
            return with_conditions(baseline, images)
        as_judged = for_stream(baseline, config.group(AnalysisSettings), mask)[0]
        place = Place(*acceptance.place or (0, 0, 1, 1))
        if config.from_orbit:
            scenes = [partial(open_source, each, config.group(ReadSettings)) for each in sources]
            accepted = with_ground(baseline, as_judged, scenes, ground or place)
        else:
            accepted = with_change(baseline, as_judged, images, place, acceptance.faint)
        if accepted:
            return accepted
    except (FrameRejectedError, AlignmentError) as error:
        refusal += f" ({error})"
    raise UserError(f"{refusal}; learn a new one from good frames with `baseline learn`")


def end_episode(
    connection: Connection, stream: Record, alert: Record, limits: Limits | None = None
) -> None:
    """Clear an accepted alert, and no other. `limits` are those of the stream's chart state."""
    if alert.cleared_at:
        return
    (newest,) = frames.recent_frames(connection, stream.id, 1)
    alerts.clear_alert(connection, alert, newest)
    if stream.chart_state:
        state = ChartState.from_bytes(stream.chart_state)
        place = alert.place and Place(**alert.place)
        packed = without(state, limits, alert.episode, place).to_bytes()
        change_stream(connection, stream.id, chart_state=packed)
        restart_checkpoints(connection, stream.id, packed)


def _limits_if_unchanged(stream: Record, baseline: Baseline, config: StreamConfig) -> Limits | None:
    """The new baseline's, if the stream's chart state suits them."""
    if stream.limits and stream.chart_state:
        limits = limits_of(baseline, config)
        with suppress(ValueError):  # Limits of an earlier format are set again.
            return limits if Limits.from_bytes(stream.limits).by_chart == limits.by_chart else None
    return None


class _Shown(NamedTuple):
    frames: list[tuple[str, Source]]  # With their paths, the one in the picture first.
    faint: bool


def _sources(store: Store, alert: Record, config: StreamConfig) -> _Shown:
    number = alert.shown_number or alert.frame_number
    with store.reading() as connection:
        original = evidence.get_evidence(connection, alert, evidence.SOURCE)
        result = evidence.get_result(connection, alert)
        row = frames.frames_by_number(connection, alert.stream_id, [number]).get(number)
        faint = _is_faint(alert, result)
        later = _frames_since(connection, alert, alert.frame_number if faint else number)
    past = PastFrames(store, alert.stream_id, config.folder, config.group(ReadSettings))
    first = source_from_bytes(original) if original else row and past.source(row.path, row.digest)
    if not first:
        raise UserError(f"the frame of alert {alert.id} is gone; see keep_evidence_megabytes")
    if alert.kind == "change" and not faint:
        later = [each for each in later if each.verdict == "fail"]
    found = [(alert.shown or alert.frame, first)]
    for frame in spread(later, (MOST_SCENES if config.from_orbit else MOST_FRAMES) - 1):
        if source := past.source(frame.path, frame.digest):
            found.append((frame.path, source))
    return _Shown(found, faint)


def _is_faint(alert: Record, result: dict[str, Any] | None) -> bool:
    """Whether it took many frames to show, and one frame still cannot be trusted to outline it."""
    if alert.chart not in ("places", "psi") or not (result and alert.place):
        return bool(alert.chart == "places")
    size = [result["width"], result["height"]] * 2
    place = Place(*np.multiply(Place(**alert.place), size))
    least = result.get("limit", 0) * (FAINT_LIMITS if alert.chart == "places" else 0)
    boxes = (each["box"] for each in result["changed_regions"] or () if each["strength"] > least)
    return not any(place.gap(Place(x, y, x + wide, y + high)) < 0 for x, y, wide, high in boxes)


def _frames_since(connection: Connection, alert: Record, number: int) -> Sequence[Record]:
    """Those of the alert, until another one began in its place."""
    ends = [number + FRAMES_SEARCHED, alert.cleared_number]
    for other in alerts.recent_alerts(connection, alert.stream_id, FRAMES_SEARCHED):
        apart = other.place and alert.place and Place(**other.place).gap(Place(**alert.place)) > 0
        if other.id > alert.id and not apart and alert.chart != BY_GROUND:
            ends.append(other.change_point_number)
    table, end = tables.frames, min(filter(None, ends))
    query = frames.in_order(alert.stream_id).where(table.c.number.between(number + 1, end - 1))
    return connection.execute(query.where(table.c.charts.is_not(None))).all()


def _request_new_baseline(
    store: Store, alert: Record, config: StreamConfig, actor: str, note: str
) -> int:
    """Nothing of the old one is of use for another view, and the published method has one image."""
    length = config.baseline_length
    with store.writing() as connection:
        change_stream(connection, alert.stream_id)
        alert, fewest = alerts.get_alert(connection, alert.id), min(length, FEWEST_NEW_FRAMES)
        if alert.cleared_at:
            raise UserError(f"alert {alert.id} has cleared, so the frames are as they were again")
        first = frames.frames_by_number(connection, alert.stream_id, [alert.frame_number])
        baselines.place_request(
            connection,
            alert.stream_id,
            actor=actor,
            origin=f"the frames since alert {alert.id}",
            first_position=first[alert.frame_number].position if first else b"",
            first_number=alert.frame_number,
            fewest_frames=fewest,
            most_frames=length,
            in_control_only=False,
        )
        note_acceptance(connection, alert, actor, note)
        request = baselines.pending_request(connection, alert.stream_id)
        assert request
        return max(fewest - len(baselines.requested_frames(connection, request)), 0)
