"""A view of moving material, where no frame lines up with another."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from srpm.arrays import Array, Float32
from srpm.kernels.jit import borrowing, kernel
from srpm.kernels.quantile import rough_quantile
from srpm.prepare.planes import grey

RING_REACH, LINE_REACH, DIRECTIONS = 4, 7, 16
# Light moves a frame's activity and lines by up to this factor, by no rule that can be known.
LIGHT_FACTOR = 1.5
# Below this correlation of neighbouring pixels, frames differ by sensor noise alone.
LEAST_CORRELATION = 0.3


def _line_offsets() -> Array:
    """(directions, points, 2): rows and columns of short straight lines, from a window's corner."""
    headings = np.exp(1j * np.pi * np.arange(DIRECTIONS) / DIRECTIONS)
    headings /= np.maximum(abs(headings.real), abs(headings.imag))
    points = headings[:, None] * np.arange(-LINE_REACH, LINE_REACH + 1)
    return np.rint(np.stack([points.imag, points.real], axis=-1)).astype(np.int64) + LINE_REACH


LINES = _line_offsets()
RING = np.argwhere(np.abs(np.indices([2 * RING_REACH + 1] * 2) - RING_REACH).max(axis=0) > 1)
# The centre stands three times, which makes the count a multiple of five.
CENTRE_AND_RING = np.vstack([[[RING_REACH, RING_REACH]] * 3, RING])


@dataclass(frozen=True)
class Grain:
    """What a pixel's surroundings fail to predict, how busy they are, and their strongest line."""

    weights: Float32  # Of the centre and the ring.
    line_weights: Float32  # One over each direction's usual deviation: brushed metal has its own.
    unit: float  # The usual surprise, which gives the other two features a like size.
    medians: tuple[float, ...] = ()  # Of those two, in a good frame.

    def look(self, planes: Float32) -> Float32:
        features = self.features(grey(planes[:, 0]))
        for feature, usual in zip(features[1:], self.medians, strict=True):
            level = min(max(_median(feature), usual / LIGHT_FACTOR), usual * LIGHT_FACTOR)
            feature *= np.float32(self.unit / level)
        return features[:, None]

    def features(self, plane: Float32) -> Float32:
        padded = np.pad(plane, RING_REACH, constant_values=np.nan)
        return _features(padded, self.weights, self.line_weights)


def _median(feature: Float32) -> float:
    return rough_quantile(feature.ravel()[:: feature.size // 5000 | 1].copy(), 0.5)


def learn_grain(frames: Sequence[Float32]) -> Grain | None:
    """Least squares for a pixel from the ring around it. None if the frames show no material.

    The nearest neighbours are left out, or a scratch would predict itself.
    """
    planes = [grey(frame[:, 0]) for frame in frames]
    if not _has_grain(np.nan_to_num(planes[0] - planes[-1])):
        return None
    patches = []
    for plane in planes:
        windows = np.lib.stride_tricks.sliding_window_view(plane, [2 * RING_REACH + 1] * 2)
        stride = max(int(np.sqrt(plane.size / 2000)), 1)
        patches.append(windows[::stride, ::stride][..., *CENTRE_AND_RING[2:].T])
    known = np.concatenate(patches).reshape(-1, len(RING) + 1).astype(float)
    known = known[np.isfinite(known).all(axis=1)]
    # Steps from one pixel of the ring, so that the weights add up to 0 and brightness drops out.
    steps = known - known[:, -1:]
    fitted = np.linalg.lstsq(steps[:, 1:-1], steps[:, 0], rcond=1e-4)[0]
    weights = np.concatenate([[0, 0, 1], -fitted, [fitted.sum() - 1]]).astype(np.float32)
    plain = Grain(weights, np.zeros(DIRECTIONS, np.float32), 1.0)
    singly = (replace(plain, line_weights=only) for only in np.eye(DIRECTIONS, dtype=np.float32))
    squares = np.array([_median(grain.features(planes[0])[2]) for grain in singly], np.float32)
    grain = replace(plain, line_weights=np.sqrt(squares.min() / squares))
    surprise, *others = grain.features(planes[0])
    return replace(grain, unit=_median(np.abs(surprise)), medians=tuple(map(_median, others)))


def _has_grain(difference: Float32) -> bool:
    centred = difference - difference.mean()
    alike = max(
        abs(np.mean(centred[step:] * centred[:-step]))
        + abs(np.mean(centred[:, step:] * centred[:, :-step]))
        for step in (1, 2)
    )
    return bool(alike > 2 * LEAST_CORRELATION * centred.var())


@borrowing
def _weighted_sum(
    padded: Float32, y: int, offsets: Array, weights: Float32, target: Float32
) -> None:
    """Five points a pass, since storing the sums costs more than loading a term."""
    for x in range(target.size):
        target[x] = 0
    for at in range(0, len(offsets), 5):
        a = padded[y + offsets[at, 0], offsets[at, 1] :]
        b = padded[y + offsets[at + 1, 0], offsets[at + 1, 1] :]
        c = padded[y + offsets[at + 2, 0], offsets[at + 2, 1] :]
        d = padded[y + offsets[at + 3, 0], offsets[at + 3, 1] :]
        e = padded[y + offsets[at + 4, 0], offsets[at + 4, 1] :]
        p, q, r, s, t = (
            weights[at],
            weights[at + 1],
            weights[at + 2],
            weights[at + 3],
            weights[at + 4],
        )
        for x in range(target.size):
            target[x] += p * a[x] + q * b[x] + r * c[x] + s * d[x] + t * e[x]


@kernel
def _features(padded: Float32, weights: Float32, line_weights: Float32) -> Float32:
    """All three are NaN where the ring meets an invalid pixel or the edge."""
    rows, columns = padded.shape[0] - 2 * RING_REACH, padded.shape[1] - 2 * RING_REACH
    features, zero = np.empty((3, rows, columns), np.float32), np.float32(0)
    known = np.zeros((rows + 2 * LINE_REACH, columns + 2 * LINE_REACH), np.float32)
    for y in range(rows):
        surprise, activity, kept = (
            features[0, y],
            features[1, y],
            known[y + LINE_REACH, LINE_REACH:],
        )
        _weighted_sum(padded, y, CENTRE_AND_RING, weights, surprise)
        above, below = (
            padded[y + RING_REACH - 1, RING_REACH:],
            padded[y + RING_REACH + 1, RING_REACH:],
        )
        row = padded[y + RING_REACH, RING_REACH - 1 :]
        for x in range(columns):
            activity[x] = (
                np.sqrt(abs(row[x + 2] - row[x]) + abs(below[x] - above[x])) + zero * surprise[x]
            )
        for x in range(columns):
            value = surprise[x] + zero * activity[x]
            surprise[x], kept[x] = value, value if value == value else zero
    sums, ones = np.empty(columns, np.float32), np.ones(LINES.shape[1], np.float32)
    for y in range(rows):
        surprise, line = features[0, y], features[2, y]
        for x in range(columns):
            line[x] = zero * surprise[x]
        for direction, weight in enumerate(line_weights):
            if weight:
                _weighted_sum(known, y, LINES[direction], ones, sums)
                for x in range(columns):
                    square = (weight * sums[x]) ** 2
                    line[x] = square if square > line[x] else line[x]
    return features
