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
INTENSITY_KAPPA = 0.1
# Whatever floor is asked for, float32 sets one: this share of a value, and this of a tile's range.
RESOLUTION, RANGE_RESOLUTION = 2.0**-22, 1e-5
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
    pixels = np.moveaxis(samples, 1, -1)
    values = pixels[frame, *position].astype(float)
    beside = np.minimum(position[2] ^ 1, valid.shape[3] - 1)
    noise = _local_noise(values, pixels[frame, position[0], position[1], beside])

    centre = values.mean(axis=0)
    resolved = RESOLUTION * np.abs(centre) + RANGE_RESOLUTION * np.ptp(values, axis=0)
    floor = np.maximum(floor, resolved + LEAST_FLOOR)
    # Undoing the rounding keeps clusters from collapsing onto one quantisation level.
    values += (random.random(values.shape) - 0.5) * (math.sqrt(12) * floor) - centre
    spread = np.maximum(np.sqrt(np.square(values).mean(axis=0)), floor)
    axes = location_axes(grid)
    extent = tile_shape(grid)[axes]
    middle = (np.array(valid.shape[1:])[axes] - 1) / 2
    points = Points.pack((np.transpose(position[axes]) - middle) / extent, values / spread)

    # Before the data, a cluster is expected to be as wide as the noise between neighbours.
    width = np.clip(noise, floor, spread) / spread
    priors = _location_prior(len(extent)), _intensity_prior(width)
    seeds = min(round(2 / width.min()), MOST_CLUSTERS)
    mixture = _sample_partition(points, priors, seeds, new_stream(*seed))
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


def _local_noise(values: Float64, neighbours: Float32) -> Float64:
    """The standard deviation of white noise that would differ as much between neighbours."""
    steps = np.abs(values - neighbours)
    known = np.isfinite(steps)
    mean_step = steps.sum(axis=0, where=known) / np.maximum(known.sum(axis=0), 1)
    return np.asarray(mean_step * math.sqrt(math.pi) / 2)


@cache
def _location_prior(dimensions: int) -> Gaussians:
    return location_prior(1, dimensions).to_gaussians()


def _intensity_prior(width: Float64) -> Gaussians:
    """Centred on zero, so that the natural matrix is diagonal."""
    nu = len(width) + 2
    natural = np.diag([INTENSITY_KAPPA, *nu * width**2])
    return Gaussians.of(natural[None], np.array([nu - INTENSITY_KAPPA]))


def _sample_partition(
    points: Points, priors: tuple[Gaussians, Gaussians], seeds: int, stream: Array
) -> Mixture:
    """Start from `seeds` clusters, and return the mixture conditioned on Dahl's partition."""
    copies = np.zeros(MOST_CLUSTERS, int)
    mass = np.full(MOST_CLUSTERS, MASS / MOST_CLUSTERS)
    mixture = Mixture.of(priors[0].take(copies), priors[1].take(copies), mass)
    labels = points.no_labels()
    start = np.zeros_like(labels)
    scatter_seeds(points, start, (0, len(labels)), (0, seeds), stream)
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
