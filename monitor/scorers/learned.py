"""The default model on a pretrained network's features of the aligned and relit frame."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from monitor.analysis import Analysis
from monitor.errors import UserError
from monitor.images import Image
from monitor.observation import Observation, Vitals
from monitor.prepare.embedding import COMPONENTS, Embedding, learn_embedding
from monitor.prepare.pixels import ignored_pixels, pixels_of
from monitor.scorers.camera import camera_moved, look_at
from monitor.scorers.lesson import Learned, Lesson
from monitor.scorers.phase_one import observe_held_out
from monitor.scorers.summary import summarise
from monitor.settings import AnalysisSettings
from srpm.arrays import Float32
from srpm.cluster_rows import ClusterRow
from srpm.fitting import PREPARER_FRAMES, UNALIGNED, Fitting
from srpm.lazy import Mapped, map_in_order, spread
from srpm.options import Options
from srpm.prepare.preparer import Geometry, Prepared, Preparer, learn_preparer
from srpm.prepare.warp import Motion
from srpm.reference import Reference

FEATURE_STRIDE = 8
LONGEST_SIDE = 640  # Of what the network sees. Larger frames are binned.
# The components are few and their grid is small, so they get a full covariance.
PLAIN = Options(align=False, correct_light=False, texture=False, binning=1, band=COMPONENTS)


@dataclass(frozen=True)
class _Seen:
    """What is kept of a frame beside its features."""

    vitals: Vitals
    motion: Motion
    light: float


@dataclass(frozen=True)
class LearnedScorer:
    shape: tuple[int, ...]
    preparer: Preparer
    embedding: Embedding
    reference: Reference

    @classmethod
    def learn(cls, lesson: Lesson) -> Learned["LearnedScorer"]:
        frames, settings = lesson.frames, lesson.settings
        shape = frames[0].values.shape
        preparer, embedding = _learn_features(lesson, shape)

        def see(index: int) -> tuple[_Seen, Float32] | None:
            vitals, frame = look_at(frames[index], preparer, shape)
            if frame is None:
                return None
            return _Seen(vitals, frame.motion, frame.light), embedding.embed(frame.planes[:, 0])

        seen: dict[int, _Seen] = {}
        # The network is slow and the fit makes several passes, so features wait on disk.
        with tempfile.TemporaryFile() as file:
            for index, found in enumerate(map_in_order(see, range(len(frames)), lesson.threads)):
                lesson.progress(index / len(frames))
                if found:
                    seen[index], last = found
                    file.write(last.tobytes())
            if not seen:
                raise UserError("no baseline frame lines up with the others")
            file.flush()
            stored = np.memmap(file, np.float32, "r", shape=(len(seen), *last.shape))
            features = Mapped(lambda position: np.array(stored[position]), range(len(seen)))
            fitting = Fitting(features, settings.seed, PLAIN, threads=lesson.threads)
            scorer, kept = cls(shape, preparer, embedding, fitting.reference), list(seen)

            def observe(reference: Reference, position: int) -> Observation:
                held_out = replace(scorer, reference=reference)
                return held_out._judge(
                    features[position], seen[kept[position]], settings
                ).observation

            phase_one = observe_held_out(fitting, observe, lesson.threads)
        left_out = {index: UNALIGNED for index in range(len(frames)) if index not in seen}
        left_out |= {kept[position]: reason for position, reason in fitting.left_out.items()}
        return Learned(scorer, frames[kept[len(kept) // 2]], phase_one, left_out)

    def analyse(self, image: Image, settings: AnalysisSettings) -> Analysis:
        vitals, frame = look_at(image, self.preparer, self.shape)
        if frame is None:
            return camera_moved(vitals)
        seen = _Seen(vitals, frame.motion, frame.light)
        return self._judge(self.embedding.embed(frame.planes[:, 0]), seen, settings)

    def cluster_rows(self) -> Iterator[ClusterRow]:
        return self.reference.clusters.rows()

    def _judge(self, features: Float32, seen: _Seen, settings: AnalysisSettings) -> Analysis:
        motion = Motion(seen.motion.turn, seen.motion.shift / FEATURE_STRIDE)
        frame = Prepared(self.reference.planes(features)[:, None], motion, seen.light)
        result = self.reference.compare_prepared(frame, settings.seed, settings.sweeps)
        geometry = Geometry(self.shape[:-1], self.preparer.geometry.binning * FEATURE_STRIDE)
        result = replace(result, sites=replace(result.sites, geometry=geometry))
        return summarise(result, settings, geometry.shape, seen.vitals)


def _learn_features(lesson: Lesson, shape: tuple[int, ...]) -> tuple[Preparer, Embedding]:
    if len(shape) > 3:
        raise UserError("learned features take pictures, not volumes")
    settings, sample = lesson.settings, spread(lesson.frames, PREPARER_FRAMES)
    binning = settings.binning or 2 ** max(int(np.ceil(np.log2(max(shape[:2]) / LONGEST_SIDE))), 0)
    pixels = [pixels_of(image, shape) for image in sample]
    preparer = learn_preparer(
        pixels, Options(binning=binning), ignored_pixels(settings, shape[:-1])
    )
    prepared = (look_at(image, preparer, shape)[1] for image in sample)
    planes = [frame.planes[:, 0] for frame in prepared if frame]
    return preparer, learn_embedding(settings.backbone, planes, preparer.ceiling)
