"""Robust factor analysis of a baseline's dates: a few loadings a site, and a map a date.

The loadings come to stand for land cover, slope and timing of the seasons. Any later scene that
shows no change is a linear function of them, whatever its light, haze or state of growth.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from srpm.arrays import Array, Bools, Float32, Float64
from srpm.filters import valid_blur
from srpm.kernels.loadings import solve_loadings
from srpm.kernels.quantile import median
from srpm.noise.robust import deviations, sample_of
from srpm.preprocess.planes import median_frame
from srpm.scenes.history import FEWEST_DATES, YEAR
from srpm.scenes.regression import Fit, by_loadings, fit_robustly, predicted, whitening_of

MOST_SITES = 8000  # That the maps are learned from.
SEASONS, MOST_EXTRA = 4, 3  # There are up to this many loadings more than bands.
ROUNDS = 2
LEAST_SIGNAL = 3.0  # A loading is kept if the dates together show it this far above their noise.
LEAST_NOISE = 0.7  # Of the usual date's. A date that fits better has been fitted to itself.
LARGEST = 6e4  # That half precision holds.


@dataclass(frozen=True)
class Factors:
    maps: Float64  # (dates, bands, 1 + rank)
    covariances: Float64  # Of what each leaves.
    usual: tuple[float, float] = (1.0, 0.0)  # A site's scatter, and its loadings' error.

    def solve(self, dates: Float32) -> Float32:
        """The planes of `solve_loadings`, from `whitened` dates."""
        factors = self._whitenings @ self.maps[..., 1:]
        values, vectors = np.linalg.eigh(np.einsum("dbi,dbj->ij", factors, factors))
        spread = vectors * np.sqrt(np.abs(values) / np.prod(factors.shape[:2]))
        found = solve_loadings(
            dates.reshape(*dates.shape[:2], -1),
            *(np.ascontiguousarray(each, np.float32) for each in (factors, spread)),
        )
        return found.reshape(-1, *dates.shape[2:])

    def whitened(self, date: int, planes: Float32) -> Float32:
        root = self._whitenings[date]
        return predicted(np.column_stack([-root @ self.maps[date, :, 0], root]), planes)

    def ground(self, dates: Float32) -> Float32:
        """Each site's loadings, and how many times more than most it varies."""
        if len(dates) == 1:  # Its whitened bands are the loadings.
            return np.concatenate([dates[0].clip(-LARGEST, LARGEST), np.ones_like(dates[0, :1])])
        found = self.solve(dates)
        scatter = valid_blur(found[-2:-1], 1.0)[0] / np.float32(self.usual[0])
        error = np.sqrt((1 + found[-1]) / np.float32(1 + self.usual[1]))
        scatter = np.fmax(scatter, 1) if len(dates) >= FEWEST_DATES else 1
        found[-2] = scatter * np.fmax(error, 1)
        return np.asarray(found[:-1].clip(-LARGEST, LARGEST))

    @property
    def _whitenings(self) -> Float64:
        return np.array([whitening_of(each)[:, 1:] for each in self.covariances])


def sites_of(dates: Sequence[Float32]) -> Float32:
    """(dates, bands, sites): some that at least one date saw."""
    seen = np.any([np.isfinite(each[0]) for each in dates], axis=0)
    return np.stack([sample_of(each, seen, MOST_SITES) for each in dates])


def learn_factors(sites: Float32, days: Float64, floor: Array, extra: int = MOST_EXTRA) -> Factors:
    """Alternating least squares from principal components: dates' maps, then sites' loadings.

    With `extra` at 0, there are no more loadings than bands, and so no seasons.
    """
    count, bands, _ = sites.shape
    valid = np.isfinite(sites[:, 0])
    centres, units = (
        np.array([measure(date[:, seen]) for date, seen in zip(sites, valid, strict=True)])
        for measure in (median, deviations)
    )
    if count == 1:
        units = np.maximum(sites[0].std(axis=1, dtype=float), floor)
        return Factors(np.column_stack([centres[0], np.diag(units)])[None], np.diag(units**2)[None])
    scores = ((sites - centres[..., None]) / (units + floor)[..., None]).astype(np.float32)
    typical = median_frame(list(scores))
    extra = min(extra, count // FEWEST_DATES - 1) if count >= FEWEST_DATES else 0
    views = [typical]
    if extra:
        order = np.argsort(days % YEAR, kind="stable")
        medians = [median_frame(list(scores[part])) for part in np.array_split(order, SEASONS)]
        views = [np.where(np.isnan(each), typical, each) for each in medians]
    loadings = _components(np.concatenate(views), bands + extra)
    for _ in range(ROUNDS):
        factors = _regressed(sites, valid, loadings, floor)
        loadings = _components(_solved(factors, sites)[:-2], len(loadings))
    factors = _pruned(_regressed(sites, valid, loadings, floor))
    scatter, error = np.median(_solved(factors, sites)[-2:], axis=1).tolist()
    return Factors(factors.maps, factors.covariances, (max(scatter, 0.5), error))


def fit_date(loadings: Float32, values: Float32, floor: Array) -> Fit:
    """Of samples, with no map to expect but that of least squares."""
    design = np.vstack([np.ones(values.shape[1]), loadings])
    plain = np.linalg.lstsq(design.T, values.T.astype(float), rcond=None)[0].T
    return fit_robustly(by_loadings, loadings, values, plain, floor)


def _regressed(sites: Float32, valid: Bools, loadings: Float32, floor: Array) -> Factors:
    fits = [
        fit_date(loadings.compress(seen, 1), date.compress(seen, 1), floor)
        for date, seen in zip(sites, valid, strict=True)
    ]
    covariances = np.array([each.covariance for each in fits])
    variances = np.diagonal(covariances, 0, 1, 2)
    lacking = np.maximum(LEAST_NOISE**2 * np.median(variances, axis=0) - variances, 0)
    return Factors(
        np.array([each.map for each in fits]), covariances + lacking[..., None] * np.eye(len(floor))
    )


def _solved(factors: Factors, sites: Float32) -> Float32:
    return factors.solve(np.stack([factors.whitened(*each) for each in enumerate(sites)]))


def _components(rows: Float32, most: int) -> Float32:
    """The principal components of (dimensions, sites), each of unit variance."""
    centred = rows - rows.mean(axis=1, keepdims=True)
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(centred, bias=True)))
    variances = np.maximum(variances, 1e-8 * variances[-1] + 1e-20)
    return np.asarray((axes / np.sqrt(variances))[:, ::-1][:, :most].T @ centred, np.float32)


def _pruned(factors: Factors) -> Factors:
    """Without the loadings that hold only noise, which would take room for nothing."""
    slopes = factors.maps[..., 1:]
    information = (slopes.mT @ np.linalg.solve(factors.covariances, slopes)).sum(axis=0)
    strengths, axes = np.linalg.eigh(information)
    kept = axes[:, strengths >= min(LEAST_SIGNAL, strengths[-1])][:, ::-1]
    return Factors(np.dstack([factors.maps[..., :1], slopes @ kept]), factors.covariances)
