"""Slow, obvious versions of the kernels that filter and whiten."""

import numpy as np
from scipy import ndimage


def _sizes(shape, size):
    return (1,) * (len(shape) - 3) + (size if shape[-3] > 1 else 1, size, size)


def halve(planes):
    for axis in (1, 2, 3):
        even = np.pad(
            planes, [(0, planes.shape[axis] % 2 * (each == axis)) for each in range(4)], "edge"
        )
        pairs = np.arange(0, even.shape[axis], 2)
        planes = (even.take(pairs, axis) + even.take(pairs + 1, axis)) / 2
    return planes


def box_mean(values, reach):
    return ndimage.uniform_filter(
        values.astype(float), _sizes(values.shape, 2 * reach + 1), mode="nearest"
    )


def box_maximum(values, reach):
    return ndimage.maximum_filter(values, _sizes(values.shape, 2 * reach + 1), mode="nearest")


def enlarge(planes, shape):
    places = (np.indices(shape) - 0.5) / 2
    return np.array(
        [ndimage.map_coordinates(plane, places, order=1, mode="nearest") for plane in planes]
    )


def whiten(values, mean, covariances, band):
    """(channels, sites) of residuals, each given the `band` channels before it."""
    residuals = []
    for channel in range(len(values)):
        near = slice(max(channel - band, 0), channel + 1)
        factors = np.linalg.cholesky(covariances[:, near, near])
        residuals.append(np.linalg.solve(factors, (values - mean)[near].T[..., None])[:, -1, 0])
    return np.array(residuals)


def strongest_line(surprise, weights):
    """The largest weighted square of the sums along lines of 15 pixels, where NaN counts as 0."""
    squares = []
    for direction, weight in enumerate(weights):
        angle = np.pi * direction / len(weights)
        step = np.array([np.sin(angle), np.cos(angle)])
        line = np.zeros((15, 15))
        line[*(7 + np.rint(np.outer(step / abs(step).max(), range(-7, 8))).astype(int))] = weight
        squares.append(ndimage.correlate(np.nan_to_num(surprise), line, mode="constant") ** 2)
    return np.max(squares, axis=0) + 0 * surprise


def bin_pixels(pixels, binning):
    padding = [(0, -length % binning) for length in pixels.shape[:2]]
    padded = np.pad(pixels.astype(float), [*padding, (0, 0)], "edge")
    blocks = padded.reshape(len(padded) // binning, binning, -1, binning, pixels.shape[2])
    return blocks.mean(axis=(1, 3)).transpose(2, 0, 1)


def warp(plane, turn, shift, soft):
    """Keys' cubic convolution or the B-spline, a pixel at a time."""

    def weight(distance):
        distance = abs(distance)
        if soft:
            return ((2 - distance) ** 3 - 4 * max(1 - distance, 0) ** 3) / 6
        if distance < 1:
            return 1.5 * distance**3 - 2.5 * distance**2 + 1
        return -0.5 * distance**3 + 2.5 * distance**2 - 4 * distance + 2

    rows, columns = plane.shape
    middle = complex(columns - 1, rows - 1) / 2
    moved = np.full(plane.shape, np.nan)
    for y, x in np.ndindex(plane.shape):
        point = turn * (complex(x, y) - middle) + shift + middle
        if -0.5 <= point.real <= columns - 0.5 and -0.5 <= point.imag <= rows - 0.5:
            top, left = int(np.floor(point.imag)), int(np.floor(point.real))
            moved[y, x] = sum(
                weight(row - point.imag)
                * weight(column - point.real)
                * plane[np.clip(row, 0, rows - 1), np.clip(column, 0, columns - 1)]
                for row in range(top - 1, top + 3)
                for column in range(left - 1, left + 3)
            )
    return moved
