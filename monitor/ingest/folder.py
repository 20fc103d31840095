"""What the file system says about a stream's folder."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from monitor.config import StreamConfig
from monitor.errors import FrameRejectedError
from monitor.images import (
    ReadSettings,
    Source,
    acquisition_time,
    companions,
    is_frame_name,
    load,
    natural_key,
    time_from_name,
)
from monitor.images.names import frames_of, is_optional, product_at
from monitor.images.source import locate
from monitor.logs import stream_log
from monitor.store.columns import stored_path

# Formats that cannot decode before their last byte is written.
SELF_CHECKING = (".jpg", ".jpeg", ".png")
END_MARKERS = (b"\xff\xd9", b"IEND\xaeB`\x82")
TAIL_BYTES = 256
# In bytes. PostgreSQL cannot index much more, and would refuse the whole batch.
LONGEST_PATH = 2000


class Sighting(NamedTuple):
    """A frame's files at one moment."""

    name: str
    signature: int  # Changes when any of them is written or replaced.
    size: int
    changed: float  # On the file system's clock.
    whole: bool  # No companion is missing.
    modified: float = 0.0


def position(name: str, acquired: datetime | None) -> bytes:
    """Bytes that sort by acquisition time, then in natural order. Undated frames come last."""
    time = acquired.isoformat(timespec="microseconds") if acquired else "~"
    return os.fsencode("\0".join([time, *natural_key(name)]))[:LONGEST_PATH]


def _is_new_ground(folder: Path, linked: list[Path]) -> bool:
    """A link is followed, and added to `linked`, unless it overlaps what is watched already."""
    if not folder.is_symlink():
        return True
    target = folder.resolve()
    if any(target.is_relative_to(each) or each.is_relative_to(target) for each in linked):
        return False
    linked.append(target)
    return True


class Folder:
    def __init__(self, config: StreamConfig) -> None:
        self.config = config
        self.root = config.folder
        self.reading = config.group(ReadSettings)
        self.has_companions = bool(config.band_files[1:] or config.cloud_mask)
        self._device: int | None = None
        self._has_warned = False
        self._linked: list[Path] = []  # The real paths of the root, and of folders linked into it.

    def identity(self) -> tuple[int, int]:
        """Changes when the folder is remounted or made again. Raises OSError while it is down."""
        status = self.root.stat()
        if self._device not in (None, status.st_dev) and not any(self.root.iterdir()):
            raise OSError(0, "its file system is no longer mounted")
        self._device = status.st_dev
        return status.st_dev, status.st_ino

    def is_up(self) -> bool:
        try:
            self.identity()
        except OSError:
            return False
        return True

    def is_frame(self, name: str) -> bool:
        return name in frames_of([name], self.root, self.reading) and self._is_watched(name)

    def is_one_file(self, name: str) -> bool:
        return not (self.has_companions or product_at(f"{self.root}/{name}", self.reading))

    def _is_watched(self, name: str) -> bool:
        in_baseline = self.config.baseline and self.root in self.config.baseline.parents
        if in_baseline and self.config.baseline in (self.root / name).parents:
            return False
        if len(stored_path(name).encode()) <= LONGEST_PATH:
            return True
        if not self._has_warned:
            log = stream_log(self.config.name)
            log.error("paths of over %d bytes are not read, such as %.200s", LONGEST_PATH, name)
        self._has_warned = True
        return False

    def names(self, unreadable: list[OSError]) -> Iterator[str]:
        """Every frame's name. Folders that cannot be listed are added to `unreadable`."""
        return filter(self._is_watched, frames_of(self._files(unreadable), self.root, self.reading))

    def _files(self, unreadable: list[OSError]) -> Iterator[str]:
        linked = [self.root.resolve()]
        for parent, folders, files in os.walk(
            self.root, onerror=unreadable.append, followlinks=True
        ):
            folders[:] = [
                name
                for name in sorted(folders)
                if name != "lost+found"
                and is_frame_name(f"{name}/a.png")
                and _is_new_ground(Path(parent, name), linked)
            ]
            self._linked = list(dict.fromkeys([*linked, *self._linked]))
            prefix = "".join(f"{part}/" for part in Path(parent).relative_to(self.root).parts)
            yield from (prefix + name for name in files)

    def look(self, name: str) -> Sighting | None:
        """None if there is no such file, or it is a link to another of the stream's."""
        paths: list[str | Path] = [f"{self.root}/{name}"]
        if not self.is_one_file(name):
            paths += companions(self.root / name, self.reading)
        states: list[tuple[int, int, int]] = []
        whole = True
        for path in paths:
            try:
                status = os.lstat(path)
                if stat.S_ISLNK(status.st_mode):
                    if path is paths[0] and self._is_alias(Path(path)):
                        return None
                    status = Path(path).stat()
            except OSError:
                # A product that lacks its first file is still there, and is rejected in the end.
                if path is paths[0] and not product_at(path, self.reading):
                    return None
                whole &= is_optional(Path(path))
            else:
                states.append((status.st_size, status.st_mtime_ns, status.st_ctime_ns))
        if not states:
            return None
        size, changed = sum(state[0] for state in states), max(state[2] for state in states)
        modified = states[0][1] / 1e9
        return Sighting(name, hash(tuple(states)), size, changed / 1e9, whole, modified)

    def _is_alias(self, link: Path) -> bool:
        target = Path(os.path.realpath(link))
        for folder in self._linked or [self.root.resolve()]:
            if target.is_relative_to(folder) and self.is_frame(
                target.relative_to(folder).as_posix()
            ):
                return True
        return False

    def load(self, name: str) -> Source:
        return load(self.root / name, self.reading)

    def proves_complete(self, name: str) -> bool:
        return not self.has_companions and name.lower().endswith(SELF_CHECKING)

    def tail(self, name: str) -> bytes:
        """The last bytes, or none if the file is shorter or cannot be read."""
        path = self.root / name
        with suppress(OSError):
            if path.is_file():
                with path.open("rb") as file:
                    file.seek(-TAIL_BYTES, os.SEEK_END)
                    return file.read(TAIL_BYTES)
        return b""

    def ends_in_zeros(self, name: str) -> bool:
        """As a file does that was made at full size and is being filled."""
        return self.tail(name) == bytes(TAIL_BYTES)

    def acquired(self, name: str) -> datetime | None:
        """The time that orders a frame, if this stream goes by time."""
        if not (self.config.by_acquisition or self.config.time_pattern):
            return None
        time = time_from_name(self.root / name, self.reading)
        if time is None and self.config.by_acquisition:
            with suppress(OSError, FrameRejectedError):
                return acquisition_time(locate(self.root / name, self.reading), self.reading)
        return time
