"""Bounds on what is stored. Alerts and the audit trail are kept for ever."""

from collections.abc import Sequence

from sqlalchemy import Connection, delete, func, select

from monitor.store import baselines, pictures
from monitor.store.alerts import change_alert
from monitor.store.blobs import copy_shelf, evidence_shelf
from monitor.store.streams import get_stream
from monitor.store.tables import Record, alerts, checkpoints, files, frames

# So that no one transaction holds up scoring.
ROWS_A_PASS = 5000
ADAPTED_VERSIONS_KEPT = 5


def drop_old_frames(connection: Connection, stream_id: int, last_dropped: int) -> None:
    """Rows of frames up to a number. `files` still knows them, so none is scored again."""
    mine = frames.c.stream_id == stream_id
    oldest = connection.scalar(select(func.min(frames.c.number)).where(mine)) or 1
    last = min(last_dropped, oldest + ROWS_A_PASS - 1)
    for table in (frames, checkpoints):
        old = (table.c.stream_id == stream_id) & table.c.number.between(oldest, last)
        connection.execute(delete(table).where(old))


def files_after(connection: Connection, stream_id: int, path: str) -> Sequence[Record]:
    query = select(files).where(files.c.stream_id == stream_id, files.c.path > path)
    return connection.execute(query.order_by(files.c.path).limit(ROWS_A_PASS)).all()


def forget_files(connection: Connection, stream_id: int, paths: Sequence[str]) -> None:
    connection.execute(delete(files).where(files.c.stream_id == stream_id, files.c.path.in_(paths)))


def drop_old_evidence(connection: Connection, stream_id: int, most_bytes: int) -> None:
    """Failed frames keep what alerts leave, and at least half. Cleared alerts lose theirs first."""
    holding = (alerts.c.stream_id == stream_id) & (alerts.c.evidence_bytes > 0)
    total = connection.scalar(select(func.sum(alerts.c.evidence_bytes)).where(holding)) or 0
    of_frames = pictures.bytes_kept(connection, stream_id)
    frames_share = max(most_bytes - total, most_bytes // 2)
    pictures.drop_oldest(connection, stream_id, of_frames - frames_share)
    most_bytes -= min(of_frames, frames_share)
    if total <= most_bytes:
        return
    query = select(alerts.c.id, alerts.c.evidence_bytes).where(holding).limit(ROWS_A_PASS)
    for alert in connection.execute(query.order_by(alerts.c.cleared_at.is_(None), "id")).all():
        evidence_shelf(stream_id, alert.id).clear(connection)
        change_alert(connection, alert.id, evidence_bytes=0, previews=None, wants_previews=False)
        total -= alert.evidence_bytes
        if total <= most_bytes:
            return


def drop_spare_copies(connection: Connection, stream_id: int, version: int) -> None:
    """Copies are kept of the active baseline's frames, and for a baseline yet to be learned."""
    if baselines.pending_request(connection, stream_id):
        return
    needed = {each.digest for each in baselines.baseline_members(connection, stream_id, version)}
    active = baselines.find_baseline(connection, get_stream(connection, stream_id), version)
    needed |= {digest for each in baselines.acceptances(active) for _, digest in each.frames}
    for digest in copy_shelf(stream_id).names(connection) - needed:
        copy_shelf(stream_id).remove(connection, digest)


def drop_old_adaptations(connection: Connection, stream_id: int, version: int) -> None:
    versions = baselines.list_baselines(connection, stream_id)
    adapted = [each for each in versions if each.automatic]
    needed = {version, *(each.previous_version for each in versions if each.version == version)}
    for old in adapted[:-ADAPTED_VERSIONS_KEPT]:
        explains_an_alert = select(alerts.c.id).where(
            alerts.c.stream_id == stream_id,
            alerts.c.baseline_version == old.version,
            alerts.c.evidence_bytes > 0,
        )
        if old.version not in needed and not connection.scalar(explains_an_alert.limit(1)):
            baselines.delete_baseline(connection, stream_id, old.version)
