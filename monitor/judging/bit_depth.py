"""Telling a camera that now gives more or fewer bits from one that sees more or less light."""

import numpy as np

from srpm.arrays import Array, Float32
from srpm.preprocess.light import SATURATED
from srpm.preprocess.preprocessor import FULL_SCALES, Preprocessor

LEAST_GAIN = 3  # Two more bits multiply every value by 4.
MOST_NEWLY_SATURATED = 0.2  # Of the pixels. More bits saturate none, but a flood of light does.


def changed_depth(steps: Preprocessor, values: Array, planes: Float32) -> str | None:
    """The reason, if `values` have another depth than the baseline's. `planes` are made of them.

    Fewer bits show only in the type, since within one type they look just like a failing lamp.
    """
    if values.dtype.kind != "u" or steps.ceiling not in FULL_SCALES:
        return None
    if values.itemsize == 1:
        ceiling = FULL_SCALES[0]
        has_changed = ceiling < steps.ceiling
    else:
        ceiling = steps.ceiling_of(planes)
        has_changed = steps.ceiling < ceiling < np.inf and _is_scaled_up(steps, planes, ceiling)
    if not has_changed:
        return None
    now, before = (int(each).bit_length() for each in (ceiling, steps.ceiling))
    return f"the bit depth changed: its values take {now} bits, and the baseline's take {before}"


def _is_scaled_up(steps: Preprocessor, planes: Float32, ceiling: float) -> bool:
    """A glint also reaches beyond the baseline's range, but leaves most pixels as they were."""
    if steps.photometry is None:
        return False
    template = steps.photometry.template
    lit = (template >= np.nanmean(template)) & (template > 0) & np.isfinite(planes)
    if not lit.any():
        return False
    now, before = planes[lit], template[lit]
    saturated = np.mean((now >= SATURATED * ceiling) & (before < SATURATED * steps.ceiling))
    return bool(np.median(now / before) >= LEAST_GAIN and saturated <= MOST_NEWLY_SATURATED)
