"""What a scorer is given to learn from, and what it gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from monitor.images.image import Image
from monitor.observation import PhaseOne
from monitor.settings import AnalysisSettings

Scorer_co = TypeVar("Scorer_co", covariant=True)


@dataclass(frozen=True)
class Lesson:
    frames: Sequence[Image]  # All of one shape, and decoded on each access.
    settings: AnalysisSettings
    threads: int
    progress: Callable[[float], None]


@dataclass(frozen=True)
class Learned(Generic[Scorer_co]):
    scorer: Scorer_co
    picture: Image  # A typical frame.
    phase_one: PhaseOne
    left_out: dict[int, str] = field(default_factory=dict)
