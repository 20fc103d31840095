"""From a failed frame's evidence to the sampler's input: open areas, and each site's amplitude."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from scipy import ndimage

from srpm.arrays import Array, Bools, Float32, GridShape
from srpm.descriptors.pixels import Residuals
from srpm.evidence import Evidence
from srpm.filters import blur, dilate, resize
from srpm.kernels.residuals import CELL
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
PEAK_ODDS = 1e4  # An area is open because something in it moved: its peak.


@dataclass(frozen=True)
class Opening:
    areas: Areas
    blur: float  # How sharply outlines are drawn, in sites of `areas`.
    boxes: list[tuple[slice, ...]]  # Of each area.
    scores: list[float]  # Each area's own, without what its neighbours add to wide windows.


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
    cells: GridShape = evidence.distances[0].shape
    # Each is the highest score of its own layer and the finer ones.
    highest = list(
        accumulate((resize(each, cells) for each in evidence.scores[:layers]), np.maximum)
    )
    steps = CELL if len(valid) > 1 else 1, CELL, CELL
    standardised = residuals.standardised(planes)
    builder, blurs = _Builder(valid), [(0, 0.0)]
    for box, inside, layer, score in _pixel_areas(highest, limit):
        sites = tuple(
            slice(span.start * step, span.stop * step)
            for span, step in zip(box, steps, strict=True)
        )
        sigma = SMOOTHING[1] * 2 ** (layer - 1) if layer else SMOOTHING[0]
        if len(valid) > 1:
            sigma = VOLUME_SMOOTHING * sigma ** (2 / 3)
        amplitudes = _amplitudes(standardised(sites), sigma, residuals.least_energy)
        opened = inside.repeat(steps[0], 0).repeat(CELL, 1).repeat(CELL, 2)
        builder.add(sites, opened[tuple(map(slice, amplitudes.shape))], amplitudes, score)
        blurs.append((amplitudes.size, sigma))
    return builder.opening(PIXEL_STAY, max(blurs)[1])


def _pixel_areas(
    highest: list[Float32], limit: float
) -> Iterator[tuple[tuple[slice, ...], Bools, int, float]]:
    """The box, cells, layer and score of each area, strongest first.

    Wide windows run changes together, so a change is followed from the finest layer in which it
    passes the limit. What a wider window adds goes to the strongest change in it.
    """
    gate, least = min(1.0, limit), min(limit, float(highest[-1].max()))
    labels = [ndimage.label(_grown(each >= min(gate, least)))[0] for each in highest]
    peaks: dict[int, list[float]] = {}  # By a change's first peak: its score in each layer.
    for layer, (scores, own) in enumerate(zip(highest, labels, strict=True)):
        echo = 1 + ECHO * (scores.max() - 1) if layer >= WIDE_LAYER else 0
        over = np.flatnonzero(scores >= max(least, echo))
        over = over[np.argsort(-scores.flat[over], kind="stable")]
        tops = over[np.unique(own.flat[over], return_index=True)[1]].tolist()
        owners = {own.flat[cell]: cell for cell in sorted(peaks, key=lambda at: peaks[at][-1])}
        for found in peaks.values():
            found.append(found[-1])
        for top in tops:
            cell = owners.get(own.flat[top], top)
            peaks.setdefault(cell, [0.0] * (layer + 1))[-1] = float(scores.flat[top])
    taken = np.zeros(highest[0].shape, bool)
    for cell, found in sorted(peaks.items(), key=lambda each: -each[1][-1]):
        if not taken.flat[cell]:
            clear = min(1 + CLEAR * (limit - 1), found[-1])
            layer = next(layer for layer, score in enumerate(found) if score >= clear)
            # It takes in the faint pieces around it, and leaves those that are changes themselves.
            own, widest = labels[layer], labels[-1]
            free = np.ones(own.max() + 1, bool)
            free[[0, *own.flat[[*peaks]]]] = False
            free[own.flat[cell]] = True
            inside = free[own] & (widest == widest.flat[cell]) & ~taken
            taken |= inside
            [box] = ndimage.find_objects(inside.view(np.uint8))
            yield box, inside[box], layer, found[-1]


def _amplitudes(residuals: Float32, sigma: float, least_energy: float) -> Float32:
    """How far the local mean, and the local length, of compressed residuals are from normal."""
    channels = len(residuals)
    residuals[:, np.isnan(residuals[0])] = 0
    squares = np.einsum("i...,i...", residuals, residuals)
    knee, power = KNEE**2 + channels, (COMPRESSION - 1) / 2
    # One factor for a site and its neighbours keeps a blurred edge where it is.
    shrink = (1 + dilate(squares, EDGE_REACH) / knee) ** power
    usual = (channels - 0.4) ** 0.5 * (1 + channels / knee) ** power  # Of Gaussian residuals.
    total = np.maximum(blur(np.sqrt(squares) * shrink, sigma) - usual, least_energy + 1) ** 2
    for each in residuals:
        total += blur(each * shrink, sigma) ** 2
    return np.asarray(np.sqrt(total))


def failing_areas(scores: Float32, limit: float, gate: float) -> Bools:
    """The cells that score above the gate, around those over the limit."""
    labels = ndimage.label(_grown(scores >= min(gate, limit)))[0]
    failing = np.zeros(labels.max() + 1, bool)
    failing[labels[scores > limit]] = True
    return np.asarray(failing[labels])


def _grown(mask: Bools) -> Bools:
    return np.asarray(dilate(mask.view(np.uint8), 1) > 0)


def _components(
    opened: Bools, scores: Float32, limit: float
) -> list[tuple[tuple[slice, ...], Bools]]:
    """The box and the sites of each connected area that holds a score over the limit."""
    labels = ndimage.label(opened)[0]
    boxes = ndimage.find_objects(labels)
    # Interpolation lowers a peak, and the highest must open an area whatever is left of it.
    failing = np.unique(labels[opened & (scores >= min(limit, scores.max()))])
    return [(boxes[label - 1], labels[boxes[label - 1]] == label) for label in failing]


class _Builder:
    def __init__(self, valid: Bools) -> None:
        self._valid = valid
        self._boxes: list[tuple[slice, ...]] = []
        self._scores: list[float] = []
        self._labels: Array = np.zeros(valid.shape, np.int32)
        self._amplitudes = np.zeros(valid.shape, np.float32)
        self._odds = np.where(valid, np.float32(-np.inf), np.float32(np.nan))

    def add(self, box: tuple[slice, ...], inside: Bools, amplitudes: Float32, score: float) -> None:
        inside = inside & self._valid[box]
        if not inside.any():
            return
        amplitudes = amplitudes * inside
        np.copyto(self._amplitudes[box], amplitudes / (amplitudes.max() or 1), where=inside)
        np.copyto(self._labels[box], len(self._scores), where=inside)
        np.copyto(self._odds[box], 0, where=inside)
        self._odds[box][np.unravel_index((amplitudes + inside).argmax(), inside.shape)] = PEAK_ODDS
        self._boxes.append(box)
        self._scores.append(score)

    def opening(self, stay_weight: float, blur: float) -> Opening:
        areas = Areas(self._labels, self._amplitudes, self._odds, stay_weight)
        return Opening(areas, blur, self._boxes, self._scores)
