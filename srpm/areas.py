"""From a failed frame's evidence to the sampler's input: open areas, and each site's amplitude."""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from scipy import ndimage

from srpm.arrays import Array, Bools, Float32, Grid
from srpm.descriptors.pixels import Residuals
from srpm.evidence import Evidence
from srpm.filters import blur, dilate, resize
from srpm.kernels.residuals import CELL
from srpm.sampler import Areas

# A layer outlines a change if it scores this many times as far above 1 as the limit lies.
CLEAR = 2.0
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


def open_learned(evidence: Evidence, limit: float, valid: Bools) -> Opening:
    """By the last of the evidence's maps, on a grid of its own."""
    _, rows, columns = evidence.distances[-1].shape
    grid = 1, LEARNED_REFINEMENT * rows, LEARNED_REFINEMENT * columns
    distances = resize(evidence.distances[-1], grid)
    scores, excess = evidence.scale.scores(distances, -1), np.maximum(distances - 1, 0)
    opened = (scores > (1 + limit) / 2) | (excess > HALO * excess.max())
    builder = _Builder(resize(valid.view(np.uint8), grid) > 0)
    for box, inside in _components(opened, scores, limit):
        builder.add(box, inside, excess[box])
    return Opening(builder.areas(LEARNED_STAY), LEARNED_REFINEMENT)


def open_pixels(
    evidence: Evidence,
    limit: float,
    valid: Bools,
    residuals: Residuals,
    planes: Float32,
    layers: int,
) -> Opening:
    """Each area takes its amplitudes at the finest of the first `layers` that shows it clearly."""
    cells: Grid = evidence.distances[0].shape
    # Each is the highest score of its own layer and the finer ones.
    highest = np.stack(
        list(accumulate((resize(each, cells) for each in evidence.scores[:layers]), np.maximum))
    )
    steps = CELL if len(valid) > 1 else 1, CELL, CELL
    gate = min(1.0, limit)
    standardised = residuals.standardised(planes)
    builder, blurs = _Builder(valid), [(0, 0.0)]
    for box, inside in _components(_grown(highest[-1] > gate), highest[-1], limit):
        peaks = highest[:, *box][:, inside].max(axis=1)
        layer = int(np.argmax(peaks >= min(1 + CLEAR * (limit - 1), peaks[-1])))
        shown = highest[layer][box]
        inside = inside & _grown(shown >= min(gate, shown.max()))
        [part] = ndimage.find_objects(inside.view(np.uint8))
        sites = tuple(
            slice((outer.start + inner.start) * step, (outer.start + inner.stop) * step)
            for outer, inner, step in zip(box, part, steps, strict=True)
        )
        sigma = SMOOTHING[1] * 2 ** (layer - 1) if layer else SMOOTHING[0]
        if len(valid) > 1:
            sigma = VOLUME_SMOOTHING * sigma ** (2 / 3)
        amplitudes = _amplitudes(standardised(sites), sigma, residuals.least_energy)
        opened = inside[part].repeat(steps[0], 0).repeat(CELL, 1).repeat(CELL, 2)
        builder.add(sites, opened[tuple(map(slice, amplitudes.shape))], amplitudes)
        blurs.append((amplitudes.size, sigma))
    return Opening(builder.areas(PIXEL_STAY), max(blurs)[1])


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
        self._valid, self._count = valid, 0
        self._labels: Array = np.zeros(valid.shape, np.int32)
        self._amplitudes = np.zeros(valid.shape, np.float32)
        self._odds = np.where(valid, np.float32(-np.inf), np.float32(np.nan))

    def add(self, box: tuple[slice, ...], inside: Bools, amplitudes: Float32) -> None:
        inside = inside & self._valid[box]
        if not inside.any():
            return
        amplitudes = amplitudes * inside
        np.copyto(self._amplitudes[box], amplitudes / (amplitudes.max() or 1), where=inside)
        np.copyto(self._labels[box], self._count, where=inside)
        np.copyto(self._odds[box], 0, where=inside)
        self._odds[box][np.unravel_index((amplitudes + inside).argmax(), inside.shape)] = PEAK_ODDS
        self._count += 1

    def areas(self, stay_weight: float) -> Areas:
        return Areas(self._labels, self._amplitudes, self._odds, stay_weight)
