"""Bringing the record of files in line with changed settings, before the folder is scanned."""

from collections import Counter

from sqlalchemy import Connection, select

from monitor.config import StreamConfig, parse_stream
from monitor.daemon.baselining import has_enough_frames
from monitor.images import ReadSettings
from monitor.ingest.folder import Folder
from monitor.store import frames, streams, tables
from monitor.store.columns import disk_path
from monitor.store.tables import Record


def reconcile(connection: Connection, stream: Record, config: StreamConfig) -> Record:
    """Returns the stream as it then is."""
    stored = streams.get_settings(connection, stream.settings_id)
    before = parse_stream(stored.content) if stored else config
    if before.group(ReadSettings) != config.group(ReadSettings):
        _sign_again(connection, stream, before, config)
    if stream.baseline_version is None:
        _release_surplus(connection, stream, config)
    return streams.change_stream(connection, stream.id)  # The whole row, with its chart state.


def _sign_again(
    connection: Connection, stream: Record, before: StreamConfig, config: StreamConfig
) -> None:
    """A signature covers a scene's bands and mask. Naming other ones makes it no new scene."""
    folders = Folder(before.model_copy(update={"folder": config.folder})), Folder(config)
    query = select(tables.files).where(tables.files.c.stream_id == stream.id)
    for file in connection.execute(query).all():
        then, now = (folder.look(disk_path(file.path)) for folder in folders)
        if then and now and then.signature == file.signature:
            frames.record_files(connection, [file._asdict() | {"signature": now.signature}])


def _release_surplus(connection: Connection, stream: Record, config: StreamConfig) -> None:
    """Take back frames that were gathered for a longer baseline, so that they get scored."""
    counts, totals = Counter[str](), Counter(stream.totals.get("frames"))
    for frame in connection.execute(frames.in_order(stream.id)).all():
        if frame.status != "baseline" or not (config.baseline or has_enough_frames(config, counts)):
            counts[frame.status] += 1
            continue
        totals["baseline"] -= 1
        is_there = (config.folder / disk_path(frame.path)).exists()
        if not (is_there and frames.forget(connection, frame)):
            reason = "gathered for a longer baseline, and gone before it could be scored"
            frames.change_frame(
                connection,
                stream.id,
                frame.number,
                status="unknown",
                verdict="unknown",
                reason=reason,
            )
            totals["unknown"] += 1
    if totals != Counter(stream.totals.get("frames")):
        streams.change_stream(connection, stream.id, totals=stream.totals | {"frames": totals})
