"""Stage 1: fit the sRPM to the reference and sum it up by one partition."""

import numpy as np

from srpm.arrays import Array
from srpm.kernels.partition import least_squares_draw
from srpm.kernels.published_gibbs import IntensityPrior
from srpm.kernels.random import new_stream
from srpm.mixture import Points
from srpm.niw import Niw
from srpm.published.chain import Chain, Prior
from srpm.published.hyperparameters import Hyperparameters
from srpm.published.merging import merge_clusters

MERGE_ROUNDS = 8
# Dahl's estimate is picked from at most this many draws, evenly spaced.
MOST_DRAWS = 25


def fit_partition(
    points: Points, settings: Hyperparameters, *, seed: int, sweeps: int, burn_in: int
) -> tuple[Array, Prior]:
    """Return Dahl's labels, numbered from 0 without gaps, and the posterior given them."""
    chain = start_chain(points, settings, seed, burn_in)
    draws = np.empty((min(sweeps, MOST_DRAWS), len(chain.labels)), np.int32)
    noise = 0.0
    for draw, length in zip(draws, split_evenly(sweeps, len(draws)), strict=True):
        chain.run(length)
        draw[:] = chain.labels
        noise += chain.state.noise_variance[0] / len(draws)
    chain.set_labels(draws[least_squares_draw(draws, settings.components)])
    used, labels = np.unique(chain.labels, return_inverse=True)
    return labels, _posterior(chain, used, noise)


def start_chain(points: Points, settings: Hyperparameters, seed: int, burn_in: int) -> Chain:
    """Start with every component in use, and merge during the first four fifths of burn-in."""
    prior = Prior.without_data(settings, points, settings.components)
    chain = Chain(points, prior, settings.omitted_mass, new_stream(seed))
    chain.set_labels(np.zeros_like(chain.labels), scatter=range(settings.components))
    for step, length in enumerate(split_evenly(burn_in, MERGE_ROUNDS + 2)):
        chain.run(length)
        if length and step < MERGE_ROUNDS:
            merge_clusters(chain)
    return chain


def split_evenly(total: int, parts: int) -> list[int]:
    return [(total + part) // parts for part in range(parts)]


def _posterior(chain: Chain, used: Array, noise: float) -> Prior:
    """The sizes, φ_k1 of equation (2), and the posteriors of each v_k and of σ² near `noise`."""
    mixture, prior = chain.state.mixture, chain.prior.intensity
    sizes = mixture.members[used].astype(float)
    totals = mixture.intensity.natural[used, 1:, 0]
    variance = 1 / (1 / prior.variance[used] + sizes[:, None] / noise)
    mean = variance * (prior.mean[used] / prior.variance[used] + totals / noise)
    nu = float(prior.noise_nu + sizes.sum() * totals.shape[1])
    return Prior(
        sizes,
        Niw.from_gaussians(mixture.location.take(used)),
        IntensityPrior(mean, variance, nu, float(nu * noise)),
    )
