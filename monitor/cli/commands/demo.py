"""`demo`: a simulated line camera, the real daemon and two planted faults."""

from typing import Annotated

import typer


def register(app: typer.Typer) -> None:
    app.command()(demo)


def demo(
    keep_running: Annotated[
        bool, typer.Option("--keep-running", help="Leave the camera and the daemon up.")
    ] = False,
    port: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=0, max=65535, help="For metrics and pages. Default: 9477 if free."
        ),
    ] = None,
) -> None:
    """Watch the daemon catch faults on a simulated line camera."""
    from monitor.demo import run_demo

    run_demo(keep_running, port)
