"""What a stream does by the clock: retention, and noticing that it has gone silent."""

import time
from itertools import pairwise

from monitor.daemon.recorder import Recorder
from monitor.ingest.folder import Folder
from monitor.store import retention
from monitor.store.columns import disk_path
from monitor.store.database import Store
from monitor.store.frames import recent_frames
from monitor.store.streams import now

RETENTION_SECONDS = 60
# Unless configured, a stream is silent after this long, or after many times its longest recent gap.
SILENT_CAMERA_SECONDS = 600.0
SILENT_ORBIT_SECONDS = 45 * 86_400.0
USUAL_GAPS = 10
GAPS_MEASURED = 200


class Retention:
    def __init__(self, store: Store, folder: Folder, recorder: Recorder) -> None:
        self._store, self._folder, self._recorder = store, folder, recorder
        self._next_at, self._next_number = 0.0, 0
        self._last_path = ""

    def poll(self, force: bool = False) -> None:
        """A pass comes well before as many frames have been added as it can drop."""
        recorder, config = self._recorder, self._folder.config
        is_due = time.monotonic() >= self._next_at or recorder.last_number >= self._next_number
        if not (is_due or force):
            return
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


class Silence:
    def __init__(self, store: Store, folder: Folder, recorder: Recorder) -> None:
        self._store, self._config, self._recorder = store, folder.config, recorder
        self._began = now()
        self._reported = False
        self._limit: tuple[int, float] = (-1, 0.0)  # For the history up to a frame's number.

    def poll(self) -> None:
        config, last = self._config, self._recorder.last_frame_at or self._began
        usual = SILENT_ORBIT_SECONDS if config.from_orbit else SILENT_CAMERA_SECONDS
        shortest = usual if config.silent_seconds is None else config.silent_seconds
        quiet = (now() - last).total_seconds()
        # Time that the daemon was away counts, but frames get their chance to come first.
        watched = (now() - self._began).total_seconds() >= min(shortest, SILENT_CAMERA_SECONDS)
        is_silent = watched and 0 < shortest < quiet and quiet > self._learned_limit()
        if is_silent and not self._reported:
            self._recorder.report_silence()
        self._reported = is_silent

    def _learned_limit(self) -> float:
        if self._config.silent_seconds is not None or self._config.from_orbit:
            return 0.0
        if self._limit[0] != self._recorder.last_number:
            with self._store.reading() as connection:
                frames = recent_frames(connection, self._recorder.lease.stream_id, GAPS_MEASURED)
            times = sorted(frame.recorded_at for frame in frames)
            gaps = sorted((later - earlier).total_seconds() for earlier, later in pairwise(times))
            # The second longest, so that one outage does not set the rule.
            self._limit = (self._recorder.last_number, USUAL_GAPS * gaps[-2] if gaps[1:] else 0.0)
        return self._limit[1]
