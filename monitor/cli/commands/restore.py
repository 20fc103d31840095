"""`restore`: take the noise out of one image with the autonormal model."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from monitor.cli.read_options import with_read_options
from monitor.errors import UserError

if TYPE_CHECKING:
    from monitor.images import Image, ReadSettings
    from srpm.arrays import Array

# Sampling a channel takes about 170 bytes a pixel, and each value about 40 more.
MOST_PIXELS, MOST_VALUES = 25_000_000, 80_000_000
KEEPS_FLOATS = (".tif", ".tiff", ".npy")


def register(app: typer.Typer) -> None:
    app.command("restore")(restore_image)


@with_read_options
def restore_image(
    source: Annotated[Path, typer.Argument(metavar="IN", help="The noisy image.", readable=False)],
    target: Annotated[Path, typer.Argument(metavar="OUT", help="Its suffix picks the format.")],
    draw: Annotated[
        bool, typer.Option("--draw", help="Write one exact draw, not the posterior mean.")
    ] = False,
    uncertainty: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Also write each pixel's posterior standard deviation, in the input's units.",
        ),
    ] = None,
    kappa: Annotated[
        float | None,
        typer.Option(help="Noise variance, with the image on [0, 1]. Default: from the image."),
    ] = None,
    beta: Annotated[
        float | None, typer.Option(help="How alike neighbours are. Default: from the image.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same image.")] = 0,
    *,
    reading: "ReadSettings",
) -> None:
    """Restore a noisy image by exact sampling of the autonormal posterior."""
    from monitor.cli.progress import progress_bar
    from monitor.images import write_image
    from srpm.perfect.errors import CoalescenceError
    from srpm.perfect.restoration import SWEEPS, restore

    _check_outputs(source, [target] if uncertainty is None else [target, uncertainty])
    image = _read(source, reading)
    observed, black, span = _on_unit_scale(image)
    try:
        with progress_bar(f"Restoring {source.name}") as progress:
            sweeps = 0 if draw and uncertainty is None else SWEEPS
            result = restore(
                observed, beta=beta, kappa=kappa, seed=seed, progress=progress, sweeps=sweeps
            )
    except (CoalescenceError, ValueError) as error:
        raise UserError(f"{source}: {error}") from error

    restored = (result.draw if draw else result.mean).astype(float) * span + black
    write_image(target, _stored(restored, image, target, (black, span)), image.grid)
    if uncertainty is not None:
        deviation = result.deviation * span
        if uncertainty.suffix.lower() not in KEEPS_FLOATS:
            deviation = _stored(deviation, image, uncertainty, (0.0, span))
        write_image(uncertainty, deviation, image.grid)
    for channel, used in enumerate(zip(result.kappa, result.beta, strict=True), start=1):
        print("channel {}: kappa {:.4g}, beta {:.4g}".format(channel, *used))


def _check_outputs(source: Path, outputs: list[Path]) -> None:
    """Refuse before the work what would fail, or lose a file, after it."""
    import os.path

    if len({os.path.realpath(path) for path in (source, *outputs)}) <= len(outputs):
        raise UserError("the input and each output must be different files")
    for path in outputs:
        if not os.path.isdir(path.parent):  # noqa: PTH112
            raise UserError(f"cannot write {path}: there is no folder {path.parent}")


def _read(source: Path, reading: "ReadSettings") -> "Image":
    from monitor.images import read_image

    try:
        image = read_image(source, reading)
    except UserError as error:
        raise UserError(f"{source}: {error}") from error
    if image.values[..., 0].size > MOST_PIXELS or image.values.size > MOST_VALUES:
        limits = f"{MOST_PIXELS:,} pixels and {MOST_VALUES:,} values"
        raise UserError(f"{source}: too large; restore takes up to {limits}")
    if image.valid is not None and not image.valid.any():
        raise UserError(f"{source}: no pixel is valid")
    return image


def _on_unit_scale(image: "Image") -> tuple["Array", float, float]:
    """The values on [0, 1] with NaN where invalid, and the black level and span that undo it."""
    import numpy as np

    values = image.values.astype(float)
    if image.valid is not None:
        values[~image.valid] = np.nan
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    if image.values.dtype == np.uint8:
        low, high = 0.0, 255.0
    elif low >= 0 and 0.5 < high <= 1:
        low, high = 0.0, 1.0
    span = high - low or 1.0
    return (values - low) / span, low, span


def _stored(values: "Array", image: "Image", path: Path, scale: tuple[float, float]) -> "Array":
    """Values in the input's type where the format holds it, and else as floats on [0, 1]."""
    import numpy as np

    kind, suffix = image.values.dtype, path.suffix.lower()
    if suffix in KEEPS_FLOATS and (kind.kind == "f" or image.valid is not None):
        return values.astype(np.result_type(kind, np.float32))
    if (
        suffix in KEEPS_FLOATS
        or kind == np.uint8
        or (kind == np.uint16 and suffix in (".png", ".pgm"))
    ):
        return np.asarray(np.rint(np.nan_to_num(values)), kind)
    return (values - scale[0]) / scale[1]
