"""The published model's priors and truncation."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from srpm.arrays import Float64
from srpm.niw import Niw

MOST_COMPONENTS = 4096


@dataclass(frozen=True)
class Hyperparameters:
    """Priors, for locations and intensities that are standardised on the reference, axis by axis.

    A number given for a vector fills it, and one given for a matrix multiplies the identity.

    mass: α of equation (3).
    components, spare_components: the most clusters in stage 1, and the most new ones in stage 2.
    location_mean, location_kappa, location_scale, location_nu: μ₀, κ₀, Σ₀ and ν₀ of the knots and
        bandwidths. ν₀ defaults to the dimension plus 2.
    intensity_mean, intensity_covariance: the normal prior of each cluster's mean intensity.
    noise_nu, noise_variance: the degrees of freedom and scale of σ²'s inverse chi-square prior.
    omitted_mass: the most of a pixel's full conditional that pruning may drop; 0 prunes nothing.
    """

    mass: float = 1.0
    components: int = 96
    spare_components: int = 32
    location_mean: ArrayLike = 0.0
    location_kappa: float = 0.02
    location_scale: ArrayLike = 0.05
    location_nu: float | None = None
    intensity_mean: ArrayLike = 0.0
    intensity_covariance: ArrayLike = 1.0
    noise_nu: float = 2.0
    noise_variance: float = 0.01
    omitted_mass: float = 1e-6

    def __post_init__(self) -> None:
        for name in ("mass", "location_kappa", "noise_nu", "noise_variance"):
            if not 0 < getattr(self, name) < np.inf:
                raise ValueError(f"{name} must be positive and finite, not {getattr(self, name)}")
        for name in ("components", "spare_components"):
            if not 1 <= getattr(self, name) <= MOST_COMPONENTS:
                raise ValueError(f"{name} must be from 1 to {MOST_COMPONENTS}")
        if not 0 <= self.omitted_mass < 1:
            raise ValueError(f"omitted_mass must be from 0 to under 1, not {self.omitted_mass}")

    def location_prior(self, dimensions: int, copies: int = 1) -> Niw:
        nu = dimensions + 2 if self.location_nu is None else self.location_nu
        if not dimensions - 1 < nu < np.inf:
            raise ValueError(f"location_nu must be over {dimensions - 1}, not {nu}")
        return Niw(
            self._vector("location_mean", dimensions)[None],
            np.array([self.location_kappa], float),
            np.array([nu], float),
            self._matrix("location_scale", dimensions)[None],
        ).take(np.zeros(copies, int))

    def intensity_prior(self, channels: int) -> tuple[Float64, Float64, Float64]:
        """The prior's principal axes as columns, and its mean and variance along them.

        The noise is the same in every direction, so the channels are independent on these axes.
        """
        covariance = self._matrix("intensity_covariance", channels)
        variance, axes = np.linalg.eigh(covariance)
        return axes, self._vector("intensity_mean", channels) @ axes, variance

    def _vector(self, name: str, length: int) -> Float64:
        vector = np.asarray(getattr(self, name), float)
        if vector.shape not in ((), (length,)) or not np.isfinite(vector).all():
            raise ValueError(f"{name} must be a finite number, or {length} of them")
        return np.full(length, vector)

    def _matrix(self, name: str, side: int) -> Float64:
        matrix = np.asarray(getattr(self, name), float)
        matrix = matrix * np.eye(side) if matrix.ndim == 0 else matrix
        symmetric = matrix.shape == (side, side) and np.allclose(matrix, matrix.T)
        if not (symmetric and np.isfinite(matrix).all() and np.linalg.eigvalsh(matrix)[0] > 0):
            raise ValueError(
                f"{name} must be positive, or a positive definite {side} × {side} matrix"
            )
        return matrix
