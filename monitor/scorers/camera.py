"""The default model on a camera's own pixels."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from monitor.analysis import Analysis
from monitor.images import Image
from monitor.observation import Observation, Vitals
from monitor.prepare.pixels import ignored_pixels, pixels_of
from monitor.prepare.vitals import measure_vitals
from monitor.scorers.lesson import Learned, Lesson
from monitor.scorers.phase_one import observe_held_out
from monitor.scorers.summary import summarise, unknown
from monitor.settings import AnalysisSettings
from srpm.cluster_rows import ClusterRow
from srpm.fitting import Fitting
from srpm.lazy import Mapped
from srpm.options import Options
from srpm.prepare.planes import binned_planes
from srpm.prepare.preparer import AlignmentError, Prepared, Preparer
from srpm.reference import Reference


@dataclass(frozen=True)
class CameraScorer:
    reference: Reference

    @classmethod
    def learn(cls, lesson: Lesson) -> Learned["CameraScorer"]:
        frames, settings = lesson.frames, lesson.settings
        first = frames[0].values
        fitting = Fitting(
            Mapped(lambda image: pixels_of(image, first.shape), frames),
            settings.seed,
            Options(binning=settings.binning),
            ignored_pixels(settings, first.shape[:-1]),
            lesson.threads,
            lesson.progress,
        )

        def observe(reference: Reference, index: int) -> Observation:
            return cls(reference).analyse(frames[index], settings).observation

        geometry = fitting.reference.preparer.geometry
        typical = np.stack([geometry.to_pixels(plane) for plane in fitting.typical], axis=-1)
        shown = np.where(np.isnan(typical), first, typical.clip(first.min(), first.max()))
        picture = replace(frames[0], values=shown.astype(first.dtype))
        phase_one = observe_held_out(fitting, observe, lesson.threads)
        return Learned(cls(fitting.reference), picture, phase_one, fitting.left_out)

    def analyse(self, image: Image, settings: AnalysisSettings) -> Analysis:
        reference = self.reference
        vitals, frame = look_at(image, reference.preparer, reference.shape)
        if frame is None:
            return camera_moved(vitals)
        result = reference.compare_prepared(frame, settings.seed, settings.sweeps)
        return summarise(result, settings, reference.shape[:-1], vitals)

    def cluster_rows(self) -> Iterator[ClusterRow]:
        return self.reference.clusters.rows()


def look_at(
    image: Image, preparer: Preparer, shape: tuple[int, ...]
) -> tuple[Vitals, Prepared | None]:
    """A frame's vitals and, unless it cannot be aligned, its prepared planes."""
    pixels = pixels_of(image, shape)
    planes = binned_planes(pixels, preparer.geometry.binning)
    vitals = measure_vitals(pixels, planes, preparer.ceiling)
    try:
        return vitals, preparer.prepare(planes)
    except AlignmentError:
        return vitals, None


def camera_moved(vitals: Vitals) -> Analysis:
    reason = "camera moved or covered: the frame cannot be aligned with the reference"
    return unknown(reason, Observation(None, vitals, fault="camera_moved"), valid_share=1.0)
