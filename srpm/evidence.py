"""The model of normal, and what it says of one frame."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from math import ceil, floor
from typing import NamedTuple

import numpy as np

from srpm.arrays import Array, Float32
from srpm.clusters.predictive import Layers, Stack
from srpm.descriptors.description import Description
from srpm.descriptors.learned import LearnedDescriptor, fuse
from srpm.descriptors.pixels import PixelDescriptor
from srpm.filters import resize
from srpm.kernels.quantile import highest_at

# A score is 1 at the upper quartile of a map's held-out peaks, and rises by this for each mean
# excess above it. Under Gaussian noise that makes it proportional to the distance.
STEP = 0.05
# No map is more sensitive than under plain noise, where the mean excess is this share of the peak.
LEAST_EXCESS = STEP
PLAIN_EXCESS = 2.2 * LEAST_EXCESS
PRIOR_FRAMES = 50  # The weight of plain noise against what a baseline shows.


# Top, left, bottom and right, as shares of the image's height and width.
Extent = tuple[float, float, float, float]
WHOLE: Extent = 0.0, 0.0, 1.0, 1.0


class Peak(NamedTuple):
    score: float
    place: tuple[float, float]  # Shares of height and width.


class Scale(NamedTuple):
    """For each map of distances: score = 1 + slope × (distance − unit)."""

    unit: Float32
    slope: Float32

    @classmethod
    def of(cls, peaks: Array, least_unit: Array) -> "Scale":
        """From held-out frames, (frames, maps). A few bad frames among them cannot stretch it."""
        quartile, high = np.quantile(peaks, [0.75, 0.9], axis=0)
        unit = np.maximum(quartile, least_unit)
        beyond = np.maximum((high - quartile) / np.log(0.25 / 0.1) - LEAST_EXCESS * unit, 0)
        excess = LEAST_EXCESS * unit + beyond * len(peaks) / (len(peaks) + PRIOR_FRAMES)
        return cls(unit.astype(np.float32), (STEP / excess).astype(np.float32))

    def is_plain(self, maps: slice) -> bool:
        """Whether the peaks of all these maps vary about as little as under plain noise."""
        return bool(np.max(STEP / (self.slope * self.unit)[maps]) < PLAIN_EXCESS)

    def scores(self, distances: Array, index: int | slice = slice(None)) -> Array:
        return np.asarray(1 + self.slope[index] * (distances - self.unit[index]))


@dataclass(frozen=True)
class Evidence:
    distances: list[Float32]  # Maps from fine to coarse, each on a grid of its own.
    scale: Scale

    @cached_property
    def peaks(self) -> Array:
        """The highest score of each map."""
        highest = [each.flat[highest_at(each.ravel())] for each in self.distances]
        return self.scale.scores(np.array(highest))

    @cached_property
    def score(self) -> float:
        return float(self.peaks.max())

    @cached_property
    def scores(self) -> list[Float32]:
        return [self.scale.scores(each, index) for index, each in enumerate(self.distances)]

    @cached_property
    def running(self) -> Float32:
        """For each map, on the first one's grid, the highest score of it and the finer ones."""
        running = np.array([resize(each, self.distances[0].shape) for each in self.scores])
        for finer, own in pairwise(running):
            np.maximum(finer, own, out=own)
        return running

    @property
    def highest(self) -> Float32:
        return np.asarray(self.running[-1])

    def peak(self, box: Extent | None = None) -> Peak:
        """Over all sites, or over those whose middle lies in a box and the finest that touch it."""
        if box is None:
            return self._peak_in(highest_at(self.peaks), WHOLE)
        return max(self._peak_in(index, box) for index in range(len(self.distances)))

    def _peak_in(self, index: int, box: Extent) -> Peak:
        _, rows, columns = self.distances[index].shape
        first, last = (ceil, floor) if index else (floor, ceil)
        top, left = first(box[0] * rows), first(box[1] * columns)
        part = self.distances[index][:, top : last(box[2] * rows), left : last(box[3] * columns)]
        if not part.size:
            return Peak(-np.inf, (0.5, 0.5))
        at = highest_at(values := part.ravel())
        line, column = divmod(at, part.shape[2])
        place = (top + line % part.shape[1] + 0.5) / rows, (left + column + 0.5) / columns
        return Peak(float(self.scale.scores(values[at], index)), place)


@dataclass(frozen=True)
class Model:
    pixels: PixelDescriptor | None
    learned: LearnedDescriptor | None
    clusters: Layers  # Of the pixel layers, then of the learned ones.
    usual: Float32  # Each learned layer's mean distance in good frames.
    scale: Scale

    def distances(self, description: Description) -> list[Float32]:
        """A map for each size of window, as a matched filter of its own, and a learned one.

        A distance is the root of a site's surprise, which for one cluster is Mahalanobis's.
        """
        maps = []
        if windows := description.windows:
            maps = windows.pyramid.split(self._pixel_clusters.distances(windows.features))
        if self.learned:
            found = learned_distances(self.clusters, description)
            fine, coarse = (each / usual for each, usual in zip(found, self.usual, strict=True))
            maps.append(fuse(fine, coarse, description.valid))
        return maps

    @cached_property
    def _pixel_clusters(self) -> Stack:
        return Stack(self.clusters[: len(self.clusters) - len(self.usual)])


def learned_distances(clusters: Layers, description: Description) -> list[Float32]:
    layers = zip(clusters[-2:], description.learned_layers, strict=True)
    return [np.sqrt(layer.surprise(descriptors)) for layer, descriptors in layers]
