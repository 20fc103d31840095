"""Baseline frames that are unfit on their face: the wrong size, blank, or from a frozen camera."""

import zlib
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from monitor.images import Image
from monitor.judging.pixels import describe_shape
from monitor.settings import GROUND_PRESETS, AnalysisSettings
from srpm.lazy import map_in_order

FROZEN_RUN = 5


class _Face(NamedTuple):
    shape: tuple[int, ...]
    checksum: int
    blank: bool
    georeferenced: bool


def _face(image: Image) -> _Face:
    values = image.values
    blank = (image.valid is not None and not image.valid.any()) or values.min() == values.max()
    return _Face(values.shape, zlib.crc32(values.data), bool(blank), image.grid is not None)


def screen(frames: Sequence[Image], settings: AnalysisSettings, threads: int) -> dict[int, str]:
    """The reason for each frame that is to be left out."""
    faces = list(map_in_order(lambda index: _face(frames[index]), range(len(frames)), threads))
    if len(faces) < 2:
        return {}
    [(usual, _)] = Counter(face.shape for face in faces).most_common(1)
    warped = settings.preset in GROUND_PRESETS
    left_out: dict[int, str] = {}
    for face, run in groupby(range(len(faces)), faces.__getitem__):
        indices = list(run)
        if face.shape != usual and not (
            warped and face.georeferenced and face.shape[-1] == usual[-1]
        ):
            reason = f"it is {describe_shape(face.shape)}; most are {describe_shape(usual)}"
        elif face.blank:
            reason = "it is blank"
        elif len(indices) >= FROZEN_RUN:
            reason, indices = "it repeats the frame before it: the camera was frozen", indices[1:]
        else:
            continue
        left_out |= dict.fromkeys(indices, reason)
    return left_out
