"""Exact posteriors over partitions, one predictive density after another."""

import itertools
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.special import gammaln


class Belief(NamedTuple):
    """One NIW distribution."""

    mean: np.ndarray
    kappa: float
    nu: float
    scale: np.ndarray

    def density(self, point):
        freedom = self.nu - len(point) + 1
        shape = self.scale * (self.kappa + 1) / (self.kappa * freedom)
        return stats.multivariate_t(self.mean, shape, freedom).pdf(point)

    def after(self, point):
        step, kappa = point - self.mean, self.kappa + 1
        scale = self.scale + self.kappa / kappa * np.outer(step, step)
        return Belief(self.mean + step / kappa, kappa, self.nu + 1, scale)

    def evidence(self, points):
        return (
            self.density(points[0]) * self.after(points[0]).evidence(points[1:])
            if len(points)
            else 1.0
        )


def canonical(labels, fixed=0):
    """Renumber the labels from `fixed` on in order of appearance, since they are exchangeable."""
    names = {}
    return tuple(
        label if label < fixed else names.setdefault(label, fixed + len(names)) for label in labels
    )


def labellings(count, fixed=0):
    """Every partition of `count` points, in which clusters 0 to `fixed` − 1 have names."""
    return sorted(
        {canonical(each, fixed) for each in itertools.product(range(fixed + count), repeat=count)}
    )


def members(labels, cluster):
    return tuple(index for index, label in enumerate(labels) if label == cluster)


def partition_prior(labels, known_sizes, mass, spares):
    """Pólya's urn over known clusters and `spares` exchangeable ones, or infinitely many."""
    sizes, fixed, chance = dict(enumerate(known_sizes)), len(known_sizes), 1.0
    for label in labels:
        if label not in sizes:
            chance *= mass * max(1 - (len(sizes) - fixed) / spares, 0)
            sizes[label] = mass / spares + 1
        else:
            chance *= sizes[label]
            sizes[label] += 1
    total = sum(known_sizes) + mass
    return chance * np.exp(gammaln(total) - gammaln(total + len(labels)))


class Component(NamedTuple):
    """A cluster's priors in the published model."""

    location: Belief
    mean: np.ndarray
    covariance: np.ndarray


def published_posterior(locations, values, known, base, *, sizes, mass, spares, noise):
    """Each partition's posterior weight. `noise` is (ν, ν s²); σ² goes by quadrature."""
    variances = stats.invgamma(noise[0] / 2, scale=noise[1] / 2).ppf((np.arange(400) + 0.5) / 400)

    @cache
    def factor(cluster, inside):
        location, mean, covariance = known[cluster] if cluster < len(known) else base
        shared = np.kron(np.ones((len(inside), len(inside))), covariance)
        joint = shared + variances[:, None, None] * np.eye(len(shared))
        offset = (values[list(inside)] - mean).ravel()
        distance = np.linalg.inv(joint) @ offset @ offset
        likelihood = np.exp(-distance / 2) / np.sqrt(np.linalg.det(2 * np.pi * joint))
        return location.evidence(locations[list(inside)]) * likelihood

    def weight(labels):
        factors = [factor(min(name, len(known)), members(labels, name)) for name in set(labels)]
        return partition_prior(labels, sizes, mass, spares) * np.prod(factors, axis=0).mean()

    return {labels: weight(labels) for labels in labellings(len(values), len(known))}


def tile_weight(locations, values, beliefs, sizes, mass, spares):
    """The default model's joint density of points and labels, as a function of the labels.

    `beliefs` has (location, intensity) for each known cluster and then for a new one. Points
    labelled −1 take no part.
    """

    @cache
    def factor(cluster, inside):
        location, intensity = beliefs[cluster]
        return location.evidence(locations[list(inside)]) * intensity.evidence(values[list(inside)])

    def weight(labels):
        joined = [label for label in labels if label >= 0]
        factors = [factor(min(name, len(sizes)), members(labels, name)) for name in set(joined)]
        return partition_prior(joined, sizes, mass, spares) * np.prod(factors)

    return weight


def dahl_losses(draws):
    together = draws[:, :, None] == draws[:, None, :]
    return np.square(together - together.mean(axis=0)).sum(axis=(1, 2))
