"""The options by which a command finds what the daemon has stored."""

import getpass
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from monitor.store.database import Store
    from monitor.store.tables import Record

StateFolder = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The daemon's state folder. Default: ./srpm-state."),
]
ConfigFile = Annotated[
    Path | None,
    typer.Option("--config", metavar="FILE", help="Take the database from this configuration."),
]
StreamName = Annotated[
    str | None, typer.Option("--stream", metavar="NAME", help="Needed if there are several.")
]
First = Annotated[
    str | None, typer.Option(metavar="FRAME", help="From this past frame: its path or id.")
]
Last = Annotated[str | None, typer.Option(metavar="FRAME", help="Up to this past frame.")]
Note = Annotated[str, typer.Option(metavar="TEXT", help="Kept with the alert.")]
AsJson = Annotated[bool, typer.Option("--json", help="One JSON object a line.")]


def locate(state: Path | None, config_file: Path | None) -> tuple[Path, str | None]:
    """The state folder and the database's URL, found as `run` finds them."""
    if config_file is None:
        return state or Path("srpm-state"), os.environ.get("SRPM_DATABASE_URL")
    from monitor.config import load_config

    config = load_config(config_file, {"state": state})
    return config.state, config.database_url


def open_store(state: Path | None, config_file: Path | None) -> "Store":
    from monitor.store.database import Store

    return Store.existing(*locate(state, config_file))


@contextmanager
def open_stream(
    state: Path | None, config_file: Path | None, name: str | None
) -> Iterator[tuple["Store", "Record"]]:
    from monitor.store.streams import find_stream

    with open_store(state, config_file) as store:
        with store.reading() as connection:
            stream = find_stream(connection, name)
        yield store, stream


def actor() -> str:
    """Who runs this command, for the audit trail."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "command line"
