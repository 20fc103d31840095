"""How the files of one stream are read."""

from pathlib import PurePosixPath
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from monitor.images.limits import MAX_BANDS
from monitor.images.times import compile_time_pattern
from monitor.settings import Settings

CloudKind = Literal["plain", "scl", "qa_pixel", "bqa"]

SCENE = "{scene}"


def _file_pattern(pattern: str) -> str:
    if set(pattern.replace(SCENE, "")) & set("{}*\0"):
        raise ValueError(f"the only placeholder in a file pattern is {SCENE}")
    if PurePosixPath(pattern).name in ("", ".."):
        raise ValueError("a file pattern must end in a file name")
    return pattern


def _time_pattern(pattern: str) -> str:
    compile_time_pattern(pattern)
    return pattern


Band = Annotated[int, Field(ge=1, le=MAX_BANDS)]
FilePattern = Annotated[str, Field(max_length=1024), AfterValidator(_file_pattern)]
TimePattern = Annotated[str, Field(max_length=256), AfterValidator(_time_pattern)]


class ReadSettings(Settings):
    """Bands count from 1. File patterns are relative to the folder of the frame.

    In a pattern, `{scene}` stands for the frame's name without its suffix or, with `band_files`,
    for what it matched in the first of them: `{scene}_B4.TIF`, then `../qa/{scene}_BQA.TIF`.
    """

    bands: tuple[Band, ...] | None = Field(default=None, min_length=1, max_length=MAX_BANDS)
    band_files: tuple[FilePattern, ...] = Field(default=(), max_length=64)
    # Each of these three replaces what the file declares. "none": every value is real.
    nodata: float | Literal["none"] | None = None
    scale: float | None = None  # value = stored × scale + offset
    offset: float | None = None
    cloud_band: Band | None = None
    cloud_mask: FilePattern | None = None
    cloud_kind: CloudKind = "plain"
    time_pattern: TimePattern | None = None  # strftime codes, such as %Y%m%d_%H%M%S

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.scale == 0:
            raise ValueError("scale must not be 0")
        if self.cloud_band and self.cloud_mask:
            raise ValueError("give cloud_band or cloud_mask, not both")
        if self.cloud_kind != "plain" and not (self.cloud_band or self.cloud_mask):
            raise ValueError("cloud_kind needs cloud_band or cloud_mask")
        if self.cloud_band in (self.bands or ()):
            raise ValueError("cloud_band cannot also be one of bands")
        if self.band_files and ("/" in self.band_files[0] or self.band_files[0].count(SCENE) > 1):
            raise ValueError(f"the first of band_files is a plain name with at most one {SCENE}")
        patterns = [*self.band_files, self.cloud_mask]
        if len(set(patterns)) < len(patterns):
            raise ValueError("a file cannot be a companion of itself: two patterns are the same")
        return self


DEFAULT_READING = ReadSettings()
