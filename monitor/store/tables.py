"""The schema. A change here needs a migration in migrations/versions.

Within a stream, a frame is known by its `number` (1, 2, 3 in the order of recording) and a
baseline by its `version`. Paths are relative to the stream's folder, as `stored_path` gives them.
"""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Row,
    Table,
    Text,
)

from monitor.store.columns import Moment, Number, Prose, RowId

SCHEMA_VERSION = "0002"
BASELINE_FORMAT = 2  # Of the models that this release stores.

Record = Row[*tuple[Any, ...]]
Json = JSON(none_as_null=True)
metadata = MetaData()


def _stream_id(*, primary_key: bool = False) -> Column[int]:
    return Column("stream_id", ForeignKey("streams.id"), nullable=False, primary_key=primary_key)


streams = Table(
    "streams",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("folder", Text, nullable=False),
    Column("settings_id", Integer),
    # Every write of a daemon checks both: a takeover raises the epoch. An activation or an
    # acknowledgement raises the revision.
    Column("epoch", Integer, nullable=False, default=0),
    Column("revision", Integer, nullable=False, default=0),
    Column("owner", Prose),
    Column("heartbeat_at", Moment),
    Column("problem", Prose),
    Column("backlog", Integer, nullable=False, default=0),
    Column("baseline_version", Integer),
    Column("activated_after", BigInteger, nullable=False, default=0),  # A frame's number.
    Column("drawn", Json),  # On its page: `ignore_boxes` and `regions`, as in its settings.
    Column("receivers", Json),  # Those that get its verdicts and alerts: mqtt, webhook.
    Column("weaknesses", Json),  # Of the active baseline, in whole sentences.
    Column("limits", LargeBinary),  # NULL until the daemon has set them for this revision.
    Column("chart_state", LargeBinary),
    Column("last_number", BigInteger, nullable=False, default=0),
    Column("last_frame_at", Moment),
    # Counts that outlive retention: {"frames": {status: n}, "verdicts": ..., and so on}.
    Column("totals", Json, nullable=False, default=dict),
)

settings = Table(
    "settings",
    metadata,
    Column("id", Integer, primary_key=True),
    _stream_id(),
    Column("software", Text, nullable=False),
    Column("content", Json, nullable=False),
)

frames = Table(
    "frames",
    metadata,
    Column("id", RowId, primary_key=True),
    _stream_id(),
    Column("number", BigInteger, nullable=False),
    # Stream order is (position, number). The position is empty where arrival decides.
    Column("position", LargeBinary, nullable=False),
    Column("path", Text, nullable=False),
    Column("digest", Text),
    Column("acquired_at", Moment),
    Column("modified_at", Moment),  # Of its file.
    Column("recorded_at", Moment, nullable=False),
    Column("baseline_version", Integer),
    Column("settings_id", Integer, nullable=False),
    Column("status", Text, nullable=False),
    Column("reason", Prose),
    Column("verdict", Text),
    Column("p_value", Number),
    Column("limit", Number),
    Column("psi", Number),
    Column("psi_low", Number),
    Column("psi_high", Number),
    Column("p_different", Number),
    Column("score", Number),
    Column("valid_share", Number),
    Column("light", Number),
    Column("changed_regions", Json),
    Column("regions", Json),
    Column("extras", Json),
    # The charts' view of the frame: the only columns that a late scene can change.
    Column("alarm", Boolean),
    Column("charts", Json),
    Index("frames_by_number", "stream_id", "number", unique=True),
    Index("frames_by_verdict", "stream_id", "verdict", "number"),
    Index("frames_by_time", "stream_id", "recorded_at"),
    Index("frames_in_stream_order", "stream_id", "position", "number"),
    sqlite_autoincrement=True,
)

# What was last recorded under each path. Outlives the frame's row while the file exists.
files = Table(
    "files",
    metadata,
    _stream_id(primary_key=True),
    Column("path", Text, primary_key=True),
    Column("signature", BigInteger, nullable=False),
    Column("digest", Text),
    Column("number", BigInteger, nullable=False),
    Column("modified_at", Moment),
    Index("files_by_time", "stream_id", "modified_at", "digest"),
    sqlite_with_rowid=False,
)

# For streams in acquisition order: what the charts were told of a scene, and their state after it.
# Number 0 holds the state that the active baseline began with.
checkpoints = Table(
    "checkpoints",
    metadata,
    _stream_id(primary_key=True),
    Column("number", BigInteger, primary_key=True),
    Column("observation", LargeBinary, nullable=False),
    Column("chart_state", LargeBinary, nullable=False),
)

