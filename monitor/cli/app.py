"""The `srpm-monitor` command."""

import importlib.metadata
import os
import pkgutil
import sys
from typing import Annotated

import typer

from monitor.cli import commands
from monitor.errors import UserError

app = typer.Typer(
    help="Watch an image stream and alert when it changes.",
    no_args_is_help=True,
    add_completion=False,
    # Locals in a traceback could show a database password.
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        print(importlib.metadata.version("srpm-monitor"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


for module in pkgutil.iter_modules(commands.__path__):
    importlib.import_module(f"{commands.__name__}.{module.name}").register(app)


def main() -> None:
    # Frames and tiles are spread over threads already. OpenBLAS reads this when NumPy loads it.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        app()
    except UserError as error:
        sys.exit(f"srpm-monitor: {error}")
