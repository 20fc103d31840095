"""Frames get verdicts, pictures and an outbox, and baselines a format and acceptances."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

SCENE_LIMIT = 1.5  # Above which a satellite scene was called different.


def upgrade() -> None:
    op.add_column("baselines", sa.Column("format", sa.Integer, nullable=False, server_default="1"))
    added: dict[str, dict[str, Any]] = {
        "frames": {
            "verdict": sa.Text,
            "p_value": sa.Double,
            "limit": sa.Double,
            "modified_at": sa.DateTime(timezone=True),
        },
        "files": {"modified_at": sa.DateTime(timezone=True)},
        "streams": {"weaknesses": sa.JSON, "drawn": sa.JSON, "receivers": sa.JSON},
        "alerts": {
            "shown_number": sa.BigInteger,
            "shown": sa.Text,
            "area_hectares": sa.Double,
            "longitude": sa.Double,
            "latitude": sa.Double,
            "direction": sa.Text,
        },
        "baselines": {"accepted": sa.JSON},
        "requests": {"completes": sa.Boolean},
    }
    for table, columns in added.items():
        for name, kind in columns.items():
            op.add_column(table, sa.Column(name, kind))
    op.create_index("files_by_time", "files", ["stream_id", "modified_at", "digest"])
    names = ("status", "score", "p_different", "verdict", "limit")
    frames = sa.table("frames", *map(sa.column, names), sa.column("charts", sa.JSON))

    def limit_of(chart: str) -> sa.ColumnElement[float]:
        limit: sa.ColumnElement[float] = frames.c.charts[(chart, "limit")].as_float()
        return limit

    # An earlier frame gets the verdict that its own charts gave it. They took in no blinded frame.
    limit = sa.case((limit_of("persistence").is_not(None), SCENE_LIMIT), else_=limit_of("score"))
    verdict = sa.case(
        (frames.c.score > limit, "fail"),
        (frames.c.p_different > limit_of("paper_rule"), "fail"),
        (sa.func.coalesce(limit, limit_of("paper_rule")).is_not(None), "pass"),
        else_="unknown",
    )
    op.execute(
        frames.update().where(frames.c.status != "baseline").values(verdict=verdict, limit=limit)
    )
    op.create_index("frames_by_verdict", "frames", ["stream_id", "verdict", "number"])
    op.create_index("frames_by_time", "frames", ["stream_id", "recorded_at"])
    op.create_table(
        "pictures",
        sa.Column("stream_id", sa.Integer, sa.ForeignKey("streams.id"), primary_key=True),
        sa.Column("number", sa.BigInteger, primary_key=True),
        sa.Column("path", sa.Text, nullable=False),
        sa.Column("bytes", sa.BigInteger, nullable=False),
        sa.Column("label", sa.Text),
    )
    op.create_table(
        "outbox",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("stream_id", sa.Integer, sa.ForeignKey("streams.id"), nullable=False),
        sa.Column("receiver", sa.Text, nullable=False),
        sa.Column("topic", sa.Text, nullable=False),
        sa.Column("payload", sa.LargeBinary, nullable=False),
        sa.Index("outbox_by_receiver", "stream_id", "receiver", "id"),
        sqlite_autoincrement=True,
    )
