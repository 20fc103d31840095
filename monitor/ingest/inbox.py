"""The files that wait for a verdict, and the rules for whose turn it is."""

import heapq
import itertools
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from datetime import UTC, datetime

from monitor.errors import FrameRejectedError
from monitor.images import Source
from monitor.images.limits import Allowance, too_large, within
from monitor.images.source import unreadable
from monitor.ingest.arrival import Arrival, MissedError
from monitor.ingest.counters import has_wrapped
from monitor.ingest.folder import Folder, Sighting, position
from monitor.ingest.spool import Spool
from monitor.logs import stream_log

# Files seen within one wave go by name or time; waves go in the order they came.
WAVE_SECONDS = 2.0
# Even a complete file waits this long, for neighbours that were written out of order.
BRIEF_SECONDS = 0.3
# A closed file is taken at once after so many running have come in order, each written in one go
# under a new name. After one that did not, it takes the second number.
ORDERLY_FILES, ORDERLY_AGAIN = 8, 1000
# One of this many last names, if it comes back, begins a new wave: a counter has wrapped.
RECENT_NAMES = 1024
# Once a file has been overwritten or deleted early, so many more are copied as they are read.
SPOOLED_FILES = 1000
# Files that are there at the start have waves up to 0. What a spool kept goes before them.
SPOOLED_WAVE = -(2**62)


