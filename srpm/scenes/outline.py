"""Each site's odds of having moved, for the sampler.

A site's amplitude is the length of its residual, averaged over several scales. A scene's amplitudes
form two clusters, of what stays and what moves, which are learned from its sample.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from srpm.arrays import Float32, Float64
from srpm.clusters.partition import Partition
from srpm.clusters.predictive import Clusters
from srpm.filters import blur, dilate, halve, resize, valid_blur
from srpm.kernels.quantile import quantile
from srpm.noise.robust import sample_of
from srpm.scenes.regression import predicted
from srpm.scenes.scaling import Pair

FINE, WIDE = 0.6, (3.0, 8.0)  # Gaussians, in sites.
FINE_SHARE = 0.4  # The fine one's weight in an amplitude. The wide ones share the rest.
# In the wide ones, a residual beyond this length grows by this power, so that it casts no halo.
KNEE, COMPRESSION = 3.0, 0.3
START, ROUNDS = 0.97, 40  # Of the expectation–maximisation, which starts from that quantile.
# The clusters part between so many times the median amplitude of unchanged ground.
LOWEST, HIGHEST = 2.3, 7.0
# A blurred edge lies about where the amplitude is this share of the highest within so many sites.
EDGE, EDGE_REACH = 0.42, 2
# Appearance is modelled by so many clusters for each class, from a sample of at most so many sites.
CLASS_CLUSTERS, CLASS_SITES = 6, 6000
FEWEST_MOVED = 200  # A class with fewer sites has no such model.
MOST_PULL = 6.0  # Of appearance on a site's log odds.
SLOPE = 12.0  # Of the log odds, for each unit of the amplitude's root over the threshold's.


def amplitudes_of(residuals: Float32) -> Float32:
    """Of whitened residuals. NaN where they are."""
    fine = valid_blur(residuals, FINE)
    shrink = (1 + np.einsum("i...,i...", fine, fine) / KNEE**2) ** ((COMPRESSION - 1) / 2)
    total = np.zeros_like(shrink)
    for each in fine:
        small = halve(np.nan_to_num(each * shrink))
        wide = sum(blur(small, sigma / 2) for sigma in WIDE) / len(WIDE)
        total += (FINE_SHARE * each + resize((1 - FINE_SHARE) * np.asarray(wide), each.shape)) ** 2
    return np.asarray(np.sqrt(total))


class Appearance(NamedTuple):
    """Clusters of the values, in both scenes, of the sites that stay and of those that move."""

    standard: Float64  # The map from those values to the clusters' units.
    stay: Clusters
    move: Clusters
    prior_log_odds: float

    def log_odds(self, pair: Pair) -> Float32:
        both = _both_scenes(pair)
        points = _points(self.standard, both.reshape(len(both), -1))
        ratio = self.stay.deviance(points) - self.move.deviance(points)
        return np.asarray(ratio.reshape(both.shape[1:]) / 2 + np.float32(self.prior_log_odds))


@dataclass(frozen=True)
class Outline:
    threshold: float  # The amplitude at even odds.
    appearance: Appearance | None = None

    def log_odds(self, amplitudes: Float32, pair: Pair) -> Float32:
        edge = EDGE * dilate(np.nan_to_num(amplitudes), EDGE_REACH)
        odds = SLOPE * (np.sqrt(amplitudes / np.maximum(edge, self.threshold)) - 1)
        if self.appearance:
            pull = np.nan_to_num(self.appearance.log_odds(pair))
            odds += blur(pull.clip(-MOST_PULL, MOST_PULL), FINE)
        return np.asarray(odds)


def with_appearance(outline: Outline, amplitudes: Float32, pair: Pair) -> Outline:
    """The sites that move form new clusters, which draw in neighbours that are like them."""
    odds, both = outline.log_odds(amplitudes, pair), _both_scenes(pair)
    moved, stayed = (sample_of(both, side, CLASS_SITES) for side in (odds > 0, odds <= 0))
    if min(moved.shape[1], stayed.shape[1]) < FEWEST_MOVED:
        return outline
    mean, gain = stayed.mean(axis=1), 1 / (np.hstack([moved, stayed]).std(axis=1) + 1e-20)
    standard = np.column_stack([-mean * gain, np.diag(gain)])
    stay, move = (_clusters_of(_points(standard, each)) for each in (stayed, moved))
    share = np.log(np.count_nonzero(odds > 0) / np.count_nonzero(odds <= 0))
    return replace(outline, appearance=Appearance(standard, stay, move, float(share)))


def _clusters_of(points: Float32) -> Clusters:
    folds, random = np.zeros(points.shape[1], int), np.random.default_rng(0)
    return Partition((1, 1, 1), points, folds, CLASS_CLUSTERS, random, False).clusters()


def _both_scenes(pair: Pair) -> Float32:
    return valid_blur(np.concatenate([pair.observed, pair.expected]), FINE)


def _points(standard: Float64, values: Float32) -> Float32:
    """All in one place, since tiles must agree."""
    return predicted(np.vstack([0 * standard[:2], standard]), values)


def learn_outline(amplitudes: Float32, usual: float) -> Outline:
    """Fit a mixture of two Gaussians of one variance to the amplitudes' roots, by EM.

    The threshold is where both are equally probable. `usual` is unchanged ground's median.
    """
    roots = np.sqrt(sample_of(amplitudes[None], np.isfinite(amplitudes))[0], dtype=float)
    threshold = HIGHEST * usual
    moved = (roots > quantile(roots, START)).astype(float) if len(roots) else roots
    for _ in range(ROUNDS):
        if not 0 < (share := moved.sum() / max(len(moved), 1)) < 1:
            break
        stay, move = (np.average(roots, weights=each) for each in (1 - moved, moved))
        variance = np.mean((1 - moved) * (roots - stay) ** 2 + moved * (roots - move) ** 2)
        slope = (move - stay) / (variance + 1e-12) + 1e-12
        middle = (stay + move) / 2 - np.log(share / (1 - share)) / slope
        moved, threshold = expit(slope * (roots - middle)), max(middle, 0) ** 2
    return Outline(float(np.clip(threshold, LOWEST * usual, HIGHEST * usual)))
