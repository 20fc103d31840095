"""The files that `--maps` writes for each image."""

import json
from collections import Counter
from pathlib import Path

import numpy as np

from monitor.analysis import Analysis
from monitor.cli.terminal import tell
from monitor.errors import UserError
from monitor.images import probability_writer, regions_geojson, write_map_png
from monitor.images.overviews import Pixels
from monitor.images.writing import replacing, to_bytes
from monitor.judging.ground_map import GroundMap
from srpm.tiling import tiles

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


def write_maps(stem: Path, image: Pixels, analysis: Analysis) -> None:
    """An image that could not be judged gets none: a black map would read as no change."""
    change_map, grid = analysis.change_map, image.grid
    if change_map is None:
        return
    if grid is None:
        write_map_png(Path(f"{stem}.png"), change_map())
        return
    read = change_map.reader() if isinstance(change_map, GroundMap) else change_map().__getitem__
    levels = np.empty((grid.height, grid.width), np.uint8)
    with probability_writer(Path(f"{stem}.tif"), grid, image.nodata) as writer:
        for window in tiles(grid.height, grid.width):
            probability = read(window)
            writer.write(*window, probability)
            levels[window] = to_bytes(probability)
    write_map_png(Path(f"{stem}.png"), levels)
    try:
        regions = regions_geojson(levels, grid)
    except UserError as error:
        tell(f"{stem}.geojson is not written: {error}")
        return
    with replacing(Path(f"{stem}.geojson")) as file:
        file.write(json.dumps(regions).encode())
