"""`check`: whether `run` would start."""

from typing import TYPE_CHECKING, Annotated

import typer

from monitor.cli.store_options import StateFolder
from monitor.errors import UserError

if TYPE_CHECKING:
    from monitor.config import Config


def register(app: typer.Typer) -> None:
    app.command()(check)


def check(
    source: Annotated[str, typer.Argument(metavar="CONFIG", help="A YAML file, or one source.")],
    state: StateFolder = None,
    show: Annotated[bool, typer.Option("--show", help="Print every setting's value.")] = False,
) -> None:
    """Validate a configuration, its folders and its database. Changes nothing."""
    from monitor.config import load_config
    from monitor.config.folders import path_problems, state_problem
    from monitor.logs import printable

    config = load_config(source, {"state": state})
    problems = [problem for stream in config.streams for problem in path_problems(stream)]
    problems += filter(None, [state_problem(config.state)])
    try:
        database = _describe_database(config)
    except UserError as error:
        problems.append(str(error))
    if problems:
        raise UserError("\n".join(problems))
    for stream in config.streams:
        origin = stream.baseline or f"its first {stream.baseline_length} files"
        line = f"stream {stream.name}: {stream.preset}, {stream.source}, baseline from {origin}"
        typer.echo(printable(line))
        for name, value in stream.stored().items() if show else ():
            typer.echo(printable(f"  {name}: {value}"))
    for name, value in config if show else ():
        if name != "streams":
            typer.echo(printable(f"{name}: {value}"))
    typer.echo(printable(database))
    typer.echo("The configuration is valid.")


def _describe_database(config: "Config") -> str:
    from monitor.store.database import Store, database_url
    from monitor.store.tables import SCHEMA_VERSION

    with Store(database_url(config.state, config.database_url)) as store:
        version = store.schema_version()
    outlooks = {None: "will be set up", SCHEMA_VERSION: "up to date"}
    return f"{store.name}: {outlooks.get(version, 'will be upgraded')}"
