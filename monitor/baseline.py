"""Everything that is learned from a stream's in-control frames, and its stored form."""

import io
import json
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from monitor.charts import phase_one_from_bytes, phase_one_to_bytes
from monitor.errors import UserError
from monitor.images import Image
from monitor.observation import PhaseOne
from monitor.scorers.camera import CameraScorer
from monitor.scorers.ground import GroundScorer
from monitor.scorers.learned import LearnedScorer
from monitor.scorers.published import PublishedScorer
from monitor.settings import AnalysisSettings
from srpm.archive import from_arrays, to_arrays
from srpm.cluster_rows import ClusterRow

FORMAT_VERSION = 1

Scorer = CameraScorer | GroundScorer | LearnedScorer | PublishedScorer


@dataclass(frozen=True)
class _Arrays:
    scorer: Scorer
    picture: Image


@dataclass(frozen=True)
class Baseline:
    settings: AnalysisSettings
    scorer: Scorer
    picture: Image  # A typical frame, to show.
    phase_one: PhaseOne
    left_out: dict[int, str]  # Why each of these frames was not used.

    def cluster_rows(self) -> Iterator[ClusterRow]:
        return self.scorer.cluster_rows()

    def to_bytes(self) -> bytes:
        """A NumPy .npz file without pickles."""
        arrays = to_arrays(_Arrays(self.scorer, replace(self.picture, acquired=None)))
        buffer = io.BytesIO()
        np.savez(
            buffer,
            allow_pickle=False,
            format_version=FORMAT_VERSION,
            settings=self.settings.model_dump_json(),
            left_out=json.dumps(list(self.left_out.items())),
            phase_one=np.frombuffer(phase_one_to_bytes(self.phase_one), np.uint8),
            **arrays,
        )
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        try:
            with np.lib.npyio.NpzFile(io.BytesIO(data), allow_pickle=False) as stored:
                arrays = dict(stored)
            if (version := int(arrays["format_version"])) != FORMAT_VERSION:
                raise UserError(
                    f"the baseline has format {version}, which needs a newer srpm-monitor"
                )
            parts = from_arrays(_Arrays, arrays)
            return cls(
                AnalysisSettings.model_validate_json(arrays["settings"].item()),
                parts.scorer,
                parts.picture,
                phase_one_from_bytes(arrays["phase_one"].tobytes()),
                dict(json.loads(arrays["left_out"].item())),
            )
        except (zipfile.BadZipFile, KeyError, ValueError, TypeError, EOFError) as error:
            raise UserError(f"this is not a stored baseline, or it is damaged ({error})") from error
