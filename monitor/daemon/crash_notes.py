"""Notes of the frames in hand. They outlive a crash, and so tell which frame brings it about."""

import os
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from monitor.daemon.jobs import Job
from monitor.errors import FrameRejectedError

# One death may be a coincidence, such as a power cut.
MOST_DEATHS = 2
KEPT_SECONDS = 30 * 86_400


class CrashNotes:
    """Empty files, one for each try, since they take the fewest system calls."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._in_hand: set[str] = set()
        self._second_try = threading.Lock()
        with suppress(OSError):
            for note in folder.iterdir():
                if time.time() - note.stat().st_mtime > KEPT_SECONDS:
                    note.unlink()

    @contextmanager
    def trying(self, job: Job) -> Iterator[None]:
        """Raises FrameRejectedError for a frame that has been in hand at too many deaths."""
        name = zlib.crc32(os.fsencode(job.source.name))  # A frozen camera repeats the digest.
        stem = f"{self._folder}/{job.source.digest}-{name:x}"
        if stem in self._in_hand:  # Its first try hangs, or belongs to a session that has ended.
            yield
            return
        notes, has_turn = [f"{stem}.0"], False
        try:
            self._in_hand.add(stem)
            if not _created(notes[0]):
                # Those in hand at a death go one by one, so that the next shows the culprit.
                has_turn = self._second_try.acquire(timeout=job.timeout)
                notes += [f"{stem}.{index}" for index in range(1, MOST_DEATHS)]
                if not any(map(_created, notes[1:])):
                    notes = []  # They stay, since its verdict may yet be lost.
                    reason = "the daemon crashed twice while working on it"
                    raise FrameRejectedError(reason, "crashed")
            yield
        finally:
            _remove(notes)
            self._in_hand.discard(stem)
            if has_turn:
                self._second_try.release()

    def close(self) -> None:
        """An orderly stop is no death, also for a frame that it cuts short."""
        for stem in self._in_hand.copy():
            _remove([f"{stem}.{index}" for index in range(MOST_DEATHS)])


def _created(path: str) -> bool:
    """False only if it was there. On a full disk, frames are tried without a note."""
    try:
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o666))
    except OSError as error:
        return not isinstance(error, FileExistsError)
    return True


def _remove(paths: list[str]) -> None:
    for path in paths:
        with suppress(OSError):
            os.unlink(path)  # noqa: PTH108  (A Path costs more.)
