"""`evaluate`: what a baseline catches and wrongly fails."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from monitor.cli.analysis_options import with_analysis_options
from monitor.cli.read_options import with_read_options
from monitor.cli.store_options import StreamName

if TYPE_CHECKING:
    from monitor.images import ReadSettings
    from monitor.settings import AnalysisSettings


def register(app: typer.Typer) -> None:
    app.command()(evaluate)


@with_read_options
@with_analysis_options
def evaluate(
    reference: Annotated[
        Path,
        typer.Argument(
            help="A folder of good images, a file from `baseline export`, or a daemon's state "
            "folder or configuration file.",
            readable=False,
        ),
    ],
    good: Annotated[
        list[Path], typer.Option(metavar="DIR", help="Good parts that it did not learn.")
    ],
    bad: Annotated[list[Path], typer.Option(metavar="DIR", help="Bad parts.")],
    stream: StreamName = None,
    version: Annotated[
        str | None, typer.Option("--version", metavar="VERSION", help="Of a stored baseline.")
    ] = None,
    threads: Annotated[
        int | None, typer.Option(min=1, max=1024, help="Default: every core.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="One JSON object.")] = False,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the trade-off and the worst mistakes.")
    ] = None,
    *,
    analysis: "AnalysisSettings",
    reading: "ReadSettings",
) -> None:
    """Score known good and bad parts, and say which limit to choose."""
    from monitor.comparing.job import CompareJob, run_evaluation
    from monitor.config.models import usable_cores

    job = CompareJob(reference, [], reading, analysis, threads or usable_cores(), stream, version)
    if not run_evaluation(job, good, bad, as_json, plot):
        raise typer.Exit(1)
