"""Measuring the camera's health on a frame's planes."""

import numpy as np
import xxhash

from monitor.observation import Vitals
from srpm.arrays import Array, Float32, Float64
from srpm.kernels.jit import gil_kernel, inline
from srpm.preprocess.light import SATURATED

SAMPLED_ROWS = 24
# Squared second differences over 1 and 2 pixels. The sensor's noise adds the same to each, so what
# lies between them is the scene's fine detail.
STEPS = (1, 2)

Sums = tuple[int, np.float32, np.float32, int]


def measure_vitals(pixels: Array, planes: Float32, ceiling: float) -> Vitals:
    """`planes` are made from `pixels`."""
    count, total, squares, saturated, steps = _sums(planes, np.float32(SATURATED * ceiling))
    count = max(count, 1)
    detail = max(float(steps[1] - steps[0]), 0.0) / count
    return Vitals(
        fingerprint=xxhash.xxh3_64_intdigest(np.ascontiguousarray(pixels).data) >> 1,
        brightness=total / count,
        contrast=(squares / count) ** 0.5,
        saturated_share=saturated / count,
        sharpness=detail**0.5 / ((total / count) ** 2 + squares / count + 1e-30) ** 0.5,
    )


@inline
def _row_sums(row: Float32, centre: np.float32, saturation: np.float32) -> Sums:
    """The count of valid values, their sum and squares about `centre`, and those saturated."""
    zero = np.float32(0)
    total = squares = zero
    count = saturated = 0  # As floats, these sums would not vectorise.
    for x in range(row.size):
        value = row[x]
        offset = value - centre if value == value else zero
        count += value == value
        saturated += value >= saturation
        total += offset
        squares += offset * offset
    return count, total, squares, saturated


@inline
def _squared_bends(before: Float32, middle: Float32, after: Float32) -> np.float32:
    total = np.float32(0)
    for x in range(after.size):
        bend = before[x] + after[x] - middle[x] - middle[x]
        bend = bend if bend == bend else np.float32(0)
        total += bend * bend
    return total


@gil_kernel
def _sums(planes: Float32, saturation: np.float32) -> tuple[float, float, float, float, Float64]:
    """Count, sum, squares about each channel's mean, saturated values, and squared bends."""
    rows = planes.shape[1]
    count = total = squares = saturated = 0.0
    steps = np.zeros(len(STEPS))
    for channel in range(len(planes)):
        plane = planes[channel]  # Iterating over planes would forget that rows are contiguous.
        seen = summed = squared = centre = 0.0
        for y in range(rows // (2 * SAMPLED_ROWS), rows, max(rows // SAMPLED_ROWS, 1)):
            row = plane[y]
            if not seen:  # Sums about a typical value keep their precision.
                valid, offsets, _, _ = _row_sums(row, np.float32(0), saturation)
                centre = float(offsets) / max(valid, 1)
            valid, offsets, square, bright = _row_sums(row, np.float32(centre), saturation)
            seen, summed, squared = (
                seen + float(valid),
                summed + float(offsets),
                squared + float(square),
            )
            saturated += float(bright)
            for index, step in enumerate(STEPS):
                above, below = plane[max(y - step, 0)], plane[min(y + step, rows - 1)]
                steps[index] += _squared_bends(row, row[step:], row[2 * step :])
                steps[index] += _squared_bends(above, row, below)
        count, total = count + seen, total + summed + seen * centre
        squares += max(squared - summed**2 / max(seen, 1), 0)
    return count, total, squares, saturated, steps
