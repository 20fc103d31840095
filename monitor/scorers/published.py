"""Guha and Qiu's method, which compares with one reference image."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from monitor.analysis import Analysis
from monitor.errors import UserError
from monitor.images import Image
from monitor.observation import Observation, PhaseOne, Reading
from monitor.prepare.pixels import ignored_pixels, pixels_of
from monitor.scorers.lesson import Learned, Lesson
from monitor.scorers.summary import LEAST_VALID_SHARE, unknown
from monitor.settings import AnalysisSettings
from srpm.cluster_rows import ClusterRow
from srpm.mixture import NO_CLUSTER
from srpm.published.reference import PublishedReference, fit_published


@dataclass(frozen=True)
class PublishedScorer:
    reference: PublishedReference

    @classmethod
    def learn(cls, lesson: Lesson) -> Learned["PublishedScorer"]:
        if lesson.settings.regions:
            raise UserError("regions: the published preset judges the image as a whole")
        first = lesson.frames[0]
        pixels = pixels_of(first)
        if (ignored := ignored_pixels(lesson.settings, pixels.shape[:-1])) is not None:
            pixels = np.where(ignored[..., None], np.float32(np.nan), pixels)
        reference = fit_published(pixels, seed=lesson.settings.seed)
        unused = dict.fromkeys(range(1, len(lesson.frames)), "the published method uses one image")
        return Learned(cls(reference), first, PhaseOne([], []), unused)

    def analyse(self, image: Image, settings: AnalysisSettings) -> Analysis:
        labels = self.reference.labels
        pixels = pixels_of(image, (*labels.shape, len(self.reference.scaling.centre)))
        share = float(np.isfinite(pixels[labels != NO_CLUSTER, 0]).mean())
        if share < LEAST_VALID_SHARE:
            return unknown(f"only {share:.0%} of it is valid", Observation(None), share)
        result = self.reference.compare(pixels, seed=settings.seed, sweeps=settings.sweeps)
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

    def cluster_rows(self) -> Iterator[ClusterRow]:
        return self.reference.rows()
