"""Merge clusters during burn-in, which moves of single pixels would take very long to do."""

import numpy as np
from scipy.special import gammaln

from srpm.arrays import Float64
from srpm.published.chain import Chain
from srpm.published.density import log_normaliser

NEIGHBOURS = 12


def merge_clusters(chain: Chain) -> None:
    """In a stage 1 chain, join disjoint pairs that raise the partition's posterior, best first."""
    mixture = chain.state.mixture
    used = np.flatnonzero(mixture.members)
    location, moments = mixture.location.natural[used], mixture.intensity.natural[used]
    knots = location[:, 1:, 0] / location[:, :1, 0]
    nearest = np.square(knots[:, None] - knots).sum(axis=2).argsort(axis=1)[:, :NEIGHBOURS]
    one, other = np.repeat(np.arange(len(used)), nearest.shape[1]), nearest.ravel()

    empty = chain.prior.location.take(np.array([0])).to_gaussians().natural
    apart = _log_factor(chain, location, moments, empty)
    joined = _log_factor(
        chain, location[one] + location[other] - empty, moments[one] + moments[other], empty
    )
    gain = np.where(one == other, 0.0, joined - apart[one] - apart[other])
    target = np.arange(len(mixture.members))
    taken: set[int] = set()
    for pair in np.argsort(-gain)[: np.count_nonzero(gain > 0)]:
        if taken.isdisjoint((one[pair], other[pair])):
            taken |= {one[pair], other[pair]}
            target[used[other[pair]]] = used[one[pair]]
    chain.set_labels(target[chain.labels])


def _log_factor(chain: Chain, location: Float64, moments: Float64, empty: Float64) -> Float64:
    """Clusters' factors in equation (3), times their likelihoods given σ², up to shared terms."""
    prior, noise = chain.prior.intensity, chain.state.noise_variance[0]
    nu_less_kappa = chain.state.mixture.location.nu_less_kappa[:1]
    attraction = log_normaliser(location, nu_less_kappa) - log_normaliser(empty, nu_less_kappa)
    size, mean, variance = moments[:, :1, 0], prior.mean[0], prior.variance[0]
    precision = 1 / variance + size / noise
    pulled = mean / variance + moments[:, 1:, 0] / noise
    likelihood = (pulled**2 / precision - mean**2 / variance - np.log(precision * variance)) / 2
    factor = np.log(chain.prior.mass.sum()) + gammaln(size[:, 0]) + attraction
    return np.asarray(factor + likelihood.sum(axis=1), float)
