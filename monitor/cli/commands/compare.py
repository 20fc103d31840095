"""`compare`: score images against a reference, with no database."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from monitor.cli.analysis_options import with_analysis_options
from monitor.cli.read_options import with_read_options

if TYPE_CHECKING:
    from monitor.images import ReadSettings
    from monitor.settings import AnalysisSettings


def register(app: typer.Typer) -> None:
    app.command("compare")(compare)


@with_read_options
@with_analysis_options
def compare(
    reference: Annotated[
        Path,
        typer.Argument(
            help="One image, a folder of good ones, or a file from `baseline export`.",
            readable=False,
        ),
    ],
    images: Annotated[
        list[Path],
        typer.Argument(metavar="IMAGE...", help="Images, or folders of them.", readable=False),
    ],
    threads: Annotated[
        int | None, typer.Option(min=1, max=1024, help="Default: every core.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="One JSON object a line.")] = False,
    maps: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write each image's change map here.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the highest-scoring images.")
    ] = None,
    *,
    analysis: "AnalysisSettings",
    reading: "ReadSettings",
) -> None:
    """Score images against a reference."""
    from monitor.comparing.job import CompareJob, Outputs, run_job
    from monitor.config.models import usable_cores

    job = CompareJob(reference, images, reading, analysis, threads or usable_cores())
    if not run_job(job, Outputs(as_json, maps, plot)):
        raise typer.Exit(1)
