"""The reference's clusters: kinds of land cover, by place and loadings. Each has its own noise."""

import numpy as np
from scipy.special import chdtri

from srpm.arrays import Array, Bools, Float32, Window
from srpm.clusters.partition import Partition
from srpm.clusters.predictive import Clusters
from srpm.kernels.quantile import median, quantile
from srpm.noise.robust import sample_of
from srpm.scenes.ground import Ground
from srpm.tiling import mosaic

MOST_CLUSTERS, MOST_SITES, FEWEST_SITES = 16, 8000, 50
# No cluster counts as noisier than this share of the scene is, since it may have changed.
CALM_SHARE = 0.75
FAR_SHARE = 0.9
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


def noise_by_cluster(residuals: Float32, labels: Array, chosen: Bools, count: int) -> Float32:
    """As a multiple of the scene's, from each one's scatter about its own median."""
    samples, owners = sample_of(residuals, chosen), sample_of(labels[None], chosen)[0].astype(int)
    scatters = np.full(count, np.inf)
    for label in np.flatnonzero(np.bincount(owners, minlength=count) >= FEWEST_SITES):
        own = samples[:, owners == label]
        scatters[label] = median(np.linalg.norm(own - median(own)[:, None], axis=0))
    known = scatters[owners][np.isfinite(scatters[owners])]
    if not (len(known) and (usual := EVEN * median(known)) > 0):
        return np.ones(count, np.float32)
    bounded = np.minimum(scatters, np.quantile(known, CALM_SHARE))
    return np.asarray(np.maximum(bounded / usual, 1), np.float32)


def reach_by_cluster(residuals: Float32, owners: Array, count: int) -> Array:
    """How far each one's largest whitened residuals reach, over those of Gaussian noise."""
    lengths, reach = np.linalg.norm(residuals, axis=0), np.ones(count)
    for label in np.flatnonzero(np.bincount(owners, minlength=count) >= FEWEST_SITES):
        reach[label] = quantile(lengths[owners == label], FAR_SHARE)
    return np.asarray(np.maximum(reach / chdtri(len(residuals), 1 - FAR_SHARE) ** 0.5, 1))
