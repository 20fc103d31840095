"""`export`: stored frames or alerts, to standard output."""

import sys
from typing import Annotated, Literal

import typer

from monitor.cli.store_options import ConfigFile, State, open_store


def register(app: typer.Typer) -> None:
    app.command()(export)


def export(
    what: Annotated[Literal["frames", "alerts"], typer.Argument(help="What to export.")],
    state: State = None,
    config: ConfigFile = None,
    file_format: Annotated[Literal["jsonl", "csv"], typer.Option("--format")] = "jsonl",
    after: Annotated[
        int, typer.Option(metavar="ID", min=0, max=2**63 - 1, help="Only rows with a higher id.")
    ] = 0,
    stream: Annotated[str | None, typer.Option(metavar="NAME", help="Only this stream.")] = None,
) -> None:
    """Write the stored frames or alerts, in stream order."""
    from monitor.store.export import export as write
    from monitor.store.streams import find_stream, list_streams

    with open_store(state, config) as store, store.reading() as connection:
        streams = [find_stream(connection, stream)] if stream else list_streams(connection)
        write(
            connection, sys.stdout.buffer, what, streams, as_csv=file_format == "csv", after=after
        )
        sys.stdout.flush()
