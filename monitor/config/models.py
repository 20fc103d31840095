"""Every setting of the daemon and of a stream."""

import ipaddress
import os
import re
from collections import Counter
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar
from urllib.parse import unquote, urlsplit

from pydantic import AfterValidator, Field, SecretStr, field_validator, model_validator

from monitor.charts import ChartSettings
from monitor.config.addresses import ORIGIN, Address, Broker, Camera, Host, WebAddress
from monitor.images import ReadSettings
from monitor.logs import printable
from monitor.settings import GROUND_PRESETS, STREAMS_OWN, AnalysisSettings, Region, Settings

MOST_STREAMS = 1000
MOST_BASELINE_FRAMES = 30_000
CAMERA_FRAMES, SCENE_FRAMES = 200, 30  # In a baseline, by default.
SHORTEST_TOKEN = 16
MOST_MEGABYTES = 10**9
_OF_STAC = ("collections", "history_start", "stac_hosts")
_OF_FILES = ("band_files", "band_names", "cloud_band", "cloud_mask", "nodata", "time_pattern")

Group = TypeVar("Group", bound=Settings)


def check_name(name: str) -> str:
    if not 0 < len(name) <= 200 or printable(name) != name or name != name.strip():
        raise ValueError("a name is one line of 1 to 200 characters, with no space at either end")
    return name


def _check_origin(url: str) -> str:
    if not re.fullmatch(rf"{ORIGIN}/?", url.lower(), re.ASCII):
        raise ValueError("must look like https://name or http://name:9477, with no path")
    return url.lower().removesuffix("/")


def _name_of_folder(values: dict[str, Any]) -> str:
    source = values.get("video") or values.get("folder", Path())
    address = values.get("camera") or values.get("stac")
    return printable(address.parts.hostname if address else source.name)[:200].strip() or "stream"


def _megabytes_kept(values: dict[str, Any]) -> int:
    """A catalogue's scenes are few and large, and baselines are learned again from them."""
    return MOST_MEGABYTES if values.get("stac") else 1000


Name = Annotated[str, AfterValidator(check_name)]
Seconds = Annotated[float, Field(ge=0, le=10**9)]


