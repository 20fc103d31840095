"""The aggregated attraction function and the partition density: equations (1) to (3), (5), (7)."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln

from srpm.arrays import Array, Float64
from srpm.niw import Niw


def log_attraction(locations: ArrayLike, prior: Niw) -> float:
    """log g of one cluster's `locations`, (pixels, dimensions), under a prior of one row.

    That is equation (1) under φ₀, and equation (5) under the cluster's stage 1 posterior.
    """
    natural, nu_less_kappa, _ = prior.to_gaussians()
    points = np.asarray(locations, float).reshape(-1, prior.mean.shape[1])
    extended = np.column_stack([np.ones(len(points)), points])
    after = log_normaliser(natural + extended.T @ extended, nu_less_kappa)
    return float((after - log_normaliser(natural, nu_less_kappa))[0])


def log_partition_density(
    locations: ArrayLike,
    labels: ArrayLike,
    prior: Niw,
    mass: float = 1.0,
    reference_labels: ArrayLike | None = None,
) -> float:
    """The sRPM's log density of a partition, without its normalising constant: equation (3).

    With `reference_labels`, it is the conditional sRPM of equation (7). A label that occurs in
    both names the same cluster.
    """
    points, later = np.asarray(locations, float), np.asarray(labels)
    if reference_labels is not None:
        # By conjugacy, equation (7) is equation (3) of both images over the reference's attraction.
        earlier = np.asarray(reference_labels)
        both = log_partition_density(
            np.vstack([points, points]), np.hstack([earlier, later]), prior, mass
        )
        return both - sum(
            log_attraction(points[earlier == name], prior) for name in np.unique(earlier)
        )
    return float(
        sum(
            np.log(mass) + gammaln(size) + log_attraction(points[later == name], prior)
            for name, size in zip(*np.unique(later, return_counts=True), strict=True)
        )
    )


def log_normaliser(natural: Float64, nu_less_kappa: Array) -> Float64:
    """For natural NIW parameters: the attraction is this after the pixels less this before."""
    dimensions = natural.shape[-1] - 1
    kappa = natural[..., 0, 0]
    nu = nu_less_kappa + kappa
    # The determinant of a natural matrix is κ |Σ|. cholesky reads only the lower triangle.
    pivots = np.diagonal(np.linalg.cholesky(natural), axis1=-2, axis2=-1)
    log_scale = 2 * np.log(pivots[..., 1:]).sum(axis=-1)
    log_gamma = gammaln((nu[..., None] - np.arange(dimensions)) / 2).sum(axis=-1)
    rest = dimensions / 2 * (np.log(kappa) + kappa * np.log(np.pi))
    return np.asarray(log_gamma - nu / 2 * log_scale - rest, float)
