"""Each site's multiple of a scene's noise: by its history, its cluster, and the edge it lies on."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from srpm.arrays import Array, Bools, Float32
from srpm.filters import dilate, erode, valid_blur
from srpm.kernels.quantile import median, quantile
from srpm.noise.robust import deviations, sample_of
from srpm.scenes.cover import noise_by_cluster

# One site counts as at most this many times as noisy, since it may have changed in the baseline.
MOST_OWN = 1.5
PATCHES = 2.0  # In sites: the Gaussian under which a cluster's patchy noise is measured.
SHARPEST = 0.9  # The quantile of contrast from which a site counts as an edge.
MOST_JITTER = 0.25  # In sites: of what registration and resampling leave.


class Pair(NamedTuple):
    """Planes on one window, NaN where invalid, and maps of its sites."""

    expected: Float32
    observed: Float32
    inflation: Float32  # What the baseline showed of each site's noise.
    labels: Array  # Each site's cluster.

    def inflated(self, by_cluster: Float32) -> Float32:
        return np.asarray(np.maximum(np.minimum(self.inflation, MOST_OWN), by_cluster[self.labels]))


@dataclass(frozen=True)
class NoiseScaling:
    usual: Float32  # Of each cluster, in this season of the baseline.
    by_cluster: Float32  # What this scene shows beyond that.
    jitter: Float32  # For each band: the misregistration in sites, over the noise.

    def residuals(self, pair: Pair) -> Float32:
        """(observed − expected) / √(inflation² + mean over the bands of (jitter × slope)²)."""
        squares = np.square(pair.inflated(self.usual) * self.by_cluster[pair.labels])
        if self.jitter.any():
            squares += _contrast(pair.expected, self.jitter)
        return np.asarray((pair.observed - pair.expected) / np.sqrt(squares))


def learn_scaling(pair: Pair, chosen: Bools, floor: Array, usual: Float32) -> NoiseScaling:
    residuals = (pair.observed - pair.expected) / pair.inflated(usual)
    units = np.maximum(deviations(sample_of(residuals, chosen)), floor).astype(np.float32)
    residuals /= units.reshape(-1, 1, 1, 1)
    maps = np.stack([pair.labels, _contrast(pair.expected, 1 / units)])
    labels, contrast = sample_of(maps, chosen)
    owners, fine = labels.astype(int), sample_of(residuals, chosen)
    by_cluster = np.maximum(
        *(
            noise_by_cluster(each, owners, np.sqrt(contrast), len(usual))
            for each in (fine, sample_of(valid_blur(residuals, PATCHES), chosen))
        )
    )
    squares, jitter = np.square(fine / by_cluster[owners]).mean(axis=0), 0.0
    if len(squares) and (edges := contrast > quantile(contrast, SHARPEST)).any():
        flat = median(squares[contrast <= median(contrast)]) + 0.1
        jitter = (max(median(squares[edges]) / flat - 1, 0) / median(contrast[edges])) ** 0.5
    return NoiseScaling(usual, by_cluster, np.float32(min(jitter, MOST_JITTER)) / units)


def _contrast(planes: Float32, weights: Array) -> Float32:
    """The mean over the bands of their weighted, squared slopes."""
    total, invalid = np.zeros_like(planes[0]), np.isnan(planes[0])
    for plane, weight in zip(planes, weights.astype(np.float32), strict=True):
        highest = dilate(np.where(invalid, -np.inf, plane), 1)
        lowest = erode(np.where(invalid, np.inf, plane), 1)
        total += (weight / 2 * (np.where(invalid, 0, highest) - np.where(invalid, 0, lowest))) ** 2
    return np.asarray(total / len(planes))
