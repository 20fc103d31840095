"""Slow and obvious versions of the filters."""

import numpy as np


def bin_pixels(pixels, binning):
    padding = [(0, -length % binning) for length in pixels.shape[:2]]
    padded = np.pad(pixels.astype(float), [*padding, (0, 0)], "edge")
    blocks = padded.reshape(len(padded) // binning, binning, -1, binning, pixels.shape[2])
    return blocks.mean(axis=(1, 3)).transpose(2, 0, 1)
