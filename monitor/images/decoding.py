"""From a frame's files to its image, whole or a window at a time."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from datetime import datetime
from pathlib import Path

from monitor.images.formats import tagged_time
from monitor.images.image import Grid, Image
from monitor.images.names import time_from_name
from monitor.images.scene import Scene
from monitor.images.settings import DEFAULT_READING, ReadSettings
from monitor.images.source import (
    Content,
    OnDisk,
    Source,
    load,
    locate,
    reporting_os_errors,
)


def decode(source: Source, settings: ReadSettings = DEFAULT_READING) -> Image:
    """The image in `source`, or FrameRejectedError. Suits any thread."""
    with open_source(source, settings) as scene:
        return scene.read()


@contextmanager
def open_source(
    source: Source, settings: ReadSettings = DEFAULT_READING, grid: Grid | None = None
) -> Iterator[Scene]:
    """Open a frame to read windows of it, warped onto `grid` if one is given.

    TIFF and JPEG 2000 are decoded as they are read, and other formats at once. A read raises
    StillChangingError if a file that was left on disk has changed.
    """
    on_disk = [each for each in source.contents if isinstance(each, OnDisk)]

    def check_unchanged() -> None:
        for each in on_disk:
            each.check_unchanged()

    check_unchanged()
    named = (source.name, source.data), *source.companions
    with ExitStack() as stack:
        files = [(name, _place(content)) for name, content in named]
        scene = Scene(files, settings, stack, acquisition_time(source, settings), grid)
        scene.check_unchanged = check_unchanged
        yield scene


def acquisition_time(source: Source, settings: ReadSettings = DEFAULT_READING) -> datetime | None:
    """From the name or else the tags, without decoding pixels."""
    return time_from_name(source.name, settings) or tagged_time(_place(source.data))


def read_image(path: Path | str, settings: ReadSettings = DEFAULT_READING) -> Image:
    with reporting_os_errors(Path(path)):
        source = load(Path(path), settings)
    return decode(source, settings)


def open_scene(
    path: Path | str, settings: ReadSettings = DEFAULT_READING, grid: Grid | None = None
) -> AbstractContextManager[Scene]:
    """`open_source` for a frame that stays on disk."""
    with reporting_os_errors(Path(path)):
        return open_source(locate(Path(path), settings), settings, grid)


def _place(content: Content) -> bytes | Path:
    return content if isinstance(content, bytes) else content.path
