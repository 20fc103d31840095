"""Resampling planes under a shift, a rotation and a change of scale."""

from typing import Any, NamedTuple

import numpy as np

from srpm.arrays import Float32
from srpm.kernels.jit import borrowing, inline, kernel
from srpm.kernels.lanes import LANES, fill, load
from srpm.kernels.runs import read, write

SHORTEST_RUN = 6  # Fewer pixels are quicker one at a time.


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
def cubic_weights(fraction: Any, soft: bool) -> tuple[Any, ...]:
    """Of the samples at −1, 0, 1 and 2: Catmull-Rom, or if `soft` the B-spline.

    `fraction` is a float32 or lanes.
    """
    rest = np.float32(1) - fraction
    dip = np.float32(-0.5) * fraction * rest
    first = rest * rest * rest * np.float32(1 / 6) if soft else dip * rest
    last = fraction * fraction * fraction * np.float32(1 / 6) if soft else dip * fraction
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
                blend[x] = weighted(along, a[x], b[x], c[x], d[x])
            padded[:2], padded[-2:] = blend[0], blend[-1]
            source, target = padded[first + right + 1 :], moved[channel, y, first:stop]
            for x in range(stop - first):
                target[x] = weighted(across, source[x], source[x + 1], source[x + 2], source[x + 3])
            moved[channel, y, :first] = np.nan
            moved[channel, y, stop:] = np.nan
    return moved


@inline
def weighted(weights: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    return weights[0] * a + weights[1] * b + weights[2] * c + weights[3] * d


@borrowing
def _sample_pixel(padded: Float32, at: int, weights: Any, moved: Float32, to: int) -> None:
    """From the window that starts at the flat index `at`, to the flat index `to`."""
    width, flat = padded.shape[2], padded.flat
    for channel in range(len(padded)):
        total, first = np.float32(0), at + channel * padded[0].size
        for step in range(4):
            tap = first + step * width
            a, b, c, d = flat[tap], flat[tap + 1], flat[tap + 2], flat[tap + 3]
            total += weights[1][step] * weighted(weights[0], a, b, c, d)
        moved.flat[to + channel * moved[0].size] = total


@borrowing
def _sample_run(
    padded: Float32, at: int, weights: Any, moved: Float32, to: int, count: int
) -> None:
    """`_sample_pixel` for windows that start in one row and in consecutive columns."""
    width = padded.shape[2]
    for channel in range(len(padded)):
        total, first = fill(0.0), at + channel * padded[0].size
        for step in range(4):
            tap = first + step * width
            a, b = read(padded, tap, count), read(padded, tap + 1, count)
            c, d = read(padded, tap + 2, count), read(padded, tap + 3, count)
            total += weights[1][step] * weighted(weights[0], a, b, c, d)
        write(moved, to + channel * moved[0].size, count, total)


@inline
def _steps_within(start: float, slope: float, low: float, high: float) -> tuple[float, float]:
    """The least and the most x at which start + slope × x lies between two bounds."""
    if slope == 0:
        return (-np.inf, np.inf) if low <= start <= high else (np.inf, -np.inf)
    one, other = (low - start) / slope, (high - start) / slope
    return min(one, other), max(one, other)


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
    _, rows, columns = planes.shape
    padded, moved = _pad(planes), np.empty_like(planes)
    middle = complex(columns - 1, rows - 1) / 2
    lanes = np.arange(LANES, dtype=np.float32).reshape(1, LANES)
    for y in range(rows):
        origin = turn * (1j * y - middle) + shift + middle
        across = _steps_within(origin.real, turn.real, -0.5, columns - 0.5)
        down = _steps_within(origin.imag, turn.imag, -0.5, rows - 0.5)
        x = int(np.ceil(min(max(across[0], down[0], 0), columns)))
        stop = max(int(np.floor(max(min(across[1], down[1], columns - 1), -1))) + 1, x)
        moved[:, y, :x] = moved[:, y, stop:] = np.nan
        while x < stop:
            left, top = np.floor(origin.real + turn.real * x), np.floor(origin.imag + turn.imag * x)
            rest = origin + turn * x - complex(left, top)
            at, to = int(top + 1) * (columns + 4) + int(left + 1), y * columns + x
            # Under a small turn, long runs of pixels read neighbouring windows.
            count = 1
            if abs(turn.real - 1) + abs(turn.imag) < 1 / SHORTEST_RUN:
                sideways = _steps_within(rest.real, turn.real - 1, 0, 1)[1]
                upright = _steps_within(rest.imag, turn.imag, 0, 1)[1]
                count += int(max(min(sideways, upright, stop - x - 1, LANES - 1), 0))
            if count < SHORTEST_RUN:
                count, fractions = 1, (np.float32(rest.real), np.float32(rest.imag))
                own = cubic_weights(fractions[0], soft), cubic_weights(fractions[1], soft)
                _sample_pixel(padded, at, own, moved, to)
            else:
                each = (
                    cubic_weights(rest.real + (turn.real - 1) * load(lanes, 0), soft),
                    cubic_weights(rest.imag + turn.imag * load(lanes, 0), soft),
                )
                _sample_run(padded, at, each, moved, to, count)
            x += count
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
