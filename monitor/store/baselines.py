"""Versions of a stream's baseline, and requests for new ones."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    Table,
    delete,
    exists,
    func,
    insert,
    select,
    update,
)

from monitor.errors import UserError
from monitor.store import tables
from monitor.store.blobs import model_shelf
from monitor.store.frames import ORDER, at, in_order
from monitor.store.ground import drop_spare_tiles, save_tiles
from monitor.store.streams import change_stream, now, record_action
from monitor.store.tables import Record, alerts, baselines, frames, requests
from srpm.cluster_rows import ClusterRow


class Member(NamedTuple):
    """A frame that a baseline was learned from."""

    path: str
    digest: str
    left_out: str | None = None


class Acceptance(NamedTuple):
    """What it takes to add an alert's picture to another baseline as well."""

    alert_id: int  # 0 for a part that was labelled good.
    kind: str
    place: Sequence[float] | None = None
    faint: bool = False
    frames: Sequence[Sequence[str]] = ()  # The path and digest of each, the one shown first.


def acceptances(baseline: Record) -> list[Acceptance]:
    return [Acceptance(*each) for each in baseline.accepted or ()]


@dataclass(frozen=True)
class NewBaseline:
    model: bytes
    picture: bytes  # A JPEG of the typical frame.
    clusters: Callable[[], Iterator[ClusterRow]]  # As lists, all would take 100 MB at once.
    members: list[Member]
    settings: dict[str, dict[str, Any]]  # Under "reading" and "analysis".
    origin: str
    folder: str | None = None
    name: str | None = None
    automatic: bool = False
    accepted: Sequence[Acceptance] = ()
    tiles: Mapping[str, bytes] = field(default_factory=dict)  # Which `model` lacks.


def _of(table: Table, stream_id: int, version: int | None) -> ColumnElement[bool]:
    return (table.c.stream_id == stream_id) & (table.c.version == version)


def save_baseline(connection: Connection, stream_id: int, new: NewBaseline, actor: str) -> int:
    """Store the next version, without activating it."""
    change_stream(connection, stream_id)
    newest = select(func.max(baselines.c.version)).where(baselines.c.stream_id == stream_id)
    version = int(connection.scalar(newest) or 0) + 1
    key = {"stream_id": stream_id, "version": version}
    described = ("name", "origin", "folder", "settings", "automatic", "accepted")
    row = {name: getattr(new, name) for name in described}
    row |= {"created_at": now(), "frame_count": len(new.members)}
    connection.execute(insert(baselines), key | row)
    members = [{"rank": rank, **each._asdict()} for rank, each in enumerate(new.members)]
    if members:
        connection.execute(insert(tables.baseline_frames), [key | row for row in members])
    for cluster in new.clusters():
        row = key | vars(cluster)
        row["cluster"] = row.pop("index")
        connection.execute(insert(tables.clusters), row)
    model_shelf(stream_id).put(connection, f"{version}", new.model)
    model_shelf(stream_id).put(connection, f"{version} picture", new.picture)
    save_tiles(connection, stream_id, version, new.tiles)
    record_action(connection, stream_id, actor, "learn", f"version {version} from {new.origin}")
    return version


def delete_baseline(connection: Connection, stream_id: int, version: int) -> None:
    for table in (tables.clusters, tables.baseline_frames, baselines):
        connection.execute(delete(table).where(_of(table, stream_id, version)))
    for part in ("", " picture", " tiles"):
        model_shelf(stream_id).remove(connection, f"{version}{part}")
    drop_spare_tiles(connection, stream_id)


def list_baselines(connection: Connection, stream_id: int) -> Sequence[Record]:
    query = select(baselines).where(baselines.c.stream_id == stream_id)
    return connection.execute(query.order_by(baselines.c.version)).all()


def find_baseline(connection: Connection, stream: Record, which: int | str | None) -> Record:
    """By version, or the newest of a name. None stands for the active one."""
    if which is None and stream.baseline_version is None:
        raise UserError(f"stream {stream.name} has no baseline yet")
    wanted = str(stream.baseline_version if which is None else which)
    for baseline in reversed(list_baselines(connection, stream.id)):
        if wanted in (str(baseline.version), baseline.name):
            return baseline
    raise UserError(f"stream {stream.name} has no baseline {wanted}; see `baseline list`")


def baseline_model(connection: Connection, stream_id: int, version: int) -> bytes:
    """What `Baseline.from_bytes` takes."""
    model = model_shelf(stream_id).get(connection, f"{version}")
    if model is None:
        raise UserError(f"baseline {version} is no longer stored")
    return model


def baseline_picture(connection: Connection, stream_id: int, version: int) -> bytes | None:
    """A JPEG of the typical frame."""
    return model_shelf(stream_id).get(connection, f"{version} picture")


def baseline_members(connection: Connection, stream_id: int, version: int | None) -> list[Member]:
    table = tables.baseline_frames
    query = select(*table.c[Member._fields]).where(_of(table, stream_id, version))
    return [Member(*row) for row in connection.execute(query.order_by(table.c.rank))]


def switch_baseline(
    connection: Connection,
    stream_id: int,
    version: int,
    actor: str,
    action: str = "activate",
    replacing: Record | None = None,
) -> None:
    """The daemon's next write fails its lease, and it scores those frames again by this version.

    A rollback skips the version that this one is `replacing`.
    """
    stream = change_stream(connection, stream_id)
    if action != "rollback" and stream.baseline_version != version:
        earlier = replacing.previous_version if replacing else stream.baseline_version
        previous = {"previous_version": earlier}
        connection.execute(update(baselines).where(_of(baselines, stream_id, version)), previous)
    change_stream(
        connection,
        stream_id,
        baseline_version=version,
        activated_after=stream.last_number,
        revision=stream.revision + 1,
        limits=None,
    )
    drop_request(connection, stream_id)
    record_action(connection, stream_id, actor, action, f"version {version}")


def place_request(connection: Connection, stream_id: int, **values: Any) -> None:
    """A stream has one request at most: a new one replaces it."""
    drop_request(connection, stream_id)
    connection.execute(insert(requests), {"stream_id": stream_id, **values})


def drop_request(connection: Connection, stream_id: int) -> None:
    connection.execute(delete(requests).where(requests.c.stream_id == stream_id))


def pending_request(connection: Connection, stream_id: int) -> Record | None:
    return connection.execute(select(requests).where(requests.c.stream_id == stream_id)).first()


def requested_frames(connection: Connection, request: Record) -> list[Record]:
    """The newest frames that the request may learn from, in stream order."""
    query = in_order(request.stream_id, newest_first=True).where(
        at((request.first_position, request.first_number)) <= ORDER, frames.c.status != "rejected"
    )
    if request.in_control_only:
        # A change begins before its alert, in frames that raised no alarm themselves.
        led_to_alert = exists().where(
            alerts.c.stream_id == request.stream_id,
            alerts.c.frame_number >= request.first_number,
            frames.c.number.between(alerts.c.change_point_number, alerts.c.frame_number),
        )
        query = query.where(frames.c.status == "scored", ~frames.c.alarm, ~led_to_alert)
    if request.completes:  # The charts take in no repeat of a frame.
        query = query.where(frames.c.verdict == "pass", frames.c.charts.is_not(None))
    return list(reversed(connection.execute(query.limit(request.most_frames)).all()))
