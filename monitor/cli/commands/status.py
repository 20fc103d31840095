"""`status`: how each stream is doing."""

from typing import Annotated

import typer

from monitor.cli.store_options import AsJson, ConfigFile, StateFolder, open_store


def register(app: typer.Typer) -> None:
    app.command()(status)


def status(
    state: StateFolder = None,
    config: ConfigFile = None,
    stream: Annotated[str | None, typer.Option(metavar="NAME", help="Only this stream.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show each stream's condition, latest frame and open alerts."""
    from pydantic_core import to_json

    from monitor.cli.describe import describe_stream
    from monitor.store.streams import find_stream, list_streams
    from monitor.store.summary import stream_fields, summarise

    with open_store(state, config) as store, store.reading() as connection:
        streams = list_streams(connection) if stream is None else [find_stream(connection, stream)]
        summaries = [summarise(connection, each) for each in streams]
    for summary in summaries:
        typer.echo(to_json(stream_fields(summary)) if as_json else describe_stream(summary))
