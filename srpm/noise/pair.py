"""The model of normal for one reference image, with its noise learned from the pair compared.

A site's mean is the reference's value. Each layer has one cluster, whose stored NIW prior is what
rounding and independent sites would give. The part of the pair that turns out unchanged updates it.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import chdtri

from srpm.arrays import Array, Bools, Float32, Float64, GridShape
from srpm.clusters.predictive import Clusters, Layers
from srpm.descriptors.pixels import (
    PixelDescriptor,
    Residuals,
    Standard,
    is_spiky,
    pyramid_of,
    rotated,
)
from srpm.evidence import Model, Scale
from srpm.filters import box_mean, resize
from srpm.kernels.residuals import CELL
from srpm.niw import Niw
from srpm.noise.robust import deviations, fit_gaussian, sample_of
from srpm.verdict import GoodScores

SIDES = CELL, 3 * CELL, 6 * CELL  # Of the layers' windows.
# Noise alone peaks at a score of about 1. Nothing says how far harmless differences go beyond.
PAIR_LIMIT = 1.5
PAIR_SCORES = GoodScores.with_limit(PAIR_LIMIT)
# A small picture is judged as if it had this many sites, since its noise is less well known.
FEWEST_SITES = 50_000
OVERLAP = 8  # So many windows over one site count as independent.
FEWEST_WINDOWS = 100  # Overlapping ones, to learn a layer's covariance from.
OWN_NOISE = 0.05  # However alike the channels' noise is, each has this share of its own.
ENERGY_DEVIATION = 1.0  # Noise is seldom even over a pair, so energy counts only if it is great.


@dataclass(frozen=True)
class PairPrior:
    grid: GridShape
    floor: Array  # Each channel's least deviation.
    signed: int  # How many components count by their sign as well.

    @cached_property
    def clusters(self) -> Layers:
        """In units of a site's noise."""
        signed, axes = min(self.signed, len(self.floor)), 2 + (self.grid[0] > 1)
        variances = [np.array([side**-axes] * signed + [ENERGY_DEVIATION**2]) for side in SIDES]
        centre = np.array([0.0] * signed + [1.0])
        return _layers(self.grid, [(centre, np.diag(each)) for each in variances])


def _layers(grid: GridShape, gaussians: list[tuple[Float64, Float64]]) -> Layers:
    """One cluster in each, which may lie anywhere."""
    layers = []
    for cells, (centre, covariance) in zip(
        pyramid_of(grid, len(SIDES)).grids, gaussians, strict=True
    ):
        extent, nu = np.array([cells[grid[0] == 1 :]], float), len(centre) + 2
        location = Niw.diagonal((extent - 1) / 2, 1, 5, 5 * extent**2 / 12)
        descriptor = Niw(centre[None], np.ones(1), np.full(1, float(nu)), nu * covariance[None])
        layers.append(Clusters(cells, np.full(1, float(np.prod(cells))), location, descriptor))
    return Layers(layers)


