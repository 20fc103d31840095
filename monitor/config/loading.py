"""From a folder or a YAML file, the environment and options to a checked configuration."""

import difflib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from monitor.config.models import Config, StreamConfig
from monitor.config.yaml_file import read_yaml
from monitor.errors import UserError

ENVIRONMENT = {
    "database": "SRPM_DATABASE_URL",
    "token": "SRPM_TOKEN",
    "public_url": "SRPM_PUBLIC_URL",
}
PATH_SETTINGS = ("state", "folder", "baseline", "ignore_mask")
MOST_PROBLEMS_SHOWN = 10
_DAEMON_SETTINGS = [*Config.model_fields, "defaults"]


def load_config(source: Path, options: Mapping[str, Any] | None = None) -> Config:
    """Options override the environment, which overrides the file. None means not given.

    An option that is a stream's setting applies to every stream.
    """
    given = with_absolute_paths(options or {}, Path.cwd())
    for_streams = {name: given[name] for name in given if name not in Config.model_fields}
    for_daemon = {name: given[name] for name in given if name in Config.model_fields}
    document: dict[str, Any]
    if os.path.isdir(source):  # noqa: PTH112  (Path.is_dir raises on a name that is too long.)
        document, where = {"streams": [{"folder": source}]}, ""
        base = Path.cwd()
    else:
        document, where = _read_document(source), f"{source}: "
        base = source.absolute().parent
    document = with_absolute_paths(document, base)
    defaults = document.pop("defaults", {})
    if not isinstance(defaults, dict):
        raise UserError(f"{where}defaults must hold settings, one `name: value` a line")
    if isinstance(document.get("streams"), list):
        document["streams"] = [
            _stream(entry, defaults, for_streams, base) for entry in document["streams"]
        ]
    secrets = {name: os.environ[key] for name, key in ENVIRONMENT.items() if os.environ.get(key)}
    try:
        return Config.model_validate(document | secrets | for_daemon)
    except ValidationError as error:
        raise UserError(_describe(error, where, in_file=bool(where))) from None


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
        if isinstance(present.get(name), str | Path):
            present[name] = _absolute(name, str(present[name]), base)
    return present


def _absolute(name: str, path: str, base: Path) -> Path:
    try:
        if not path or b"\0" in os.fsencode(path):
            raise ValueError
        return Path(os.path.normpath(base / Path(path).expanduser()))
    except (ValueError, RuntimeError):
        raise UserError(f"{name}: {path!r} is not a path") from None


def _read_document(source: Path) -> dict[str, Any]:
    if not os.path.exists(source):  # noqa: PTH110
        raise UserError(f"there is no folder or configuration file {source}")
    document = read_yaml(source)
    if not isinstance(document, dict):
        raise UserError(f"{source} must hold settings, among them a list under `streams:`")
    return document


def _stream(entry: Any, defaults: dict[str, Any], options: dict[str, Any], base: Path) -> Any:
    if not isinstance(entry, dict):
        return entry
    values: dict[str, Any] = {}
    for layer in (with_absolute_paths(defaults, base), with_absolute_paths(entry, base), options):
        if layer.keys() & {"baseline", "baseline_frames"}:  # Either one overrides both.
            values.pop("baseline", None)
            values.pop("baseline_frames", None)
        values |= layer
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
