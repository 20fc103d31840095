"""`backup`: everything that is stored, to one file and back."""

from pathlib import Path
from typing import Annotated

import typer

from monitor.cli.store_options import ConfigFile, StateFolder, locate, open_store


def register(app: typer.Typer) -> None:
    app.command()(backup)


def backup(
    file: Annotated[Path, typer.Argument(help="The backup.")],
    restore: Annotated[
        bool, typer.Option("--restore", help="Load FILE into a new state folder or database.")
    ] = False,
    state: StateFolder = None,
    config: ConfigFile = None,
) -> None:
    """Copy results, baselines and evidence to one file, also while the daemon runs."""
    from monitor.store import backup as backups

    if restore:
        typer.echo(f"Restored into {backups.restore(file, *locate(state, config))}.")
        return
    with open_store(state, config) as store:
        backups.back_up(store, file)
    typer.echo(f"Wrote {file}.")