class StreamConfig(AnalysisSettings, ReadSettings, ChartSettings):
    """One stream. None stands for the preset's default."""

    video: Path | None = None
    camera: Camera | None = None
    stac: WebAddress | None = None
    folder: Path  # For any of those three, where the daemon keeps its frames.
    name: Name = Field(default_factory=_name_of_folder)
    baseline: Path | None = None
    baseline_frames: int | None = Field(default=None, ge=1, le=MOST_BASELINE_FRAMES)
    adapt_every: int | None = Field(default=None, ge=1, le=10**12)
    complete_baseline: bool = True
    order: Literal["arrival", "acquisition"] | None = None

    collections: tuple[Name, ...] = Field(default=(), max_length=16)
    history_start: date | None = None
    stac_hosts: tuple[Host, ...] = Field(default=(), max_length=64)
    stac_token: SecretStr | None = Field(default=None, exclude=True)  # Never stored or shown.
    poll_seconds: Seconds = Field(default=3600.0, gt=0)

    frames_per_second: float | None = Field(default=None, gt=0, le=10**6)
    events: bool = True
    scan_seconds: Seconds = Field(default=2.0, gt=0)
    settle_seconds: Seconds = 1.0
    incomplete_seconds: Seconds = 10.0
    scene_wait_seconds: Seconds = 6 * 3600.0
    timeout_seconds: Seconds | None = Field(default=None, gt=0)
    silent_seconds: Seconds | None = None  # 0 turns the alert off.

    mqtt: Broker | None = None
    webhook: WebAddress | None = None
    ca_file: Path | None = None

    keep_frames: int = Field(default=2_000_000, ge=1000, le=10**15)
    keep_evidence_megabytes: int = Field(default=1000, ge=0, le=MOST_MEGABYTES)
    keep_video_megabytes: int = Field(default_factory=_megabytes_kept, ge=1, le=MOST_MEGABYTES)

    @field_validator("regions")
    @classmethod
    def _regions_are_labels(cls, regions: dict[str, Region]) -> dict[str, Region]:
        return {check_name(name): place for name, place in regions.items()}

    @field_validator("history_start", mode="before")
    @classmethod
    def _is_a_day(cls, day: Any) -> Any:
        if isinstance(day, int | float):  # It would be taken for Unix seconds.
            raise ValueError("must be a date, such as 2023-01-01")
        return day

    @model_validator(mode="after")
    def _suits_the_source(self) -> Self:
        if self.baseline and self.baseline_frames:
            raise ValueError("give baseline or baseline_frames, not both")
        if self.frames_per_second and not (self.video or self.camera):
            raise ValueError("frames_per_second goes with a video or a camera")
        if self.mqtt and set(unquote(self.mqtt.parts.path)) & set("+#\0"):
            raise ValueError("mqtt: the path is the start of a topic, and cannot hold + or #")
        return self

    @model_validator(mode="after")
    def _suits_the_preset(self) -> Self:
        if problem := self.conflict():
            raise ValueError(problem)
        if self.min_frames > 1 and self.preset != "camera":
            raise ValueError(f"min_frames goes with the camera preset, not {self.preset}")
        return self

    @model_validator(mode="after")
    def _suits_the_catalogue(self) -> Self:
        if not self.stac:
            if name := next((name for name in _OF_STAC if getattr(self, name)), None):
                raise ValueError(f"{name} goes with stac")
            return self
        for name in ("area", "collections", "history_start"):
            if not getattr(self, name):
                raise ValueError(f"stac needs {name}")
        for name in _OF_FILES:
            if getattr(self, name) not in (None, ()):
                raise ValueError(f"{name} does not go with stac, whose items describe their files")
        if any(isinstance(band, int) for band in self.bands or ()):
            raise ValueError("with stac, bands go by name, such as [red, nir]")
        return self

    @property
    def source(self) -> Address | Path:
        """Where its frames come from."""
        return self.stac or self.camera or self.video or self.folder

    @property
    def is_grabbed(self) -> bool:
        """Whether the daemon writes the folder's files itself."""
        return bool(self.video or self.camera or self.stac)

    @property
    def receivers(self) -> list[str]:
        return [name for name in ("mqtt", "webhook") if getattr(self, name)]

    @property
    def from_orbit(self) -> bool:
        return self.preset in GROUND_PRESETS

    @property
    def by_acquisition(self) -> bool:
        return self.order == "acquisition" if self.order else self.from_orbit

    @property
    def baseline_length(self) -> int:
        usual = {"camera": CAMERA_FRAMES, "published": 1}.get(self.preset, SCENE_FRAMES)
        return self.baseline_frames or usual

    @property
    def frame_timeout(self) -> float:
        return self.timeout_seconds or (3600.0 if self.from_orbit else 300.0)

    def group(self, kind: type[Group]) -> Group:
        """The settings that one stage takes, such as `ReadSettings`."""
        return kind(**{name: getattr(self, name) for name in kind.model_fields})

    def stored(self, *kinds: type[Settings]) -> dict[str, Any]:
        """As JSON values: all settings, or those of the given groups."""
        names = {name for kind in kinds for name in kind.model_fields} or None
        paths = {name: str(value) for name, value in self if isinstance(value, Path)}
        values = self.model_dump(mode="json", exclude=set(paths)) | paths
        return {name: value for name, value in values.items() if not names or name in names}

    def learned_with(self) -> dict[str, dict[str, Any]]:
        """The settings that a baseline depends on."""
        reading, analysis = self.stored(ReadSettings), self.stored(AnalysisSettings)
        del reading["time_pattern"]
        analysis = {name: value for name, value in analysis.items() if name not in STREAMS_OWN}
        return {"reading": reading, "analysis": analysis}


class Config(Settings):
    """One daemon."""

    streams: tuple[StreamConfig, ...] = Field(min_length=1, max_length=MOST_STREAMS)
    state: Path = Path("srpm-state")
    database: SecretStr | None = None
    host: str = Field(default="127.0.0.1", pattern=r"^[A-Za-z0-9.:_%-]{1,253}$")
    port: int = Field(default=9477, ge=0, le=65535)
    token: SecretStr | None = None
    # Where people open the pages, if by a proxy or a name of its own. Alerts link there.
    public_url: Annotated[str, AfterValidator(_check_origin)] | None = None
    threads: int | None = Field(default=None, ge=1, le=1024)
    scheduler: str | None = None
    standby: bool | None = None
    max_streams: int | None = Field(default=None, ge=1)
    log_format: Literal["text", "json"] = "text"

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        name, count = Counter(stream.name for stream in self.streams).most_common(1)[0]
        if count > 1:
            raise ValueError(f"{count} streams are called {name!r}; give each its own name")
        token = self.token.get_secret_value() if self.token else ""
        if token and not (len(token) >= SHORTEST_TOKEN and all("!" <= c <= "~" for c in token)):
            raise ValueError(f"token needs at least {SHORTEST_TOKEN} ASCII characters, no spaces")
        if not token and not is_loopback(self.host):
            raise ValueError(f"listening on {self.host} needs a token: set SRPM_TOKEN or token")
        if not token and self.public_url and not is_loopback(urlsplit(self.public_url).hostname):
            raise ValueError(f"pages at {self.public_url} need a token: set SRPM_TOKEN or token")
        return self

    @property
    def database_url(self) -> str | None:
        return self.database.get_secret_value() if self.database else None

    @property
    def waits_as_standby(self) -> bool:
        return bool(self.database) if self.standby is None else self.standby

    @property
    def thread_count(self) -> int:
        return self.threads or usable_cores()


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def is_loopback(host: str | None) -> bool:
    try:
        return ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return host == "localhost"
