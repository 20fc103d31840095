"""A prepared frame against a model of normal: its evidence and, if it fails, its moves."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from srpm.areas import Opening, open_learned, open_pixels
from srpm.arrays import Array, Bools, Float32, Float64, Window
from srpm.descriptors.description import describe
from srpm.evidence import Evidence, Model
from srpm.filters import dilate, resize
from srpm.interval import rim_of
from srpm.options import FRAMES_PER_FALSE_REJECT
from srpm.preprocess.preprocessor import Frame
from srpm.result import Change
from srpm.sampler import FEWEST_ROUNDS, sample_moves

WHOLE: Window = slice(None), slice(None)
# Specks are hidden with these margins in turn, in sites. What still shows after that is no speck.
SPECK_MARGINS = 2, 4, 8


class Criteria(NamedTuple):
    """How a frame is judged. None of it bears on the fit."""

    seed: int = 0
    sweeps: int | None = None
    frames_per_false_reject: float = FRAMES_PER_FALSE_REJECT
    min_area: float = 0.0  # In pixels.
    limit: float | None = None  # Of the score, in place of the one for that rate.
    sign: int = 0  # For scenes: −1 if only loss counts, and 1 if only gain.


# From the evidence, the limit and the valid sites, in place of the camera's own way.
Opener = Callable[[Evidence, float, Bools], Opening]


@dataclass(frozen=True)
class Comparison:
    """Of a frame, or of one tile of it. Counts are of sites."""

    evidence: Evidence
    sites: Array  # As in `ChangeMap`.
    valid: int
    movers: Float64  # In each draw.
    rim: float = 0.0
    inexact_draws: int = 0
    places: Float32 | None = None
    changes: list[Change] = field(default_factory=list)


def compare_frame(
    model: Model,
    frame: Frame,
    limit: float,
    criteria: Criteria,
    binning: int,
    core: Window = WHOLE,
    opener: Opener | None = None,
) -> Comparison:
    """The evidence is of all the frame, and the rest of its `core`.

    A change under `min_area` is made invalid, and the frame is judged without it.
    """
    found = _compare(model, frame, limit, criteria, core, opener)
    for margin in SPECK_MARGINS if criteria.min_area else ():
        if not (specks := _specks(found.sites, criteria.min_area / binning**2)).any():
            break
        hidden = dilate(specks.view(np.uint8), margin) > 0
        frame = replace(frame, planes=np.where(hidden, np.float32(np.nan), frame.planes))
        found = _compare(model, frame, limit, criteria, core, opener)
    return replace(found, sites=found.sites[:, *core])


def _compare(
    model: Model,
    frame: Frame,
    limit: float,
    criteria: Criteria,
    core: Window,
    opener: Opener | None,
) -> Comparison:
    description = describe(frame, model.pixels, model.learned)
    evidence, valid = Evidence(model.distances(description), model.scale), description.valid
    count = int(np.count_nonzero(valid[:, *core]))
    if not (evidence.score > limit and count):
        stays = np.zeros(criteria.sweeps or FEWEST_ROUNDS)
        return Comparison(evidence, valid, count, stays, places=description.places)
    layers = len(evidence.distances) - bool(model.learned)
    if opener:
        opening = opener(evidence, limit, valid)
    elif model.pixels and evidence.peaks.argmax() < layers:
        opening = open_pixels(evidence, limit, valid, model.pixels.residuals, frame.planes, layers)
    else:
        opening = open_learned(evidence, limit, valid)
    counted = None
    if core != WHOLE:
        counted = np.zeros_like(valid)
        counted[:, *core] = True
    moves = sample_moves(opening.areas, seed=criteria.seed, sweeps=criteria.sweeps, counted=counted)
    probability, size = moves.probability, valid.size / moves.probability.size
    moved = probability > 0.5
    rim, changes = size * rim_of(moved[:, *core], opening.blur), opening.changes(moved)
    if probability.shape != valid.shape:
        enlarged = resize(np.fmax(probability, 0), valid.shape)
        probability = np.where(valid, enlarged, np.float32(np.nan))
    movers = np.minimum(size * moves.movers, count)
    return Comparison(
        evidence, probability, count, movers, rim, moves.inexact_draws, description.places, changes
    )


def _specks(sites: Array, least_sites: float) -> Bools:
    if sites.dtype == bool:
        return np.zeros(1, bool)
    labels = ndimage.label(sites > 0.5, np.ones((3, 3, 3)))[0]
    return np.asarray((np.bincount(labels.ravel()) < least_sites)[labels] & (labels > 0))
