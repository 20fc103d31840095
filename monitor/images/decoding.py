"""From a frame's files to its image, whole or a window at a time."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path

from monitor.images.bands import File
from monitor.images.formats import tagged_time
from monitor.images.image import Grid, Image
from monitor.images.limits import check_file_size
from monitor.images.names import companions, frame_name, time_from_name
from monitor.images.scene import Scene
from monitor.images.settings import DEFAULT_READING, ReadSettings
from monitor.images.source import (
    ABSENT,
    FileState,
    Source,
    StillChangingError,
    frame_state,
    load,
    reporting_os_errors,
)


def decode(source: Source, settings: ReadSettings = DEFAULT_READING) -> Image:
    """The image in `source`, or FrameRejectedError. Touches no file, and suits any thread."""
    with open_source(source, settings) as scene:
        return scene.read()


@contextmanager
def open_source(source: Source, settings: ReadSettings = DEFAULT_READING) -> Iterator[Scene]:
    """Open a frame's bytes to decode windows of it."""
    with ExitStack() as stack:
        files = (source.name, source.data), *source.companions
        yield Scene(files, settings, stack, acquisition_time(source, settings))


def acquisition_time(source: Source, settings: ReadSettings = DEFAULT_READING) -> datetime | None:
    """From the name or else the tags, without decoding pixels."""
    return time_from_name(source.name, settings) or tagged_time(source.data)


def read_image(path: Path | str, settings: ReadSettings = DEFAULT_READING) -> Image:
    with reporting_os_errors(Path(path)):
        source = load(Path(path), settings)
    return decode(source, settings)


@contextmanager
def open_scene(
    path: Path | str, settings: ReadSettings = DEFAULT_READING, grid: Grid | None = None
) -> Iterator[Scene]:
    """Open a frame to read windows of it, warped onto `grid` if one is given.

    TIFF and JPEG 2000 stay on disk, and other formats are decoded once. A read raises
    StillChangingError if any of the frame's files has changed since it was opened.
    """
    frame = Path(path)
    paths = [frame, *companions(frame, settings)]

    def states() -> list[FileState]:
        with reporting_os_errors(frame):
            return frame_state(paths)

    def check_unchanged() -> None:
        if states() != opened:
            raise StillChangingError

    opened = states()
    check_file_size(sum(size for size, *_ in opened))
    acquired = time_from_name(frame, settings) or tagged_time(frame)
    files: list[File] = [(frame_name(frame, settings), frame)]
    for path, state in zip(paths[1:], opened[1:], strict=True):
        files.append((path.name, b"" if state == ABSENT else path))
    with ExitStack() as stack:
        scene = Scene(files, settings, stack, acquired, grid)
        scene.check_unchanged = check_unchanged
        yield scene
