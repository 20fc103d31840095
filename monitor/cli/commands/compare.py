"""`compare`: score images against a reference, with no database."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from monitor.cli.read_options import with_read_options
from monitor.errors import UserError

if TYPE_CHECKING:
    from monitor.images import ReadSettings


def register(app: typer.Typer) -> None:
    app.command("compare")(compare)


@with_read_options
def compare(
    reference: Annotated[
        Path, typer.Argument(help="One image, or a folder of in-control images.", readable=False)
    ],
    images: Annotated[
        list[Path],
        typer.Argument(metavar="IMAGE...", help="Images, or folders of them.", readable=False),
    ],
    preset: Annotated[
        Literal["camera", "satellite", "radar", "published"],
        typer.Option(help="The kind of image."),
    ] = "camera",
    features: Annotated[
        Literal["auto", "pixels", "learned"],
        typer.Option(
            help="The descriptors. auto takes a pretrained network's where pixels will not do."
        ),
    ] = "auto",
    backbone: Annotated[
        str | None, typer.Option(help="For learned features: a Hugging Face name, or a folder.")
    ] = None,
    ignore_mask: Annotated[
        Path | None, typer.Option(help="An image that is white where nothing is to be judged.")
    ] = None,
    binning: Annotated[
        int | None, typer.Option(help="Average 1, 2, 4 or 8 pixels a side. Default: by size.")
    ] = None,
    frames_per_false_reject: Annotated[
        int | None,
        typer.Option(
            "--frames-per-false-reject",
            "--frames-per-false-alarm",
            help="How rarely a good image may fail. Default: one in 100.",
        ),
    ] = None,
    min_area: Annotated[
        float | None,
        typer.Option(help="The smallest change that fails: pixels; hectares for scenes."),
    ] = None,
    seed: Annotated[int, typer.Option(help="Of the sampler.")] = 0,
    sweeps: Annotated[
        int | None, typer.Option(help="Exactly this many draws of psi, with no early stop.")
    ] = None,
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
    reading: "ReadSettings",
) -> None:
    """Score images against a reference."""
    from monitor.cli.flags import settings_from_flags
    from monitor.comparing.job import Job, Outputs, run_job
    from monitor.config.models import usable_cores
    from monitor.settings import AnalysisSettings

    if backbone and features == "pixels":
        raise UserError("--backbone does not go with --features pixels")
    analysis = settings_from_flags(
        AnalysisSettings,
        preset=preset,
        features=features,
        backbone=backbone,
        ignore_mask=ignore_mask,
        binning=binning,
        min_area=min_area,
        seed=seed,
        sweeps=sweeps,
        frames_per_false_reject=frames_per_false_reject,
    )
    job = Job(reference, images, reading, analysis, threads or usable_cores())
    if not run_job(job, Outputs(as_json, maps, plot)):
        raise typer.Exit(1)
