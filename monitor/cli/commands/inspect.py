"""`inspect`: how each file is read."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from monitor.cli.read_options import with_read_options
from monitor.cli.terminal import printable, tell
from monitor.errors import UserError

if TYPE_CHECKING:
    from monitor.images import ReadSettings
    from monitor.images.summary import ImageStatistics

_HEADINGS = ("file", "size", "channels", "type", "min", "max", "mean", "valid", "acquired (UTC)")


def register(app: typer.Typer) -> None:
    app.command("inspect")(inspect_files)


@with_read_options
def inspect_files(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="Images, or folders of them.", readable=False),
    ],
    as_json: Annotated[bool, typer.Option("--json", help="One JSON object a line.")] = False,
    *,
    reading: "ReadSettings",
) -> None:
    """Show how each file is read: its size, type, range and valid share."""
    rows: list[tuple[str, ...]] = [_HEADINGS]
    any_bad = False
    for path, result in _summaries(files, reading):
        if isinstance(result, UserError):
            tell(f"{path}: {result}")
            any_bad = True
        elif as_json:
            print(json.dumps({"path": str(path), **asdict(result)}, default=datetime.isoformat))
        else:
            rows.append(_row(path, result))
    if len(rows) > 1:
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for name, *cells in rows:
            print(name.ljust(widths[0]), *map(str.rjust, cells, widths[1:]), sep="  ")
    if any_bad:
        raise typer.Exit(1)


def _summaries(
    files: list[Path], reading: "ReadSettings"
) -> Iterator[tuple[Path, "ImageStatistics | UserError"]]:
    import os.path

    from monitor.images import list_frames, open_scene
    from monitor.images.summary import summarise

    for given in files:
        try:
            paths = list_frames(given, reading) if os.path.isdir(given) else [given]  # noqa: PTH112
            if not paths:
                raise UserError("the folder holds no images")
        except UserError as error:
            yield given, error
            continue
        for path in paths:
            try:
                with open_scene(path, reading) as scene:
                    yield path, summarise(scene)
            except UserError as error:
                yield path, error


def _row(path: Path, summary: "ImageStatistics") -> tuple[str, ...]:
    lengths = summary.depth, summary.height, summary.width
    return (
        printable(str(path)),
        " × ".join(str(length) for length in lengths if length),
        str(summary.channels),
        summary.dtype,
        *(
            "-" if value is None else f"{value:.6g}"
            for value in (summary.min, summary.max, summary.mean)
        ),
        f"{summary.valid_share:.1%}",
        f"{summary.acquired:%Y-%m-%d %H:%M:%S}" if summary.acquired else "-",
    )
