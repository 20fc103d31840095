"""Resampling planes under a shift, a rotation and a change of scale."""

from typing import NamedTuple

import numpy as np

from srpm.arrays import Float32
from srpm.kernels.jit import inline, kernel


class Motion(NamedTuple):
    """Takes a point p of the reference to turn × p + shift in the frame.

    Points are complex numbers, column + i row, counted from the middle of the image.
    """

    turn: complex = 1 + 0j
    shift: complex = 0j

    def smear(self) -> tuple[float, float]:
        """Across and down: f (1 − f) of the shift's fraction f, to which resampling errors grow."""
        across, down = (self.shift.real % 1, self.shift.imag % 1) if self.turn == 1 else (0.5, 0.5)
        return across * (1 - across), down * (1 - down)

    def inverse(self) -> "Motion":
        return Motion(1 / self.turn, -self.shift / self.turn)


STILL = Motion()


def warp(planes: Float32, motion: Motion, soft: bool = False) -> Float32:
    """Cubic samples of `planes` at each pixel's moved position; NaN outside the frame.

    `soft` blurs by half a pixel, which leaves noise and edges alike at every fraction of a pixel.
    """
    if motion == STILL and not soft:
        return planes
    if motion.turn == 1:
        return _shift(planes, motion.shift, soft)
    return _turn(planes, motion.turn, motion.shift, soft)


@inline
def cubic_weights(fraction: np.float32, soft: bool) -> tuple[np.float32, ...]:
    """Of the samples at −1, 0, 1 and 2: Catmull-Rom, or if `soft` the B-spline."""
    rest = np.float32(1) - fraction
    bulge = np.float32(0.5) * fraction * rest
    first = rest * rest * rest / np.float32(6) if soft else -bulge * rest
    last = fraction * fraction * fraction / np.float32(6) if soft else -bulge * fraction
    # The inner two follow, since the weights add up to 1 and are centred on the fraction.
    third = fraction + first - last - last
    return first, np.float32(1) - first - third - last, third, last


@kernel
def _shift(planes: Float32, shift: complex, soft: bool) -> Float32:
    channels, rows, columns = planes.shape
    moved = np.empty_like(planes)
    right, down = int(np.floor(shift.real)), int(np.floor(shift.imag))
    across = cubic_weights(np.float32(shift.real - right), soft)
    along = cubic_weights(np.float32(shift.imag - down), soft)
    first = min(max(int(np.ceil(-0.5 - shift.real)), 0), columns)
    stop = max(min(int(np.floor(columns + 0.5 - shift.real)), columns), first)
    padded = np.empty(columns + 4, np.float32)
    blend = padded[2:-2]
    for channel in range(channels):
        plane = planes[channel]
        for y in range(rows):
            if not -0.5 <= y + shift.imag <= rows - 0.5:
                moved[channel, y] = np.nan
                continue
            top = y + down - 1
            a, b = plane[max(top, 0)], plane[max(top + 1, 0)]
            c, d = plane[min(top + 2, rows - 1)], plane[min(top + 3, rows - 1)]
            for x in range(columns):
                blend[x] = along[0] * a[x] + along[1] * b[x] + along[2] * c[x] + along[3] * d[x]
            padded[:2], padded[-2:] = blend[0], blend[-1]
            source, target = padded[first + right + 1 :], moved[channel, y, first:stop]
            for x in range(stop - first):
                target[x] = (
                    across[0] * source[x]
                    + across[1] * source[x + 1]
                    + across[2] * source[x + 2]
                    + across[3] * source[x + 3]
                )
            moved[channel, y, :first] = np.nan
            moved[channel, y, stop:] = np.nan
    return moved


@inline
def _sample_run(
    padded: Float32, top: int, left: int, weights: Float32, first: int, target: Float32
) -> None:
    """Fill `target` from windows that start in one row and in consecutive columns."""
    a, b, c, d = weights[0, first:], weights[1, first:], weights[2, first:], weights[3, first:]
    for x in range(target.size):
        target[x] = 0
    for step in range(4):
        row, weight = padded[top + step, left:], weights[4 + step, first:]
        for x in range(target.size):
            target[x] += weight[x] * (
                a[x] * row[x] + b[x] * row[x + 1] + c[x] * row[x + 2] + d[x] * row[x + 3]
            )


@kernel
def _pad(planes: Float32) -> Float32:
    channels, rows, columns = planes.shape
    padded = np.empty((channels, rows + 4, columns + 4), np.float32)
    for channel in range(channels):
        for y in range(rows + 4):
            row, target = planes[channel, min(max(y - 2, 0), rows - 1)], padded[channel, y, 2:-2]
            for x in range(columns):
                target[x] = row[x]
            padded[channel, y, :2], padded[channel, y, -2:] = row[0], row[-1]
    return padded


@kernel
def _turn(planes: Float32, turn: complex, shift: complex, soft: bool) -> Float32:
    channels, rows, columns = planes.shape
    padded, moved = _pad(planes), np.empty_like(planes)
    middle = complex(columns - 1, rows - 1) / 2
    weights = np.empty((8, columns), np.float32)
    tops, lags = np.empty(columns, np.int32), np.empty(columns, np.int32)
    for y in range(rows):
        origin = turn * (1j * y - middle) + shift + middle
        for x in range(columns):
            column, row = origin.real + turn.real * x, origin.imag + turn.imag * x
            inside = (abs(column - middle.real) <= columns / 2) & (
                abs(row - middle.imag) <= rows / 2
            )
            tops[x] = np.int32(np.floor(row)) + 1 if inside else -1
            lags[x] = np.int32(np.floor(column)) + 1 - x
            weights[0, x], weights[1, x], weights[2, x], weights[3, x] = cubic_weights(
                np.float32(column - np.floor(column)), soft
            )
            weights[4, x], weights[5, x], weights[6, x], weights[7, x] = cubic_weights(
                np.float32(row - np.floor(row)), soft
            )
        # Under a small turn, long runs of pixels read neighbouring windows, and those vectorise.
        first = 0
        for stop in range(1, columns + 1):
            if stop < columns and tops[stop] == tops[first] and lags[stop] == lags[first]:
                continue
            for channel in range(channels):
                target = moved[channel, y, first:stop]
                if tops[first] < 0:
                    target[:] = np.nan
                else:
                    _sample_run(
                        padded[channel], tops[first], lags[first] + first, weights, first, target
                    )
            first = stop
    return moved


@kernel
def forgive_resampling(planes: Float32, template: Float32, across: float, down: float) -> None:
    """Pull `planes` toward `template`, by at most these multiples of its second differences.

    An edge that falls between two pixels cannot be put back exactly.
    """
    channels, rows, columns = planes.shape
    sideways, upright = np.float32(across), np.float32(down)
    for channel in range(channels):
        for y in range(rows):
            above, below = (
                template[channel, max(y - 1, 0), 1:],
                template[channel, min(y + 1, rows - 1), 1:],
            )
            expected, row = template[channel, y], planes[channel, y, 1:]
            for x in range(columns - 2):
                middle = expected[x + 1]
                slack = sideways * abs(expected[x] + expected[x + 2] - middle - middle)
                slack += upright * abs(above[x] + below[x] - middle - middle)
                offset = row[x] - middle
                pull = offset if offset < slack else slack
                pull = pull if pull > -slack else -slack
                row[x] -= pull if pull == pull else np.float32(0)
