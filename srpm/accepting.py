"""Adding what some frames show in one place to what is normal. Nothing else is forgotten."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
from scipy import ndimage

from srpm.arrays import Array, Bools, Float32
from srpm.clusters.growing import with_clusters_for
from srpm.clusters.predictive import Layers, locations
from srpm.descriptors.pixels import rotated
from srpm.evidence import Model
from srpm.filters import dilate, resize
from srpm.noise.overlays import ticking_text
from srpm.preprocess.preprocessor import Frame
from srpm.reference import Reference
from srpm.variants import MARGIN, learn_variant

RELATIVE_DEVIATION = 0.03  # A mark varies a little with the light.
UNJUDGED = 1e8  # A variance under which nothing shows.
# In the network's pixels: how far around a mark it sees it, and how else one may lie on its grid.
HALO, SHIFTS = 16, (-5, 0, 5)


def accept(reference: Reference, images: Sequence[Array], area: Bools) -> Reference:
    """`images` have their channels last, the one that was shown first. `area` is of its sites."""
    frames = [reference.prepare(reference.steps.geometry.to_sites(each)) for each in images]
    model = reference.model_for(frames[0])[0]
    if model.learned:
        reference = replace(reference, normal=_with_clusters(model, frames[0], area))
    if not model.pixels or model.pixels.residuals.autoregression is not None:
        return reference
    # Only in a fixed scene do the other frames show the same thing.
    planes = [each.planes for each in (frames if reference.steps.fixed else frames[:1])]
    area, ticking = _widened(area), ticking_text(planes)
    if (ticking & area).any():
        labels = ndimage.label(ticking)[0]
        ticking &= np.isin(labels, labels[area])
        area = area | ticking
    box, noise = _box_of(area), model.pixels.residuals
    if isinstance(reference.normal, Model):
        usual = rotated(noise.standard.mean[:, *box], np.linalg.inv(noise.rotation))
    else:
        usual = reference.normal.planes[:, *box].copy()
    variant = learn_variant(
        (box[1].start, box[2].start),
        np.stack([each[:, *box] - usual for each in planes]),
        area[box],
        noise,
        noise.standard.gain[:, *box],
        RELATIVE_DEVIATION,
    )
    variant.variance[(ticking & area)[box]] = UNJUDGED
    return replace(reference, variants=(*reference.variants, replace(variant, usual=usual)))


def _widened(area: Bools) -> Bools:
    return np.asarray(dilate(area.view(np.uint8), MARGIN) > 0)


def _box_of(area: Bools) -> tuple[slice, slice, slice]:
    [(_, rows, columns)] = ndimage.find_objects(area.view(np.uint8))
    return slice(None), rows, columns


def _with_clusters(model: Model, frame: Frame, area: Bools) -> Model:
    """The sites in the area form new clusters in each learned layer."""
    assert model.learned
    first = len(model.clusters) - len(model.usual)
    step = area.shape[2] / model.learned.typical.shape[2]
    points: list[list[Float32]] = [[] for _ in model.usual]
    for shift in product(np.rint(np.multiply(SHIFTS, step)).astype(int), repeat=2):
        shifted = replace(frame, planes=_shifted(frame.planes, *shift))
        inside = _shifted(area, *shift).astype(np.float32)
        for found, layer in zip(points, model.learned.describe(shifted), strict=True):
            grid = layer.shape[1:]
            near = resize(dilate(inside, int(HALO * step) + 1), grid).ravel() > 0
            found.append(np.vstack([locations(grid), layer.reshape(len(layer), -1)])[:, near])
    grown = map(with_clusters_for, model.clusters[first:], map(np.hstack, points))
    return replace(model, clusters=Layers([*model.clusters[:first], *grown]))


def _shifted(values: Array, down: int, across: int) -> Array:
    rows, columns = (
        np.clip(np.arange(length) - shift, 0, length - 1)
        for length, shift in zip(values.shape[-2:], (down, across), strict=True)
    )
    return values[..., rows, :][..., columns]
