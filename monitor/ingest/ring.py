"""A writer that goes round a ring of names: how fast it does, and what it overwrote unseen."""

import math
import time
from collections.abc import Callable, Container, Sequence

from monitor.images import natural_key
from monitor.ingest.counters import series
from monitor.ingest.folder import Sighting

NAMES_TIMED = 1024
SCANS_A_LAP, SHORTEST_PAUSE = 4, 0.02
RELAXING = 1.01  # By this factor the pause grows with each scan that finds no name reused.
SHORTEST_STEADY_LAP = 0.25  # In seconds. A quicker one is a burst, and tells nothing of the rate.
MOST_LOST = 10_000  # At once, since each gets a row before the next frame is judged.


class Ring:
    """`last` is the name and modification time of the newest file that is known."""

    def __init__(
        self, last: tuple[str, float] | None = None, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.last = last
        self.pause = math.inf  # Between scans, so that they see every version.
        self._clock = clock
        self._scanned_at = -math.inf
        self._written: dict[str, float] = {}
        self._has_turned = False

    def follow(self, files: Sequence[Sighting], reused: Container[str]) -> dict[str, list[str]]:
        """Take in what a scan found, in the order taken. Gives the names lost before a file."""
        lost = self._lost(files, reused)
        laps = []
        for each in files[-NAMES_TIMED:]:
            before = self._written.pop(each.name, math.inf)
            self._written[each.name] = each.modified
            if each.name in reused and each.modified > before:
                laps.append(each.modified - before)
        for name in list(self._written)[:-NAMES_TIMED]:
            del self._written[name]
        self.pause = max(max(laps) / SCANS_A_LAP, SHORTEST_PAUSE) if laps else self.pause * RELAXING
        self._has_turned |= any(each.name in reused for each in files)
        self._scanned_at = self._clock()
        if files:
            self.last = files[-1].name, files[-1].modified
        return lost

    def _lost(self, files: Sequence[Sighting], reused: Container[str]) -> dict[str, list[str]]:
        """Nothing is lost until the newest known file is overwritten, and all others with it."""
        if self.last is None or not any(each.name == self.last[0] for each in files):
            return {}
        last, written = self.last
        ring = [each for each in files if series(each.name) == series(last)]
        oldest, names = ring[0].name, sorted((each.name for each in ring), key=natural_key)
        gap, span = ring[0].modified - written, ring[-1].modified - ring[0].modified
        if len(ring) < 2 or gap < 0 or (oldest == last and gap <= span):  # It was being written.
            return {}
        if oldest == names[0] and not (self._has_turned and all(map(reused.__contains__, names))):
            return {}  # It may as well be a new run, numbered from the start.
        start = names.index(last) + 1
        count = (names.index(oldest) - start) % len(names)
        # Names show the part of a lap. Whole laps show in the time, unless the writer paused.
        period = span / (len(names) - 1)
        if span >= SHORTEST_STEADY_LAP and gap <= self._clock() - self._scanned_at + 2 * period:
            count += len(names) * max(round((gap / period - 1 - count) / len(names)), 0)
        return {oldest: [names[(start + at) % len(names)] for at in range(min(count, MOST_LOST))]}