alerts = Table(
    "alerts",
    metadata,
    Column("id", RowId, primary_key=True),
    _stream_id(),
    Column("kind", Text, nullable=False),
    Column("chart", Text),
    Column("region", Text),
    Column("place", Json),
    # Of the ground of a satellite stream's alert. The place lies in its largest patch.
    Column("area_hectares", Number),
    Column("longitude", Number),
    Column("latitude", Number),
    Column("direction", Text),
    Column("episode", Text, nullable=False),  # The charts' name for it while it is open.
    Column("baseline_version", Integer),
    Column("settings_id", Integer, nullable=False),
    Column("raised_at", Moment, nullable=False),
    Column("frame_number", BigInteger, nullable=False),
    Column("frame", Text),
    # The frame whose evidence is stored, if it is a later one in which the change has grown.
    Column("shown_number", BigInteger),
    Column("shown", Text),
    Column("change_point_number", BigInteger),
    Column("change_point", Text),
    Column("change_point_at", Moment),
    Column("change_point_earliest", Text),
    Column("change_point_latest", Text),
    Column("cleared_at", Moment),
    Column("cleared_number", BigInteger),
    Column("cleared", Text),
    Column("acknowledged_at", Moment),
    Column("acknowledged_by", Prose),
    Column("note", Prose),
    Column("evidence_bytes", BigInteger, nullable=False, default=0),
    Column("previews", Json),  # The frames around the change point: number, path and offset.
    Column("wants_previews", Boolean, nullable=False, default=False),
    Index("alerts_by_stream", "stream_id", "id"),
    Index("alerts_open", "stream_id", "cleared_at"),
    sqlite_autoincrement=True,
)

baselines = Table(
    "baselines",
    metadata,
    _stream_id(primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("name", Text),
    Column("created_at", Moment, nullable=False),
    Column("origin", Prose, nullable=False),
    Column("folder", Text),  # Where its frames' paths start; NULL for the stream's own folder.
    Column("settings", Json, nullable=False),  # How its frames were read and analysed.
    Column("frame_count", Integer, nullable=False),
    Column("automatic", Boolean, nullable=False),  # Made by adaptation, so retention may drop it.
    Column("previous_version", Integer),  # What was active before it: where rollback goes.
    Column("format", Integer, nullable=False, default=BASELINE_FORMAT, server_default="1"),
    Column("accepted", Json),  # What was added after its frames were learned: see `Acceptance`.
)

baseline_frames = Table(
    "baseline_frames",
    metadata,
    _stream_id(primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("rank", Integer, primary_key=True),
    Column("path", Text, nullable=False),
    Column("digest", Text, nullable=False),
    Column("left_out", Prose),
)

# The normal-inverse-Wishart posteriors of each cluster. Means are lists, scales nested lists.
clusters = Table(
    "clusters",
    metadata,
    _stream_id(primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("tile", Integer, primary_key=True),
    Column("cluster", Integer, primary_key=True),
    Column("size", Number),
    Column("location_mean", Json),
    Column("location_kappa", Number),
    Column("location_nu", Number),
    Column("location_scale", Json),
    Column("intensity_mean", Json),
    Column("intensity_kappa", Number),
    Column("intensity_nu", Number),
    Column("intensity_scale", Json),
)

# Baselines that a stream's daemon is to learn from its frames, once enough have come.
requests = Table(
    "requests",
    metadata,
    Column("id", Integer, primary_key=True),
    _stream_id(),
    Column("actor", Prose, nullable=False),
    Column("origin", Prose, nullable=False),
    Column("first_position", LargeBinary, nullable=False),
    Column("first_number", BigInteger, nullable=False),
    Column("fewest_frames", Integer, nullable=False),
    Column("most_frames", Integer, nullable=False),
    Column("in_control_only", Boolean, nullable=False),
    Column("completes", Boolean),  # Whether the frames join those of the active baseline.
    sqlite_autoincrement=True,
)

audit = Table(
    "audit",
    metadata,
    Column("id", RowId, primary_key=True),
    _stream_id(),
    Column("at", Moment, nullable=False),
    Column("actor", Prose, nullable=False),
    Column("action", Text, nullable=False),
    Column("detail", Prose, nullable=False),
    Index("audit_by_stream", "stream_id", "id"),
)

# Frames whose pictures are kept among the blobs. A row outlives the frame's own.
pictures = Table(
    "pictures",
    metadata,
    _stream_id(primary_key=True),
    Column("number", BigInteger, primary_key=True),
    Column("path", Text, nullable=False),
    Column("bytes", BigInteger, nullable=False),
    Column("label", Text),  # What a person said of the part: good or bad.
)

outbox = Table(
    "outbox",
    metadata,
    Column("id", RowId, primary_key=True),
    _stream_id(),
    Column("receiver", Text, nullable=False),
    Column("topic", Text, nullable=False),
    Column("payload", LargeBinary, nullable=False),
    Index("outbox_by_receiver", "stream_id", "receiver", "id"),
    sqlite_autoincrement=True,
)

# Models, evidence and copies of baseline frames, in parts.
blobs = Table(
    "blobs",
    metadata,
    _stream_id(primary_key=True),
    Column("shelf", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("part", Integer, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)
