"""Baseline frames that are plainly unfit: the wrong size, blank, or exact repeats."""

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


class _Fingerprint(NamedTuple):
    shape: tuple[int, ...]
    checksum: int
    blank: bool


def _fingerprint(image: Image) -> _Fingerprint:
    values = image.values
    blank = (image.valid is not None and not image.valid.any()) or values.min() == values.max()
    return _Fingerprint(values.shape, zlib.crc32(values.data), bool(blank))


class Screening(NamedTuple):
    left_out: dict[int, str]  # With the reason for each.
    repeats: int  # As in `PhaseOne`.
    shape: tuple[int, ...] = ()  # The usual one.


def screen(frames: Sequence[Image], settings: AnalysisSettings, threads: int) -> Screening:
    every = range(len(frames))
    fingerprints = list(map_in_order(lambda at: _fingerprint(frames[at]), every, threads))
    if len(fingerprints) < 2:
        return Screening({}, 0)
    shapes, is_camera = [each.shape for each in fingerprints], settings.preset == "camera"
    usual = usual_shape(shapes) if is_camera else Counter(shapes).most_common(1)[0][0]
    left_out: dict[int, str] = {}
    runs = [0, 0]
    for fingerprint, run in groupby(every, fingerprints.__getitem__):
        indices = list(run)
        adapts = is_camera and can_stretch(fingerprint.shape, usual)
        if fingerprint.shape != usual and not (adapts and fingerprint.shape[-1] == usual[-1]):
            reason = f"it is {describe_shape(fingerprint.shape)}; most are {describe_shape(usual)}"
        elif fingerprint.blank:
            reason = "it is blank"
        else:
            reason, indices = "it repeats the frame before it", indices[1:]
            runs.append(len(indices))
        left_out |= dict.fromkeys(indices, reason)
    # One run may be a camera that froze. With a second, it is the codec.
    return Screening(left_out, max(runs) if sorted(runs)[-2] else 0, usual)