@dataclass(frozen=True)
class PairNoise:
    """What holds for a whole scene. It has no pixels, so that it is cheap to send with a tile."""

    centre: Float32
    whitening: Float32
    signed: int
    spiky: bool
    gaussians: list[tuple[Float64, Float64]]  # Each layer's centre and covariance.
    # The distance that Gaussian noise reaches in each layer, somewhere in the scene.
    peaks: Float32

    def allowing(self, covariance: Float64) -> "PairNoise":
        """With differences of this covariance as well, which no window averages away."""
        whitened, gaussians = self.whitening @ covariance @ self.whitening.T, []
        for centre, own in self.gaussians:
            gaussians.append((centre, wider := own.copy()))
            wider[:-1, :-1] += whitened[: self.signed, : self.signed]
            wider[-1, -1] += np.trace(whitened) / len(whitened)
        return replace(self, gaussians=gaussians)

    def whitened(self, difference: Float32) -> Float32:
        return rotated(difference - self.centre.reshape(-1, 1, 1, 1), self.whitening)

    def residuals(self, grid: GridShape) -> Residuals:
        mean = np.empty((len(self.centre), *grid), np.float32)
        mean[:] = (self.whitening @ self.centre).reshape(-1, 1, 1, 1)
        standard = Standard(mean, np.ones_like(mean))
        return Residuals(self.whitening, standard, self.signed, spiky=self.spiky, layers=len(SIDES))

    def model(self, grid: GridShape) -> Model:
        """For the difference of the scene, or of a tile of it."""
        windows = []
        for cells, (centre, _) in zip(
            pyramid_of(grid, len(SIDES)).grids, self.gaussians, strict=True
        ):
            mean = np.empty((len(centre), *cells), np.float32)
            mean[:] = centre.reshape(-1, 1, 1, 1)
            windows.append(Standard(mean, np.ones_like(mean)))
        clusters = _layers(grid, [(0 * centre, spread) for centre, spread in self.gaussians])
        unit = self.peaks
        pixels = PixelDescriptor(self.residuals(grid), windows)
        return Model(pixels, None, clusters, unit[:0], Scale(unit, np.reciprocal(unit)))


def learn_noise(
    difference: Float32,
    chosen: Bools,
    prior: PairPrior,
    least: Array | float = 0.0,
    by_window: bool = False,
) -> PairNoise:
    """From the `chosen` sites of a picture, or of a fair sample.

    A site's deviation is at least `least`. Noise has a chance to peak at every site or,
    `by_window`, only as often as a window fits.
    """
    samples = sample_of(difference, chosen)
    floor = np.maximum(prior.floor, OWN_NOISE * deviations(samples))
    site = fit_gaussian(samples, np.diag(np.maximum(floor, least) ** 2))
    whitening = np.linalg.inv(np.linalg.cholesky(site.covariance)).astype(np.float32)
    signed = min(prior.signed, len(floor))
    sites_a_test = np.square(SIDES) / OVERLAP if by_window else np.ones(len(SIDES))
    tests = max(int(np.prod(prior.grid)), FEWEST_SITES) / sites_a_test
    peaks = (chdtri(min(site.freedom, signed), 1 / tests) ** 0.5).astype(np.float32)
    centre = site.centre.astype(np.float32)
    noise = PairNoise(centre, whitening, signed, False, [], peaks)
    residuals = noise.residuals(chosen.shape)
    spiky = is_spiky([residuals.standardised(difference)(())])
    # Rounding errors are shared by neighbours, so their floor stays however wide the window.
    rounding, own = (
        (whitening * each)[:signed] @ (whitening * each)[:signed].T for each in (prior.floor, floor)
    )
    gaussians: list[tuple[Float64, Float64]] = []
    pooled = replace(residuals, spiky=spiky).pooled(difference).layers
    for (features, shares), layer in zip(pooled, prior.clusters, strict=True):
        mean, covariance = layer.descriptor.mean[0].copy(), layer.descriptor.covariance[0].copy()
        usable = resize(box_mean(chosen.astype(np.float32), CELL + 1), shares.shape) * shares
        windows = sample_of(features[:-1], usable > 0.6 * usable.max())
        if windows.shape[1] >= FEWEST_WINDOWS * signed**0.5:
            found = fit_gaussian(windows, rounding.astype(float))
            shortfall = max(1 - np.trace(found.covariance) / np.trace(covariance[:-1, :-1]), 0)
            mean[:-1] = found.centre
            covariance[:-1, :-1] = (
                found.covariance
                + shortfall * covariance[:-1, :-1]
                + (own - rounding) * np.trace(found.covariance) / signed
            )
        elif gaussians:  # A wider window varies no more than a narrower one.
            mean, covariance = gaussians[-1]
        else:
            covariance[:-1, :-1] = np.eye(signed)
        gaussians.append((mean, covariance))
    return replace(noise, spiky=spiky, gaussians=gaussians)
