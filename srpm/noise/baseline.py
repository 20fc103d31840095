"""Learning the model from a baseline, with a model for each fold that did not see that fold."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from srpm.arrays import Array, Float32, GridShape
from srpm.clusters.partition import Partition
from srpm.clusters.predictive import Layers, locations
from srpm.descriptors.choice import Kind
from srpm.descriptors.description import Description
from srpm.descriptors.learned import LearnedDescriptor
from srpm.descriptors.pixels import PixelDescriptor, Residuals, Standard, is_spiky, rotated
from srpm.descriptors.texture import innovations, learn_autoregression
from srpm.evidence import Model, Scale, learned_distances
from srpm.filters import halve, resize
from srpm.kernels.residuals import CELL
from srpm.lazy import map_in_order, spread
from srpm.noise.moments import Moments
from srpm.noise.overlays import ticking_text
from srpm.preprocess.planes import median_frame
from srpm.preprocess.preprocessor import Frame

Made = TypeVar("Made")

FOLDS = 5  # Of the cross-validation.
SAMPLED_FRAMES = 24  # At most, for estimates that need no pass over the whole baseline.
PIXEL_CLUSTERS, LEARNED_CLUSTERS = 3, 64  # At most, in a layer.
MOST_POINTS, POINTS_A_DIMENSION = 50_000, 2000  # That a layer's clusters are fitted to.
# A window this many deviations beyond the usual distance widens its own place, and no cluster.
FARTHEST_POINT = 20.0
NOTABLE_INFLATION = 1.1  # Held-out frames that are noisier by less are taken to be as noisy.
COHERENT_FLOOR = 64.0  # A window's least deviation is this × (rounding / noise)⁴, up to a site's.


@dataclass(frozen=True)
class Passes:
    """How the baseline is gone through. `folds` has the fold of each frame that is used."""

    folds: dict[int, int]
    threads: int
    tick: Callable[[], None]

    def over(self, work: Callable[[int], Made]) -> Iterator[tuple[int, Made]]:
        """Each frame's fold, and the work on its index."""
        done = map_in_order(work, self.folds, self.threads)
        for fold, made in zip(self.folds.values(), done, strict=True):
            self.tick()
            yield fold, made

    @property
    def choices(self) -> list[int | None]:
        """What a model may leave out: one fold, or none."""
        return [*sorted(set(self.folds.values())), None]


