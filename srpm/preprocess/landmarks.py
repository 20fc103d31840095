"""Points on a template's edges, and Gauss-Newton steps that find them again in a frame."""

import cv2
import numpy as np

from srpm.arrays import Float32
from srpm.kernels.borrowing import borrowed
from srpm.kernels.jit import gil_kernel, inline, jitable
from srpm.kernels.least_squares import normal_equations, solve_symmetric
from srpm.kernels.quantile import rough_quantile

# Landmarks are the rows of one array, with these columns.
COLUMN, ROW, VALUE, ACROSS, DOWN, WEIGHT = range(6)
MOST_LANDMARKS = 600


@jitable
def _spline_weights(fraction: np.float32) -> tuple[np.float32, ...]:
    """The cubic B-spline's, of the samples at −1, 0, 1 and 2."""
    one, sixth = np.float32(1), np.float32(1 / 6)
    first, last = (one - fraction) ** 3 * sixth, fraction**3 * sixth
    third = fraction + first - last - last  # The weights add up to 1 and centre on the fraction.
    return first, one - first - third - last, third, last


def choose_landmarks(template: Float32, variance: Float32) -> Float32:
    """In each cell of a grid, the pixel whose gradient stands out most from its own noise."""
    spline = np.array(_spline_weights(np.float32(0))[:3])
    template = cv2.sepFilter2D(template, -1, spline, spline)  # As `_sample_softly` sees it.
    down, across = np.asarray(np.gradient(template))
    merit = np.nan_to_num((down**2 + across**2) / variance)[2:-2, 2:-2]
    side = max(int(np.ceil(np.sqrt(merit.size / (2 * MOST_LANDMARKS)))), 1)
    merit = np.pad(merit, [(0, -length % side) for length in merit.shape])
    cells = merit.reshape(-1, side, merit.shape[1] // side, side).swapaxes(1, 2)
    best = cells.reshape(*cells.shape[:2], -1).argmax(axis=2)
    cell_rows, cell_columns = np.indices(best.shape)
    rows = (cell_rows * side + best // side).ravel()
    columns = (cell_columns * side + best % side).ravel()
    merits = merit[rows, columns]
    # Flat cells hold only noise, so the weaker half goes, and all that is far below the best.
    kept = merits > max(np.median(merits) * 0.999, np.quantile(merits, 0.98) / 100)
    at = rows[kept] + 2, columns[kept] + 2
    height, width = template.shape
    fields = [at[1] - (width - 1) / 2, at[0] - (height - 1) / 2]
    fields += [template[at], across[at], down[at], 1 / variance[at]]
    return np.stack(fields, axis=1).astype(np.float32)


@inline
def _sample(plane: Float32, point: complex) -> float:
    """Bilinear, counted from the middle of the plane; NaN outside it."""
    rows, columns = plane.shape
    column, row = point.real + (columns - 1) / 2, point.imag + (rows - 1) / 2
    if not (0 <= column < columns - 1 and 0 <= row < rows - 1):
        return np.nan
    x, y = int(column), int(row)
    upper = plane[y, x] + (column - x) * (plane[y, x + 1] - plane[y, x])
    lower = plane[y + 1, x] + (column - x) * (plane[y + 1, x + 1] - plane[y + 1, x])
    return float(upper + (row - y) * (lower - upper))


@inline
def _sample_softly(plane: Float32, point: complex) -> float:
    """By the B-spline. Bilinear blur varies with the fraction, which would bias the motion."""
    rows, columns = plane.shape
    column, row = point.real + (columns - 1) / 2, point.imag + (rows - 1) / 2
    if not (1 <= column < columns - 2 and 1 <= row < rows - 2):
        return np.nan
    x, y = int(column), int(row)
    across = _spline_weights(np.float32(column - x))
    total = np.float32(0)
    for step, weight in enumerate(_spline_weights(np.float32(row - y))):
        for tap in range(4):
            total += weight * across[tap] * plane[y - 1 + step, x - 1 + tap]
    return float(total)


@gil_kernel
def agreement(plane: Float32, landmarks: Float32, rotation: complex, shift: complex) -> float:
    """Mean cosine between the template's gradients and the frame's, wherever both exist.

    Light does not affect it, and it falls in proportion to the share of the scene that differs.
    """
    plane, total, seen = borrowed(plane), 0.0, 0
    for mark in landmarks[::3]:
        point = rotation * complex(mark[COLUMN], mark[ROW]) + shift
        across = _sample(plane, point + rotation) - _sample(plane, point - rotation)
        down = _sample(plane, point + 1j * rotation) - _sample(plane, point - 1j * rotation)
        norm = np.sqrt((across**2 + down**2) * (mark[ACROSS] ** 2 + mark[DOWN] ** 2))
        seen += norm >= 0
        if norm > 0:
            total += (across * mark[ACROSS] + down * mark[DOWN]) / norm
    return total / max(seen, len(landmarks) / 6, 1)


@gil_kernel
def visibility(landmarks: Float32, rotation: complex, shift: complex) -> float:
    """The mean square of what a small further motion does to the landmarks, over their noise."""
    total = 0.0
    for mark in landmarks:
        moved = rotation * complex(mark[COLUMN], mark[ROW]) + shift
        total += mark[WEIGHT] * (moved.real * mark[ACROSS] + moved.imag * mark[DOWN]) ** 2
    return total / max(len(landmarks), 1)


@jitable
def _spread(values: Float32, weights: Float32) -> tuple[float, float]:
    total, first, second = 1e-100, 0.0, 0.0
    for i in range(values.size):
        total += weights[i]
        first += weights[i] * values[i]
    for i in range(values.size):
        second += weights[i] * (values[i] - first / total) ** 2
    return first / total, np.sqrt(second / total)


@gil_kernel
def refine(
    plane: Float32,
    landmarks: Float32,
    rotation: complex,
    shift: complex,
    steps: int,
    precision: float,
) -> tuple[complex, complex]:
    """Inverse-compositional Lucas-Kanade with gain and offset free, and outliers weighed down."""
    plane, landmarks = borrowed(plane), borrowed(landmarks)
    count, radius = len(landmarks), max(plane.shape) / 2
    design = np.empty((6, count), np.float32)
    for i, mark in enumerate(landmarks):
        pull = complex(mark[ACROSS], mark[DOWN]) * complex(mark[COLUMN], -mark[ROW]) / radius
        design[0, i], design[1, i], design[2, i] = mark[ACROSS], mark[DOWN], pull.real
        design[3, i], design[4, i], design[5, i] = pull.imag, mark[VALUE], 1
    seen, errors = np.empty(count, np.float32), np.empty(count, np.float32)
    weights, trust = np.empty(count, np.float32), np.ones(count, np.float32)
    misfits = np.empty(count, np.float32)
    for _ in range(steps):
        for i, mark in enumerate(landmarks):
            value = _sample_softly(plane, rotation * complex(mark[COLUMN], mark[ROW]) + shift)
            seen[i] = value if value == value else 0
            weights[i] = mark[WEIGHT] * trust[i] if value == value else 0
        level, contrast = _spread(seen, weights)
        expected_level, expected_contrast = _spread(design[4], weights)
        if not contrast > 0:
            break
        for i, mark in enumerate(landmarks):
            design[4, i] -= expected_level
            errors[i] = (seen[i] - level) * expected_contrast / contrast - design[4, i]
            misfits[i] = errors[i] ** 2 * mark[WEIGHT] if weights[i] > 0 else np.nan
        # From the better landmarks, which are still of the scene when a defect covers many.
        reach = 16 * max(rough_quantile(misfits, 0.4), 0.05)
        for i, mark in enumerate(landmarks):
            trust[i] = 1 / (1 + misfits[i] / reach) ** 2 if weights[i] > 0 else 1
            weights[i] = mark[WEIGHT] * trust[i] if weights[i] > 0 else 0
        matrix, vector = normal_equations(design, weights, errors)
        # Damping holds still what the scene leaves open, such as the rotation of a round part.
        damping = 1e-3 * (matrix[0, 0] + matrix[1, 1])
        for term in range(4):
            matrix[term, term] += damping
        step = solve_symmetric(matrix, vector)
        slide, twist = complex(step[0], step[1]), complex(step[2], step[3])
        rotation /= 1 + twist / radius
        shift -= rotation * slide
        if abs(slide) + abs(twist) < precision:
            break
    return rotation, shift
