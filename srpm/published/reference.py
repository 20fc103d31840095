"""A reference image fitted by the published method."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from srpm import cluster_rows
from srpm.arrays import Array, Float64
from srpm.cluster_rows import ClusterRow
from srpm.kernels.published_gibbs import IntensityPrior
from srpm.kernels.random import new_stream
from srpm.mixture import NO_CLUSTER, Points
from srpm.niw import Niw
from srpm.published.chain import Chain, Prior
from srpm.published.comparison import PublishedComparison
from srpm.published.design import Design, Scaling
from srpm.published.hyperparameters import Hyperparameters
from srpm.published.stage_one import fit_partition, split_evenly
from srpm.published.stage_two import conditional_prior, seed_new_clusters

FORMAT_VERSION = 1
DEFAULT_SWEEPS = 400
# In the reference's standard deviations. Further out, the prior would let no new cluster reach a
# value, and the model would explain it by a huge σ instead.
FARTHEST = 30.0


@dataclass(frozen=True, eq=False)
class PublishedReference:
    """Stage 1's result. `labels` is Dahl's partition, with −1 at pixels that were left out.

    `posterior` is in standard units; `location`, `intensity` and `rows` give the image's own.
    """

    hyperparameters: Hyperparameters
    design: Design
    scaling: Scaling
    labels: Array
    posterior: Prior

    def __len__(self) -> int:
        return len(self.posterior.mass)

    @property
    def sizes(self) -> Float64:
        return self.posterior.mass

    @property
    def location(self) -> Niw:
        """φ_k1 of equation (2): `mean` holds the knots and `covariance` the bandwidths."""
        return self.posterior.location.rescaled(
            self.design.scaling.spread, self.design.scaling.centre
        )

    @property
    def intensity(self) -> Niw:
        """Each cluster's mean intensity, with the shared σ² written as an NIW posterior."""
        mean, variance, nu, squares = self.posterior.intensity
        axes, _, _ = self.hyperparameters.intensity_prior(mean.shape[1])
        standard = Niw.diagonal(mean @ axes.T, 0.0, nu, np.array(squares))
        standard = standard._replace(kappa=squares / nu / variance.mean(axis=1))
        return standard.rescaled(self.scaling.spread, self.scaling.centre)

    def compare(
        self,
        image: ArrayLike,
        *,
        seed: int = 0,
        sweeps: int | None = None,
        chains: int = 2,
        burn_in: int = 10,
    ) -> PublishedComparison:
        """Run stage 2 on an image laid out like the reference. NaN pixels of either are left out.

        `sweeps` is the number of kept draws (default 400), shared among the `chains`. Each chain
        first runs `burn_in` sweeps from a start of its own.
        """
        sweeps = DEFAULT_SWEEPS if sweeps is None else sweeps
        _check_run(sweeps, burn_in, chains)
        values = self.design.values(image)
        if values.shape[1] != len(self.scaling.centre):
            raise ValueError(f"expected {len(self.scaling.centre)} channels, not {values.shape[1]}")
        labels = self.labels.reshape(-1)
        pixels = self.design.in_order(values, labels != NO_CLUSTER)
        if not len(pixels):
            raise ValueError("no pixel is valid in both the image and the reference")
        settings = self.hyperparameters
        points = _to_points(self.design, pixels, self.scaling.standardise(values[pixels]), settings)
        prior = conditional_prior(self.posterior, settings, points)

        tallies = []
        for number, length in enumerate(split_evenly(sweeps, min(chains, sweeps))):
            chain = Chain(points, prior, settings.omitted_mass, new_stream(seed, number))
            seed_new_clusters(chain, len(self))
            chain.run(burn_in)
            tallies.append(chain.run(length, labels[pixels], first_new=len(self)))
        change_map = np.full(self.design.shape, np.nan, np.float32)
        changes = np.sum([tally.changes for tally in tallies], axis=0)
        change_map.reshape(-1)[pixels] = changes.reshape(-1)[: len(pixels)] / sweeps
        return PublishedComparison(
            tuple(tally.changed / len(pixels) for tally in tallies),
            np.concatenate([tally.in_new for tally in tallies]) / len(pixels),
            change_map,
        )

    def rows(self) -> Iterator[ClusterRow]:
        """One row for each cluster, all in tile 0."""
        tile = np.zeros(len(self), int)
        return cluster_rows.to_rows(tile, self.sizes, self.location, self.intensity)

    def to_arrays(self) -> dict[str, Array]:
        settings = [asdict(self.hyperparameters), self.design.channel_axis]
        irregular = self.design.irregular
        return {
            "format_version": np.array(FORMAT_VERSION),
            "settings": np.array(json.dumps(settings, default=lambda array: array.tolist())),
            **({} if irregular is None else {"coordinates": irregular}),
            "scaling": np.array(self.scaling),
            "labels": self.labels,
            "size": self.sizes,
            **cluster_rows.niw_to_arrays("location", self.posterior.location),
            "intensity": np.array(self.posterior.intensity[:2]),
            "noise": np.array(self.posterior.intensity[2:]),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "PublishedReference":
        cluster_rows.check_version(arrays, FORMAT_VERSION)
        settings, channel_axis = json.loads(arrays["settings"].item())
        labels = np.array(arrays["labels"])
        intensity = IntensityPrior(*np.array(arrays["intensity"]), *arrays["noise"].tolist())
        return cls(
            Hyperparameters(**settings),
            Design(labels.shape, channel_axis, arrays.get("coordinates")),
            Scaling(*arrays["scaling"]),
            labels,
            Prior(
                np.array(arrays["size"]), cluster_rows.niw_of_arrays(arrays, "location"), intensity
            ),
        )


def fit_published(
    image: ArrayLike,
    *,
    channel_axis: int | None = -1,
    coordinates: ArrayLike | None = None,
    seed: int = 0,
    sweeps: int = 100,
    burn_in: int = 200,
    **hyperparameters: Any,
) -> PublishedReference:
    """Run stage 1 on a reference image of any dimension. NaN pixels are left out.

    With `coordinates`, (pixels, dimensions), `image` holds the values at those locations, as
    (pixels,) or (pixels, channels). Other keywords are fields of `Hyperparameters`.
    """
    settings = Hyperparameters(**hyperparameters)
    _check_run(sweeps, burn_in)
    design = Design.of(image, channel_axis, coordinates)
    values = design.values(image)
    pixels = design.in_order(values)
    if not len(pixels):
        raise ValueError("the reference has no valid pixel")
    scaling = Scaling.of(values[pixels])
    points = _to_points(design, pixels, scaling.standardise(values[pixels]), settings)
    partition, posterior = fit_partition(
        points, settings, seed=seed, sweeps=sweeps, burn_in=burn_in
    )
    labels = np.full(design.shape, NO_CLUSTER, np.int16)
    labels.reshape(-1)[pixels] = partition
    return PublishedReference(settings, design, scaling, labels, posterior)


def _to_points(
    design: Design, pixels: Array, standard: Float64, settings: Hyperparameters
) -> Points:
    axes, _, _ = settings.intensity_prior(standard.shape[1])
    intensity = standard.clip(-FARTHEST, FARTHEST) @ axes
    return Points.pack(design.scaling.standardise(design.coordinates[pixels]), intensity)


def _check_run(sweeps: int, burn_in: int, chains: int = 1) -> None:
    bounds = ("sweeps", sweeps, 1), ("burn_in", burn_in, 0), ("chains", chains, 1)
    for name, count, least in bounds:
        if count < least:
            raise ValueError(f"{name} must be at least {least}, not {count}")
