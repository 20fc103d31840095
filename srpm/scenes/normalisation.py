"""Which part of a scene is unchanged, and so what the ground should look like in its light.

Usually that is the majority. But where radiometry is calibrated, a majority that lies far from what
is expected has itself changed, and the ground that still looks as expected is the guide.
"""

from typing import NamedTuple

import numpy as np

from srpm.arrays import Array, Bools, Float32, Float64
from srpm.filters import valid_blur
from srpm.kernels.quantile import median, quantile
from srpm.noise.robust import sample_of
from srpm.scenes import regression
from srpm.scenes.acquisition import Acquisition
from srpm.scenes.history import History
from srpm.scenes.regression import fit_robustly, predicted

SMOOTHING, BROAD, WIDE = 1.0, 2.0, 6.0  # Gaussians, in sites.
LEAST_UNCHANGED = 0.15  # A smaller share of a scene is no guide.
CLOSE = 0.5  # Noise under this share of the tolerance leaves no room for a second population.
# Unchanged ground stands apart: twice the tolerance takes in under this many times as much of it.
GAP = 1.4
FAR = 2.5  # In tolerances. Up to here, a shift of the whole scene is light, haze or weather.
MOST_NOISE = 4.0  # Times the baseline's.
LEAST_LIKENESS, CLEAR_LIKENESS = 0.08, 0.5  # Correlations of detail: of any, and without cloud.


class Normalisation(NamedTuple):
    map: Float64
    unchanged: Bools | None  # The sites of the sample to learn noise from. None if all changed.
    problem: str | None = None  # Why the scene cannot be judged.


def is_veil(residuals: Array) -> Bools:
    """Cloud, haze and snow are white, so they raise the first bands about as much as any.

    Bands are taken to go by wavelength. Without infrared, bare soil would look the same.
    """
    return np.asarray((residuals[0] > np.abs(residuals).max(axis=0) / 2) & (residuals[1] > 0))


def likeness(first: Float32, second: Float32, chosen: Bools) -> float:
    """The highest correlation of any band's bounded detail, whatever its sign."""
    one, other = (sample_of(each, chosen) for each in (first, second))
    if not one.size:
        return 0.0
    one, other = (np.tanh(x / (quantile(abs(x), 0.8)[:, None] + 1e-20)) for x in (one, other))
    sizes = np.linalg.norm(one, axis=1) * np.linalg.norm(other, axis=1) + 1e-20
    return float(np.abs((one * other).sum(axis=1) / sizes).max())


def detail_of(planes: Float32) -> Float32:
    return valid_blur(planes, SMOOTHING) - valid_blur(planes, WIDE)


def normalise(scene: Acquisition, loadings: Float32, history: History) -> Normalisation:
    """`loadings` are those of the sample."""
    seen, season = np.isfinite(scene.sample[0] + loadings[0]), history.season(scene.day)
    if not seen.any():
        return Normalisation(history.maps[season[0]], seen)
    planes, loadings = (
        np.where(seen, each, np.float32(np.nan)) for each in (scene.sample, loadings)
    )
    values, factors = (sample_of(valid_blur(each, SMOOTHING), seen) for each in (planes, loadings))
    expected = min(
        history.maps[season],
        key=lambda each: float(quantile(_lengths(values - predicted(each, factors)), 0.25)),
    )
    solve, radar = regression.by_loadings, scene.backscatter is not None
    if len(history.days) == 1:
        solve = regression.by_offset if radar else regression.by_canonical_variates
    free = fit_robustly(solve, factors, values, expected, scene.floor)
    tolerance, noise = history.tolerance(season, radar), np.diag(free.covariance) ** 0.5
    distance = history.distances(free.map, season).min() / tolerance
    noisy = history.noise_ratio(noise, season) > MOST_NOISE
    if distance <= 1 and not noisy and np.linalg.norm(noise) < CLOSE * tolerance:
        return Normalisation(free.map, seen)

    ground = predicted(expected, loadings)
    details, departures = (detail_of(planes), detail_of(ground)), valid_blur(planes - ground, BROAD)
    near = _lengths(departures) <= tolerance
    if (
        (history.is_series or not scene.stretched)
        and np.count_nonzero(near) >= LEAST_UNCHANGED * np.count_nonzero(seen)
        and likeness(*details, near) > likeness(*details, seen & ~near) / 2 - LEAST_LIKENESS
    ):
        trusted = sample_of(near[None], seen)[0] > 0
        fit = fit_robustly(solve, factors, values, expected, scene.floor, trusted)
        rest = _lengths(valid_blur(planes - predicted(fit.map, loadings), BROAD))
        if (
            history.distances(fit.map, season).min() <= tolerance
            and np.count_nonzero(rest <= 2 * tolerance) < GAP * np.count_nonzero(rest <= tolerance)
            and not history.noise_ratio(np.diag(fit.covariance) ** 0.5, season) > MOST_NOISE
        ):
            return Normalisation(fit.map, rest <= tolerance)

    if distance <= 1 and not noisy:
        return Normalisation(free.map, seen)
    alike, step = likeness(*details, seen), median(sample_of(departures, seen))
    calibrated = scene.backscatter.calibrated if scene.backscatter else scene.calibrated
    if history.is_series:
        calibrated = history.covers(scene.day)
    if calibrated and np.linalg.norm(step) > FAR * tolerance:
        # An index falls under cloud as it does after a fire, but cloud leaves little detail.
        is_cloud = is_veil(step).any() if scene.is_multispectral else alike < CLEAR_LIKENESS
        if radar or not is_cloud:
            return Normalisation(expected, None)
        return Normalisation(free.map, seen, "cloud, haze or snow covers it")
    if noisy:
        return Normalisation(free.map, seen, "cloud, haze or snow makes it too noisy")
    if alike < LEAST_LIKENESS and distance > FAR:
        return Normalisation(free.map, seen, "it shows nothing of the reference's ground")
    return Normalisation(free.map, seen)


def _lengths(vectors: Float32) -> Float32:
    return np.asarray(np.sqrt(np.einsum("i...,i...", vectors, vectors)))
