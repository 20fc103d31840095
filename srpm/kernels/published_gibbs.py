"""Blocked Gibbs sampling of the published model, in which all clusters share one σ²."""

import math
from typing import NamedTuple

import numpy as np

from srpm.arrays import Array, Float32, Float64
from srpm.kernels.allocate import draw_candidate, relabel
from srpm.kernels.borrowing import borrowed
from srpm.kernels.conjugate import draw_gaussian
from srpm.kernels.jit import inline, jitable, kernel
from srpm.kernels.prune import Pruner, prepare_bounds, score_candidates
from srpm.kernels.random import gamma, next_key, normal, uniform_lanes
from srpm.kernels.simd import count_bits, fill, filled_bits, less_bits, load, store, where_less
from srpm.mixture import Mixture, Points

# Keeps a log weight finite when a gamma variate of tiny shape underflows.
LEAST_PEAK = 1e-300


class IntensityPrior(NamedTuple):
    """v_k ~ N(mean[k], diag(variance[k])), and σ² ~ noise_squares / χ²(noise_nu)."""

    mean: Float64
    variance: Float64
    noise_nu: float
    noise_squares: float


class State(NamedTuple):
    """A chain. Its `mixture.intensity.natural` holds the members' moments, with no prior."""

    points: Points
    mixture: Mixture
    prior: IntensityPrior
    noise_variance: Float64
    labels: Array
    pruner: Pruner
    stream: Array


class Tally(NamedTuple):
    """For each sweep, the points whose label is not `baseline`'s, and those in new clusters.

    `changes` counts, for each point, the sweeps in which it differed from `baseline`.
    """

    baseline: Array
    first_new: int
    changed: Array
    in_new: Array
    changes: Float32


@inline
def _draw_intensities(state: State) -> None:
    """Draw every v_k given σ², then σ² given them."""
    moments, _, whitening = state.mixture.intensity
    prior, channels = state.prior, whitening.shape[1]
    nu, squares = prior.noise_nu, prior.noise_squares
    noise_precision = 1 / state.noise_variance[0]
    for cluster in range(len(moments)):
        count = state.mixture.members[cluster]
        for channel in range(channels):
            total, prior_precision = (
                moments[cluster, channel + 1, 0],
                1 / prior.variance[cluster, channel],
            )
            variance = 1 / (prior_precision + count * noise_precision)
            mean = variance * (
                prior_precision * prior.mean[cluster, channel] + total * noise_precision
            )
            mean += math.sqrt(variance) * normal(state.stream)
            whitening[cluster, channel, 0] = -mean
            residual = moments[cluster, channel + 1, channel + 1] + mean * (
                count * mean - 2 * total
            )
            squares += max(residual, 0.0)
        nu += count * channels
    state.noise_variance[0] = squares / (2 * gamma(state.stream, nu / 2))
    per_deviation = 1 / math.sqrt(state.noise_variance[0])
    for cluster in range(len(moments)):
        for channel in range(channels):
            whitening[cluster, channel, 0] *= per_deviation
            whitening[cluster, channel, channel + 1] = per_deviation


@inline
def _draw_parameters(state: State, work: Float64) -> None:
    mixture = state.mixture
    for cluster in range(len(mixture.mass)):
        weight = gamma(state.stream, mixture.mass[cluster] + mixture.members[cluster])
        weight *= draw_gaussian(mixture.location, cluster, state.stream, work)
        mixture.log_peak[cluster] = math.log(weight + LEAST_PEAK)
    _draw_intensities(state)


@inline
def _draw_labels(state: State, labels: Array) -> None:
    pruner = state.pruner
    prepare_bounds(state.mixture, pruner)
    key = next_key(state.stream)
    for block in range(len(labels)):
        count = score_candidates(state.points, block, state.mixture, pruner)
        chosen, _, _ = draw_candidate(pruner.scores, count, uniform_lanes(key, block))
        label = fill(pruner.names[0])
        for row in range(1, count):
            label = where_less(chosen, row, label, pruner.names[row])
        store(labels, block, label)


@inline
def _record(state: State, tally: Tally, sweep: int) -> None:
    changed = 0
    for block in range(len(state.labels)):
        step = load(state.labels, block) - load(tally.baseline, block)
        differs = where_less(0.0, step * step, 1.0, 0.0)
        store(tally.changes, block, load(tally.changes, block) + differs)
        changed += count_bits(less_bits(0.0, differs) & filled_bits(state.points.filled[block]))
    tally.changed[sweep] = changed
    tally.in_new[sweep] = 0
    for cluster in range(tally.first_new, len(state.mixture.members)):
        tally.in_new[sweep] += state.mixture.members[cluster]


@kernel
def run_sweeps(state: State, tally: Tally) -> None:
    """Run as many sweeps as `tally` has room for: parameters, then every point's label."""
    side = state.mixture.location.natural.shape[1] + 1
    _sweep(state, tally, np.empty((side, side)), np.empty_like(state.labels))


@jitable
def _sweep(state: State, tally: Tally, work: Float64, new_labels: Array) -> None:
    state, tally = borrowed(state), borrowed(tally)
    work, new_labels = borrowed(work), borrowed(new_labels)
    for sweep in range(len(tally.changed)):
        _draw_parameters(state, work)
        _draw_labels(state, new_labels)
        relabel(state.points, state.mixture, state.labels, new_labels)
        _record(state, tally, sweep)
