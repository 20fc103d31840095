"""`replay`: compute an alert or past frames again, without touching the history."""

import json
import os
from pathlib import Path
from typing import Annotated, Any

import typer

from monitor.cli.store_options import ConfigFile, First, Last, StateFolder, StreamName, open_store
from monitor.errors import UserError


def register(app: typer.Typer) -> None:
    app.command()(replay)


def replay(
    alert_id: Annotated[
        int | None, typer.Argument(metavar="[ALERT]", help="Its id. Without one, past frames.")
    ] = None,
    first: First = None,
    last: Last = None,
    changes: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="NAME=VALUE", help="Try another value of a stream's setting."
        ),
    ] = None,
    version: Annotated[
        str | None, typer.Option("--baseline", metavar="VERSION", help="Another version or name.")
    ] = None,
    stream_name: StreamName = None,
    state: StateFolder = None,
    config: ConfigFile = None,
) -> None:
    """Recompute an alert from its evidence, or score past frames with other settings.

    Writes one JSON object a line, with the stored numbers beside the new ones.
    """
    from monitor.cli.progress import progress_bar
    from monitor.config.models import usable_cores
    from monitor.daemon.replay import Replay
    from monitor.logs import configure_logs
    from monitor.store import alerts, frames, streams, tables

    if alert_id is not None and (first or last):
        raise UserError("give an alert, or --first and --last, not both")
    configure_logs()
    settings, threads = _parse_changes(changes or []), usable_cores()
    with open_store(state, config) as store, store.reading() as connection:
        alert = None if alert_id is None else alerts.get_alert(connection, alert_id)
        stream = (
            streams.get_stream(connection, alert.stream_id)
            if alert
            else streams.find_stream(connection, stream_name)
        )
        then = alert or stream
        again = Replay(
            store, stream, then.settings_id, version or then.baseline_version, settings, threads
        )
        query = frames.frame_range(connection, stream.id, first, last)
        with progress_bar("Learning") as progress:
            baseline = again.load(progress)
        if alert:
            typer.echo(json.dumps(again.alert(baseline, alert)))
            return
        past = query.where(tables.frames.c.status != "baseline").execution_options(yield_per=100)
        for row in again.frames(baseline, connection.execute(past)):
            typer.echo(json.dumps(row))


def _parse_changes(changes: list[str]) -> dict[str, Any]:
    from monitor.config.loading import with_absolute_paths
    from monitor.config.yaml_file import parse_yaml

    values = {}
    for change in changes:
        name, equals, value = change.partition("=")
        if not equals:
            raise UserError(f"--set takes NAME=VALUE, not {change}")
        values[name.strip().replace("-", "_")] = parse_yaml(os.fsencode(value), f"--set {name}")
    return values | with_absolute_paths(values, Path.cwd())
