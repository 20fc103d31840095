"""What a name says about a file: whether it is a frame, its companions, its order and its time."""

import os
import re
import stat
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import lru_cache
from pathlib import Path, PurePath

from monitor.errors import FrameRejectedError, UserError
from monitor.images.products import (
    PRODUCT_SUFFIXES,
    SAFE_FOLDERS,
    SAFE_METADATA,
    Product,
    is_in_safe_folder,
    product_of,
)
from monitor.images.settings import DEFAULT_READING, SCENE, ReadSettings
from monitor.images.times import find_time

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".webp"),
    *(".pbm", ".pgm", ".ppm", ".pnm", ".jp2", ".j2k", ".j2c", ".npy", ".nii", ".nii.gz"),
)
VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".ts", ".mts", ".mpg", ".mpeg", ".flv"),
    *(".wmv", ".mxf", ".h264", ".264", ".h265", ".265", ".hevc", ".mjpeg", ".mjpg"),
)

# Both match a lower-case path that starts with a slash.
_HIDDEN = re.compile(r"/(?:\.(?!\.?/)|~|(?:@eadir|@recycle|#recycle|\$recycle\.bin|__macosx)/)")
_TEMPORARY = re.compile(r"\.(?:tmp|part|partial)(?:/|\.[a-z0-9]+$)")
_DIGITS = re.compile("[0-9]+")


def is_frame_name(relative_path: str | PurePath, settings: ReadSettings = DEFAULT_READING) -> bool:
    """Whether a file of this name, relative to the stream's folder, can be a frame."""
    path = "/" + os.fspath(relative_path).replace(os.sep, "/")
    lower = path.lower()
    if not lower.endswith(IMAGE_SUFFIXES) or _HIDDEN.search(lower) or _TEMPORARY.search(lower):
        return False
    if not settings.band_files and not settings.cloud_mask:
        return True
    leader, others = _expressions(settings.band_files, settings.cloud_mask)
    if leader and not leader.search(path):
        return False
    return not any(other.search(path) for other in others)


def frames_of(names: Iterable[str], folder: Path, settings: ReadSettings) -> Iterator[str]:
    """The frames that these files in `folder` make. A product is one, from its first file on."""
    top, products = _absolute(folder).rstrip("/") + "/", set()
    for name in names:
        if not is_frame_name(name, settings):
            continue
        if settings.spells_out_layout:
            yield name
        elif product := product_of(top + name):
            if product.frame.startswith(top) and product.frame not in products:
                products.add(product.frame)
                yield product.frame.removeprefix(top)
        elif not is_in_safe_folder(top + name):
            yield name


def product_at(path: str | PurePath, settings: ReadSettings) -> Product | None:
    """The product whose frame this file is."""
    if not os.fspath(path).lower().endswith(PRODUCT_SUFFIXES) or settings.spells_out_layout:
        return None
    product = product_of(whole := _absolute(path))
    return product if product and product.frame == whole else None


def is_optional(companion: PurePath) -> bool:
    return companion.name == SAFE_METADATA


def companions(path: Path, settings: ReadSettings = DEFAULT_READING) -> list[Path]:
    """The files that complete a frame: its other bands in order, its cloud mask, its metadata."""
    if product := product_at(path, settings):
        bands = [product.bands.get(name) for name in settings.product_bands]
        files = dict.fromkeys([*bands, product.mask, product.metadata])
        return [Path(file) for file in files if file and file != product.frame]
    patterns = _companion_patterns(settings.band_files, settings.cloud_mask)
    if not patterns:
        return []
    scene = _scene(path.name, settings)
    return [path.parent / pattern.replace(SCENE, scene) for pattern in patterns]


def natural_key(name: str | PurePath) -> tuple[str, str]:
    """Sort key that puts frame_9 before frame_10. Different names never tie."""
    text = os.fspath(name)
    return _DIGITS.sub(_length_first, text), text


def list_frames(folder: Path, settings: ReadSettings = DEFAULT_READING) -> list[Path]:
    """Every frame in and below `folder`, in natural order."""

    def fail(error: OSError) -> None:
        raise UserError(f"cannot list {error.filename}: {error.strerror}") from error

    names: list[str] = []
    for parent, folders, files in os.walk(folder, onerror=fail):
        folders[:] = [n for n in folders if n != "lost+found" and is_frame_name(f"{n}/any.png")]
        prefix = "".join(f"{part}/" for part in Path(parent).relative_to(folder).parts)
        names += (prefix + name for name in files)
    frames = sorted(frames_of(names, folder, settings), key=natural_key)
    return [Path(folder, name) for name in frames]


