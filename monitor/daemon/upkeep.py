"""Keeping what a stream stores within its bounds."""

import time
from contextlib import suppress
from itertools import accumulate

from monitor.daemon.recorder import Recorder
from monitor.ingest.folder import Folder
from monitor.ingest.watcher import LOOKUP_BATCH
from monitor.store import retention
from monitor.store.columns import disk_path, stored_path
from monitor.store.database import Store
from monitor.store.frames import recorded_files

RETENTION_SECONDS = 60


class Retention:
    def __init__(self, store: Store, folder: Folder, recorder: Recorder) -> None:
        self._store, self._folder, self._recorder = store, folder, recorder
        self._next_at, self._next_number, self._next_bytes = 0.0, 0, 0
        self._last_path = ""

    def poll(self, force: bool = False) -> None:
        """A pass comes well before as many frames have been added as it can drop."""
        recorder, config = self._recorder, self._folder.config
        is_due = time.monotonic() >= self._next_at or recorder.last_number >= self._next_number
        if not (is_due or force or recorder.kept_bytes >= self._next_bytes):
            return
        budget = min(config.keep_evidence_megabytes or 10**9, config.keep_video_megabytes)
        self._next_bytes = recorder.kept_bytes + (budget << 20) // 10
        if config.is_grabbed:
            self._trim_folder()
        self._next_at = time.monotonic() + RETENTION_SECONDS
        self._next_number = recorder.last_number + retention.ROWS_A_PASS // 4
        stream_id, version = recorder.lease.stream_id, recorder.provenance["baseline_version"]
        last_dropped = recorder.last_number - config.keep_frames
        deleted = self._deleted_files(last_dropped) if last_dropped > 0 else []
        with self._store.writing() as connection:
            recorder.lease.update(connection)
            retention.drop_old_frames(connection, stream_id, last_dropped)
            retention.forget_files(connection, stream_id, deleted)
            retention.drop_old_evidence(connection, stream_id, config.keep_evidence_megabytes << 20)
            retention.drop_spare_copies(connection, stream_id, version)
            retention.drop_old_adaptations(connection, stream_id, version)

    def _trim_folder(self) -> None:
        """Delete a video's oldest frames, once they have their verdicts. The folder is ours."""
        folder, stream_id = self._folder, self._recorder.lease.stream_id
        seen = sorted(
            filter(None, map(folder.look, folder.names([]))), key=lambda each: each.changed
        )
        surplus = sum(each.size for each in seen) - (folder.config.keep_video_megabytes << 20)
        oldest = [
            each
            for each, freed in zip(
                seen, accumulate((e.size for e in seen), initial=0), strict=False
            )
            if freed < surplus
        ]
        for start in range(0, len(oldest), LOOKUP_BATCH):
            batch = {stored_path(each.name): each for each in oldest[start : start + LOOKUP_BATCH]}
            with self._store.reading() as connection:
                recorded = recorded_files(connection, stream_id, batch)
            for path, file in recorded.items():
                if file.signature == batch[path].signature:
                    (folder.root / batch[path].name).unlink(missing_ok=True)
        for parent in {(folder.root / each.name).parent for each in oldest}:
            if parent != (folder.root / seen[-1].name).parent:
                with suppress(OSError):  # It is not empty.
                    parent.rmdir()

    def _deleted_files(self, last_dropped: int) -> list[str]:
        """Old files that are no longer in the folder. Each pass looks at the next few."""
        with self._store.reading() as connection:
            files = retention.files_after(
                connection, self._recorder.lease.stream_id, self._last_path
            )
        self._last_path = files[-1].path if len(files) == retention.ROWS_A_PASS else ""
        old = (file.path for file in files if file.number <= last_dropped)
        deleted = [path for path in old if not self._folder.look(disk_path(path))]
        # An empty folder may be a share that is not mounted.
        return deleted if deleted and any(self._folder.names([])) else []
