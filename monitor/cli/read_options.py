"""The flags that say how files are read, for every command that reads them.

@with_read_options
def command(path: Path, *, reading: "ReadSettings") -> None: ...
"""

import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from monitor.images import ReadSettings

# Each field of ReadSettings, with its flag's placeholder and help.
_FLAGS = {
    "bands": ("N,N,...", "Read only these bands, counted from 1."),
    "band_files": (
        "PATTERN,...",
        "A scene is one file per band, such as '{scene}_B04.jp2,{scene}_B08.jp2'.",
    ),
    "nodata": ("VALUE", "The stored value that means missing, or 'none'. Default: the file's."),
    "scale": ("NUMBER", "Multiply stored values by this. Default: the file's."),
    "offset": ("NUMBER", "Add this after scaling. Default: the file's."),
    "cloud_band": ("N", "The band that holds the cloud mask."),
    "cloud_mask": (
        "PATTERN",
        "The cloud mask's file, from the frame's folder, such as '../masks/{scene}.png'.",
    ),
    "cloud_kind": ("KIND", "plain (0 is clear; the default), scl, qa_pixel or bqa."),
    "time_pattern": ("PATTERN", "The acquisition time in names, such as '%Y%m%d_%H%M%S'."),
}
_LISTS = ("bands", "band_files")


def with_read_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the flags in place of its `reading` parameter, which gets their settings.

    `reading.model_fields_set` names the flags that were given.
    """

    @functools.wraps(command)
    def with_flags(**arguments: Any) -> None:
        flags = {name: arguments.pop(name) for name in _FLAGS}
        command(**arguments, reading=_read_settings(flags))

    own = [
        each for each in inspect.signature(command).parameters.values() if each.name != "reading"
    ]
    parameters = own + [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[str | None, typer.Option(metavar=placeholder, help=text)],
        )
        for name, (placeholder, text) in _FLAGS.items()
    ]
    with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_flags


def _read_settings(flags: dict[str, str | None]) -> "ReadSettings":
    from monitor.cli.flags import settings_from_flags
    from monitor.images import ReadSettings

    given = {
        name: [item.strip() for item in text.split(",")] if name in _LISTS else text
        for name, text in flags.items()
        if text is not None
    }
    return settings_from_flags(ReadSettings, **given)
