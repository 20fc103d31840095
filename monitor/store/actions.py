"""What a person does to a stream, from the command line or a page, with or without a daemon.

Each is one transaction with its entry in the audit trail. `actor` says who asked.
"""

from sqlalchemy import Connection

from monitor.errors import UserError
from monitor.store import alerts, baselines
from monitor.store.database import Store
from monitor.store.ground import stage_tiles
from monitor.store.streams import change_stream, get_settings, now, record_action
from monitor.store.tables import Record, streams

LONGEST_NOTE = 10_000
RELEARNED_KINDS = ("camera_moved", "bit_depth")  # Accepting one takes a whole new baseline.
ACCEPTABLE_KINDS = ("change", "blurred", "light", *RELEARNED_KINDS)


def acknowledge(store: Store, alert_id: int, actor: str, note: str = "") -> None:
    """Say that someone has seen the alert. It stays open until its cause is gone."""
    with store.writing() as connection:
        _acknowledge(connection, _locked_alert(connection, alert_id), actor, note)


def note_acceptance(connection: Connection, alert: Record, actor: str, note: str) -> None:
    if note or not alert.acknowledged_at:
        _acknowledge(connection, alert, actor, note)
    record_action(connection, alert.stream_id, actor, "accept", f"alert {alert.id}")


def activate(store: Store, stream_id: int, which: int | str, actor: str) -> int:
    """Score further frames by a version, or by the newest of a name. Returns the version."""
    with store.writing() as connection:
        stream = change_stream(connection, stream_id)
        baseline = baselines.find_baseline(connection, stream, which)
        return _switch(connection, stream, baseline, actor, "activate")


def add_baseline(store: Store, stream_id: int, new: baselines.NewBaseline, actor: str) -> int:
    """Store a learned or imported baseline as the next version, which is returned."""
    stage_tiles(store, stream_id, new.tiles)
    with store.writing() as connection:
        return baselines.save_baseline(connection, stream_id, new, actor)


def roll_back(store: Store, stream_id: int, actor: str) -> int:
    """Call off a pending acceptance or else return to the version that was active before."""
    with store.writing() as connection:
        stream = change_stream(connection, stream_id)
        active = baselines.find_baseline(connection, stream, None)
        request = baselines.pending_request(connection, stream_id)
        if request and not request.in_control_only:
            return _switch(connection, stream, active, actor, "rollback")
        if active.previous_version is None:
            raise UserError(f"no baseline was active before version {active.version}")
        earlier = baselines.find_baseline(connection, stream, active.previous_version)
        return _switch(connection, stream, earlier, actor, "rollback")


def _locked_alert(connection: Connection, alert_id: int) -> Record:
    change_stream(connection, alerts.get_alert(connection, alert_id).stream_id)
    return alerts.get_alert(connection, alert_id)


def _acknowledge(connection: Connection, alert: Record, actor: str, note: str) -> None:
    if len(note) > LONGEST_NOTE:
        raise UserError(f"a note has at most {LONGEST_NOTE:,} characters")
    if note or not alert.acknowledged_at:  # A note stays under its writer's name.
        seen = {"acknowledged_at": now(), "acknowledged_by": actor, "note": note or None}
        alerts.change_alert(connection, alert.id, **seen)
    if not (alert.acknowledged_at or alert.cleared_at):
        # The daemon's next write fails, and it charts those frames again, knowing of this.
        change_stream(connection, alert.stream_id, revision=streams.c.revision + 1)
    detail = f"alert {alert.id}: {note}" if note else f"alert {alert.id}"
    record_action(connection, alert.stream_id, actor, "acknowledge", detail)


def _switch(
    connection: Connection, stream: Record, baseline: Record, actor: str, action: str
) -> int:
    stored = get_settings(connection, stream.settings_id)
    current = stored.content if stored else {}
    for name, value in baseline.settings["reading"].items():
        if current.get(name, value) != value:
            raise UserError(
                f"baseline {baseline.version} was learned with {name} = {value}, "
                f"but the stream now has {current[name]}"
            )
    baselines.switch_baseline(connection, stream.id, baseline.version, actor, action)
    return int(baseline.version)
