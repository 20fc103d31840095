"""Finds new files by scans and by events, and offers them to the inbox."""

import heapq
import itertools
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver

from monitor.errors import FrameRejectedError, UserError
from monitor.images.limits import within
from monitor.ingest.counters import in_order_taken
from monitor.ingest.feeders import Feeder, feeder_for
from monitor.ingest.folder import END_MARKERS, Sighting, position
from monitor.ingest.inbox import RECENT_NAMES, Inbox
from monitor.ingest.ring import Ring
from monitor.logs import stream_log

# Further files stay in the folder, for a later scan.
MOST_WAITING = 50_000
MOST_HELD_BYTES = 64 << 20
# Scans of a large folder are spaced out to take at most this share of the time.
SCAN_SHARE = 0.05
LOOKUP_BATCH = 500
WATCHED_EVENTS: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileClosedEvent,
    events.FileMovedEvent,
    events.FileDeletedEvent,
    events.EventsLostEvent,
]

# Given names, the signature that was last recorded for each that has one.
Recorded = Callable[[Sequence[str]], dict[str, int]]
Dated = tuple[Sighting, datetime | None]  # With the time that orders it, if any.


class Watcher(events.FileSystemEventHandler):
    """`wake` is called when the inbox has news. With `once`, the folder is scanned one time.

    `last` is the name and modification time of the last frame that was recorded.
    """

    def __init__(
        self,
        inbox: Inbox,
        recorded: Recorded,
        wake: Callable[[], None],
        once: bool = False,
        last: tuple[str, datetime | None] | None = None,
    ) -> None:
        self.inbox = inbox
        self.folder = inbox.folder
        self.scanned = False
        self.scan_problem: str | None = None
        self.left_over = 0  # Files that found no room in the inbox.
        self.incomplete_scenes: set[str] = set()
        self._recorded, self._wake, self._once = recorded, wake, once
        self._log = stream_log(self.folder.config.name)
        self._seen: set[int] = set()  # Marks of the folder's files that need no second look.
        self._offering = threading.Lock()
        self._observer: BaseObserver | None = None
        self._watched: tuple[int, int] | None = None
        self._scan_now = threading.Event()
        self._stopped = False
        self._grabber: Feeder | None = None
        self._unread: list[Sighting] = []  # A ring's newest files, until a newer one comes.
        name, modified = inbox.restored or last or ("", None)
        self._ring = Ring((name, modified.timestamp()) if modified else None)

    @property
    def problem(self) -> str | None:
        return self.scan_problem or (self._grabber.problem if self._grabber else None)

    @property
    def is_through(self) -> bool:
        """With `once`, whether all that there is has been offered."""
        is_grabbing = self.folder.config.is_grabbed and not (
            self._grabber and self._grabber.is_done
        )
        return self.scanned and not self.left_over and not is_grabbing

    def start(self) -> None:
        threading.Thread(target=self._keep_scanning, name="scan", daemon=True).start()

    def stop(self) -> None:
        self._stopped = True
        if self._grabber:
            self._grabber.stop()
        self._scan_now.set()

    def scan(self) -> None:
        """Offer every file that is neither recorded nor waiting."""
        errors: list[OSError] = []
        gone, began, reused = set(self._seen), time.time(), set[str]()
        new = self._unrecorded(self._unseen(gone, errors), reused)
        room = max(MOST_WAITING - len(self.inbox), 1)
        found, count = _front(((each, self._acquired(each.name)) for each in new), room)
        goes_by_name = not (self.folder.config.by_acquisition or any(date for _, date in found))
        if goes_by_name:
            found = [(each, None) for each in in_order_taken([each for each, _ in found], reused)]
        found, at_start = found[:room], not self.scanned
        left_over = count - len(found)
        with self._offering:
            # Events may have told of a file since the scan saw it, perhaps half written.
            found = [(self._latest(sighting, began), acquired) for sighting, acquired in found]
            found = [each for each in found if _mark(each[0]) not in self._seen]
            files = [sighting for sighting, _ in found]
            is_ring = goes_by_name and not self.folder.config.is_grabbed
            lost = self._ring.follow(files, reused) if is_ring else None
            self.inbox.offer(found, at_start, bool(reused), lost)
            self._seen -= gone
            self._seen.update(map(_mark, files))
        if reused or not at_start:
            self._read_finished(files[-RECENT_NAMES:], reused)
        self.left_over, self.scanned = left_over, True
        for error in errors:
            if not isinstance(error, FileNotFoundError):
                raise error

    def _read_finished(self, files: Sequence[Sighting], reused: set[str]) -> None:
        """No close event has told of these, and they may be overwritten before their turn."""
        for sighting in (each for each in files if self.folder.is_one_file(each.name)):
            if not self.folder.proves_complete(sighting.name):
                self._unread += [sighting] if sighting.name in reused else []
            elif self.folder.tail(sighting.name).endswith(END_MARKERS):
                self._read_at_once(sighting, renamed=True)
        # A writer that goes round a ring is done with all but the newest.
        newest = max((each.modified for each in self._unread), default=0.0)
        for sighting in self._unread:
            if sighting.modified < newest and not self.folder.ends_in_zeros(sighting.name):
                self._read_at_once(sighting, renamed=True)
        self._unread = [each for each in self._unread if each.modified == newest]

    def _acquired(self, name: str) -> datetime | None:
        """It may read the file. What is wrong with that is for the frame's verdict to say."""
        with suppress(Exception), within(self.inbox.allowance):
            return self.folder.acquired(name)
        return None

    def _latest(self, sighting: Sighting, began: float) -> Sighting:
        is_fresh = sighting.changed > began - 1  # File times may be rounded to a second.
        return (self.folder.look(sighting.name) if is_fresh else None) or sighting

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        if isinstance(event, events.EventsLostEvent):
            self._scan_now.set()
        elif isinstance(event, events.FileMovedEvent):
            if event.src_path and event.dest_path:
                self.inbox.withdraw(self._name(event.src_path))
            if event.dest_path:
                self._notice(self._name(event.dest_path), closed=True, renamed=True)
            else:
                self.inbox.safeguard(self._name(event.src_path))
        elif isinstance(event, events.FileDeletedEvent):
            self.inbox.safeguard(self._name(event.src_path))
        elif not event.is_directory:
            self._notice(self._name(event.src_path), isinstance(event, events.FileClosedEvent))

    def _name(self, path: str | bytes) -> str:
        return os.fsdecode(path)[len(str(self.folder.root)) :].replace(os.sep, "/").lstrip("/")

    def _notice(self, name: str, closed: bool, renamed: bool = False) -> None:
        if not self.folder.is_frame(name):
            for scene in list(self.incomplete_scenes) if closed else ():
                self._notice(scene, closed=False)
            return
        sighting = self.folder.look(name)
        if sighting is None or self.left_over or not self._is_due(sighting):
            return
        if len(self.inbox) >= MOST_WAITING:
            self.left_over = 1  # The next scan counts them.
            return
        with self._offering:
            if _mark(sighting) not in self._seen:
                # The first scan may yet find newer files, and this one must not fall behind them.
                self.inbox.offer([(sighting, self._acquired(name))], not self.scanned)
                if not self._grabber:  # Its frames are endless, and no scan comes to forget them.
                    self._seen.add(_mark(sighting))
                self._ring.last = name, sighting.modified
                self._wake()
        if closed and sighting.size and self.folder.is_one_file(name):
            self._read_at_once(sighting, renamed)
            self._wake()

    def _read_at_once(self, sighting: Sighting, renamed: bool) -> None:
        folder, name = self.folder, sighting.name
        finished = renamed or folder.proves_complete(name)
        if self.inbox.held_bytes + sighting.size > MOST_HELD_BYTES:
            tail = folder.tail(name)
            if renamed or (finished and tail.endswith(END_MARKERS)):
                self.inbox.offer_tail(sighting, tail)
        elif finished or not folder.ends_in_zeros(name):
            with suppress(OSError, FrameRejectedError):
                source = self.inbox.load(name)
                if folder.look(name) == sighting:
                    self.inbox.offer_closed(sighting, source, finished)

    def _is_due(self, sighting: Sighting) -> bool:
        """A scene that lacks a file waits for it, out of everyone's way."""
        waited = time.time() - sighting.changed
        if sighting.whole or waited > self.folder.config.scene_wait_seconds:
            self.incomplete_scenes.discard(sighting.name)
            return True
        self.incomplete_scenes.add(sighting.name)
        return False

    def _unseen(self, gone: set[int], errors: list[OSError]) -> Iterator[Sighting]:
        self.incomplete_scenes.clear()
        for sighting in filter(None, map(self.folder.look, self.folder.names(errors))):
            mark = _mark(sighting)
            gone.discard(mark)
            if mark not in self._seen and self._is_due(sighting):
                yield sighting

    def _unrecorded(self, sightings: Iterator[Sighting], reused: set[str]) -> Iterator[Sighting]:
        while batch := list(itertools.islice(sightings, LOOKUP_BATCH)):
            recorded = self._recorded([sighting.name for sighting in batch])
            for sighting in batch:
                if recorded.get(sighting.name) == sighting.signature:
                    self._seen.add(_mark(sighting))
                    continue
                if sighting.name in recorded:
                    reused.add(sighting.name)
                yield sighting

    def _keep_scanning(self) -> None:
        while not self._stopped:
            began = time.thread_time()
            self._scan_now.clear()
            # Only the grabber writes to its folder, so what it left is all that a scan can find.
            if not self._grabber or self.left_over:
                self._check_and_scan()
            self._wake()
            if self.folder.config.is_grabbed and self.scanned and not self._grabber:
                offer = partial(self._notice, closed=True)
                self._grabber = feeder_for(self.inbox, offer, self._once)
                self._grabber.start()
            if self._once and not self.left_over:
                return
            cost = time.thread_time() - began
            pause = min(self.folder.config.scan_seconds, self._ring.pause)
            self._pause(max(pause, cost / SCAN_SHARE))
        self._watch(None)
        if self._grabber:
            self._grabber.stop()

    def _pause(self, seconds: float) -> None:
        """Cut short when events were lost, or the inbox runs low while files are left over."""
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0 and not self._scan_now.wait(min(left, 1.0)):
            if self.left_over and len(self.inbox) < MOST_WAITING / 2:
                return

    def _check_and_scan(self) -> None:
        problem = None
        try:
            self._watch(self.folder.identity())
            self.scan()
        except OSError as error:
            problem = f"cannot read {error.filename or self.folder.root}: {error.strerror}"
            if not self.folder.is_up():
                self._watch(None)
        except UserError as error:
            problem = str(error)
        except Exception as error:  # Were this thread to end, no frame would be found again.
            problem = f"cannot scan {self.folder.root}: {error!r:.300}"
            if problem != self.scan_problem:
                self._log.exception("unexpected failure")
        if problem != self.scan_problem:
            self._log.warning("%s", problem or "the folder can be scanned again")
        self.scan_problem = problem

    def _watch(self, identity: tuple[int, int] | None) -> None:
        """Events die with their folder, so a folder made again needs a new watch."""
        threads = [self._observer, *self._observer.emitters] if self._observer else []
        alive = all(thread.is_alive() for thread in threads)
        wanted = self.folder.config.events and not (self._once or self.folder.config.is_grabbed)
        if (identity == self._watched and alive) or not wanted:
            return
        if self._observer:
            self._observer.stop()
        self._observer, self._watched = None, identity
        if identity is None:
            return
        # With full events, a file moved in from elsewhere counts as renamed, hence complete.
        options = {"generate_full_events": True} if sys.platform == "linux" else {}
        observer = Observer(**options)
        try:
            root = str(self.folder.root)
            observer.schedule(self, root, recursive=True, event_filter=WATCHED_EVENTS)
            observer.start()
            self._observer = observer
        except OSError as error:
            self._log.warning("no file events (%s); scans will find new frames", error.strerror)


def _front(files: Iterator[Dated], room: int) -> tuple[list[Dated], int]:
    """The first by position and, in case a counter has wrapped, by time. Also how many came."""
    kept: dict[Sighting, datetime | None] = {}
    count = 0
    while batch := list(itertools.islice(files, MOST_WAITING)):
        count, kept = count + len(batch), kept | dict(batch)
        if len(kept) > room:
            oldest = heapq.nsmallest(room, kept.items(), lambda each: each[0].modified)
            kept = dict(oldest + heapq.nsmallest(room, kept.items(), _position))
    return sorted(kept.items(), key=_position), count


def _position(file: Dated) -> bytes:
    return position(file[0].name, file[1])


def _mark(sighting: Sighting) -> int:
    return hash((sighting.name, sighting.signature))
