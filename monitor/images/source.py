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

FileState = tuple[int, int, int, int]
ABSENT: FileState = (0, 0, 0, 0)  # Of an optional companion, which then counts as empty.


class StillChangingError(FrameRejectedError):
    """A file was written to while it was read. A later try may succeed."""

    def __init__(
        self, reason: str = "the file changed while it was read", kind: str = "unreadable"
    ) -> None:
        super().__init__(reason, kind)


@dataclass(frozen=True)
class Source:
    """A frame's file and, in the order of `companions`, the name and bytes of the others."""

    name: str
    data: bytes = field(repr=False)
    digest: str
    companions: tuple[tuple[str, bytes], ...] = field(default=(), repr=False)


def load(path: Path, settings: ReadSettings = DEFAULT_READING) -> Source:
    """Read a frame and its companions. An OSError is left to the caller."""
    paths = [path, *companions(path, settings)]
    before = frame_state(paths)
    check_file_size(sum(size for size, *_ in before))
    contents = [_read(each, state) for each, state in zip(paths, before, strict=True)]
    if frame_state(paths) != before:
        raise StillChangingError
    product = product_at(path, settings)
    if product and product.metadata and product.is_as_named(contents[-1]):
        contents[-1] = b""  # It may be unpacked last, and must not make a second frame then.
    others = tuple(zip((each.name for each in paths[1:]), contents[1:], strict=True))
    return Source(frame_name(path, settings), contents[0], digest_of(*contents), others)


def _read(path: Path, state: FileState) -> bytes:
    if state == ABSENT:
        return b""
    with path.open("rb") as file:
        return file.read(state[0])


def digest_of(*contents: bytes) -> str:
    digest = hashlib.sha256()
    for content in contents:
        digest.update(len(content).to_bytes(8))
        digest.update(content)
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
