"""From a folder or a YAML file, the environment and options to a checked configuration."""

import difflib
import hashlib
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from monitor.config.addresses import is_address
from monitor.config.models import Config, StreamConfig
from monitor.config.yaml_file import read_yaml
from monitor.errors import UserError
from monitor.images.names import holds_only_videos, is_video
from monitor.polygons import names_a_file

ENVIRONMENT = {
    "database": "SRPM_DATABASE_URL",
    "token": "SRPM_TOKEN",
    "public_url": "SRPM_PUBLIC_URL",
}
PATH_SETTINGS = ("state", "folder", "video", "baseline", "ignore_mask", "ca_file")
SOURCES = ("folder", "video", "camera")
STREAM_ENVIRONMENT = {
    "mqtt": "SRPM_MQTT_URL",
    "webhook": "SRPM_WEBHOOK_URL",
    "stac_token": "SRPM_STAC_TOKEN",
}
MOST_PROBLEMS_SHOWN = 10
_DAEMON_SETTINGS = [*Config.model_fields, "defaults"]


def load_config(source: Path | str, options: Mapping[str, Any] | None = None) -> Config:
    """Options override the environment, which overrides the file. None means not given.

    An option that is a stream's setting applies to every stream.
    """
    given = with_absolute_paths(options or {}, Path.cwd())
    for_streams = {name: given[name] for name in given if name not in Config.model_fields}
    for_daemon = {name: given[name] for name in given if name in Config.model_fields}
    document: dict[str, Any]
    if is_address(source) or os.path.isdir(source) or is_video(Path(source)):  # noqa: PTH112
        document, where = {"streams": [{"folder": source}]}, ""
        base = Path.cwd()
    else:
        document, where = _read_document(Path(source)), f"{source}: "
        base = Path(source).absolute().parent
    document = with_absolute_paths(document, base)
    defaults = document.pop("defaults", {})
    if not isinstance(defaults, dict):
        raise UserError(f"{where}defaults must hold settings, one `name: value` a line")
    if isinstance(document.get("streams"), list):
        state = for_daemon.get("state", document.get("state"))
        state = state if isinstance(state, Path) else Path("srpm-state").absolute()
        for_streams = _from_environment(STREAM_ENVIRONMENT) | for_streams
        document["streams"] = [
            _stream(entry, defaults, for_streams, base, state) for entry in document["streams"]
        ]
    secrets = _from_environment(ENVIRONMENT)
    try:
        return Config.model_validate(document | secrets | for_daemon)
    except ValidationError as error:
        raise UserError(_describe(error, where, in_file=bool(where))) from None


def _from_environment(variables: dict[str, str]) -> dict[str, str]:
    return {name: os.environ[key] for name, key in variables.items() if os.environ.get(key)}


def parse_stream(values: Mapping[str, Any]) -> StreamConfig:
    """A stream's settings as they were stored, perhaps with changes by the user."""
    try:
        return StreamConfig.model_validate(values)
    except ValidationError as error:
        raise UserError(_describe(error, "", in_file=False, inside=("streams", 0))) from None


def with_absolute_paths(values: Mapping[str, Any], base: Path) -> dict[str, Any]:
    """The settings that have a value, with paths taken from `base`."""
    present = {name: value for name, value in values.items() if value is not None}
    for name in PATH_SETTINGS:
        if is_address(present.get(name)):
            if name not in SOURCES:
                raise UserError(f"{name} is a path, not an address")
            present["camera"] = present.pop(name)
        elif isinstance(present.get(name), str | Path):
            present[name] = _absolute(name, str(present[name]), base)
    for name in present.keys() & {"area", "regions"}:
        present[name] = _with_absolute_files(name, present[name], base)
    return present


def _with_absolute_files(name: str, places: Any, base: Path) -> Any:
    if isinstance(places, dict):
        return {key: _with_absolute_files(name, place, base) for key, place in places.items()}
    return _absolute(name, str(places), base) if names_a_file(places) else places


