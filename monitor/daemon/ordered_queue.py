"""Keeps the workers busy with a stream's frames, and gives the outcomes back in order."""

import bisect
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import PurePosixPath

from monitor.daemon.jobs import Job, Outcome
from monitor.daemon.recorder import Recorder
from monitor.daemon.services import Services
from monitor.ingest.arrival import Arrival, MissedError
from monitor.ingest.inbox import Inbox
from monitor.pipeline import Baseline, has_tiles
from monitor.store.columns import disk_path, stored_path
from monitor.store.frames import files_with, recorded_files
from monitor.store.tables import Record

# Each thread gets about this much work ahead, so that quick frames are handled in batches.
SECONDS_AHEAD = 0.1
FEWEST_A_THREAD, MOST_A_THREAD = 5, 64
MOST_BYTES = 256 << 20


@dataclass(eq=False)
class _Ticket:
    arrival: Arrival
    future: Future[Outcome] | None = None  # None if there is nothing to work on.
    earlier: Record | None = None  # What was last recorded under its path, or before a move.

    @property
    def is_repeat(self) -> bool:
        """A file that is gone or unreadable now does not get a second verdict either."""
        source = self.arrival.source
        if self.earlier is None or (source and not self.arrival.has_file):
            return False
        if source is None and not self.arrival.has_file:
            return True
        if source is None:
            return self.arrival.signature == 0 or not (self.earlier.digest or self._was_missed)
        return bool(source.digest == self.earlier.digest)

    @property
    def _was_missed(self) -> bool:
        return isinstance(self.arrival.error, MissedError)


class OrderedQueue:
    def __init__(
        self,
        services: Services,
        inbox: Inbox,
        recorder: Recorder,
        baseline: Baseline | None,
        wake: Callable[[], None],
    ) -> None:
        self._services, self._inbox, self._recorder = services, inbox, recorder
        self._baseline, self._wake = baseline, wake
        self._config = inbox.folder.config
        self._tickets: list[_Ticket] = []
        self._awaited: Future[Outcome] | None = None
        self._threads = services.workers.threads
        self._room = self._threads * (1 if self._config.from_orbit else FEWEST_A_THREAD)
        if baseline and has_tiles(baseline):
            self._room = 1  # Its tiles go to all threads.

    @property
    def is_empty(self) -> bool:
        return not self._tickets

    def load(self) -> None:
        """Take what is ready from the inbox. Refills are batched, since each costs a query."""
        taken: list[_Ticket] = []
        refill = len(self._tickets) <= 2 * self._room // 3
        held = sum(ticket.arrival.size for ticket in self._tickets) if refill else 0
        while True:
            has_room = refill and len(self._tickets) < self._room and held < MOST_BYTES
            began = time.perf_counter()
            arrival = self._inbox.take(None if has_room else self._tickets[0].arrival)
            if arrival is None:
                break
            self._observe("read", time.perf_counter() - began)
            held += arrival.size
            taken.append(_Ticket(arrival))
            bisect.insort(self._tickets, taken[-1], key=lambda ticket: ticket.arrival.turn)
        if taken:
            self._submit(taken)

    def deliver(self) -> bool:
        """Pass the next outcome to the recorder, if it is done and nothing must go before it."""
        if not self._tickets:
            return False
        ticket = self._tickets[0]
        arrival = ticket.arrival
        if ticket.future and not ticket.future.done():
            self._wake_when_done(ticket.future)
            return False
        if self._inbox.holds_back(arrival):
            return False
        outcome = ticket.future.result() if ticket.future else Outcome(error=arrival.error)
        unreadable = outcome.error is not None and outcome.error.kind == "unreadable"
        if ticket.earlier and ticket.is_repeat:
            self._recorder.add_repeat(arrival, ticket.earlier.digest)
        elif not (unreadable and self._inbox.try_again(arrival)):
            self._recorder.add(arrival, outcome)
            if outcome.analysis:
                self._observe("analyse", outcome.analysis.seconds)
                self._fit_room(outcome.analysis.seconds)
        del self._tickets[0]
        if ticket.future is self._awaited:
            self._awaited = None  # It would keep a scene's map alive.
        return True

    def commit(self) -> None:
        began = time.perf_counter()
        for arrival in self._recorder.commit():
            self._inbox.done(arrival)
            self._observe("total", time.monotonic() - arrival.seen_at)
        self._observe("commit", time.perf_counter() - began)

    def hand_back(self) -> None:
        """Return every file that has no committed verdict."""
        for ticket in self._tickets:
            if ticket.future:
                ticket.future.cancel()
        for arrival in {*self._recorder.arrivals, *(each.arrival for each in self._tickets)}:
            self._inbox.put_back(arrival)

    def _submit(self, tickets: list[_Ticket]) -> None:
        paths = [stored_path(ticket.arrival.name) for ticket in tickets]
        with self._services.store.reading() as connection:
            stream_id = self._recorder.lease.stream_id
            earlier = recorded_files(connection, stream_id, paths)
            digests = {each.arrival.source.digest for each in tickets if each.arrival.source}
            times = {each.arrival.modified for each in tickets if each.arrival.modified}
            alike = files_with(connection, stream_id, digests, times)
        for ticket, path in zip(tickets, paths, strict=True):
            ticket.earlier = earlier.get(path) or self._before_its_move(ticket.arrival, alike)
        new = {
            each: each.arrival.source
            for each in tickets
            if each.arrival.source and not each.is_repeat
        }
        terms = self._inbox.folder.reading, self._baseline, self._config.frame_timeout
        jobs = [Job(source, *terms, self._inbox.allowance) for source in new.values()]
        if self._baseline:
            self._services.workers.processes.start(self._baseline, len(self._inbox))
        for ticket, future in zip(new, self._services.workers.submit(jobs), strict=True):
            ticket.future = future

    def _before_its_move(self, arrival: Arrival, alike: Sequence[Record]) -> Record | None:
        """A move keeps a file's bytes and time. A frozen camera repeats only the bytes."""
        for file in alike:
            if arrival.has_file and arrival.source and file.digest == arrival.source.digest:
                name = disk_path(file.path)
                is_namesake = PurePosixPath(name).name == PurePosixPath(arrival.name).name
                is_timely = arrival.modified and file.modified_at == arrival.modified
                # Between disks, a file is copied first. Release 0.1.0 kept no times.
                if (is_timely and is_namesake) or (
                    (is_timely or (is_namesake and not file.modified_at))
                    and not self._inbox.folder.look(name)
                ):
                    return file
        return None

    def _wake_when_done(self, head: Future[Outcome]) -> None:
        """In a backlog, wait for a third of the frames: waking costs more than recording one."""
        ahead = (ticket.future for ticket in self._tickets[len(self._tickets) // 3 : 0 : -1])
        awaited = next((future for future in ahead if future and not future.done()), head)
        if awaited is not self._awaited:
            self._awaited = awaited
            awaited.add_done_callback(lambda _: self._wake())

    def _fit_room(self, seconds: float) -> None:
        if not self._config.from_orbit:
            frames = int(SECONDS_AHEAD / max(seconds, SECONDS_AHEAD / MOST_A_THREAD))
            self._room = self._threads * max(frames, FEWEST_A_THREAD)

    def _observe(self, stage: str, seconds: float) -> None:
        self._services.stage_seconds.labels(self._config.name, stage).observe(seconds)
