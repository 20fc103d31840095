"""Robust regression of a scene on the ground's loadings, which undoes light, haze and season.

A *map* is (bands, 1 + rank): the scene that it gives is map @ [1, loadings].
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from srpm.arrays import Array, Bools, Float32, Float64
from srpm.kernels.linear import transform
from srpm.kernels.quantile import median, quantile
from srpm.noise.robust import deviations

# Least trimmed squares on the best CORE of the sites, which then takes back all that it explains.
CORE, EXPLAINED = 0.6, 0.975
CORE_ROUNDS, WIDENING_ROUNDS = 4, 4
OWN_NOISE = 0.15  # However alike the bands' noise is, each has this share of variance of its own.
# As shares of the loadings' variance: the pull of the expected map on a band's gain, and on the
# rest. Without it, ground that changed as a whole class would be fitted as a season.
GAIN_PULL, SHAPE_PULL = 0.002, 0.03
BAND_PULL = 0.1  # The correlation that a pair's bands are taken to have, beyond what they show.

# From the loadings and the values of some sites, and the expected map, to the fitted one.
Solver = Callable[[Float64, Float64, Float64], Float64]


class Fit(NamedTuple):
    map: Float64
    covariance: Float64


def predicted(mapping: Array, loadings: Float32) -> Float32:
    flat = np.ascontiguousarray(loadings.reshape(len(loadings), -1))
    return transform(mapping.astype(np.float32), flat).reshape(-1, *loadings.shape[1:])


def by_offset(loadings: Float64, values: Float64, expected: Float64) -> Float64:
    """The expected slopes, with only the intercepts fitted."""
    return _through_means(expected[:, 1:], loadings, values)


def by_loadings(loadings: Float64, values: Float64, expected: Float64) -> Float64:
    """Ridge regression towards the expected map."""
    centred = loadings - loadings.mean(axis=1, keepdims=True)
    gram, slopes = centred @ centred.T / centred.shape[1], expected[:, 1:].copy()
    pulls = (values - slopes @ loadings) @ centred.T / centred.shape[1]
    for own, pull in zip(slopes, pulls, strict=True):
        gain = np.outer(own, own) / (own @ own or 1)
        ridge = SHAPE_PULL * (np.eye(len(own)) - gain) + GAIN_PULL * gain
        own += np.linalg.solve(gram + ridge, pull)
    return _through_means(slopes, loadings, values)


def by_canonical_variates(loadings: Float64, values: Float64, expected: Float64) -> Float64:
    """Multivariate alteration detection (Nielsen et al. 1998), for loadings that are one scene.

    It treats both scenes alike. Regression would explain away what only the first one shows.
    """
    before, bands = expected[:, 1:] @ loadings, len(values)
    both = np.cov(before, values)
    both += np.diag(1e-3 * np.diag(both) + 1e-30)
    first, second = (np.linalg.cholesky(both[part, part]) for part in np.s_[:bands, bands:])
    correlation = np.linalg.solve(second, np.linalg.solve(first, both[:bands, bands:]).T)
    left, _, right = np.linalg.svd(correlation + BAND_PULL * np.eye(bands))
    slopes = second @ left @ right @ np.linalg.solve(first, expected[:, 1:])
    return _through_means(slopes, loadings, values)


def _through_means(slopes: Float64, loadings: Float64, values: Float64) -> Float64:
    return np.column_stack([values.mean(axis=1) - slopes @ loadings.mean(axis=1), slopes])


def fit_robustly(
    solve: Solver,
    loadings: Float32,
    values: Float32,
    expected: Float64,
    floor: Array,
    trusted: Bools | None = None,
) -> Fit:
    """Of samples (dimensions, count). The core is sought among the `trusted`, or among all."""
    trusted = np.ones(values.shape[1], bool) if trusted is None else trusted
    ground, starts = predicted(expected, loadings), [np.ones(len(values))]
    if solve is by_canonical_variates:  # The two may be in any units.
        starts.append(_ranges(values[:, trusted], floor) / _ranges(ground[:, trusted], 1e-30))
    fits = [
        _concentrate(solve, loadings, values, gains[:, None] * expected, floor, trusted)
        for gains in starts
    ]
    return min(fits, key=lambda fit: np.linalg.slogdet(fit.covariance)[1])


def _concentrate(
    solve: Solver,
    loadings: Float32,
    values: Float32,
    expected: Float64,
    floor: Array,
    trusted: Bools,
) -> Fit:
    """The concentration steps of least trimmed squares, then reweighting by a χ² cut-off."""
    exact, mapping, bands = (loadings.astype(float), values.astype(float)), expected, len(values)
    rest = values - predicted(expected, loadings)
    rest -= median(rest[:, trusted])[:, None]
    covariance = np.diag(np.maximum(deviations(rest[:, trusted]), floor) ** 2)
    for index in range(CORE_ROUNDS + WIDENING_ROUNDS):
        squares = np.square(predicted(whitening_of(covariance), rest)).sum(axis=0)
        if index < CORE_ROUNDS:
            kept = trusted & (squares <= quantile(squares[trusted], CORE))
        else:
            unit = median(squares[trusted]) / chdtri(bands, 0.5)
            kept = squares <= max(unit, 1) * chdtri(bands, 1 - EXPLAINED)
        if np.count_nonzero(kept) <= 2 * (len(loadings) + bands):
            break
        mapping = solve(exact[0].compress(kept, 1), exact[1].compress(kept, 1), expected)
        rest = values - predicted(mapping, loadings)
        covariance = np.atleast_2d(np.cov(rest.compress(kept, 1)))
        covariance += np.diag(OWN_NOISE * np.diag(covariance) + floor**2)
    return Fit(mapping, covariance)


def whitening_of(covariance: Float64) -> Float64:
    """The map x → L⁻¹ x, where L L' is the covariance's Cholesky factorisation."""
    root = np.linalg.inv(np.linalg.cholesky(covariance))
    return np.column_stack([np.zeros(len(root)), root])


def _ranges(samples: Float32, floor: Array | float) -> Float64:
    """From the 20th percentile to the 80th."""
    return np.asarray(np.maximum(quantile(samples, 0.8) - quantile(samples, 0.2), floor), float)