def _absolute(name: str, path: str, base: Path) -> Path:
    try:
        if not path or b"\0" in os.fsencode(path):
            raise ValueError
        return Path(os.path.normpath(base / Path(path).expanduser()))
    except (ValueError, RuntimeError):
        raise UserError(f"{name}: {path!r} is not a path") from None


def _read_document(source: Path) -> dict[str, Any]:
    if not os.path.exists(source):  # noqa: PTH110
        raise UserError(f"there is no folder, video or configuration file {source}")
    document = read_yaml(source)
    if not isinstance(document, dict):
        raise UserError(f"{source} must hold settings, among them a list under `streams:`")
    return document


def _stream(
    entry: Any, defaults: dict[str, Any], options: dict[str, Any], base: Path, state: Path
) -> Any:
    if not isinstance(entry, dict):
        return entry
    values: dict[str, Any] = {}
    for layer in (with_absolute_paths(defaults, base), with_absolute_paths(entry, base), options):
        if layer.keys() & {"baseline", "baseline_frames"}:  # Either one overrides both.
            values.pop("baseline", None)
            values.pop("baseline_frames", None)
        values |= layer
    if len(values.keys() & {*SOURCES, "stac"}) > 1:
        raise UserError("a stream has one of folder, video, camera and stac")
    folder = values.get("folder")
    if isinstance(folder, Path) and (is_video(folder) or holds_only_videos(folder)):
        values["video"] = values.pop("folder")
    if values.keys() & {"video", "camera", "stac"}:
        with suppress(ValidationError):  # It is reported with the rest.
            name = StreamConfig.model_validate(values | {"folder": state}).name
            digest = hashlib.sha256(name.encode()).hexdigest()[:8]
            state = state / "frames" / f"{re.sub('[^A-Za-z0-9]+', '-', name)[:40]}-{digest}"
        values["folder"] = state
    return values


def _describe(
    error: ValidationError, where: str, *, in_file: bool, inside: tuple[str | int, ...] = ()
) -> str:
    problems = error.errors(include_input=False)
    # A misspelt name explains the missing one, and a bad stream the empty list of streams.
    causes = [each for each in problems if each["type"] == "extra_forbidden"] or [
        each for each in problems if each["type"] not in ("too_short", "default_factory_not_called")
    ]
    lines = dict.fromkeys(
        where + _line(each, (*inside, *each["loc"]), in_file)
        for each in (causes or problems)[:MOST_PROBLEMS_SHOWN]
    )
    return "\n".join(lines)


def _line(problem: ErrorDetails, location: tuple[str | int, ...], in_file: bool) -> str:
    stream, in_stream = "", len(location) > 1 and location[0] == "streams"
    if in_stream:
        stream = f"stream {int(location[1]) + 1}: " if in_file else ""
        location = location[2:]
    name = ".".join(map(str, location))
    if problem["type"] == "extra_forbidden":
        return stream + _unknown(name, in_stream)
    message = {
        "missing": "is missing",
        "model_type": "must hold settings, such as `folder: frames`",
        "tuple_type": "must be a list",
    }.get(problem["type"], problem["msg"].removeprefix("Value error, "))
    return f"{stream}{name}: {message}" if name else stream + message


def _unknown(name: str, in_stream: bool) -> str:
    of_streams = list(StreamConfig.model_fields)
    if in_stream and name in _DAEMON_SETTINGS:
        return f"{name} belongs at the top of the file, not in a stream"
    if not in_stream and name in of_streams:
        return f"{name} belongs in a stream under `streams:`, or under `defaults:`"
    spelling = name[:100].lower().replace("-", "_")
    valid = of_streams if in_stream else _DAEMON_SETTINGS + of_streams
    nearest = difflib.get_close_matches(spelling, valid, n=1, cutoff=0)[0]
    # A line such as `token:secret` would arrive here whole.
    return f"unknown setting {name[:100].partition(':')[0]!r}; the nearest valid one is {nearest!r}"
