"""`ack`: acknowledge alerts."""

from typing import Annotated

import typer

from monitor.cli.store_options import ConfigFile, Note, StateFolder, StreamName, actor, open_store


def register(app: typer.Typer) -> None:
    app.command()(ack)


def ack(
    alert_id: Annotated[
        int | None,
        typer.Argument(metavar="[ALERT]", help="Its id. Default: the stream's open alerts."),
    ] = None,
    note: Note = "",
    stream: StreamName = None,
    state: StateFolder = None,
    config: ConfigFile = None,
) -> None:
    """Say that an alert has been seen. It stays open until its cause is gone."""
    from monitor.store.actions import acknowledge
    from monitor.store.alerts import chosen_alerts

    with open_store(state, config) as store:
        with store.reading() as connection:
            alerts = chosen_alerts(connection, alert_id, stream)
        for alert in alerts:
            acknowledge(store, alert.id, actor(), note)
            typer.echo(f"Acknowledged alert {alert.id}.")
