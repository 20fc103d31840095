"""Fitting the sRPM: a partition of sampled sites, by Gibbs sweeps from a k-means start."""

import numpy as np

from srpm.arrays import Array, Float32, Float64, GridShape
from srpm.clusters.predictive import LOCATION_WEIGHT, Clusters, location_unit, nearness
from srpm.kernels.linear import lowest_rows, transform
from srpm.niw import Niw

K_MEANS_ROUNDS, SWEEPS = 6, 2
POINTS_A_CLUSTER = 50  # There are no more clusters than would hold this many each.
# A cluster's covariance is shrunk to the pooled one with the weight of this many sites.
PRIOR_SITES, PRIOR_LOCATIONS = 100, 5
RIDGE = 0.1  # Added to the pooled covariance, as a share of its mean variance.
# Standardised descriptors owe part of their unit to floors, which no cluster may take back.
LEAST_VARIANCE, LEAST_STANDARDISED = 1e-6, 0.7


class Partition:
    """Of `points`, (location + descriptor, count), each from one of the baseline's `folds`.

    `standardised` descriptors are centred on each site's own mean, so they start by location alone.
    """

    def __init__(
        self,
        grid: GridShape,
        points: Float32,
        folds: Array,
        most_clusters: int,
        random: np.random.Generator,
        standardised: bool,
    ) -> None:
        self._grid, self._points = grid, points
        self._least = LEAST_STANDARDISED if standardised else LEAST_VARIANCE
        self._axes = 2 + (grid[0] > 1)
        count = max(min(most_clusters, len(folds) // POINTS_A_CLUSTER), 1)
        labels = self._k_means(count, not standardised, random)
        for _ in range(SWEEPS):
            self._tally(labels, np.zeros_like(folds))
            shortlist, surprise = self.clusters().candidates(points)
            drawn = (random.gumbel(size=surprise.shape) - surprise / 2).argmax(axis=0)
            labels = np.take_along_axis(shortlist, drawn[None], 0)[0]
        self._tally(labels, folds)
        del self._points

    def clusters(self, without: int | None = None) -> Clusters:
        """The posteriors given every fold, or all but one."""
        moments = self._moments.sum(axis=0)
        if without in self._fold_names and len(self._fold_names) > 1:
            moments -= self._moments[self._fold_names.index(without)]
        moments = moments[moments[:, 0, 0] > 0.5]
        count = moments[:, 0, 0]
        mean = moments[:, 0, 1:] / count[:, None]
        scatter = moments[:, 1:, 1:] - moments[:, 1:, :1] * mean[:, None]
        near, like = slice(self._axes), slice(self._axes, None)
        return Clusters(
            self._grid,
            count * np.prod(self._grid) / count.sum(),
            # A place is known no better than to a site or so.
            _posterior(count, mean[:, near], scatter[:, near, near], PRIOR_LOCATIONS, 0.5),
            _posterior(count, mean[:, like], scatter[:, like, like], PRIOR_SITES, self._least),
        )

    def _k_means(self, count: int, by_descriptor: bool, random: np.random.Generator) -> Array:
        points, weights = self._points, np.full(len(self._points), float(by_descriptor))
        weights[: self._axes] = LOCATION_WEIGHT / location_unit(self._grid)
        centres = random.choice(points.T, count, replace=False)
        for _ in range(K_MEANS_ROUNDS):
            labels: Array = lowest_rows(transform(nearness(centres, weights), points), 1)[0]
            sizes = np.bincount(labels)
            sums = np.column_stack([np.bincount(labels, each) for each in points])
            centres = sums[sizes > 0] / sizes[sizes > 0, None]
        return labels

    def _tally(self, labels: Array, folds: Array) -> None:
        """Sums of [1, x][1, x]' by fold and cluster, from which any folds' posteriors follow."""
        names, folds = np.unique(folds, return_inverse=True)
        labels = np.unique(labels, return_inverse=True)[1]
        self._fold_names, count = names.tolist(), labels.max() + 1
        groups = folds * count + labels
        order, side = np.argsort(groups), len(self._points) + 1
        ends = np.cumsum(np.bincount(groups, minlength=len(names) * count))
        self._moments: Float64 = np.empty((len(names), count, side, side))
        for moments, own in zip(
            self._moments.reshape(-1, side, side), np.split(order, ends[:-1]), strict=True
        ):
            part = np.vstack([np.ones(len(own)), self._points.take(own, axis=1)])
            np.matmul(part, part.T, out=moments)


def _posterior(count: Float64, mean: Float64, scatter: Float64, weight: int, least: float) -> Niw:
    """The prior is flat on the mean, and centred on the pooled covariance."""
    dimensions = mean.shape[1]
    pooled, nu = scatter.sum(axis=0) / count.sum(), max(weight, dimensions + 2)
    pooled += RIDGE * np.trace(pooled) / dimensions * np.eye(dimensions)
    scale = scatter + nu * pooled
    floor = np.maximum(least * (count + nu)[:, None, None] - scale, 0) * np.eye(dimensions)
    return Niw(mean, count, count + nu, (scale + floor).astype(np.float32))
