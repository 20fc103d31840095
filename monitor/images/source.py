"""The bytes of a frame, read once, so that what is hashed is what is decoded."""

import errno
import hashlib
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from monitor.errors import FrameRejectedError
from monitor.images.limits import check_file_size
from monitor.images.names import companions, frame_name, is_optional, product_at
from monitor.images.settings import DEFAULT_READING, ReadSettings

MOST_HELD = 128 << 20  # In bytes. A larger frame is read from its files, a window at a time.
FileState = tuple[int, int, int, int]
ABSENT: FileState = (0, 0, 0, 0)  # Of an optional companion, which then counts as empty.


class StillChangingError(FrameRejectedError):
    """A file was written to while it was read. A later try may succeed."""

    def __init__(
        self, reason: str = "the file changed while it was read", kind: str = "unreadable"
    ) -> None:
        super().__init__(reason, kind)


@dataclass(frozen=True)
class OnDisk:
    """In place of the bytes of a file that is too large to hold. It must stay as it was hashed."""

    path: Path
    state: FileState

    def __len__(self) -> int:
        return self.state[0]

    def __bytes__(self) -> bytes:
        with reporting_os_errors(self.path):
            content = self.path.read_bytes()
        self.check_unchanged()
        return content

    def check_unchanged(self) -> None:
        with reporting_os_errors(self.path):
            if file_state(self.path) != self.state:
                raise StillChangingError


Content = bytes | OnDisk


@dataclass(frozen=True)
class Source:
    """A frame's file and, in the order of `companions`, the name and bytes of the others."""

    name: str
    data: Content = field(repr=False)
    digest: str
    companions: tuple[tuple[str, Content], ...] = field(default=(), repr=False)

    @property
    def contents(self) -> list[Content]:
        return [self.data, *(data for _, data in self.companions)]

    @property
    def size(self) -> int:
        return sum(map(len, self.contents))


def locate(path: Path, settings: ReadSettings = DEFAULT_READING) -> Source:
    """A frame that is not read, and so has no digest. An OSError is left to the caller."""
    paths = [path, *companions(path, settings)]
    states = frame_state(paths)
    check_file_size(sum(size for size, *_ in states))
    first, *others = (
        b"" if state == ABSENT else OnDisk(each, state)
        for each, state in zip(paths, states, strict=True)
    )
    named = zip((each.name for each in paths[1:]), others, strict=True)
    return Source(frame_name(path, settings), first, "", tuple(named))


def load(path: Path, settings: ReadSettings = DEFAULT_READING) -> Source:
    """Read a frame and its companions. An OSError is left to the caller."""
    found = locate(path, settings)
    files = [each for each in found.contents if isinstance(each, OnDisk)]
    contents = found.contents if found.size > MOST_HELD else [*map(_read, found.contents)]
    product = product_at(path, settings)
    if product and product.metadata and product.is_as_named(_read(contents[-1])):
        contents[-1] = b""  # It may be unpacked last, and must not make a second frame then.
    digest = digest_of(*contents)
    if [file_state(each.path) for each in files] != [each.state for each in files]:
        raise StillChangingError
    others = zip((name for name, _ in found.companions), contents[1:], strict=True)
    return Source(found.name, contents[0], digest, tuple(others))


def _read(content: Content) -> bytes:
    if isinstance(content, bytes):
        return content
    with content.path.open("rb") as file:
        return file.read(len(content))


def digest_of(*contents: Content) -> str:
    digest = hashlib.sha256()
    for content in contents:
        digest.update(len(content).to_bytes(8))
        if isinstance(content, bytes):
            digest.update(content)
        else:
            with content.path.open("rb") as file:
                hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()[:32]


def frame_state(paths: list[Path]) -> list[FileState]:
    return [ABSENT if is_optional(p) and not p.exists() else file_state(p) for p in paths]


def file_state(path: Path) -> FileState:
    """Size first, then what else changes when a file is written or replaced."""
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):  # Opening a pipe would wait for ever.
        raise OSError(errno.EINVAL, "Not a regular file", str(path))
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def unreadable(error: OSError, frame: Path) -> FrameRejectedError:
    """The rejection for an OSError, naming the file if it is a companion."""
    companion = f": {error.filename}" if error.filename not in (None, str(frame)) else ""
    return FrameRejectedError(f"{error.strerror or error}{companion}")


@contextmanager
def reporting_os_errors(frame: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise unreadable(error, frame) from error
