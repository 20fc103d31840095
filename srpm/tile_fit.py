"""Fit one tile's sRPM. Locations are measured in tiles, intensities in the tile's own spread."""

import math
from functools import cache

import numpy as np

from srpm.arrays import Array, Float32, Float64
from srpm.kernels.allocate import relabel
from srpm.kernels.partition import least_squares_draw, scatter_seeds
from srpm.kernels.random import new_stream
from srpm.kernels.tile_gibbs import sweep_tile
from srpm.mixture import Mixture, Points
from srpm.niw import Gaussians, Niw
from srpm.tile_priors import MASS, location_prior
from srpm.tiles import location_axes, tile_shape

MOST_POINTS = 512
MOST_CLUSTERS = 10
BURN_IN, KEPT = 16, 8
# Before the data, a cluster is expected to have this share of its tile's variance.
VARIANCE_SHARE = 0.1
# float32 resolves about this share of a value, whatever floor is asked for.
RESOLUTION = 2.0**-22
LEAST_FLOOR = 1e-30


def fit_tile(
    samples: Float32, corner: Array, grid: Array, floor: Array, seed: tuple[int, int]
) -> tuple[Float64, Niw, Niw] | None:
    """Return the sizes and posteriors of Dahl's partition, or None if no site is valid."""
    valid: Array = np.asarray(np.isfinite(samples).all(axis=1))
    chosen = np.flatnonzero(valid)
    if not len(chosen):
        return None
    sites = len(chosen) / valid.any(axis=(1, 2, 3)).sum()
    random = np.random.default_rng(seed)
    if len(chosen) > MOST_POINTS:
        chosen = random.choice(chosen, MOST_POINTS, replace=False, shuffle=False)
    frame, *position = np.unravel_index(chosen, valid.shape)
    values = np.moveaxis(samples, 1, -1)[frame, *position].astype(float)

    centre = values.mean(axis=0)
    floor = np.maximum(floor, RESOLUTION * np.abs(centre) + LEAST_FLOOR)
    # Undoing the rounding keeps clusters from collapsing onto one quantisation level.
    values += (random.random(values.shape) - 0.5) * (math.sqrt(12) * floor) - centre
    spread = np.maximum(np.sqrt(np.square(values).mean(axis=0)), floor)
    axes = location_axes(grid)
    extent = tile_shape(grid)[axes]
    middle = (np.array(valid.shape[1:])[axes] - 1) / 2
    points = Points.pack((np.transpose(position[axes]) - middle) / extent, values / spread)

    priors = _priors(len(extent), len(centre))
    mixture = _sample_partition(points, priors, new_stream(*seed))
    used = np.flatnonzero(mixture.members)
    weight = sites / len(chosen)
    location, intensity = (
        _reweighted(posterior.take(used), prior, weight)
        for posterior, prior in zip(mixture[:2], priors, strict=True)
    )
    return (
        mixture.members[used] * weight,
        location.rescaled(extent, corner[axes] + middle),
        intensity.rescaled(spread, centre),
    )


@cache
def _priors(dimensions: int, channels: int) -> tuple[Gaussians, Gaussians]:
    nu = channels + 2
    intensity = Niw.diagonal(np.zeros((1, channels)), 0.1, nu, np.array(VARIANCE_SHARE * nu))
    return location_prior(1, dimensions).to_gaussians(), intensity.to_gaussians()


def _sample_partition(
    points: Points, priors: tuple[Gaussians, Gaussians], stream: Array
) -> Mixture:
    """Return the mixture conditioned on Dahl's partition."""
    copies = np.zeros(MOST_CLUSTERS, int)
    mass = np.full(MOST_CLUSTERS, MASS / MOST_CLUSTERS)
    mixture = Mixture.of(priors[0].take(copies), priors[1].take(copies), mass)
    labels = points.no_labels()
    start = np.zeros_like(labels)
    scatter_seeds(points, start, (0, len(labels)), (0, MOST_CLUSTERS), stream)
    relabel(points, mixture, labels, start)
    draws = np.empty((BURN_IN + KEPT, *labels.shape), labels.dtype)
    sweep_tile(points, mixture, labels, stream, draws)
    kept = draws[BURN_IN:]
    flat = np.ascontiguousarray(kept.reshape(KEPT, -1)[:, : points.filled.sum()])
    relabel(points, mixture, labels, kept[least_squares_draw(flat, MOST_CLUSTERS)])
    return mixture


def _reweighted(posterior: Gaussians, prior: Gaussians, weight: float) -> Niw:
    """The posterior if each point had counted `weight` times."""
    natural = prior.natural + weight * (posterior.natural - prior.natural)
    return Niw.from_gaussians(posterior._replace(natural=natural))
