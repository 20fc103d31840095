"""Measuring the camera's health on a frame's planes."""

import numpy as np

from monitor.observation import Vitals
from srpm.arrays import Array, Float32, Float64
from srpm.kernels.jit import borrowing, kernel

SAMPLED_ROWS = 24
# Squared steps over 1, 2 and 8 pixels. The sensor's noise adds the same to each, and so drops out
# of their differences. In a wholly blurred picture they grow as the square of the distance.
STEPS = (1, 2, 8)
WHOLLY_BLURRED = (2**2 - 1) / (8**2 - 1)

Sums = tuple[np.float32, np.float32, np.float32, np.float32]


def measure_vitals(planes: Float32, ceiling: float) -> Vitals:
    count, total, squares, saturated, steps = _sums(planes, np.float32(0.985 * ceiling))
    count = max(count, 1)
    near, middle, far = steps.tolist()
    detail = (middle - near) / (far - near) - WHOLLY_BLURRED if far > near else 0.0
    return Vitals(
        fingerprint=int(_fingerprint(planes.reshape(-1).view(np.uint32))) >> 1,
        brightness=total / count,
        contrast=(squares / count) ** 0.5,
        saturated_share=saturated / count,
        sharpness=min(max(detail, 0), 1) ** 0.5,
    )


@kernel
def _fingerprint(bits: Array) -> np.uint64:
    first = second = np.uint32(0)
    for i in range(bits.size):
        mixed = np.uint32((bits[i] ^ (bits[i] >> np.uint32(15))) + np.uint32(i))
        mixed = np.uint32(mixed * np.uint32(0x9E3779B1))
        first = np.uint32(first + (mixed ^ (mixed >> np.uint32(13))))
        second = np.uint32(second ^ mixed)
    return np.uint64(first) << np.uint64(32) | np.uint64(second)


@borrowing
def _row_sums(row: Float32, centre: np.float32, saturation: np.float32) -> Sums:
    """The count of valid values, their sum and squares about `centre`, and those saturated."""
    zero = np.float32(0)
    count = total = squares = saturated = zero
    for x in range(row.size):
        value = row[x]
        offset = value - centre if value == value else zero
        count += np.float32(1) if value == value else zero
        saturated += np.float32(1) if value >= saturation else zero
        total += offset
        squares += offset * offset
    return count, total, squares, saturated


@borrowing
def _squared_steps(row: Float32, beside: Float32, below: Float32) -> np.float32:
    total = np.float32(0)
    for x in range(beside.size):
        across, down = beside[x] - row[x], below[x] - row[x]
        square = across * across + down * down
        total += square if square == square else np.float32(0)
    return total


@kernel
def _sums(planes: Float32, saturation: np.float32) -> tuple[float, float, float, float, Float64]:
    """Count, sum, squares about each channel's mean, saturated values, and squared steps."""
    rows = planes.shape[1]
    count = total = squares = saturated = 0.0
    steps, length = np.zeros(len(STEPS)), max(planes.shape[2] - STEPS[-1], 0)
    for plane in planes:
        seen = summed = squared = centre = 0.0
        for y in range(0, max(rows - STEPS[-1], 1), max(rows // SAMPLED_ROWS, 1)):
            row = plane[y]
            if not seen:  # Sums about a typical value keep their precision.
                valid, offsets, _, _ = _row_sums(row, np.float32(0), saturation)
                centre = float(offsets / max(valid, np.float32(1)))
            valid, offsets, square, bright = _row_sums(row, np.float32(centre), saturation)
            seen, summed, squared = (
                seen + float(valid),
                summed + float(offsets),
                squared + float(square),
            )
            saturated += float(bright)
            for index, step in enumerate(STEPS):
                below = plane[min(y + step, rows - 1)]
                steps[index] += _squared_steps(row, row[step : step + length], below)
        count, total = count + seen, total + summed + seen * centre
        squares += max(squared - summed**2 / max(seen, 1), 0)
    return count, total, squares, saturated, steps
