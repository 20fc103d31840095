"""Noticing that a stream has gone silent."""

import time
from datetime import datetime
from itertools import pairwise
from statistics import median_low

from monitor.config import StreamConfig
from monitor.daemon.recorder import Recorder
from monitor.store.database import Store
from monitor.store.frames import recent_frames
from monitor.store.streams import now

SILENT_CAMERA_SECONDS = 600.0
SILENT_ORBIT_SECONDS = 45 * 86_400.0
# A slower camera is silent after this many of its usual gaps, or this many of a gap that recurs.
USUAL_GAPS, RECURRING_GAPS = 3, 2
GAPS_MEASURED, RECURRENCES = 200, 5


class Silence:
    """It counts on the monotonic clock, so setting the time neither hides nor makes a silence."""

    def __init__(self, store: Store, config: StreamConfig) -> None:
        self._store, self._config = store, config
        self._began = 0.0
        self._heard: tuple[datetime | None, float] | None = None  # The last frame, on both clocks.
        self._reported = False
        self._limit: tuple[int, float] = (-1, 0.0)  # For the history up to a frame's number.

    def poll(self, recorder: Recorder) -> None:
        config, last, clock = self._config, recorder.last_frame_at, time.monotonic()
        if self._heard is None:  # Time that the daemon was away counts.
            away = max((now() - last).total_seconds(), 0) if last else 0
            self._began, self._heard = clock, (last, clock - away)
        elif self._heard[0] != last:
            self._heard = last, clock
        usual = SILENT_ORBIT_SECONDS if config.from_orbit else SILENT_CAMERA_SECONDS
        shortest = usual if config.silent_seconds is None else config.silent_seconds
        quiet = clock - self._heard[1]
        # After a start, frames get their chance to come first.
        watched = clock - self._began >= min(shortest, SILENT_CAMERA_SECONDS)
        is_silent = watched and 0 < shortest < quiet and quiet > self._learned_limit(recorder)
        if is_silent and not self._reported:
            recorder.report_silence()
        self._reported = is_silent

    def _learned_limit(self, recorder: Recorder) -> float:
        if self._config.silent_seconds is not None or self._config.from_orbit:
            return 0.0
        if self._limit[0] != recorder.last_number:
            with self._store.reading() as connection:
                frames = recent_frames(connection, recorder.lease.stream_id, GAPS_MEASURED)
            times = [each.recorded_at for each in sorted(frames, key=lambda each: each.number)]
            gaps = [(later - earlier).total_seconds() for earlier, later in pairwise(times)]
            self._limit = recorder.last_number, longest_usual_silence(gaps)
        return self._limit[1]


def longest_usual_silence(gaps: list[float]) -> float:
    """A few outages do not set the rule, and nor does a clock that was set."""
    if len(gaps) < RECURRENCES:
        return 0.0
    return max(USUAL_GAPS * median_low(gaps), RECURRING_GAPS * sorted(gaps)[-RECURRENCES])
