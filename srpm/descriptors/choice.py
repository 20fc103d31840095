"""What kind of stream a baseline shows, which decides the descriptors that it needs."""

import warnings
from collections.abc import Sequence
from typing import Literal

import numpy as np

from srpm.arrays import Array, Float32
from srpm.kernels.pooling import cell_means

Kind = Literal["scene", "material", "parts"]

CELL = 8  # Sites along a side of the cells that are compared.
# Frames are the same but for noise if they vary by less than this share of the scene's contrast,
# or by less than this many of the sensor's least deviations.
STILL_SHARE, STILL_FLOORS = 0.0005, 2.0
# A video of one scene varies by less than this share, and successive frames differ by less than
# this share of what distant ones do.
VIDEO_SHARE, VIDEO_STEP = 0.05, 0.5
MATERIAL_SHARE = 0.7  # Where frames vary this much, a site has no mean of its own.


def kind_of(frames: Sequence[Float32], successors: Sequence[Float32], floor: Array) -> Kind:
    """From registered and evenly lit planes spread over the baseline, and the frame after each."""
    frames = list(frames)
    if frames[0].shape[1] > 1 or min(frames[0].shape[2:]) < 4 * CELL:
        return "scene"
    every = len(frames) // 4
    pixels, fine, coarse, later = (
        np.array([cell_means(planes[:, 0], side)[:, ::step] for planes in each])
        for each, side, step in (
            (frames, 1, 31),
            (frames, 2, 7),
            (frames, CELL, 1),
            (successors, CELL, 1),
        )
    )
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # Cells never seen.
        single, small, large = (
            _variance(each, np.roll(each, every, 0)) for each in (pixels, fine, coarse)
        )
        step, contrast = (
            _variance(coarse, later),
            np.nanvar(np.nanmean(coarse, axis=0), axis=1).mean(),
        )
    # White noise falls with a cell's area. Twice what is left of it allows for demosaicing.
    structure = large - 2 * (single - small) * 4 / 3 / CELL**2
    if not structure > max(STILL_SHARE * contrast, np.mean(STILL_FLOORS * floor) ** 2):
        return "scene"
    if structure < VIDEO_SHARE * (structure + contrast) and step < VIDEO_STEP * large:
        return "scene"
    return "material" if structure > MATERIAL_SHARE * (structure + contrast) else "parts"


def _variance(cells: Float32, others: Float32) -> float:
    """Of a cell, from the differences of pairs of frames. A few odd frames do not count."""
    return float(np.nanmedian(np.nanmean((cells - others) ** 2, axis=(1, 2)))) / 2
