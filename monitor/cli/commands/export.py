"""`export`: stored frames or alerts to standard output, or changes to a file."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from monitor.cli.store_options import ConfigFile, StateFolder, open_store
from monitor.errors import UserError


def register(app: typer.Typer) -> None:
    app.command()(export)


def export(
    what: Annotated[Literal["frames", "alerts", "changes"], typer.Argument(help="What to export.")],
    state: StateFolder = None,
    config: ConfigFile = None,
    file_format: Annotated[Literal["jsonl", "csv"], typer.Option("--format")] = "jsonl",
    after: Annotated[
        int, typer.Option(metavar="ID", min=0, max=2**63 - 1, help="Only rows with a higher id.")
    ] = 0,
    stream: Annotated[str | None, typer.Option(metavar="NAME", help="Only this stream.")] = None,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For changes: a .tif or a .geojson.")
    ] = None,
) -> None:
    """Write the stored frames or alerts in stream order, or the ground that has changed."""
    if (what == "changes") != bool(output):
        raise UserError("`export changes` needs --output FILE, and only it takes one")
    if output and (after or file_format != "jsonl"):
        raise UserError("--after and --format go with frames and alerts")
    from monitor.store.export import export as write
    from monitor.store.streams import find_stream, list_streams

    with open_store(state, config) as store, store.reading() as connection:
        if output:
            from monitor.outputs.changes import export_changes

            export_changes(connection, find_stream(connection, stream), output)
            return
        streams = [find_stream(connection, stream)] if stream else list_streams(connection)
        write(
            connection, sys.stdout.buffer, what, streams, as_csv=file_format == "csv", after=after
        )
        sys.stdout.flush()
