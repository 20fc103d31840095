"""Guha and Qiu's method, which compares with one reference image."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from monitor.analysis import Analysis
from monitor.baseline import Baseline
from monitor.images import Image
from monitor.judging.pixels import ignored_pixels, pixels_of
from monitor.judging.summary import unknown
from monitor.observation import Observation, Reading
from monitor.settings import AnalysisSettings
from srpm.arrays import Bools
from srpm.mixture import NO_CLUSTER
from srpm.published.reference import PublishedReference, fit_published
from srpm.result import LEAST_VALID_SHARE


def learn_published(frames: Sequence[Image], settings: AnalysisSettings) -> Baseline:
    first = frames[0]
    pixels = pixels_of(first)
    if (ignored := ignored_pixels(settings, pixels.shape[:-1])) is not None:
        pixels = np.where(ignored[..., None], np.float32(np.nan), pixels)
    reference = fit_published(pixels, seed=settings.seed)
    unused = dict.fromkeys(range(1, len(frames)), "the published method uses one image")
    return Baseline(settings, reference, first, left_out=unused)


def judge_published(
    reference: PublishedReference, image: Image, settings: AnalysisSettings, mask: Bools | None
) -> Analysis:
    labels = reference.labels
    pixels = pixels_of(image, (*labels.shape, len(reference.scaling.centre)))
    watched = labels != NO_CLUSTER
    if mask is not None:
        pixels, watched = np.where(mask[..., None], np.float32(np.nan), pixels), watched & ~mask
    share = np.count_nonzero(np.isfinite(pixels[watched, 0])) / max(int(watched.sum()), 1)
    if share < LEAST_VALID_SHARE:
        return unknown(f"only {share:.0%} of it is valid", Observation(None), share)
    result = reference.compare(pixels, seed=settings.seed, sweeps=settings.sweeps)
    p_different = result.probability_above()
    extras = {
        "psi_new": result.psi_new,
        "bayes_factor": result.bayes_factor,
        "bayes_factor_is_bound": result.bayes_factor_bound is not None,
        "effective_sample_size": result.effective_sample_size,
        "r_hat": result.r_hat,
        "poor_chains": result.poor,
    }
    return Analysis(
        "scored",
        Observation(Reading(result.psi, result.psi), p_different=p_different),
        0.0,
        verdict="fail" if p_different > 0.5 else "pass",
        valid_share=share,
        psi=result.psi,
        psi_low=result.psi_low,
        psi_high=result.psi_high,
        p_different=p_different,
        score=result.psi,
        draws=result.draws,
        extras={name: value for name, value in extras.items() if np.isfinite(value)},
        change_map=partial(np.copy, result.change_map),
    )
