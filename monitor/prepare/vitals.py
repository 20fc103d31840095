"""Measuring the camera's health on a frame's planes."""

import numpy as np

from monitor.observation import Vitals
from srpm.arrays import Float32
from srpm.kernels.jit import kernel

SAMPLED_ROWS = 48
COARSE_STEP = 4


def measure_vitals(planes: Float32, ceiling: float) -> Vitals:
    count, total, squares, saturated, fine, coarse = _sums(planes, np.float32(0.985 * ceiling))
    count = max(count, 1)
    return Vitals(
        fingerprint=int(_fingerprint(planes.reshape(-1).view(np.uint32))) >> 1,
        brightness=total / count,
        contrast=(squares / count) ** 0.5,
        saturated_share=saturated / count,
        sharpness=(fine / coarse) ** 0.5 if coarse else 0.0,
    )


@kernel
def _fingerprint(bits: np.ndarray) -> np.uint64:
    first = second = np.uint32(0)
    for i in range(bits.size):
        mixed = np.uint32((bits[i] ^ (bits[i] >> np.uint32(15))) + np.uint32(i))
        mixed = np.uint32(mixed * np.uint32(0x9E3779B1))
        first = np.uint32(first + (mixed ^ (mixed >> np.uint32(13))))
        second = np.uint32(second ^ mixed)
    return np.uint64(first) << np.uint64(32) | np.uint64(second)


@kernel
def _sums(
    planes: Float32, saturation: np.float32
) -> tuple[float, float, float, float, float, float]:
    """Count, sum, squares about each channel's mean, saturated values, and squared steps."""
    channels, rows, columns = planes.shape
    zero = np.float32(0)
    count = total = squares = saturated = fine = coarse = 0.0
    sampled = range(0, max(rows - COARSE_STEP, 1), max(rows // SAMPLED_ROWS, 1))
    for channel in range(channels):
        plane, seen, summed = planes[channel], 0.0, 0.0
        for y in sampled:
            row, valid, part, bright = plane[y], zero, zero, zero
            for x in range(columns):
                valid += np.float32(row[x] == row[x])
                part += row[x] if row[x] == row[x] else zero
                bright += np.float32(row[x] >= saturation)
            seen, summed, saturated = seen + valid, summed + part, saturated + bright
        mean = np.float32(summed / max(seen, 1))
        for y in sampled:
            row, near, far = (
                plane[y],
                plane[min(y + 1, rows - 1)],
                plane[min(y + COARSE_STEP, rows - 1)],
            )
            spread, short, long = zero, zero, zero
            for x in range(columns - COARSE_STEP):
                small = (row[x + 1] - row[x]) ** 2 + (near[x] - row[x]) ** 2
                large = (row[x + COARSE_STEP] - row[x]) ** 2 + (far[x] - row[x]) ** 2
                short += small if small + large >= 0 else zero
                long += large if small + large >= 0 else zero
            for x in range(columns):
                spread += (row[x] - mean) ** 2 if row[x] == row[x] else zero
            squares, fine, coarse = squares + spread, fine + short, coarse + long
        count, total = count + seen, total + summed
    return count, total, squares, saturated, fine, coarse
