"""Stage 2: sample the conditional sRPM of a second image, equations (4) to (7)."""

import numpy as np
from scipy.special import chdtri

from srpm.arrays import Array
from srpm.mixture import Points
from srpm.niw import Niw
from srpm.published.chain import Chain, Prior
from srpm.published.hyperparameters import Hyperparameters

# A pixel is unexplained when its best cluster gives so great a distance this seldom.
UNEXPLAINED_CHANCE = 1e-3
PIXELS_PER_SEED = 16


def conditional_prior(posterior: Prior, settings: Hyperparameters, points: Points) -> Prior:
    """Equation (4): the reference's clusters, then the spare components."""
    spare = Prior.without_data(settings, points, settings.spare_components)
    return Prior(
        np.concatenate([posterior.mass, spare.mass]),
        Niw.join(posterior.location, spare.location),
        posterior.intensity._replace(
            mean=np.vstack([posterior.intensity.mean, spare.intensity.mean]),
            variance=np.vstack([posterior.intensity.variance, spare.intensity.variance]),
        ),
    )


def seed_new_clusters(chain: Chain, first_new: int) -> None:
    """Allocate by a draw from the prior, and start new clusters where that explains little.

    A cluster drawn from the base measure almost never lands on a change. Only the chain's start
    depends on the data in this way, so its target is untouched.
    """
    chain.run(1)
    labels, (points, mixture) = chain.labels.copy(), chain.state[:2]
    distance = _squared_distance(points.location, mixture.location.whitening, labels)
    distance += _squared_distance(points.intensity, mixture.intensity.whitening, labels)
    dimensions = points.location.shape[1] + points.intensity.shape[1]
    unexplained = (distance > chdtri(dimensions, UNEXPLAINED_CHANCE)) | (labels >= first_new)
    seeds = -(-np.count_nonzero(unexplained) // PIXELS_PER_SEED)
    labels[unexplained] = first_new
    chain.set_labels(labels, scatter=range(first_new, len(mixture.mass))[:seeds])


def _squared_distance(blocks: Array, whitening: Array, labels: Array) -> Array:
    """Each point's distance from its own cluster."""
    columns = [blocks[:, axis].reshape(-1)[: len(labels)] for axis in range(blocks.shape[1])]
    total = np.zeros(len(labels))
    for row, terms in enumerate(whitening.transpose(1, 2, 0)):
        whitened = terms[0].take(labels)
        for axis in range(row + 1):
            whitened += terms[axis + 1].take(labels) * columns[axis]
        total += np.square(whitened, dtype=float)
    return total
