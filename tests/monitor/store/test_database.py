import csv
import io
import json
import math
import os
import socket
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import func, select, text

from monitor.errors import UserError
from monitor.store import blobs, retention, streams, tables
from monitor.store.columns import disk_path, stored_path
from monitor.store.database import Store, StoreError, database_url
from monitor.store.frames import change_frame, files_with, recent_frames, record_files
from monitor.store.streams import Lease, LeaseEndedError
from tests.monitor.daemon.rig import QUICK, Rig


@pytest.fixture
def store(any_rig):
    """With one frame in stream 1."""
    any_rig.shoot(1)
    any_rig.run_once()
    with any_rig.store() as opened:
        yield opened


def test_the_migrations_build_the_schema_that_the_code_uses(store):
    with store.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []


def test_a_database_of_a_later_release_is_refused(store):
    with store.writing() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(UserError, match="later release"):
        store.migrate()


def test_awkward_values_come_back_alike_from_both_databases(store):
    noon = datetime(2024, 3, 1, 12, tzinfo=timezone(timedelta(hours=2)))
    awkward = {"psi": math.nan, "score": np.float32(1.5), "extras": {"a": math.inf}}
    with store.writing() as connection:
        change_frame(connection, 1, 1, acquired_at=noon, reason="a\0\udcff", **awkward)
        (frame,) = recent_frames(connection, 1, 1)
    assert (frame.psi, frame.score, frame.extras) == (None, 1.5, {"a": None})
    assert frame.acquired_at == datetime(2024, 3, 1, 10, tzinfo=UTC)
    assert frame.reason == r"a\x00\udcff"


def test_foreign_keys_hold(store):
    with pytest.raises(StoreError, match=r"(?i)foreign key"), store.writing() as connection:
        streams.record_action(connection, 99, "me", "learn", "")


def test_an_old_owner_can_write_nothing(store):
    with store.writing() as connection:
        old = streams.claim(connection, 1, "old")
        streams.claim(connection, 1, "new")
    with pytest.raises(LeaseEndedError), store.writing() as connection:
        Lease(1, old.epoch, old.revision).update(connection, last_number=7)


def test_blobs_span_parts(store, monkeypatch):
    monkeypatch.setattr(blobs, "PART_BYTES", 10)
    shelf = blobs.model_shelf(1)
    with store.writing() as connection:
        for data in (bytes(range(95)), b"shorter", b""):
            shelf.put(connection, "a", data)
            assert shelf.get(connection, "a") == data
        assert shelf.get(connection, "b") is None


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([b"\\", b"x", b"5c", b"ff", b"\xff", b"\xc3", b"\xa9"])))
def test_any_path_is_stored_as_text_and_found_again(pieces):
    path = os.fsdecode(b"".join(pieces))
    assert disk_path(stored_path(path).encode().decode()) == path


@pytest.mark.parametrize(
    "url", ["postgresql://me:hunter%32@{at}/db", "postgresql://me:x@hunter2@{at}/db", "me:hunter2"]
)
def test_no_error_shows_the_password(url, tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(UserError) as caught:
            Store.existing(tmp_path, url.format(at=f"127.0.0.1:{deaf.getsockname()[1]}"))
    assert "hunter" not in str(caught.value)


def test_reading_creates_no_database(tmp_path):
    with pytest.raises(UserError, match="--state"):
        Store.existing(tmp_path)
    assert Store(database_url(tmp_path)).schema_version() is None
    assert not any(tmp_path.iterdir())


def test_export_continues_after_an_id_and_keeps_formulas_text(any_rig):
    for name in ("=1+1.png", "a,b\n.png"):
        (any_rig.folder / name).write_bytes(any_rig.picture())
    any_rig.run_once()
    table = list(csv.DictReader(io.StringIO(any_rig.cli("export", "frames", "--format", "csv"))))
    assert [(row["path"], row["psi"]) for row in table] == [("'=1+1.png", ""), ("a,b\n.png", "")]
    later = json.loads(any_rig.cli("export", "frames", "--after", table[0]["id"]))
    assert (later["path"], later["psi"], later["stream"]) == ("a,b\n.png", None, "line")


def test_retention_keeps_alerts_and_scores_nothing_again(any_rig):
    rig = any_rig
    rig.with_open_alert()
    with rig.store() as store, store.writing() as connection:
        streams.change_stream(connection, 1, last_number=1036)  # As after a thousand more.
    (rig.folder / "frame_1.png").unlink()
    rig.stream |= {"keep_frames": 1000, "keep_evidence_megabytes": 0}
    rig.run_once()
    rig.run_once()
    assert rig.column("path") == ["frame_37.png", "frame_38.png"]
    assert rig.column("frame", "alerts") == ["frame_36.png"]
    with rig.store() as store, store.reading() as connection:
        assert len(retention.files_after(connection, 1, "")) == 37
        assert not blobs.evidence_shelf(1, 1).names(connection)


def test_a_restored_backup_carries_on_in_either_database(postgres_rig):
    first = Rig(postgres_rig.root / "first", **QUICK)
    last = Rig(postgres_rig.root / "last", **QUICK)
    first.with_open_alert()
    for step, (source, target) in enumerate([(first, postgres_rig), (postgres_rig, last)]):
        target.stream = first.stream
        source.cli("backup", file := first.root / f"{step}.backup")
        target.cli("backup", "--restore", file)
        first.shoot(6)
        target.run_once()
    first.run_once()
    assert last.history() == first.history()
    with last.store() as store, store.reading() as connection:
        assert connection.scalar(select(func.count()).select_from(tables.baselines)) == 1
    with pytest.raises(UserError, match="in use"):
        last.cli("backup", "--restore", file)
    with pytest.raises(UserError, match="never overwrites"):
        last.cli("backup", file)
    with pytest.raises(UserError, match="not a backup"):
        last.cli("backup", "--restore", first.folder / "frame_1.png")


def test_finding_a_moved_file_does_not_go_through_all_files(rig):
    rig.run_once()
    rows = [
        {"stream_id": 1, "path": f"{at}.png", "signature": 0, "digest": f"{at:x}", "number": at}
        for at in range(5000)
    ]
    with rig.store() as store, store.writing() as connection:
        record_files(connection, [row | {"modified_at": None} for row in rows])
        steps = []
        connection.connection.set_progress_handler(lambda: steps.append(1), 1)
        assert [file.path for file in files_with(connection, 1, ["ff"], [])] == ["255.png"]
    assert len(steps) < 500
