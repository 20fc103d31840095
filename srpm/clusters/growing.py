"""New clusters beside the fitted ones, for sites that are to count as normal."""

import numpy as np

from srpm.arrays import Array, Float32
from srpm.clusters.partition import Partition
from srpm.clusters.predictive import Clusters
from srpm.niw import Niw

MOST_CLUSTERS = 16
# As a share of the sites that they were seen in: they must not outweigh what was learned there.
WEIGHT = 0.003
SPREAD = 2.0
# Of their locations' covariance, so that a like defect elsewhere is not taken for them.
CONFINEMENT = 1 / 6


def with_clusters_for(clusters: Clusters, points: Float32) -> Clusters:
    """`points` are (location + descriptor, count).

    They are one part's, and parts vary. So a new cluster's covariance is `SPREAD` times its sites'
    own, plus that of the clusters that came nearest to explaining them.
    """
    points = np.ascontiguousarray(points)
    random, folds = np.random.default_rng(0), np.zeros(points.shape[1], int)
    new = Partition(clusters.grid, points, folds, MOST_CLUSTERS, random, False).clusters()
    labels, surprise = clusters.candidates(points)
    nearest = np.take_along_axis(labels, surprise.argmin(axis=0)[None], 0)[0]
    shares = np.bincount(nearest, minlength=len(clusters.size)) / len(nearest)
    usual, own = np.tensordot(shares, clusters.descriptor.covariance, 1), new.descriptor
    scale: Array = (SPREAD * own.scale + own.nu[:, None, None] * usual).astype(np.float32)
    return Clusters(
        clusters.grid,
        np.concatenate([clusters.size, WEIGHT * own.kappa]),
        Niw.join(clusters.location, new.location._replace(scale=CONFINEMENT * new.location.scale)),
        Niw.join(clusters.descriptor, own._replace(scale=scale)),
    )