class Inbox:
    """Filled by the watcher's threads and emptied by the stream's.

    `take` hands out an arrival with its bytes; it then comes back through `done`, `put_back` or
    `try_again`. Only one version of a name is out at a time.
    """

    def __init__(
        self,
        folder: Folder,
        spool: Spool | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.folder = folder
        self.allowance = Allowance()
        self.held_bytes = 0  # Of waiting arrivals that were read at once.
        self._clock = clock
        self._settle = folder.config.settle_seconds
        self._brief = min(self._settle, BRIEF_SECONDS)
        self._patience = max(folder.config.incomplete_seconds, self._settle)
        self._lock = threading.Lock()
        self._queue: list[Arrival] = []  # A heap. Holds withdrawn arrivals until their turn.
        self._aside: list[Arrival] = []  # They kept changing, and hold up the others no longer.
        self._waiting: dict[str, list[Arrival]] = {}
        self._count = 0
        self._out: dict[str, Arrival] = {}
        self._recent: OrderedDict[str, None] = OrderedDict()
        self._serials = itertools.count()
        self._last_name, self._last_noted = "", 0.0
        self._last_position, self._doubt = b"", 0 if folder.config.is_grabbed else ORDERLY_FILES
        self._wave, self._wave_began = 1, clock()
        self._spool, self._spooling = spool, 0
        self.restored: tuple[str, datetime | None] | None = None  # The last that the spool kept.
        for arrival in spool.left_behind() if spool else ():
            arrival.turn = SPOOLED_WAVE, b"", next(self._serials)
            arrival.seen_at = arrival.changed_at = clock()
            self._add(arrival)
            self.restored = arrival.name, arrival.modified

    def __len__(self) -> int:
        return self._count + len(self._out)

    def offer(
        self,
        sightings: Sequence[tuple[Sighting, datetime | None]],
        at_start: bool,
        reused: bool = False,
        lost: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        """Add files in their order, as one wave and one more each time that a counter wraps.

        Those there at the start go first, and count as already aged. `reused` says that a name was
        recorded before, and `lost` names what was overwritten unseen before a file.
        """
        positions = [position(each.name, acquired) for each, acquired in sightings]
        wraps = [later < earlier for earlier, later in itertools.pairwise(positions)]
        first_wave = -sum(wraps)
        with self._lock:
            self._turn_wave(force=reused or any(each.name in self._recent for each, _ in sightings))
            if reused:
                self._start_spooling()
            for (sighting, acquired), at, wrapped in zip(
                sightings, positions, [False, *wraps], strict=False
            ):
                first_wave += wrapped
                if wrapped or (
                    at < self._last_position and has_wrapped(self._last_name, sighting.name)
                ):
                    self._turn_wave(force=True)
                age = max(time.time() - sighting.changed, 0.0) if at_start else 0.0
                self._note(sighting, acquired, at, first_wave if at_start else self._wave, age)
                if lost and sighting.name in lost:
                    self._waiting[sighting.name][-1].lost = lost[sighting.name]

    def offer_closed(self, sighting: Sighting, source: Source, finished: bool) -> None:
        """Keep the bytes of a file that was just closed, in case it is overwritten or deleted."""
        with self._lock:
            if arrival := self._sighted(sighting):
                arrival.finished |= finished
                if arrival.source is None:
                    self._hold(arrival, source)

    def offer_whole(
        self, name: str, source: Source | None, error: FrameRejectedError | None = None
    ) -> Future[int]:
        """A frame that has no file. It goes after all that wait. Returns its `recorded`."""
        with self._lock:
            self._turn_wave(force=True)
            turn, now = (self._wave, b"", next(self._serials)), self._clock()
            arrival = Arrival(
                name, turn, None, turn[2] + 1, now, now, datetime.now(UTC), source, error
            )
            arrival.finished, arrival.has_file, arrival.recorded = (
                True,
                False,
                (future := Future[int]()),
            )
            self._add(arrival)
            return future

    def offer_tail(self, sighting: Sighting, tail: bytes) -> None:
        """Of a finished file that there is no room for: enough to tell if it gets overwritten."""
        with self._lock:
            if arrival := self._sighted(sighting):
                arrival.tail = hash(tail)

    def withdraw(self, name: str) -> None:
        """The file was renamed, and will be offered under its new name."""
        with self._lock:
            if versions := self._waiting.get(name):
                self._hold(last := versions[-1], None)
                self._remove(last)

    def safeguard(self, name: str) -> None:
        """The file was deleted, or moved out of the folder."""
        with self._lock:
            if name in self._waiting or name in self._out:
                self._start_spooling()

    def load(self, name: str) -> Source:
        """Within the stream's limits. Raises OSError or FrameRejectedError, and nothing else."""
        try:
            with within(self.allowance):
                return self.folder.load(name)
        except (OSError, FrameRejectedError):
            raise
        except MemoryError:
            raise too_large("there is not enough memory to read it") from None
        except Exception as error:
            raise FrameRejectedError(f"it crashed its reader ({error!r:.300})", "crashed") from None

    def take(self, before: Arrival | None = None) -> Arrival | None:
        """The next arrival if it is ready and, given `before`, has an earlier turn than that."""
        with self._lock:
            arrival = self._next(before)
            if arrival is None:
                return None
            self._remove(arrival)
            self._out[arrival.name] = arrival
        if arrival.source is None and arrival.error is None:
            if not self._read(arrival):
                self.put_back(arrival)
                return None
            with self._lock:
                self._spool_copy(arrival)
        return arrival

    def holds_back(self, arrival: Arrival) -> bool:
        """Whether a file with an earlier turn is still to come."""
        with self._lock:
            head = self._head()
            return head is not None and head < arrival and head.name not in self._out

    def done(self, arrival: Arrival) -> None:
        with self._lock:
            self._out.pop(arrival.name, None)
            self._drop_copy(arrival)
            self._recent[arrival.name] = None
            if len(self._recent) > RECENT_NAMES:
                self._recent.popitem(last=False)

    def put_back(self, arrival: Arrival) -> None:
        with self._lock:
            arrival.finished |= arrival.source is not None
            self._out.pop(arrival.name, None)
            self._add(arrival, first=True)

    def try_again(self, arrival: Arrival) -> bool:
        """Take back a file that did not decode, unless it is as complete as it will get."""
        with self._lock:
            now = self._clock()
            later = self._waiting.get(arrival.name)
            if not arrival.has_file or self.folder.config.is_grabbed:
                return False
            if later and not _may_grow_into(arrival, later[0]):
                return False
            if later:
                grown = later[0]
                self._remove(grown)
                self._drop_copy(grown)
                arrival.signature, arrival.changed_at = grown.signature, grown.changed_at
                arrival.source, arrival.finished = grown.source, grown.finished
                arrival.modified = grown.modified
            elif not self._refresh(arrival) and now - arrival.changed_at >= self._patience:
                return False
            else:
                arrival.source, arrival.finished = None, False
            arrival.failed, arrival.error = not later and arrival.changed_at < now, None
            arrival.retry_at = now + self._brief
            self._out.pop(arrival.name, None)
            self._drop_copy(arrival)
            self._spool_copy(arrival)
            self._add(arrival, first=True)
            return True

    def _sighted(self, sighting: Sighting) -> Arrival | None:
        versions = self._waiting.get(sighting.name)
        return versions[-1] if versions and versions[-1].signature == sighting.signature else None

    def _turn_wave(self, force: bool = False) -> None:
        if force or self._clock() - self._wave_began > WAVE_SECONDS:
            self._wave, self._wave_began = self._wave + 1, self._clock()

    def _note(
        self, sighting: Sighting, acquired: datetime | None, at: bytes, wave: int, age: float
    ) -> None:
        now = self._clock()
        if versions := self._waiting.get(sighting.name):
            last = versions[-1]
            if last.signature == sighting.signature:
                return
            if last.source and not last.finished:  # It was closed, and its writer came back.
                self._doubt = ORDERLY_AGAIN
            settled = last.source is not None and now - last.changed_at >= self._settle
            replaced = last.tail is not None and last.tail != hash(self.folder.tail(last.name))
            if not (last.finished or settled or replaced or self._has_come_round(last, sighting)):
                self._hold(last, None)
                self._follow(last, sighting)
                return
            last.finished = True
            if last.source is None:
                last.error = MissedError()
            if last.turn[0] > SPOOLED_WAVE or wave > 0:
                self._turn_wave(force=True)
                wave = self._wave
        if sighting.name in self._recent:
            self._doubt = ORDERLY_AGAIN
        if versions or sighting.name in self._out or sighting.name in self._recent:
            self._start_spooling()
        self._spooling, self._last_name = max(self._spooling - 1, 0), sighting.name
        turn = (wave, at, next(self._serials))
        if turn[1] < self._last_position and now - self._last_noted < WAVE_SECONDS and not versions:
            self._doubt = ORDERLY_AGAIN
        self._doubt, self._last_position, self._last_noted = max(self._doubt - 1, 0), turn[1], now
        seen_at = now - min(age, self._brief)
        times = seen_at, now - age, _moment(sighting.modified)
        self._add(Arrival(sighting.name, turn, acquired, sighting.signature, *times))

    def _has_come_round(self, held: Arrival, sighting: Sighting) -> bool:
        """Whether the writer is back from other files with a new picture, and not to add to one."""
        if held.source is None or self._last_name == held.name:
            return False
        if held.name in self._recent or sighting.size < held.size:
            return True
        data, tail = held.source.data, self.folder.tail(held.name)
        return sighting.size == held.size and isinstance(data, bytes) and not data.endswith(tail)

    def _add(self, arrival: Arrival, first: bool = False) -> None:
        versions = self._waiting.setdefault(arrival.name, [])
        versions.insert(0 if first else len(versions), arrival)
        self._count += 1
        self.held_bytes += arrival.size
        heapq.heappush(self._queue, arrival)

    def _remove(self, arrival: Arrival) -> None:
        versions = self._waiting[arrival.name]
        versions.remove(arrival)
        if not versions:
            del self._waiting[arrival.name]
        self._count -= 1
        self.held_bytes -= arrival.size

    def _hold(self, arrival: Arrival, source: Source | None) -> None:
        self.held_bytes -= arrival.size
        arrival.source = source
        self.held_bytes += arrival.size
        self._drop_copy(arrival)
        self._spool_copy(arrival)

    def _start_spooling(self) -> None:
        was_spooling, self._spooling = self._spooling, SPOOLED_FILES
        if not was_spooling:
            for arrival in itertools.chain(self._out.values(), *self._waiting.values()):
                self._spool_copy(arrival)

    def _spool_copy(self, arrival: Arrival) -> None:
        if self._spool and self._spooling:
            self._spool.keep(arrival)

    def _drop_copy(self, arrival: Arrival) -> None:
        if self._spool:
            self._spool.drop(arrival)

    def _is_waiting(self, arrival: Arrival) -> bool:
        return arrival in self._waiting.get(arrival.name, ())

    def _head(self) -> Arrival | None:
        while self._queue and not self._is_waiting(self._queue[0]):
            heapq.heappop(self._queue)
        return self._queue[0] if self._queue else None

    def _next(self, before: Arrival | None) -> Arrival | None:
        self._aside = list(filter(self._is_waiting, self._aside))
        for arrival in self._aside:
            if arrival.name not in self._out and self._is_ready(arrival):
                self._aside.remove(arrival)
                return arrival
        while (head := self._head()) and head.name not in self._out:
            if before and before < head:
                break
            if self._is_ready(head):
                return heapq.heappop(self._queue)
            if self._clock() - head.seen_at <= 2 * self._patience or not self.folder.is_up():
                break
            self._aside.append(heapq.heappop(self._queue))
            if not head.overtaken:
                log = stream_log(self.folder.config.name)
                log.warning("%s keeps changing; later frames go ahead of it", head.name)
            head.overtaken = True
        return None

    def _is_ready(self, arrival: Arrival) -> bool:
        now = self._clock()
        is_prompt = not arrival.has_file or (arrival.source and not self._doubt)
        if now < max(arrival.seen_at + (0 if is_prompt else self._brief), arrival.retry_at):
            return False
        if arrival.finished and (arrival.source or arrival.error):
            return True
        if self._refresh(arrival):
            self._hold(arrival, None)
        unchanged = now - arrival.changed_at
        if arrival.failed or unchanged >= self._patience:
            return unchanged >= self._patience
        if self.folder.proves_complete(arrival.name) or (is_prompt and arrival.source):
            return True
        return unchanged >= self._settle and not self.folder.ends_in_zeros(arrival.name)

    def _refresh(self, arrival: Arrival) -> bool:
        """Whether the file has changed since it was last looked at."""
        sighting = self.folder.look(arrival.name)
        if sighting is None or sighting.signature == arrival.signature:
            return False
        self._follow(arrival, sighting)
        return True

    def _follow(self, arrival: Arrival, sighting: Sighting) -> None:
        arrival.signature, arrival.modified = sighting.signature, _moment(sighting.modified)
        arrival.changed_at, arrival.failed = self._clock(), False

    def _read(self, arrival: Arrival) -> bool:
        """Give the arrival its bytes or an error. False if it has to wait after all."""
        try:
            arrival.source = self.load(arrival.name)
        except FrameRejectedError as error:
            arrival.error = error
        except OSError as error:
            if not self.folder.is_up():
                arrival.retry_at = self._clock() + WAVE_SECONDS
                return False
            arrival.error = unreadable(error, self.folder.root / arrival.name)
            if self.folder.look(arrival.name) is None:
                arrival.error = MissedError("deleted before it could be read")
                arrival.signature = 0
        if not self.folder.proves_complete(arrival.name) and self._refresh(arrival):
            arrival.source = arrival.error = None
            return False
        return True


def _may_grow_into(earlier: Arrival, later: Arrival) -> bool:
    """False when `later` is plainly another picture under the same name."""
    if not (earlier.finished and earlier.source and later.source):
        return True
    first, second = earlier.source.data, later.source.data
    if not (isinstance(first, bytes) and isinstance(second, bytes)):
        return True
    return second.startswith(first.rstrip(b"\0"))


def _moment(seconds: float) -> datetime | None:
    """None for a time before 2001, which an unset clock or an archive gives a file."""
    return datetime.fromtimestamp(seconds, UTC) if 10**9 < seconds < 10**10 else None
