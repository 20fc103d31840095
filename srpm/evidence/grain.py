"""A view of moving material, where no frame lines up with another."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from srpm.arrays import Array, Float32
from srpm.kernels.jit import kernel
from srpm.kernels.quantile import rough_quantile
from srpm.prepare.planes import grey

RING_REACH, LINE_REACH, DIRECTIONS = 4, 7, 16


def _line_offsets() -> Array:
    """(directions, points, 2): rows and columns of short straight lines, from a window's corner."""
    headings = np.exp(1j * np.pi * np.arange(DIRECTIONS) / DIRECTIONS)
    headings /= np.maximum(abs(headings.real), abs(headings.imag))
    points = headings[:, None] * np.arange(-LINE_REACH, LINE_REACH + 1)
    return np.rint(np.stack([points.imag, points.real], axis=-1)).astype(np.int64) + LINE_REACH


LINES = _line_offsets()
RING = np.argwhere(np.abs(np.indices([2 * RING_REACH + 1] * 2) - RING_REACH).max(axis=0) > 1)
CENTRE_AND_RING = np.vstack([[RING_REACH, RING_REACH], RING])


@dataclass(frozen=True)
class Grain:
    """What a pixel's surroundings fail to predict, how busy they are, and their strongest line."""

    weights: Float32  # Of the centre and the ring.
    line_weights: Float32  # One over each direction's usual deviation: brushed metal has its own.
    unit: float  # The usual surprise, which gives the other two features a like size.

    def look(self, planes: Float32) -> Float32:
        plane = grey(planes[:, 0])
        surprise = _surprise(plane, self.weights)
        down, across = np.gradient(plane)
        activity = np.sqrt(np.abs(down) + np.abs(across))
        padded = np.pad(np.where(surprise == surprise, surprise, np.float32(0)), LINE_REACH)
        line = np.zeros_like(plane)
        for offsets, weight in zip(LINES, self.line_weights, strict=True):
            sums = _weighted_sums(padded, offsets, np.full(len(offsets), weight), LINE_REACH)
            np.maximum(line, np.abs(sums, out=sums), out=line)
        features = np.stack([surprise, activity, line * line])
        # Light changes these two all over the frame, by no rule that can be known.
        for feature in features[1:]:
            feature *= np.float32(
                self.unit / (rough_quantile(feature.ravel()[::7].copy(), 0.5) + 1e-9)
            )
        features[:, np.isnan(surprise + activity)] = np.nan
        return features[:, None]


def learn_grain(frames: Sequence[Float32]) -> Grain:
    """Least squares for a pixel from the ring around it.

    The nearest neighbours are left out, or a scratch would predict itself.
    """
    planes = [grey(frame[:, 0]) for frame in frames]
    patches = []
    for plane in planes:
        windows = np.lib.stride_tricks.sliding_window_view(plane, [2 * RING_REACH + 1] * 2)
        stride = max(int(np.sqrt(plane.size / 2000)), 1)
        patches.append(
            windows[::stride, ::stride][..., *CENTRE_AND_RING.T].reshape(-1, len(RING) + 1)
        )
    known = np.concatenate(patches).astype(float)
    known = known[np.isfinite(known).all(axis=1)]
    # Steps from one pixel of the ring, so that the weights add up to 0 and brightness drops out.
    steps = known - known[:, -1:]
    fitted = np.linalg.lstsq(steps[:, 1:-1], steps[:, 0], rcond=1e-4)[0]
    weights = np.concatenate([[1], -fitted, [fitted.sum() - 1]]).astype(np.float32)
    padded = [np.pad(np.nan_to_num(_surprise(plane, weights)), LINE_REACH) for plane in planes[:2]]
    ones = np.ones(LINES.shape[1], np.float32)
    deviations = [
        np.std([_weighted_sums(each, line, ones, LINE_REACH) for each in padded]) for line in LINES
    ]
    line_weights = 1 / np.maximum(deviations, 1e-12)
    return Grain(weights, line_weights.astype(np.float32), float(np.std(padded)))


def _surprise(plane: Float32, weights: Float32) -> Float32:
    padded = np.pad(plane, RING_REACH, constant_values=np.nan)
    return _weighted_sums(padded, CENTRE_AND_RING, weights, RING_REACH)


@kernel
def _weighted_sums(padded: Float32, offsets: Array, weights: Float32, reach: int) -> Float32:
    sums = np.zeros((padded.shape[0] - 2 * reach, padded.shape[1] - 2 * reach), np.float32)
    for y in range(len(sums)):
        target = sums[y]
        for point in range(len(offsets)):
            weight, source = weights[point], padded[y + offsets[point, 0], offsets[point, 1] :]
            for x in range(target.size):
                target[x] += weight * source[x]
    return sums
