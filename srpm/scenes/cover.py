"""The reference's clusters: kinds of land cover, by place and loadings. Each has its own noise."""

import numpy as np
from scipy.special import chdtri

from srpm.arrays import Array, Float32, Window
from srpm.clusters.partition import Partition
from srpm.clusters.predictive import Clusters
from srpm.kernels.quantile import median, quantile, weighted_quantile
from srpm.noise.robust import sample_of
from srpm.scenes.ground import Ground
from srpm.tiling import mosaic

MOST_CLUSTERS, MOST_SITES, FEWEST_SITES = 16, 8000, 50
CALM_SHARE = 0.25  # Of a cluster: the rest of it may have changed.
FAR_SHARE = 0.9  # The quantile of its residuals by which a cluster is known to stray.
EVEN = 1.5  # Up to this many times the usual scatter is the same noise.


def places_of(window: Window) -> Float32:
    return np.asarray(np.mgrid[window][:, None], np.float32)


def learn_cover(ground: Ground) -> Clusters:
    planes = np.concatenate([mosaic(places_of, ground.size, 1), ground.sample()[:-1]])
    seen = np.isfinite(planes[-1])
    points = np.nan_to_num(sample_of(planes, seen | ~seen.any(), MOST_SITES))
    folds, random = np.zeros(points.shape[1], int), np.random.default_rng(0)
    return Partition((1, *ground.size), points, folds, MOST_CLUSTERS, random, False).clusters()


def labels_of(cover: Clusters, places: Float32, loadings: Float32) -> Array:
    points = np.concatenate([places, loadings])
    return cover.nearest(points.reshape(len(points), -1)).reshape(places.shape[1:])


def noise_by_cluster(residuals: Float32, owners: Array, contrast: Array, count: int) -> Float32:
    """As a multiple of the scene's, from the scatter of each one's samples about 0 or their median.

    None counts as noisier than half the scene, since it may have changed. Ground has its say in
    that by its `contrast`, so that a sea does not set the noise of its coast.
    """
    scatters, sizes, details = np.zeros((3, count))
    for label in np.flatnonzero(np.bincount(owners, minlength=count) >= FEWEST_SITES):
        own = residuals[:, (inside := owners == label)]
        lengths = np.linalg.norm([own, own - median(own)[:, None]], axis=1)
        scatters[label] = quantile(lengths, CALM_SHARE).min()
        sizes[label], details[label] = own.shape[1], median(contrast[inside]) + 1e-6
    if not (sizes.any() and (usual := weighted_quantile(scatters, sizes, 0.5)) > 0):
        return np.ones(count, np.float32)
    most = weighted_quantile(scatters, sizes * details, 0.5)
    ratios = np.where(sizes > 0, np.minimum(scatters, most), most) / usual
    return np.asarray(np.minimum(1 + (ratios - EVEN).clip(0) * EVEN, ratios.clip(1)), np.float32)


def reach_by_cluster(residuals: Float32, owners: Array, count: int) -> Array:
    """How far each one's largest whitened residuals reach, over those of Gaussian noise."""
    lengths, reach = np.linalg.norm(residuals, axis=0), np.ones(count)
    for label in np.flatnonzero(np.bincount(owners, minlength=count) >= FEWEST_SITES):
        reach[label] = quantile(lengths[owners == label], FAR_SHARE)
    return np.asarray(np.maximum(reach / chdtri(len(residuals), 1 - FAR_SHARE) ** 0.5, 1))
