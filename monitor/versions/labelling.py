"""What a person says of one part: that it is bad, or good, which teaches the baseline."""

from sqlalchemy import Connection

from monitor.errors import UserError
from monitor.images import ReadSettings, Source
from monitor.store import pictures
from monitor.store.baselines import Acceptance
from monitor.store.database import Store
from monitor.store.frames import get_frame
from monitor.store.pictures import Label
from monitor.store.sources import PastFrames, source_from_bytes, source_to_bytes
from monitor.store.streams import change_stream, get_stream, record_action, stream_config
from monitor.store.tables import Record
from monitor.versions.accepting import add_acceptance


def source_of(store: Store, frame: Record) -> Source | None:
    with store.reading() as connection:
        kept = pictures.get_item(connection, frame.stream_id, frame.number, pictures.SOURCE)
        config = stream_config(connection, get_stream(connection, frame.stream_id))
    if kept or not frame.digest:
        return source_from_bytes(kept) if kept else None
    past = PastFrames(store, frame.stream_id, config.folder, config.group(ReadSettings))
    return past.source(frame.path, frame.digest)


def label_frame(
    store: Store, frame_id: int, label: Label | None, actor: str, note: str = ""
) -> None:
    """None takes the label `bad` off. `good` is undone by a rollback."""
    with store.reading() as connection:
        frame = get_frame(connection, frame_id)
        kept = pictures.find(connection, frame.stream_id, frame.number)
    if frame.status != "scored":
        raise UserError(f"{frame.path} was not scored, so it cannot be labelled")
    if not (source := source_of(store, frame)):
        raise UserError(f"the picture of {frame.path} is gone; see keep_evidence_megabytes")
    if label == "good" and kept and kept.label == "bad":
        raise UserError(f"{frame.path} is a known defect; take that label off first")

    def record(connection: Connection) -> None:
        change_stream(connection, frame.stream_id)
        items = {pictures.SOURCE: source_to_bytes(source)}
        pictures.keep(connection, frame.stream_id, frame.number, frame.path, items)
        pictures.set_label(connection, frame.stream_id, frame.number, label)
        detail = f"frame {frame.id}, {frame.path}, is {label or 'no known defect'}"
        record_action(
            connection, frame.stream_id, actor, "label", f"{detail}: {note}" if note else detail
        )

    if label == "good" and frame.verdict == "fail":
        acceptance = Acceptance(0, "change", None, False, [(frame.path, source.digest)])
        add_acceptance(
            store,
            frame.stream_id,
            acceptance,
            [source],
            f"the good part {frame.path}",
            actor,
            record,
        )
    else:
        with store.writing() as connection:
            record(connection)
