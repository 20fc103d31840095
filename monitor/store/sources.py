"""The bytes of past frames: from a stored copy, or else from the folder if they are unchanged."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from monitor.charts.packing import pack, unpack
from monitor.errors import FrameRejectedError
from monitor.images import ReadSettings, Source, companions, load
from monitor.store import pictures
from monitor.store.blobs import copy_shelf
from monitor.store.columns import disk_path
from monitor.store.database import Store
from monitor.store.frames import recorded_files

# Larger baseline frames are not copied, and must stay in their folder until they are learned.
LARGEST_COPY = 64 << 20


def source_to_bytes(source: Source) -> bytes:
    header = [source.name, source.digest, [name for name, _ in source.companions]]
    return pack(header, [*map(bytes, source.contents)])


def source_from_bytes(packed: bytes) -> Source:
    (name, digest, names), (data, *others) = unpack(packed)
    return Source(name, data, digest, tuple(zip(names, others, strict=True)))


@dataclass(frozen=True)
class PastFrames:
    store: Store
    stream_id: int
    folder: Path
    reading: ReadSettings

    def source(self, path: str, digest: str | None) -> Source | None:
        """With no digest, whatever the path holds now."""
        with suppress(OSError, FrameRejectedError):
            source = load(self.folder / disk_path(path), self.reading)
            if digest in (None, source.digest):
                return source
        if digest is None:
            return None
        with self.store.reading() as connection:
            copy = copy_shelf(self.stream_id).get(connection, digest)
            if not copy and (file := recorded_files(connection, self.stream_id, [path]).get(path)):
                copy = pictures.get_item(connection, self.stream_id, file.number, pictures.SOURCE)
        kept = source_from_bytes(copy) if copy else None
        kept = kept if kept and kept.digest == digest else None
        needed = len(companions(self.folder / disk_path(path), self.reading))
        return kept if kept and len(kept.companions) == needed else None

    def keep_copies(self, frames: Iterable[tuple[str, str | None]]) -> None:
        """Of these paths and digests, so that deleting a file cannot break off the learning."""
        shelf = copy_shelf(self.stream_id)
        with self.store.reading() as connection:
            kept = shelf.names(connection)
        for path, digest in frames:
            source = None if digest in kept else self.source(path, digest)
            if source and source.size <= LARGEST_COPY:
                with self.store.writing() as connection:
                    shelf.put(connection, source.digest, source_to_bytes(source))