def pixel_descriptors(
    frames: Sequence[Frame], passes: Passes, floor: Array, signed: int, kind: Kind
) -> dict[int | None, PixelDescriptor]:
    """Without each fold, and with all. `floor` is each channel's least deviation."""
    sample = [frames[index].planes for index in spread(list(passes.folds), SAMPLED_FRAMES // 4)]
    taps = learn_autoregression(sample) if kind == "material" else None
    filtered = [innovations(planes, taps) for planes in sample]
    typical = median_frame(filtered)
    rotation = noise_components(np.stack(filtered) - typical, floor)
    sites = Moments(rotated(typical, rotation), FOLDS)
    for fold, values in passes.over(
        lambda at: rotated(innovations(frames[at].planes, taps), rotation)
    ):
        sites.add(values, np.isfinite(values[0]), fold)
    judged = ~ticking_text(sample) if kind == "scene" else True
    residuals, least = {}, np.linalg.norm(rotation * floor, axis=1).reshape(-1, 1, 1, 1)
    for without in passes.choices:
        mean, gain = sites.standard(without, least)
        standard = Standard(np.where((gain > 0) & judged, mean, np.float32(np.nan)), gain)
        residuals[without] = Residuals(rotation, standard, min(signed, len(rotation)), taps)
    del sites
    tried = [
        (residuals[fold], frames[index].planes)
        for index, fold in spread(list(passes.folds.items()), SAMPLED_FRAMES // 2)
    ]
    most = max(each.bulk(innovations(planes, taps)) for each, planes in tried)
    spiky = is_spiky(each.standardised(planes)(()) for each, planes in tried)
    most = most if most > NOTABLE_INFLATION else 1.0
    residuals = {
        key: replace(each, most_inflation=most, spiky=spiky) for key, each in residuals.items()
    }
    layers = [Moments(0 * each, FOLDS) for each, _ in residuals[None].pooled(typical).layers]
    held_out = passes.over(lambda at: residuals[passes.folds[at]].pooled(frames[at].planes))
    for fold, windows in held_out:
        for moments, (features, shares) in zip(layers, windows.layers, strict=True):
            moments.add(features, shares, fold)
    floors = _least_deviations(residuals[None], least, [each.grid for each in layers])
    return {
        without: PixelDescriptor(
            residuals[without],
            [each.standard(without, own) for each, own in zip(layers, floors, strict=True)],
        )
        for without in passes.choices
    }


def _least_deviations(residuals: Residuals, floor: Array, grids: list[GridShape]) -> list[Float32]:
    """Of each layer's windows: a third of what independent residuals would give or, where noise is
    too weak to dither the rounding, about a site's own, since a codec shifts whole blocks."""
    shares = (residuals.standard.gain * floor)[: residuals.signed].astype(np.float32)
    coherent = [np.minimum(COHERENT_FLOOR * share**4, 1) for share in shares]
    coherent = [halve(halve(each)) for each in (*coherent, np.mean(coherent, axis=0))]
    floors = []
    for layer, grid in enumerate(grids):
        coherent = [each if each.shape == grid else halve(each) for each in coherent]
        side = 3 * CELL << layer - 1 if layer else CELL
        floors.append(np.maximum(coherent, side ** (-1.5 if grid[0] > 1 else -1.0) / 3))
    return floors


def noise_components(residuals: Float32, floor: Array) -> Float32:
    """Rows that take channels to the principal components of (frames, channels, ...) residuals."""
    noise = np.moveaxis(residuals, 1, 0).reshape(len(floor), -1)
    noise = noise[:, :: noise.shape[1] // 20_000 | 1]
    noise = noise[:, np.isfinite(noise).all(axis=0)].astype(float)
    covariance = noise @ noise.T / max(noise.shape[1], 1) + np.diag(floor**2)
    deviations = np.sqrt(np.diag(covariance))  # So that the channels' units do not matter.
    axes = np.linalg.eigh(covariance / np.outer(deviations, deviations))[1].T[::-1]
    return np.ascontiguousarray(axes / deviations, np.float32)


def fit_models(
    pixels: Mapping[int | None, PixelDescriptor],
    learned: LearnedDescriptor | None,
    descriptions: Sequence[Description],
    passes: Passes,
    seed: int,
) -> dict[int | None, Model]:
    """A model without each fold and one with all, which are yet to be scaled.

    `descriptions` are by the descriptors that did not see the frame.
    """
    partitions = _partitions(descriptions, passes, seed)
    clusters = {key: Layers([each.clusters(key) for each in partitions]) for key in passes.choices}
    del partitions
    usual = np.ones(0, np.float32)
    if learned:
        sampled = [
            [each.mean() for each in learned_distances(clusters[fold], descriptions[index])]
            for index, fold in spread(list(passes.folds.items()), SAMPLED_FRAMES)
        ]
        usual = np.mean(sampled, axis=0) + np.float32(1e-6)
    unscaled = Scale(np.ones(1, np.float32), np.ones(1, np.float32))
    return {
        key: Model(pixels.get(key), learned, clusters[key], usual, unscaled) for key in clusters
    }


def _partitions(descriptions: Sequence[Description], passes: Passes, seed: int) -> list[Partition]:
    def sample(index: int) -> list[Float32]:
        random, description = np.random.default_rng([seed, index]), descriptions[index]
        points = []
        for rank, layer in enumerate(description.layers):
            grid = layer.shape[1:]
            seen = np.flatnonzero(resize(description.valid.view(np.uint8), grid))
            most = min(MOST_POINTS, POINTS_A_DIMENSION * len(layer)) // len(passes.folds) + 1
            chosen = random.permutation(seen if len(seen) else np.prod(grid))[:most]
            values = layer.reshape(len(layer), -1)[:, chosen]
            if rank < len(description.pixel_layers):
                usual = np.linalg.norm(values, axis=0) < len(layer) ** 0.5 + FARTHEST_POINT
                if usual.any():
                    chosen, values = chosen[usual], values[:, usual]
                else:
                    values = 0 * values
            points.append(np.vstack([locations(grid)[:, chosen], values]))
        return points

    folds, samples = zip(*passes.over(sample), strict=True)
    first = descriptions[next(iter(passes.folds))]
    partitions = []
    for index, (layer, *parts) in enumerate(zip(first.layers, *samples, strict=True)):
        is_learned = index >= len(first.pixel_layers)
        partitions.append(
            Partition(
                layer.shape[1:],
                np.ascontiguousarray(np.hstack(parts)),
                np.repeat(folds, [each.shape[1] for each in parts]),
                LEARNED_CLUSTERS if is_learned else PIXEL_CLUSTERS,
                np.random.default_rng(seed),
                standardised=not is_learned,
            )
        )
    return partitions
