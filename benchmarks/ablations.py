"""The model with one part taken away: its clusters, or its sampler."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np

from srpm import comparison
from srpm.descriptors.description import describe
from srpm.filters import resize
from srpm.noise.baseline import Passes, fit_models
from srpm.preprocess.preprocessor import Frame
from srpm.sampler import Moves

NOISE_FRAMES = 30
# Of a site's score, as a multiple of the limit.
THRESHOLDS = (0.7, 0.8, 0.9, 1.0, 1.1, 1.25, 1.5, 2.0, 3.0)
# Of a site's amplitude, as a share of its area's peak.
SHARES = (0.3, 0.4, 0.5, 0.6, 0.7)


def with_clusters_of_noise(reference):
    """The same descriptors, with clusters fitted to frames of uniform noise."""
    model, random = reference.normal, np.random.default_rng(0)
    shape = (NOISE_FRAMES, reference.channels, *reference.steps.geometry.grid)
    frames = [Frame(planes) for planes in random.uniform(0, 255, shape).astype(np.float32)]
    descriptions = [describe(frame, model.pixels, model.learned) for frame in frames]
    passes = Passes({index: index % 5 for index in range(NOISE_FRAMES)}, 1, lambda: None)
    pixels = dict.fromkeys(passes.choices, model.pixels)
    blind = fit_models(pixels, model.learned, descriptions, passes, 0)[None]
    return replace(reference, normal=replace(blind, scale=model.scale))


def thresholded(result, threshold):
    """A failed frame's mask from one threshold on its evidence, in place of the sampler."""
    geometry = result.sites.geometry
    scores = geometry.to_pixels(resize(result.evidence.highest, geometry.grid), result.sites.motion)
    return (scores > threshold * result.limit) & (result.verdict == "fail")


def share_for_sampler(threshold):
    """A context in which each open area gets a threshold of its own: this share of its peak."""

    def moves(areas, **_):
        moved = (areas.log_odds > -np.inf) & (areas.amplitudes > threshold)
        probability = np.where(np.isnan(areas.log_odds), np.nan, moved).astype(np.float32)
        return Moves(np.array([float(moved.sum())]), probability)

    return patch.object(comparison, "sample_moves", moves)
