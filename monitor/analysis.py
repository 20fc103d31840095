"""The result of scoring one frame."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from monitor.observation import Observation
from monitor.settings import Box
from srpm.arrays import Float32, Float64
from srpm.result import Verdict


@dataclass(frozen=True)
class ChangedRegion:
    """A connected area whose probability of change is above one half, in the input's pixels."""

    box: Box
    area: int
    strength: float  # On the scale of `score`.


@dataclass(frozen=True)
class Analysis:
    """A frame's numbers. They are None, and `reason` says why, when its status is unknown."""

    status: Literal["scored", "unknown"]
    observation: Observation
    seconds: float
    reason: str | None = None
    valid_share: float = 1.0
    verdict: Verdict = "unknown"
    p_value: float | None = None
    limit: float | None = None  # The score above which a frame fails.
    psi: float | None = None
    psi_low: float | None = None
    psi_high: float | None = None
    p_different: float | None = None
    score: float | None = None
    draws: Float64 | None = None
    changed_regions: list[ChangedRegion] = field(default_factory=list)
    # Numbers that only some presets give, such as psi_new, bayes_factor or inexact_draws.
    extras: dict[str, float] = field(default_factory=dict)
    # Builds the probability of change in the input's pixels, NaN where invalid. Can be pickled.
    change_map: Callable[[], Float32] | None = None
