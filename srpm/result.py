"""The outcome of comparing one frame with a reference."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from srpm.arrays import Array, Float32, Float64
from srpm.evidence import Evidence, Extent
from srpm.interval import interval_of
from srpm.preprocess.geometry import Geometry
from srpm.preprocess.motion import Motion
from srpm.scenes.findings import Findings

Verdict = Literal["pass", "fail", "unknown"]

LEAST_VALID_SHARE = 0.1  # A frame with less is not judged.


class Change(NamedTuple):
    """The sites of one area that moved."""

    box: Extent  # On the reference.
    score: float


@dataclass(frozen=True)
class ChangeMap:
    """Each site's probability of change, kept small until it is asked for in pixels."""

    geometry: Geometry
    motion: Motion
    sites: Array  # NaN where invalid or, if nothing moved, booleans that are true where valid.

    @property
    def probability(self) -> Float32:
        if self.sites.dtype == bool:
            return np.where(self.sites, np.float32(0), np.float32(np.nan))
        return self.sites

    def __reduce__(self) -> tuple[Any, ...]:
        """Most frames pass, and their booleans would be most of what a process sends back."""
        if self.sites.dtype == bool:
            return _unpacked, (self.geometry, self.motion, np.packbits(self.sites).tobytes())
        return ChangeMap, (self.geometry, self.motion, self.sites)

    def __call__(self) -> Float32:
        pixels = self.geometry.to_pixels(self.probability.astype(np.float32), self.motion)
        return np.asarray(np.clip(pixels, 0, 1))


def _unpacked(geometry: Geometry, motion: Motion, bits: bytes) -> ChangeMap:
    sites = np.unpackbits(np.frombuffer(bits, np.uint8), count=math.prod(geometry.grid))
    return ChangeMap(geometry, motion, sites.view(bool).reshape(geometry.grid))


@dataclass(frozen=True)
class Result:
    """`draws` are of ψ, the share of valid pixels that changed. They are NaN if none is valid."""

    draws: Float64
    sites: ChangeMap
    evidence: Evidence
    p_value: float  # The share of good frames that would score as high.
    limit: float  # The score above which a frame fails.
    valid_share: float
    light: float = 1.0  # The frame's brightness over the reference's.
    rim: float = 0.0  # The share of the valid sites that lie within the outline's blur.
    inexact_draws: int = 0
    places: Float32 | None = None  # Signed mean residuals on a coarse grid, channels first.
    changes: Sequence[Change] = ()  # Of a camera's frame.
    findings: Findings | None = None  # Of a scene.
    throughout: bool = False  # Whether none of a scene's ground looks as expected.
    least_step: float = 0.0  # The smallest magnitude that a scene would have shown.
    problem: str | None = None  # Why it cannot be judged, though enough of it is valid.

    @cached_property
    def psi(self) -> float:
        return float(sum(self.draws.tolist())) / len(self.draws)

    @property
    def interval(self) -> tuple[float, float]:
        """For the true changed share; see `srpm.interval`."""
        return interval_of(self.psi, self.rim)

    @property
    def score(self) -> float:
        """The strongest local evidence: about 1 in control, and rising with a change's contrast."""
        return self.evidence.score

    @property
    def verdict(self) -> Verdict:
        if self.problem or self.valid_share < LEAST_VALID_SHARE:
            return "unknown"
        return "fail" if self.score > self.limit else "pass"

    def probability_above(self, threshold: float) -> float:
        """P(ψ > threshold)."""
        return np.count_nonzero(self.draws > threshold) / len(self.draws)

    @cached_property
    def change_map(self) -> Float32:
        """Each pixel's probability of change, in the frame's own pixels. NaN if not judged."""
        return self.sites()
