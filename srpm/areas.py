"""From a failed frame's evidence to the sampler's input: open areas, and each site's amplitude."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from srpm.arrays import Array, Bools, Float32
from srpm.descriptors.pixels import Residuals
from srpm.evidence import Evidence
from srpm.filters import blur, dilate, label, resize
from srpm.kernels.areas import bounds_of, follow_peaks, open_area, share_out
from srpm.kernels.residuals import CELL
from srpm.result import Change
from srpm.sampler import Areas

# A layer outlines a change if it scores this many times as far above 1 as the limit lies.
CLEAR = 3.0
# A large change tilts the fit of light. Windows from this layer on show that elsewhere, at up to
# this share of its strength.
WIDE_LAYER, ECHO = 3, 0.25
# Residuals are smoothed by a Gaussian of so many sites for the first layer, and the second, which
# doubles for each further one.
SMOOTHING = 0.8, 2.0
VOLUME_SMOOTHING = 0.74  # Times σ^⅔: about as many voxels are averaged as pixels by σ.
# Beyond this length a residual grows by this power, so that no strong part hides a weak one.
KNEE, COMPRESSION = 3.0, 0.3
EDGE_REACH = 1
LEARNED_REFINEMENT = 4  # Sites of the sampler along a side of a learned one.
HALO = 0.4  # A learned area reaches to this share of its peak.
# `Areas.stay_weight`. A network sees far around each site, so what stays has some amplitude too.
PIXEL_STAY, LEARNED_STAY = 0.3, 0.0

Box = tuple[slice, ...]


@dataclass(frozen=True)
class Opening:
    areas: Areas
    blur: float  # How sharply outlines are drawn, in sites of `areas`.
    scores: list[float]  # Each area's own, without what its neighbours add to wide windows.

    def changes(self, moved: Bools) -> list[Change]:
        if not self.scores:
            return []
        _, rows, columns = moved.shape
        return [
            Change(
                (
                    down.start / rows,
                    across.start / columns,
                    down.stop / rows,
                    across.stop / columns,
                ),
                self.scores[index],
            )
            for index, (_, down, across) in _boxes(self.areas.labels, moved, len(self.scores))
        ]


def open_learned(evidence: Evidence, limit: float, valid: Bools) -> Opening:
    """By the last of the evidence's maps, on a grid of its own."""
    _, rows, columns = evidence.distances[-1].shape
    grid = 1, LEARNED_REFINEMENT * rows, LEARNED_REFINEMENT * columns
    distances = resize(evidence.distances[-1], grid)
    scores, excess = evidence.scale.scores(distances, -1), np.maximum(distances - 1, 0)
    opened = (scores > (1 + limit) / 2) | (excess > HALO * excess.max())
    builder = _Builder(resize(valid.view(np.uint8), grid) > 0)
    for box, inside in _components(opened, scores, limit):
        builder.add(box, inside, excess[box], float(scores[box][inside].max()))
    return builder.opening(LEARNED_STAY, LEARNED_REFINEMENT)


def open_pixels(
    evidence: Evidence,
    limit: float,
    valid: Bools,
    residuals: Residuals,
    planes: Float32,
    layers: int,
) -> Opening:
    """Each area takes its amplitudes at the finest of the first `layers` that shows it clearly."""
    steps = CELL if len(valid) > 1 else 1, CELL, CELL
    standardised = residuals.standardised(planes)
    builder, blurs = _Builder(valid), [(0, 0.0)]
    for box, inside, layer, score in _pixel_areas(evidence.running[:layers], limit):
        sites = tuple(
            slice(span.start * step, span.stop * step)
            for span, step in zip(box, steps, strict=True)
        )
        sigma = SMOOTHING[1] * 2 ** (layer - 1) if layer else SMOOTHING[0]
        if len(valid) > 1:
            sigma = VOLUME_SMOOTHING * sigma ** (2 / 3)
        amplitudes = _amplitudes(standardised(sites), sigma, residuals.least_energy)
        opened = inside.repeat(CELL, 2).repeat(CELL, 1).repeat(steps[0], 0)
        builder.add(sites, opened, amplitudes, score)
        blurs.append((amplitudes.size, sigma))
    return builder.opening(PIXEL_STAY, max(blurs)[1])


