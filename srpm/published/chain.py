"""One Gibbs chain of the published model. The two stages differ only in its prior and its start."""

from typing import NamedTuple

import numpy as np

from srpm.arrays import Array, Float64
from srpm.kernels.allocate import relabel
from srpm.kernels.partition import scatter_seeds
from srpm.kernels.prune import Pruner
from srpm.kernels.published_gibbs import IntensityPrior, State, Tally, run_sweeps
from srpm.mixture import Mixture, Points
from srpm.niw import Gaussians, Niw
from srpm.published.hyperparameters import Hyperparameters


class Prior(NamedTuple):
    """Every component's Dirichlet mass and priors, in standard units."""

    mass: Float64
    location: Niw
    intensity: IntensityPrior

    @classmethod
    def without_data(cls, settings: Hyperparameters, points: Points, components: int) -> "Prior":
        """The finite Dirichlet prior of Ishwaran and James, which tends to equation (3)."""
        _, mean, variance = settings.intensity_prior(points.intensity.shape[1])
        nu = float(settings.noise_nu)
        return cls(
            np.full(components, settings.mass / components),
            settings.location_prior(points.location.shape[1], components),
            IntensityPrior(
                np.tile(mean, (components, 1)),
                np.tile(variance, (components, 1)),
                nu,
                nu * settings.noise_variance,
            ),
        )


class Chain:
    def __init__(self, points: Points, prior: Prior, omitted_mass: float, stream: Array) -> None:
        components, channels = prior.intensity.mean.shape
        moments = Gaussians.of(
            np.zeros((components, channels + 1, channels + 1)), np.zeros(components)
        )
        self.prior = prior
        self.state = State(
            points,
            Mixture.of(prior.location.to_gaussians(), moments, prior.mass),
            prior.intensity,
            np.array([prior.intensity.noise_squares / prior.intensity.noise_nu]),
            points.no_labels(),
            Pruner.of(points, components, omitted_mass),
            stream,
        )
        self._count = int(points.filled.sum())

    @property
    def labels(self) -> Array:
        """The current label of each point. It is a view, which sweeps change."""
        return self.state.labels.reshape(-1)[: self._count]

    def set_labels(self, labels: Array, scatter: range = range(0)) -> None:
        """Move to `labels`, first sharing out the points labelled in `scatter` around seeds."""
        state = self.state
        blocks = self._in_blocks(labels)
        if scatter:
            clusters = scatter.start, scatter.stop
            scatter_seeds(state.points, blocks, (0, len(blocks)), clusters, state.stream)
        relabel(state.points, state.mixture, state.labels, blocks)

    def run(self, sweeps: int, baseline: Array | None = None, first_new: int = 0) -> Tally:
        """Sweep, counting the labels that differ from `baseline` and those from `first_new` on."""
        tally = Tally(
            self._in_blocks(self.labels if baseline is None else baseline),
            first_new,
            np.empty(sweeps, np.int64),
            np.empty(sweeps, np.int64),
            np.zeros(self.state.labels.shape, np.float32),
        )
        run_sweeps(self.state, tally)
        return tally

    def _in_blocks(self, labels: Array) -> Array:
        blocks = self.state.points.no_labels()
        blocks.reshape(-1)[: self._count] = labels
        return blocks
