"""Preparing frames for a reference that is too short to say whether it can be aligned with."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from srpm.arrays import Float32
from srpm.evidence.pair.likeness import are_related
from srpm.evidence.pair.model import PairEvidence
from srpm.evidence.pair.spread import sample_of
from srpm.kernels.quantile import median
from srpm.prepare.preparer import AlignmentError, Prepared, Preparer

# In sites. One picture's noise fakes such a motion, and undoing it would cost the frame's rim.
NEGLIGIBLE = 0.2


@dataclass(frozen=True, kw_only=True)
class PairPreparer(Preparer):
    """A blank wall or open water has no landmarks, and one picture does not tell that.

    So a frame that cannot be aligned is taken as it comes, unless it shows another scene.
    """

    evidence: PairEvidence

    @classmethod
    def of(cls, preparer: Preparer, evidence: PairEvidence) -> Self:
        steps = {field.name: getattr(preparer, field.name) for field in fields(preparer)}
        return cls(**steps, evidence=evidence)

    def prepare(self, planes: Float32) -> Prepared:
        try:
            frame = super().prepare(planes.copy())
        except AlignmentError:
            if not self._resembles(planes.reshape(self.evidence.template.shape)):
                raise
        else:
            turn, shift = frame.motion
            moved = abs(shift) + abs(turn - 1) * np.hypot(*planes.shape[1:]) / 2
            if not 0 < moved < NEGLIGIBLE:
                return frame
        return replace(self, aligner=None).prepare(planes)

    def _resembles(self, planes: Float32) -> bool:
        """Apart from brightness. Correcting the light first would lend a blank frame the scene."""
        template = self.evidence.template
        seen = np.isfinite(template[0] + planes[0])
        if not seen.any():
            return True
        brighter = median(sample_of(planes - template, seen)).reshape(-1, 1, 1, 1)
        return are_related(template, planes - brighter, seen, self.evidence.floor)
