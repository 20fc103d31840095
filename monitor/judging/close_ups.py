"""Pictures of the ground around an alert, at full resolution however large the scene is."""

from typing import Any

import numpy as np

from monitor.baseline import Baseline
from monitor.images import Image
from monitor.images.overviews import Pixels
from monitor.images.pictures import jpeg
from monitor.judging.scene_reading import on_reference
from srpm.arrays import Array, Window
from srpm.scenes.acquisition import day_of
from srpm.scenes.reference import SceneReference

NARROWEST, WIDEST = 256, 2048  # In sites.
SURROUNDINGS = 2  # Times the patch's length.


def view_around(outline: Any, size: tuple[int, int]) -> Window:
    """A window of sites."""
    left, top, right, bottom = outline.bounds
    side = int(np.clip(SURROUNDINGS * max(right - left, bottom - top), NARROWEST, WIDEST))
    down, across = (
        int(np.clip((start + stop - side) // 2, 0, max(length - side, 0)))
        for start, stop, length in ((top, bottom, size[0]), (left, right, size[1]))
    )
    return slice(down, min(down + side, size[0])), slice(across, min(across + side, size[1]))


def close_up(baseline: Baseline, scene: Pixels, view: Window, side: int) -> tuple[bytes, bytes]:
    """JPEGs of the ground as it should look in the scene's season, and of the scene."""
    reference = baseline.reference
    assert isinstance(reference, SceneReference)
    expected = _image(reference.usual(view, day_of(scene.acquired)))
    read = on_reference(scene, reference.shape, baseline.grid)
    observed = _image(reference.planes(read, view))
    like = expected if reference.history.is_series else None
    return jpeg(expected, side), jpeg(observed, side, like)


def svg_path(outlines: list[Any], view: Window) -> str:
    """Of what lies in the view, counted from its corner."""
    import shapely

    rows, columns = view
    shown = shapely.intersects(
        outlines, shapely.box(columns.start, rows.start, columns.stop, rows.stop)
    )
    rings = shapely.get_rings(shapely.get_parts(np.array(outlines)[shown]))
    corners = (shapely.get_coordinates(ring) - (columns.start, rows.start) for ring in rings)
    return "".join("M" + " ".join(f"{x:.0f},{y:.0f}" for x, y in each) + "Z" for each in corners)


def _image(planes: Array) -> Image:
    values = np.moveaxis(planes[:, 0], 0, -1)
    return Image(np.nan_to_num(values), np.isfinite(values[..., 0]))
