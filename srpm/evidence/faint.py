"""The outline's rule for a change that no single site shows; see `srpm.evidence.outline`."""

import numpy as np

from srpm.arrays import Array, Bools, Float32
from srpm.evidence.calibrated import Sight
from srpm.evidence.maps import halved_by_most, highest, level_of
from srpm.evidence.scales import distances_of
from srpm.kernels.jit import kernel
from srpm.kernels.neighbourhood import dilate

HALF = np.float32(0.5)  # A blurred edge lies where it reaches this share of its height.
OUTSIDE = np.float32(-1)
# Windows that score this many times what is certain draw a better outline than any wider one.
CLEAR = np.float32(2)


def faint(sight: Sight, kind: int, explained: Bools, certain: np.float32) -> Float32:
    """A window near an `explained` site, or a finer one that is clear or better, overhangs it."""
    grids, lines = sight.found.pyramid.shapes, sight.calibrated.tails.lines[kind]
    distances = distances_of(sight.found.squares[kind], kind)
    return highest(_margins(distances, grids, lines, explained, certain), grids)


@kernel
def _margins(
    distances: Float32, grids: Array, lines: Float32, explained: Bools, certain: np.float32
) -> Float32:
    margins, rival = np.full_like(distances, OUTSIDE), np.empty(explained.shape, np.float32)
    flags, flat = explained.ravel(), rival.ravel()
    for i in range(flat.size):
        flat[i] = np.inf if flags[i] else 0
    for level in range(len(grids)):
        rival = halved_by_most(rival) if level else rival
        here, at_zero, slope = level_of(distances, grids, level), lines[level, 0], lines[level, 1]
        own, rivals, winners = here.ravel(), dilate(rival, 2).ravel(), 0
        for i in range(own.size):
            winners += at_zero + slope * own[i] > max(rivals[i], certain)
        if not winners:
            continue
        peaks, margin = dilate(here, 2).ravel(), level_of(margins, grids, level).ravel()
        flat = rival.ravel()
        for i in range(own.size):
            best = at_zero + slope * peaks[i]
            inside = min(own[i] / (peaks[i] + np.float32(1e-6)) - HALF, best - certain)
            margin[i] = inside + inside if best > rivals[i] else OUTSIDE
            score = at_zero + slope * own[i]
            flat[i] = np.inf if score > CLEAR * certain else max(flat[i], score)
    return margins
