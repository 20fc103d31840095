"""The files that `--maps` writes for each image."""

from collections import Counter
from pathlib import Path

from monitor.analysis import Analysis
from monitor.errors import UserError
from monitor.images import Image, write_map_png, write_probability_geotiff

_SUFFIXES = (".png", ".tif", ".geojson")


def map_names(folder: Path, images: list[Path], references: list[Path]) -> list[Path]:
    """Each image's outputs without their suffix: its stem, numbered where that is taken.

    Names that differ only in case count as one, as they do on many disks, and no input's is used.
    """
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"--maps {folder}: {error.strerror}") from error
    home = folder.resolve()
    inputs = [*references, *images]
    taken = {
        path.stem.casefold()
        for path in inputs
        if path.suffix.lower() in _SUFFIXES and path.parent.resolve() == home
    }
    natural = {path.stem.casefold() for path in images}
    numbers = Counter[str]()
    names = []
    for path in images:
        name = path.stem
        while name.casefold() in taken or (name != path.stem and name.casefold() in natural):
            numbers[path.stem] += 1
            name = f"{path.stem}-{numbers[path.stem] + 1}"
        taken.add(name.casefold())
        names.append(folder / name)
    return names


def write_maps(stem: Path, image: Image, analysis: Analysis) -> None:
    """An image that could not be judged gets none: a black map would read as no change."""
    if analysis.change_map is None:
        return
    probability = analysis.change_map()
    write_map_png(Path(f"{stem}.png"), probability)
    if image.grid is not None:
        write_probability_geotiff(Path(f"{stem}.tif"), probability, image.grid, nodata=image.nodata)
