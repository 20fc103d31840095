"""How the files of one stream are read."""

import re
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from monitor.images.limits import MAX_BANDS
from monitor.images.spectral import DEFAULT_BANDS, INDICES, Index, common_name
from monitor.images.times import compile_time_pattern
from monitor.polygons import Polygons
from monitor.settings import Settings

CloudKind = Literal["plain", "scl", "qa_pixel", "bqa", "fmask"]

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


def _band_name(name: str) -> str:
    if not re.fullmatch(r"[a-z][\w .-]{0,63}", name := common_name(name)):
        raise ValueError("a band's name starts with a letter, as red, nir and swir1 do")
    return name


def _number_or_name(band: Any) -> int | str:
    if not re.fullmatch(r"-?[0-9]+", text := str(band)):
        return _band_name(text)
    if not 1 <= int(text) <= MAX_BANDS:
        raise ValueError(f"bands count from 1 to {MAX_BANDS}")
    return int(text)


BandNumber = Annotated[int, Field(ge=1, le=MAX_BANDS)]
BandName = Annotated[str, AfterValidator(_band_name)]
BandKey = Annotated[int | str, BeforeValidator(_number_or_name)]
FilePattern = Annotated[str, Field(max_length=1024), AfterValidator(_file_pattern)]
TimePattern = Annotated[str, Field(max_length=256), AfterValidator(_time_pattern)]


class ReadSettings(Settings):
    """Bands count from 1. File patterns are relative to the folder of the frame.

    In a pattern, `{scene}` stands for the frame's name without its suffix or, with `band_files`,
    for what it matched in the first of them: `{scene}_B4.TIF`, then `../qa/{scene}_BQA.TIF`.
    """

    bands: tuple[BandKey, ...] | None = Field(default=None, min_length=1, max_length=MAX_BANDS)
    band_names: tuple[BandName, ...] = Field(default=(), max_length=MAX_BANDS)
    index: Index | None = None
    area: Polygons | None = None
    band_files: tuple[FilePattern, ...] = Field(default=(), max_length=64)
    # Each of these three replaces what the file declares. "none": every value is real.
    nodata: float | Literal["none"] | None = None
    scale: float | None = None  # value = stored × scale + offset
    offset: float | None = None
    cloud_band: BandNumber | None = None
    cloud_mask: FilePattern | None = None
    cloud_kind: CloudKind = "plain"
    time_pattern: TimePattern | None = None  # strftime codes, such as %Y%m%d_%H%M%S

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.scale == 0:
            raise ValueError("scale must not be 0")
        if self.index and self.bands:
            raise ValueError("give index or bands, not both: an index takes the bands it needs")
        if len(set(self.band_names)) < len(self.band_names):
            raise ValueError("two of band_names are the same")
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

    @property
    def wanted(self) -> tuple[int | str, ...] | None:
        """The bands that make the image, if any are asked for."""
        return INDICES[self.index] if self.index else self.bands

    @property
    def product_bands(self) -> list[str]:
        """What is read of a product: always the default bands too, for the snow test."""
        return list(dict.fromkeys(map(str, (*(self.wanted or ()), *DEFAULT_BANDS))))

    @property
    def spells_out_layout(self) -> bool:
        """If so, it holds for every file, and no product is looked for."""
        return bool(self.band_files or self.band_names or self.cloud_band or self.cloud_mask)


DEFAULT_READING = ReadSettings()
