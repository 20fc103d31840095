"""A line-scan camera's frames vary in length with the belt's speed, and are stretched to one."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from monitor.analysis import Analysis, ChangedRegion
from monitor.images import Image
from srpm.arrays import Array, Float32

MOST_STRETCH = 0.1

Shape = tuple[int, ...]  # With the channels last.


def can_stretch(shape: Shape, wanted: Shape) -> bool:
    """Whether two pictures differ along one side alone, and by little."""
    if len(shape) != 3 or len(wanted) != 3:
        return False
    errors = sorted(abs(own / other - 1) for own, other in zip(shape[:2], wanted, strict=False))
    return errors[0] == 0 < errors[1] <= MOST_STRETCH


def usual_shape(shapes: Sequence[Shape]) -> Shape:
    """The commonest or, if most frames differ from that in length, the one of median length."""
    counts = Counter(shapes)

    def family(shape: Shape) -> list[Shape]:
        return [
            each
            for each in counts
            if each == shape or (can_stretch(each, shape) and each[2] == shape[2])
        ]

    best = max(
        counts, key=lambda shape: (sum(counts[each] for each in family(shape)), counts[shape])
    )
    alike = sorted(shape for shape in family(best) for _ in range(counts[shape]))
    return alike[len(alike) // 2]


def stretched(image: Image, wanted: Shape) -> Image:
    if not can_stretch(image.values.shape, wanted):
        return image
    values = _resized(image.values.astype(np.float32), wanted)
    if (kind := image.values.dtype).kind in "iu":
        values = np.rint(values).clip(np.iinfo(kind).min, np.iinfo(kind).max)
    valid = None if image.valid is None else _resized(image.valid.astype(np.float32), wanted) > 0.99
    return replace(image, values=values.astype(kind), valid=valid)


def in_own_pixels(analysis: Analysis, own: Shape, judged: Shape) -> Analysis:
    """Of a frame of shape `own` that was stretched."""
    down, across = own[0] / judged[0], own[1] / judged[1]

    def region(found: ChangedRegion) -> ChangedRegion:
        left, top, width, height = (
            np.rint(np.multiply(found.box, [across, down] * 2)).astype(int).tolist()
        )
        box = left, top, min(width, own[1] - left), min(height, own[0] - top)
        return replace(found, box=box, area=max(round(found.area * down * across), 1))

    change_map = analysis.change_map and partial(_own_map, analysis.change_map, own)
    regions = [region(each) for each in analysis.changed_regions]
    return replace(analysis, changed_regions=regions, change_map=change_map)


def _own_map(change_map: Callable[[], Float32], own: Shape) -> Float32:
    return np.asarray(cv2.resize(change_map(), own[1::-1], interpolation=cv2.INTER_NEAREST))


def _resized(values: Array, shape: Shape) -> Float32:
    # Cubic, since linear interpolation would blur some rows more than others.
    resized = cv2.resize(values, shape[1::-1], interpolation=cv2.INTER_CUBIC)
    return np.reshape(resized, (*shape[:2], *values.shape[2:]))