def frame_name(path: str | PurePath, settings: ReadSettings) -> str:
    """The file's name, with as many of its folders as its time or its product may stand in."""
    folders = (settings.time_pattern or "").count("/")
    if (product := product_at(path, settings)) and product.metadata:
        path, folders = product.frame, max(folders, SAFE_FOLDERS)
    if settings.band_files and SCENE not in settings.band_files[0]:
        folders = max(folders, 1)  # Bands called B04.tif have a folder for each scene.
    return "/".join(PurePath(path).parts[-1 - folders :]) if folders else os.path.basename(path)  # noqa: PTH119


def time_from_name(
    name: str | PurePath, settings: ReadSettings = DEFAULT_READING
) -> datetime | None:
    """Acquisition time in UTC, by the configured pattern or else by the usual forms."""
    if not settings.time_pattern and product_at(name, settings):
        return find_time(PurePath(name).name)  # Its folder may have been given another name.
    return find_time(frame_name(name, settings), settings.time_pattern)


def _absolute(path: str | PurePath) -> str:
    """With its links as they are: a product is known by the names that it is given."""
    return os.path.abspath(path).replace(os.sep, "/")  # noqa: PTH100


def _length_first(run: re.Match[str]) -> str:
    digits = run[0].lstrip("0")
    return f"0{len(digits):09}{digits}"


def _scene(name: str, settings: ReadSettings) -> str:
    if not settings.band_files:
        return PurePath(name.removesuffix(".gz")).stem
    match = _expression(settings.band_files[0]).search(f"/{name}")
    if not match:
        raise FrameRejectedError(f"the name does not fit {settings.band_files[0]} in band_files")
    return match[1] if match.lastindex else ""


def _companion_patterns(band_files: tuple[str, ...], cloud_mask: str | None) -> tuple[str, ...]:
    return (*band_files[1:], cloud_mask) if cloud_mask else band_files[1:]


@lru_cache(maxsize=256)
def _expression(pattern: str) -> re.Pattern[str]:
    """Match the end of a path that `pattern` could give."""
    parts = [part for part in PurePath(pattern).parts if part not in ("..", "/")]
    pieces = map(re.escape, "/".join(parts).split(SCENE))
    expression = "\0".join(pieces).replace("\0", "([^/]+)", 1).replace("\0", r"(?:\1)")
    return re.compile(rf"/{expression}\Z")


@lru_cache(maxsize=256)
def _expressions(
    band_files: tuple[str, ...], cloud_mask: str | None
) -> tuple[re.Pattern[str] | None, list[re.Pattern[str]]]:
    """What a frame's path must match, and what it must not."""
    others = [_expression(pattern) for pattern in _companion_patterns(band_files, cloud_mask)]
    # A pattern such as ../{scene}.tif fits the frames' own names too, and must not hide them.
    if not band_files:
        elsewhere = cloud_mask and re.fullmatch(r"(\.\./)+\{scene\}\.\w+", cloud_mask)
        return None, [] if elsewhere else others
    example = "/" + band_files[0].replace(SCENE, "scene")
    return _expression(band_files[0]), [other for other in others if not other.search(example)]


def list_videos(source: Path) -> dict[str, Path]:
    """The video file, or those in and below the folder in natural order, by their names in it."""
    if not stat.S_ISDIR(source.stat().st_mode):
        return {source.name: source}
    names = (path.relative_to(source).as_posix() for path in source.rglob("*") if is_video(path))
    return {
        name: source / name
        for name in sorted(names, key=natural_key)
        if is_frame_name(f"{name}/a.png")
    }


def is_video(path: Path) -> bool:
    return path.name.lower().endswith(VIDEO_SUFFIXES) and not os.path.isdir(path)  # noqa: PTH112


def holds_only_videos(folder: Path) -> bool:
    found = False
    for parent, _, files in os.walk(folder):
        if any(is_frame_name(Path(parent, name).relative_to(folder)) for name in files):
            return False
        found = found or any(name.lower().endswith(VIDEO_SUFFIXES) for name in files)
    return found
