"""Baseline frames that are unfit on their face: the wrong size, blank, or exact repeats."""

import zlib
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from monitor.images import Image
from monitor.judging.line_scan import can_stretch, usual_shape
from monitor.judging.pixels import describe_shape
from monitor.settings import AnalysisSettings
from srpm.lazy import map_in_order


class _Face(NamedTuple):
    shape: tuple[int, ...]
    checksum: int
    blank: bool


def _face(image: Image) -> _Face:
    values = image.values
    blank = (image.valid is not None and not image.valid.any()) or values.min() == values.max()
    return _Face(values.shape, zlib.crc32(values.data), bool(blank))


class Screening(NamedTuple):
    left_out: dict[int, str]  # With the reason for each.
    repeats: int  # As in `PhaseOne`.
    shape: tuple[int, ...] = ()  # The usual one.


def screen(frames: Sequence[Image], settings: AnalysisSettings, threads: int) -> Screening:
    faces = list(map_in_order(lambda index: _face(frames[index]), range(len(frames)), threads))
    if len(faces) < 2:
        return Screening({}, 0)
    shapes, is_camera = [face.shape for face in faces], settings.preset == "camera"
    usual = usual_shape(shapes) if is_camera else Counter(shapes).most_common(1)[0][0]
    left_out: dict[int, str] = {}
    runs = [0, 0]
    for face, run in groupby(range(len(faces)), faces.__getitem__):
        indices = list(run)
        adapts = is_camera and can_stretch(face.shape, usual)
        if face.shape != usual and not (adapts and face.shape[-1] == usual[-1]):
            reason = f"it is {describe_shape(face.shape)}; most are {describe_shape(usual)}"
        elif face.blank:
            reason = "it is blank"
        else:
            reason, indices = "it repeats the frame before it", indices[1:]
            runs.append(len(indices))
        left_out |= dict.fromkeys(indices, reason)
    # One run may be a camera that froze. With a second, it is the codec.
    return Screening(left_out, max(runs) if sorted(runs)[-2] else 0, usual)
