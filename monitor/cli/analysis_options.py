"""The flags that say how a baseline is learned and a frame is judged, without a daemon."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from monitor.cli.flag_groups import flag_group
from monitor.errors import UserError

if TYPE_CHECKING:
    from monitor.settings import AnalysisSettings

_FLAGS = {
    "preset": Annotated[
        Literal["camera", "satellite", "radar", "published"] | None,
        typer.Option(help="The kind of image. Default: camera."),
    ],
    "features": Annotated[
        Literal["auto", "pixels", "learned"] | None,
        typer.Option(help="The descriptors. By default, a network's where pixels will not do."),
    ],
    "backbone": Annotated[
        str | None, typer.Option(help="For learned features: a Hugging Face name, or a folder.")
    ],
    "ignore_mask": Annotated[
        Path | None,
        typer.Option(help="Where nothing is judged: white in an image, or GeoJSON polygons."),
    ],
    "binning": Annotated[
        int | None, typer.Option(help="Average 1, 2, 4 or 8 pixels a side. Default: by size.")
    ],
    "frames_per_false_reject": Annotated[
        int | None,
        typer.Option(
            "--frames-per-false-reject",
            "--frames-per-false-alarm",
            help="How rarely a good image may fail. Default: one in 100.",
        ),
    ],
    "limit": Annotated[
        float | None, typer.Option(metavar="SCORE", help="Fail images above this score instead.")
    ],
    "min_area": Annotated[
        float | None,
        typer.Option(help="The smallest change that fails: pixels; hectares for scenes."),
    ],
    "direction": Annotated[
        Literal["loss", "gain", "both"] | None,
        typer.Option(help="For scenes: whether only falling or only rising values count."),
    ],
    "seed": Annotated[int | None, typer.Option(help="Of the sampler. Default: 0.")],
    "sweeps": Annotated[
        int | None, typer.Option(help="Exactly this many draws of psi, with no early stop.")
    ],
}


def _analysis_settings(flags: dict[str, Any]) -> "AnalysisSettings":
    from monitor.cli.flags import settings_from_flags
    from monitor.settings import AnalysisSettings

    if flags["backbone"] and flags["features"] == "pixels":
        raise UserError("--backbone does not go with --features pixels")
    return settings_from_flags(AnalysisSettings, **flags)


with_analysis_options = flag_group("analysis", _FLAGS, _analysis_settings)
