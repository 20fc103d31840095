"""A prepared frame against a model of normal: its evidence and, if it fails, its moves."""

from dataclasses import dataclass

import numpy as np

from srpm.areas import open_learned, open_pixels
from srpm.arrays import Array, Float32, Float64, Window
from srpm.descriptors.description import describe
from srpm.evidence import Evidence, Model
from srpm.filters import resize
from srpm.interval import rim_of
from srpm.preprocess.preprocessor import Frame
from srpm.sampler import FEWEST_ROUNDS, sample_moves

WHOLE: Window = slice(None), slice(None)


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


def compare_frame(
    model: Model, frame: Frame, limit: float, seed: int, sweeps: int | None, core: Window = WHOLE
) -> Comparison:
    """The evidence is of all the frame, and the rest of its `core`."""
    description = describe(frame, model.pixels, model.learned)
    evidence, valid = Evidence(model.distances(description), model.scale), description.valid
    count = int(np.count_nonzero(valid[:, *core]))
    if not (evidence.score > limit and count):
        stays = np.zeros(sweeps or FEWEST_ROUNDS)
        return Comparison(evidence, valid[:, *core], count, stays, places=description.places)
    layers = len(description.pixel_layers)
    if model.pixels and evidence.peaks.argmax() < layers:
        opening = open_pixels(evidence, limit, valid, model.pixels.residuals, frame.planes, layers)
    else:
        opening = open_learned(evidence, limit, valid)
    counted = None
    if core != WHOLE:
        counted = np.zeros_like(valid)
        counted[:, *core] = True
    moves = sample_moves(opening.areas, seed=seed, sweeps=sweeps, counted=counted)
    probability, size = moves.probability, valid.size / moves.probability.size
    rim = size * rim_of(probability[:, *core] > 0.5, opening.blur)
    if probability.shape != valid.shape:
        enlarged = resize(np.fmax(probability, 0), valid.shape)
        probability = np.where(valid, enlarged, np.float32(np.nan))
    movers = np.minimum(size * moves.movers, count)
    return Comparison(
        evidence, probability[:, *core], count, movers, rim, moves.inexact_draws, description.places
    )
