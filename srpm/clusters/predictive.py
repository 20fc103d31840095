"""One layer's clusters, and a site's surprise under their posterior predictive."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from srpm.arrays import Array, Float32, Float64, GridShape
from srpm.cluster_rows import ClusterRow, to_rows
from srpm.kernels.linear import (
    Stacked,
    distances_by_layer,
    least_over_clusters,
    lowest_rows,
    transform,
    whitened_squares,
)
from srpm.niw import Niw

SHORTLIST = 3  # A site is scored against this many clusters, the nearest by their centres.
LOCATION_WEIGHT = 0.6  # In that distance, against descriptors of the same total variance.


@lru_cache(maxsize=64)
def locations(grid: GridShape) -> Float32:
    """(axes, sites): each site's place, in sites. A picture has no depth."""
    return np.indices(grid, np.float32).reshape(3, -1)[grid[0] == 1 :]


def location_unit(grid: GridShape) -> float:
    """The root mean square distance of a site from the middle."""
    return float(np.sqrt(np.square(grid).sum() / 12))


def nearness(centres: Array, weights: Array) -> Float32:
    """For `transform`: weighted squared distances from `centres`, less what all have in common."""
    pulls = centres * weights**2
    return np.column_stack([(pulls * centres).sum(axis=1), -2 * pulls]).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Clusters:
    """The NIW posteriors of each cluster's location and descriptor, on one grid of sites.

    `size` is how many of one frame's sites a cluster holds.
    """

    grid: GridShape
    size: Float64
    location: Niw
    descriptor: Niw

    def surprise(self, descriptors: Float32) -> Float32:
        """Each site's −2 log p(z | s), by its likeliest cluster, and 0 at the densest centre.

        With as many sites as a cluster holds, its Student predictive is as good as Gaussian.
        """
        points = np.concatenate([locations(self.grid), descriptors.reshape(len(descriptors), -1)])
        least = self.candidates(points)[1].min(axis=0)
        least -= self._by_place
        np.maximum(least, 0, out=least)
        return np.reshape(least, self.grid)

    def candidates(self, points: Float32) -> tuple[Array, Float32]:
        """The shortlist of each of (location + descriptor, count), and the surprise under each."""
        labels = lowest_rows(transform(self._nearness, points), min(SHORTLIST, len(self.size)))
        squares = whitened_squares(points, labels, self._whitening, self._axes)
        return labels, squares + self._terms[labels]

    def deviance(self, points: Float32) -> Float32:
        """−2 log p(s, z) by the likeliest cluster, up to a constant that all partitions share."""
        volumes = -2 * np.log(np.diagonal(self._whitening, 1, 1, 2)).sum(axis=1)
        terms = (volumes - 2 * np.log(self.size / self.size.sum())).astype(np.float32)
        alone = _stacked([self._whitening], [terms], [points.shape[1]])
        return least_over_clusters(points[: self._axes], points[self._axes :], alone)

    def nearest(self, points: Float32) -> Array:
        """The first of each one's shortlist."""
        return np.asarray(lowest_rows(transform(self._nearness, points), 1)[0])

    @property
    def _axes(self) -> int:
        return int(self.location.mean.shape[1])

    @cached_property
    def _centres(self) -> Float64:
        return np.hstack([self.location.mean, self.descriptor.mean])

    @cached_property
    def _nearness(self) -> Float32:
        weights = np.ones(self._centres.shape[1])
        weights[: self._axes] = LOCATION_WEIGHT / location_unit(self.grid)
        return nearness(self._centres, weights)

    @cached_property
    def _whitening(self) -> Float32:
        """`whitening[k] @ [1, s, z]` is standard normal under cluster k."""
        from scipy.linalg.lapack import dtrtri

        (count, side), axes = self._centres.shape, self._axes
        whitening = np.zeros((count, side, side + 1), np.float32)
        for niw, start in (self.location, 0), (self.descriptor, axes):
            for own, mean, scale, nu in zip(whitening, niw.mean, niw.scale, niw.nu, strict=True):
                root = dtrtri(np.linalg.cholesky(scale / nu), lower=1)[0]
                rows = own[start : start + len(mean)]
                rows[:, 0], rows[:, 1 + start : 1 + start + len(mean)] = -root @ mean, root
        return whitening

    @cached_property
    def _log_volumes(self) -> tuple[Float32, Float32]:
        """Of each cluster's location, over its weight, and of its descriptor: log determinants."""
        near, like = np.split(-2 * np.log(np.diagonal(self._whitening, 1, 1, 2)), [self._axes], 1)
        near, like = near.sum(axis=1) - 2 * np.log(self.size), like.sum(axis=1)
        return near.astype(np.float32), like - like.min()

    @cached_property
    def _terms(self) -> Float32:
        return np.add(*self._log_volumes)

    @cached_property
    def _by_place(self) -> Float32:
        """−2 log p(s), likewise."""
        axes = self._axes
        whitening = np.ascontiguousarray(self._whitening[:, :axes, : axes + 1])
        places = locations(self.grid)
        alone = _stacked([whitening], [self._log_volumes[0]], [places.shape[1]])
        return least_over_clusters(places, places[:0], alone)


def _stacked(whitening: list[Float32], terms: list[Float32], points: list[int]) -> Stacked:
    bounds = np.cumsum([0, *map(len, terms)]), np.cumsum([0, *points])
    return np.concatenate(whitening), np.concatenate(terms), *bounds


class Stack:
    """Layers of few clusters and of one dimension, whose sites are scored in one call."""

    def __init__(self, layers: Sequence[Clusters]) -> None:
        self._places = np.hstack([locations(each.grid) for each in layers])
        self._by_place = np.concatenate([each._by_place for each in layers])
        self._stacked = _stacked(
            [each._whitening for each in layers],
            [each._terms for each in layers],
            [len(each._by_place) for each in layers],
        )

    def distances(self, descriptors: Float32) -> Float32:
        """The root of `Clusters.surprise`, for the sites of one layer after the other."""
        return distances_by_layer(self._places, descriptors, self._stacked, self._by_place)


class Layers(tuple[Clusters, ...]):
    """The clusters of each layer of descriptors, finest first."""

    def __new__(cls, layers: Sequence[Clusters]) -> "Layers":
        return super().__new__(cls, layers)

    def rows(self) -> Iterator[ClusterRow]:
        """A row's `tile` is its layer."""
        for index, layer in enumerate(self):
            tiles = np.full(len(layer.size), index)
            # Six digits of a matrix's largest entry keep a row of many dimensions small.
            scale = layer.descriptor.scale.astype(float)
            rounded = scale.round(5 - int(np.floor(np.log10(scale.max()))))
            yield from to_rows(
                tiles, layer.size, layer.location, layer.descriptor._replace(scale=rounded)
            )
