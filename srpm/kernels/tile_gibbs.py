"""Blocked Gibbs sampling of one tile's sRPM, with an NIW prior on intensities too."""

import numpy as np

from srpm.arrays import Array
from srpm.kernels.allocate import draw_candidate, draw_parameters, log_density, relabel
from srpm.kernels.jit import kernel
from srpm.kernels.lanes import LANES, store
from srpm.kernels.random import next_key, uniform_lanes
from srpm.mixture import Mixture, Points


@kernel
def sweep_tile(
    points: Points, mixture: Mixture, labels: Array, stream: Array, draws: Array
) -> None:
    """Run one sweep for each of `draws`, (sweeps, blocks, LANES), and write its labels there."""
    clusters = len(mixture.mass)
    one_group = np.array([0, clusters])
    scores = np.empty((clusters, LANES), np.float32)
    for sweep in range(len(draws)):
        draw_parameters(mixture, one_group, stream)
        key = next_key(stream)
        for block in range(len(labels)):
            for cluster in range(clusters):
                store(scores, cluster, log_density(points, block, mixture, cluster))
            chosen, _, _ = draw_candidate(scores, clusters, uniform_lanes(key, block))
            store(draws, (sweep, block), chosen)
        relabel(points, mixture, labels, draws[sweep])
