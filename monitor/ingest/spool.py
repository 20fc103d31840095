"""Copies of frames that have been read, until their verdict, for when their files do not last."""

import struct
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from monitor.charts.packing import pack, unpack
from monitor.errors import UserError
from monitor.ingest.arrival import Arrival
from monitor.ingest.folder import position
from monitor.store.sources import LARGEST_COPY, source_from_bytes, source_to_bytes


class Spool:
    """One stream's, for the life of an inbox. It outlives a kill, and perhaps no power cut."""

    def __init__(self, folder: Path, epoch: int) -> None:
        self._folder, self._epoch = folder, epoch
        self._copies: dict[Arrival, Path] = {}

    def keep(self, arrival: Arrival) -> None:
        source = arrival.source
        if not (source and arrival.has_file) or arrival in self._copies:
            return
        if arrival.size > LARGEST_COPY:
            return
        wave, _, serial = arrival.turn
        times = [each and each.isoformat() for each in (arrival.acquired, arrival.modified)]
        header = [self._epoch, wave, serial, arrival.name, arrival.signature, arrival.lost, times]
        path = self._copies[arrival] = self._folder / f"{self._epoch}-{serial}.frame"
        try:
            path.write_bytes(pack(header, [source_to_bytes(source), b"end"]))
        except OSError:  # On a full disk it is still in memory.
            self.drop(arrival)

    def drop(self, arrival: Arrival) -> None:
        if path := self._copies.pop(arrival, None):
            with suppress(OSError):
                path.unlink()

    def left_behind(self) -> list[Arrival]:
        """What an earlier inbox held, in its order. Their turns are yet to be given."""
        found = []
        for path in self._folder.glob("*.frame"):
            with suppress(OSError):
                try:
                    found.append(self._read(path))
                except (ValueError, struct.error, UserError):
                    path.unlink()
        return [arrival for _, arrival in sorted(found)]

    def _read(self, path: Path) -> tuple[tuple[int, int, bytes, int], Arrival]:
        (epoch, wave, serial, name, signature, lost, times), (copy, end) = unpack(path.read_bytes())
        if end != b"end":
            raise ValueError("the daemon was killed as it wrote this")
        acquired, modified = (each and datetime.fromisoformat(each) for each in times)
        turn = wave, position(name, acquired), serial
        arrival = Arrival(name, turn, acquired, signature, 0, 0, modified, source_from_bytes(copy))
        arrival.finished, arrival.lost = True, lost
        self._copies[arrival] = path
        return (epoch, *turn), arrival


def claim_spool(folder: Path, epoch: int) -> None:
    """Call before the epoch is committed, so that a kill never leaves the folder behind it.

    If a daemon with another state folder has worked in between, it has judged these frames or later
    ones, and the copies go.
    """
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        mark = folder / f"{epoch}.epoch"
        if (earlier := folder / f"{epoch - 1}.epoch").exists():
            earlier.replace(mark)  # Unlike a write, this works on a full disk.
        elif not mark.exists():
            for path in folder.iterdir():
                path.unlink()
            mark.touch()