def _pixel_areas(highest: Float32, limit: float) -> Iterator[tuple[Box, Bools, int, float]]:
    """The box, cells, layer and score of each area, strongest first.

    Wide windows run changes together, so a change is followed from the finest layer in which it
    passes the limit. What a wider window adds goes to the strongest change in it.
    """
    grid, scores = highest.shape[1:], highest.reshape(len(highest), -1)
    tops = scores.max(axis=1).astype(float)
    least = np.full(len(tops), min(limit, tops[-1]))
    labels = np.array([_parts_around(each).ravel() for each in highest >= min(1.0, least[0])])
    least[WIDE_LAYER:] = np.maximum(least, 1 + ECHO * (tops - 1))[WIDE_LAYER:]
    peaks, found = follow_peaks(scores, labels, least)
    order = np.argsort(-found[:, -1], kind="stable")
    peaks, found = peaks[order], found[order]
    layers = np.argmax(found >= np.minimum(1 + CLEAR * (limit - 1), found[:, -1:]), axis=1)
    owners = share_out(labels, peaks, layers).reshape(grid)
    for index, box in _boxes(owners, owners >= 0, len(peaks)):
        yield box, owners[box] == index, int(layers[index]), float(found[index, -1])


def _boxes(labels: Array, chosen: Bools, count: int) -> Iterator[tuple[int, Box]]:
    """Of the labels that have any `chosen` site."""
    for index, (deep, down, across) in enumerate(bounds_of(labels, chosen, count).tolist()):
        if deep[1]:
            yield index, (slice(*deep), slice(*down), slice(*across))


def _amplitudes(residuals: Float32, sigma: float, least_energy: float) -> Float32:
    """How far the local mean, and the local length, of compressed residuals are from normal."""
    channels = len(residuals)
    np.copyto(residuals, 0, where=np.isnan(residuals[0]))
    squares = np.einsum("i...,i...", residuals, residuals)
    knee, power = KNEE**2 + channels, (COMPRESSION - 1) / 2
    # One factor for a site and its neighbours keeps a blurred edge where it is.
    shrink = (1 + dilate(squares, EDGE_REACH) / knee) ** power
    usual = (channels - 0.4) ** 0.5 * (1 + channels / knee) ** power  # Of Gaussian residuals.
    blurred = np.array(
        [blur(each, sigma) for each in np.concatenate([np.sqrt(squares)[None], residuals]) * shrink]
    )
    np.maximum(blurred[0] - usual, least_energy + 1, out=blurred[0])
    return np.asarray(np.sqrt(np.einsum("i...,i...", blurred, blurred)))


def failing_areas(scores: Float32, limit: float, gate: float) -> Bools:
    """The cells that score above the gate, around those over the limit."""
    labels = _parts_around(scores >= min(gate, limit))
    failing = np.zeros(labels.max() + 1, bool)
    failing[labels[scores > limit]] = True
    return np.asarray(failing[labels])


def _parts_around(mask: Bools) -> Array:
    """The labels of the mask, grown by one cell."""
    return label(dilate(mask.view(np.uint8), 1))


def _components(opened: Bools, scores: Float32, limit: float) -> Iterator[tuple[Box, Bools]]:
    """The box and the sites of each connected area that holds a score over the limit."""
    labels = label(opened.view(np.uint8))
    # Interpolation lowers a peak, and the highest must open an area whatever is left of it.
    failing = np.bincount(labels[opened & (scores >= min(limit, scores.max()))])
    for index, box in _boxes(labels, opened, int(labels.max()) + 1):
        if index < len(failing) and failing[index]:
            yield box, labels[box] == index


class _Builder:
    def __init__(self, valid: Bools) -> None:
        self._scores: list[float] = []
        odds = np.full(valid.shape, -np.inf, np.float32)
        np.copyto(odds, np.nan, where=~valid)
        self._maps = np.zeros(valid.shape, np.int32), np.zeros(valid.shape, np.float32), odds

    def add(self, box: Box, inside: Bools, amplitudes: Float32, score: float) -> None:
        corner = box[0].start, box[1].start, box[2].start
        if open_area(
            self._maps, len(self._scores), corner, inside, np.ascontiguousarray(amplitudes)
        ):
            self._scores.append(score)

    def opening(self, stay_weight: float, blur: float) -> Opening:
        return Opening(Areas(*self._maps, stay_weight), blur, self._scores)
