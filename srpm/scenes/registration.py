"""A scene's shift against the expected ground: phase correlation, then robust Lucas–Kanade."""

import cv2
import numpy as np

from srpm.arrays import Array, Float32
from srpm.filters import valid_blur
from srpm.noise.robust import deviations, sample_of

FARTHEST = 8.0  # In sites. Georeferenced scenes lie closer than this.
# In sites: a shift that is not undone, and one that is interpolated without its neighbour.
NEGLIGIBLE, SLIGHT = 0.05, 0.15
SIDE, FEWEST_SITES = 512, 500  # Of the part that is compared.
ROUNDS = 4  # Of Lucas–Kanade.
BAND = 0.7, 3.0  # A difference of these Gaussians drops both noise and broad change.
LEAST_CORRELATION = 0.2
CUBIC = -0.5  # Keys's parameter, which makes the interpolation exact for quadratics.


def shifted(planes: Float32, shift: complex) -> Float32:
    """Samples at each site + shift: cubic, or linear beside what is invalid or outside."""
    if not shift:
        return planes
    across, down = round(shift.real), round(shift.imag)
    parts, rim = (shift.real - across, shift.imag - down), max(abs(across), abs(down)) + 2
    rows, columns = planes.shape[2:]
    kept = np.s_[rim + down : rim + down + rows, rim + across : rim + across + columns]
    moved = np.empty_like(planes)
    for plane, target in zip(planes[:, 0], moved[:, 0], strict=True):
        framed = np.pad(plane, rim, constant_values=np.nan)
        target[:] = cv2.sepFilter2D(framed, -1, _cubic(parts[0]), _cubic(parts[1]))[kept]
        ys, xs = np.nonzero(np.isnan(target) & ~np.isnan(framed[kept]))
        target[ys, xs] = _linear(framed, ys + rim + down, xs + rim + across, *parts)
    return moved


def _cubic(part: float) -> Float32:
    """The five taps of Keys's cubic convolution, for a shift by this part of a site."""
    x = np.abs(np.arange(-2, 3) - part)
    near, far = ((CUBIC + 2) * x - CUBIC - 3) * x * x + 1, CUBIC * (((x - 5) * x + 8) * x - 4)
    return np.asarray(np.where(x < 1, near, far * (x < 2)), np.float32)


def _linear(plane: Float32, rows: Array, columns: Array, across: float, down: float) -> Array:
    """A slight step needs no neighbour, and so costs no site."""
    right, below = (int(np.sign(part)) * (abs(part) > SLIGHT) for part in (across, down))
    upper, lower = (
        plane[at, columns] * (1 - abs(across)) + plane[at, columns + right] * abs(across)
        for at in (rows, rows + below)
    )
    return np.asarray(upper * (1 - abs(down)) + lower * abs(down))


def shift_of(planes: Float32, expected: Float32) -> complex:
    """0 unless the two clearly share their detail. Their radiometry may differ."""
    part = _clearest_part(planes[0] + expected[0])
    scene, ground = _detail(planes[..., *part]), _detail(expected[..., *part])
    if np.count_nonzero(np.isfinite(scene + ground)) < FEWEST_SITES or min(scene.shape) < 8:
        return 0j
    peak = complex(*cv2.phaseCorrelate(np.nan_to_num(ground), np.nan_to_num(scene))[0])
    starts = [0j, peak] if 1 < abs(peak) < FARTHEST else [0j]
    correlation, shift = max((_refined(scene, ground, each) for each in starts), key=lambda f: f[0])
    return shift if correlation > LEAST_CORRELATION and NEGLIGIBLE < abs(shift) < FARTHEST else 0j


def _refined(scene: Float32, ground: Float32, shift: complex) -> tuple[float, complex]:
    """Fits scene = gain × (ground − step · gradient). A step within its error is not taken."""
    down, across = np.gradient(ground)
    correlation = 0.0
    for _ in range(ROUNDS):
        moved = shifted(scene[None, None], shift)[0, 0]
        stack = np.stack([moved, ground, across, down])
        samples = sample_of(stack, np.isfinite(stack.sum(axis=0))).astype(float)
        values, design = samples[0], samples[1:]
        if len(values) < FEWEST_SITES:
            break
        rest = values - design[0]
        weights = (1 + (rest / (2 * deviations(rest[None]) + 1e-6)) ** 2) ** -2
        inverse = np.linalg.pinv((design * weights) @ design.T)
        gain, *slopes = inverse @ (design * weights) @ values
        correlation = float(values @ design[0] / (np.linalg.norm(samples[:2], axis=1).prod() or 1))
        if gain < LEAST_CORRELATION:
            break
        step = -complex(*slopes) / gain
        shift += step / max(abs(step), 1)
        if abs(step) < NEGLIGIBLE / 2:
            break
    return correlation, shift


def _detail(planes: Float32) -> Float32:
    """The mean over the bands of their band-passed values, each bounded and in its own units."""
    detail = valid_blur(planes, BAND[0]) - valid_blur(planes, BAND[1])
    samples = np.abs(sample_of(detail, np.isfinite(detail[0])))
    units = np.quantile(samples, 0.9, axis=1) if samples.size else np.ones(len(planes))
    detail /= (units + 1e-20).astype(np.float32).reshape(-1, 1, 1, 1)
    return np.asarray(np.arcsinh(detail).mean(axis=0)[0])


def _clearest_part(plane: Float32) -> tuple[slice, slice]:
    rows, columns = plane.shape[1:]
    parts = [
        np.s_[top : top + SIDE, left : left + SIDE]
        for top in (0, max(rows - SIDE, 0))
        for left in (0, max(columns - SIDE, 0))
    ]
    return max(parts, key=lambda part: np.count_nonzero(np.isfinite(plane[0][part])))
