"""Normal-inverse-Wishart distributions, in the usual parameters and in the samplers' form.

The samplers hold NIW(μ, κ, Σ, ν) as the *natural* matrix [[κ, κμ'], [κμ, Σ + κμμ']] and the
constant ν − κ. Observing x adds [1, x][1, x]' to that matrix, which is all of equations (2) and
(6). Only its lower triangle is kept up to date.
"""

from typing import NamedTuple

import numpy as np

from srpm.arrays import Array, Float32, Float64


class Gaussians(NamedTuple):
    """One Gaussian for each cluster, and the NIW distribution that it is drawn from.

    `whitening[k] @ [1, x]` is standard normal under cluster k's current draw.
    """

    natural: Float64
    nu_less_kappa: Float64
    whitening: Float32

    @classmethod
    def of(cls, natural: Float64, nu_less_kappa: Float64) -> "Gaussians":
        clusters, side, _ = natural.shape
        return cls(natural, nu_less_kappa, np.zeros((clusters, side - 1, side), np.float32))

    def take(self, rows: Array) -> "Gaussians":
        return Gaussians.of(self.natural[rows], self.nu_less_kappa[rows])


class Niw(NamedTuple):
    """A row for each cluster: covariance ~ IW(scale, nu), centre ~ N(mean, covariance / kappa)."""

    mean: Float64
    kappa: Float64
    nu: Float64
    scale: Float64

    @classmethod
    def diagonal(cls, mean: Array, kappa: float, nu: float, variance: Array) -> "Niw":
        """Rows whose scale matrices have `variance` on the diagonal."""
        clusters, dimensions = mean.shape
        scale = np.broadcast_to(variance, mean.shape)[:, :, None] * np.eye(dimensions)
        return cls(mean, np.full(clusters, float(kappa)), np.full(clusters, float(nu)), scale)

    @classmethod
    def from_gaussians(cls, gaussians: Gaussians) -> "Niw":
        natural = gaussians.natural
        kappa = natural[:, 0, 0].copy()
        mean = natural[:, 1:, 0] / kappa[:, None]
        lower = np.tril(natural[:, 1:, 1:] - kappa[:, None, None] * _outer(mean))
        return cls(mean, kappa, gaussians.nu_less_kappa + kappa, lower + np.tril(lower, -1).mT)

    @classmethod
    def join(cls, *parts: "Niw") -> "Niw":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: Array) -> "Niw":
        return Niw(*(field[rows] for field in self))

    def to_gaussians(self) -> Gaussians:
        extended = np.column_stack([np.ones(len(self.mean)), self.mean])
        natural = self.kappa[:, None, None] * _outer(extended)
        natural[:, 1:, 1:] += self.scale
        return Gaussians.of(natural, self.nu - self.kappa)

    def rescaled(self, factor: Array, shift: Array) -> "Niw":
        """The same beliefs about `factor * x + shift`."""
        return self._replace(mean=self.mean * factor + shift, scale=self.scale * _outer(factor))

    @property
    def covariance(self) -> Float64:
        """The inverse of the expected precision, which exists for every `nu`."""
        return self.scale / self.nu[:, None, None]


def _outer(rows: Array) -> Array:
    products: Array = rows[..., :, None] * rows[..., None, :]
    return products
