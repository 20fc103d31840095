"""A camera's fitted reference, and the comparison of a frame with it."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from srpm.arrays import Float32
from srpm.clusters.predictive import Layers
from srpm.comparison import Criteria, compare_frame
from srpm.errors import AlignmentError
from srpm.evidence import Model
from srpm.noise.likeness import resembles
from srpm.noise.pair import PAIR_SCORES
from srpm.noise.template import DOUBT, Template, is_in_doubt
from srpm.options import FRAMES_PER_FALSE_REJECT
from srpm.preprocess.motion import STILL, Motion
from srpm.preprocess.planes import channels_last
from srpm.preprocess.preprocessor import Frame, Preprocessor
from srpm.result import ChangeMap, Result
from srpm.variants import Variant
from srpm.verdict import GoodScores

# In sites. One picture's noise fakes such a motion, and undoing it would cost the frame's rim.
FAKED_MOTION = 0.2


@dataclass(frozen=True)
class Reference:
    """What `fit` learned of the in-control frames."""

    steps: Preprocessor
    channels: int
    normal: Model | Template
    good: GoodScores = PAIR_SCORES
    channel_axis: int | None = -1
    variants: tuple[Variant, ...] = ()  # What has been accepted since the fit.

    @property
    def shape(self) -> tuple[int, ...]:
        """Of an image, with its channels last."""
        return (*self.steps.geometry.shape, self.channels)

    @property
    def clusters(self) -> Layers:
        normal = self.normal
        return normal.clusters if isinstance(normal, Model) else normal.prior.clusters

    def compare(
        self,
        image: ArrayLike,
        seed: int = 0,
        sweeps: int | None = None,
        *,
        frames_per_false_reject: float = FRAMES_PER_FALSE_REJECT,
        min_area: float = 0.0,
    ) -> Result:
        """Judge an image laid out like the reference's. NaN marks an invalid pixel.

        `sweeps` fixes the number of draws; by default they stop once ψ is known well enough.
        A change of under `min_area` pixels is not judged.
        Raises `AlignmentError` if the reference is of a fixed scene that the image does not show.
        """
        pixels = channels_last(image, self.channel_axis)
        if pixels.shape != self.shape:
            raise ValueError(f"the image has shape {pixels.shape} and the reference {self.shape}")
        planes = self.steps.geometry.to_sites(pixels)
        return self.compare_sites(planes, Criteria(seed, sweeps, frames_per_false_reject, min_area))

    def prepare(self, planes: Float32) -> Frame:
        """Of `steps.geometry.to_sites`, which may be overwritten."""
        normal = self.normal
        motion = None if isinstance(normal, Model) else self._locate_on(normal, planes)
        frame = self.steps.prepare(planes, motion)
        for variant in self.variants:
            variant.remove(frame.planes)
        return frame

    def model_for(self, frame: Frame) -> tuple[Model, Frame]:
        """With a template, the model is of the pair's difference, which takes the frame's place."""
        if isinstance(self.normal, Model):
            return self.normal, frame
        difference, noise = self.normal.difference(frame.planes)
        return noise.model(self.steps.geometry.grid), replace(frame, planes=difference)

    def compare_sites(self, planes: Float32, criteria: Criteria) -> Result:
        """Like `prepare`."""
        model, frame = self.model_for(self.prepare(planes))
        limit = criteria.limit or self.good.limit(criteria.frames_per_false_reject)
        found = compare_frame(model, frame, limit, criteria, self.steps.geometry.binning)
        problem = None
        if isinstance(self.normal, Template) and model.pixels and found.sites.dtype != bool:
            residuals = model.pixels.residuals.standardised(frame.planes)(())
            problem = DOUBT if is_in_doubt(found.evidence, residuals, found.sites, limit) else None
        return Result(
            found.movers / (found.valid or np.nan),
            ChangeMap(self.steps.geometry, frame.motion, found.sites),
            found.evidence,
            self.good.p_value(found.evidence.score),
            limit,
            found.valid / self.steps.watched_sites,
            frame.light,
            found.rim / max(found.valid, 1),
            found.inexact_draws,
            found.places,
            found.changes,
            problem=problem,
        )

    def _locate_on(self, template: Template, planes: Float32) -> Motion:
        """A blank wall has no landmarks, and one picture does not tell that. So a frame that
        cannot be aligned is taken as it comes, unless it shows another scene."""
        try:
            rotation, shift = motion = self.steps.locate(planes)
        except AlignmentError:
            if resembles(template.planes, planes[:, None], template.prior.floor):
                return STILL
            raise
        moved = abs(shift) + abs(rotation - 1) * np.hypot(*planes.shape[1:]) / 2
        return motion if moved > FAKED_MOTION else STILL
