"""What holds for a whole scene, learned from its sample so that tiles agree."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from srpm.arrays import Array, Bools, Float32, Float64
from srpm.filters import dilate, erode, valid_blur
from srpm.kernels.quantile import median, quantile
from srpm.noise.pair import PairNoise, PairPrior, learn_noise
from srpm.noise.robust import deviations, sample_of
from srpm.scenes.cover import noise_by_cluster
from srpm.scenes.normalisation import WIDE
from srpm.scenes.outline import Outline, amplitudes_of, both_looks, learn_outline, with_looks

SHARPEST = 0.9  # The quantile of contrast from which a site counts as an edge.
LEAST_AMPLITUDE = 0.12  # That white noise has in one band.
# As shares of the scene's level: harmless differences in any band, in all together, and the patchy
# noise from which they count in full.
HARMLESS, SHADING, PATCHY = 0.015, 0.06, 0.003
WHITE = 0.15  # At most this share of white noise is left by a Gaussian of three sites.
# One site counts as at most this many times as noisy, since it may have changed in the baseline.
MOST_OWN = 1.5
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
class Scaling:
    """Each site's multiple of the scene's noise."""

    usual: Float32  # Of each cluster, in this season of the baseline.
    by_cluster: Float32  # What this scene shows beyond that.
    jitter: Float32  # For each band: the misregistration in sites, over the noise.

    def residuals(self, pair: Pair) -> Float32:
        squares = np.square(pair.inflated(self.usual) * self.by_cluster[pair.labels])
        if self.jitter.any():
            squares += _contrast(pair.expected, self.jitter)
        return np.asarray((pair.observed - pair.expected) / np.sqrt(squares))


@dataclass(frozen=True)
class Conditions:
    map: Float64
    scaling: Scaling
    noise: PairNoise
    outline: Outline
    throughout: bool  # Whether no ground looks as expected.

    @property
    def least_step(self) -> float:
        """About the smallest magnitude that is outlined, in the noisiest band."""
        deviations = np.linalg.norm(np.linalg.inv(self.noise.whitening), axis=1)
        return self.outline.threshold * float(deviations.max())


def learn_conditions(
    pair: Pair,
    mapping: Float64,
    unchanged: Bools | None,
    prior: PairPrior,
    usual: Float32,
    shading: float | None,
) -> Conditions:
    """With `shading` None, nothing is taken to be harmless beyond the noise."""
    calm, chosen = pair, np.isfinite(pair.expected[0] + pair.observed[0])
    if unchanged is None:  # Only the fine detail is noise.
        calm = pair._replace(
            observed=pair.observed - valid_blur(pair.observed - pair.expected, WIDE)
        )
    else:
        chosen &= unchanged
    scaling = _learn_scaling(calm, chosen, prior.floor, usual)
    quiet = scaling.residuals(calm)
    noise = learn_noise(quiet, chosen, prior)
    if shading is not None and chosen.any():
        noise = noise.allowing(_harmless(pair.expected, quiet, chosen, shading))
    amplitudes = amplitudes_of(noise.whitened(quiet))
    typical = float(median(amplitudes[chosen])) if chosen.any() else 0.0
    if unchanged is None:
        amplitudes = amplitudes_of(noise.whitened(scaling.residuals(pair)))
    outline = learn_outline(amplitudes, max(typical, LEAST_AMPLITUDE))
    outline = with_looks(outline, amplitudes, both_looks(pair.expected, pair.observed))
    return Conditions(mapping, scaling, noise, outline, unchanged is None)


def _harmless(expected: Float32, residuals: Float32, chosen: Bools, shading: float) -> Float64:
    """The covariance of what moisture, growth and thin shadow do here and there.

    That is too rare for one scene to show. It is taken to come with the patchy noise of real
    ground, and a scene whose noise is all its sensor's is spared it.
    """
    level = np.abs(sample_of(expected, chosen)).mean(axis=1, dtype=float)
    size, (fine, broad) = (
        np.linalg.norm(level) + 1e-30,
        (
            np.linalg.norm(deviations(sample_of(each, chosen)))
            for each in (residuals, valid_blur(residuals, 3.0))
        ),
    )
    patchy = min(max(broad - WHITE * fine, 0) / (PATCHY * size), 1)
    shade = shading * level
    return np.asarray(
        patchy**2 * ((HARMLESS * size) ** 2 * np.eye(len(level)) + np.outer(shade, shade))
    )


def _learn_scaling(pair: Pair, chosen: Bools, floor: Array, usual: Float32) -> Scaling:
    residuals = (pair.observed - pair.expected) / pair.inflated(usual)
    units = np.maximum(deviations(sample_of(residuals, chosen)), floor).astype(np.float32)
    residuals /= units.reshape(-1, 1, 1, 1)
    by_cluster = noise_by_cluster(residuals, pair.labels, chosen, len(usual))
    residuals /= by_cluster[pair.labels]
    maps = np.stack([np.square(residuals).mean(axis=0), _contrast(pair.expected, 1 / units)])
    squares, contrast = sample_of(maps, chosen)
    jitter = 0.0
    if len(squares) and (edges := contrast > quantile(contrast, SHARPEST)).any():
        flat = median(squares[contrast <= median(contrast)]) + 0.1
        jitter = (max(median(squares[edges]) / flat - 1, 0) / median(contrast[edges])) ** 0.5
    return Scaling(usual, by_cluster, np.float32(min(jitter, MOST_JITTER)) / units)


def _contrast(planes: Float32, weights: Array) -> Float32:
    """The mean over the bands of their weighted, squared slopes."""
    total, invalid = np.zeros_like(planes[0]), np.isnan(planes[0])
    for plane, weight in zip(planes, weights.astype(np.float32), strict=True):
        highest = dilate(np.where(invalid, -np.inf, plane), 1)
        lowest = erode(np.where(invalid, np.inf, plane), 1)
        total += (weight / 2 * (np.where(invalid, 0, highest) - np.where(invalid, 0, lowest))) ** 2
    return np.asarray(total / len(planes))
