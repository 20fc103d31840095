"""What the charts are told about a frame, and about the baseline."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import NamedTuple

from monitor.images import Grid, same_grid
from srpm.arrays import Float32
from srpm.runlength import Runs
from srpm.scenes.findings import Findings


@dataclass(frozen=True)
class Vitals:
    """The camera's health, measured before any correction."""

    fingerprint: int  # Equal for frames with identical pixels; fits 63 bits.
    brightness: float  # Mean value, in the file's units.
    contrast: float  # Standard deviation over the image, in the file's units.
    saturated_share: float
    sharpness: float  # Fine detail over the signal; falls with blur, ignores gain and noise.


@dataclass(frozen=True)
class Reading:
    """ψ and score of the whole image or of one named region."""

    psi: float
    score: float  # Positive. About 1 in control, and proportional to a change's contrast.
    peak: tuple[float, float] = (0.5, 0.5)  # Where the score peaks: shares of height and width.


class Spot(NamedTuple):
    """One change in a frame that fails."""

    box: tuple[float, float, float, float]  # Left, top, right and bottom, as shares of the frame.
    score: float
    regions: tuple[str, ...] = ()  # The named ones that it reaches into.
    known: bool = False  # Whether an open alert already tells of it. The charts find that out.


class Overpass(NamedTuple):
    """What a satellite's scene showed, on the reference's sites."""

    findings: Findings
    size: tuple[int, int]
    grid: Grid | None = None
    time: float | None = None  # In Unix seconds.
    throughout: bool = False  # Whether none of the ground looked as expected.
    least_step: float = 0.0  # The smallest magnitude that it would have shown.
    least_sites: float = 0.0  # Of a change that counts.
    regions: Mapping[str, Runs] = MappingProxyType({})

    def is_on(self, size: tuple[int, int], grid: Grid | None) -> bool:
        return size == self.size and not (grid and self.grid and not same_grid(grid, self.grid))


@dataclass(frozen=True)
class Observation:
    """One frame. `whole` is None when it could not be judged."""

    whole: Reading | None
    vitals: Vitals | None = None
    fault: str | None = None  # Why it was not judged, if the input is at fault: camera_moved.
    p_different: float = 0.0
    regions: dict[str, Reading] = field(default_factory=dict)
    # Signed mean residual in the cells of a coarse grid over the image, as
    # (channels, rows, columns). NaN where nothing is valid.
    places: Float32 | None = None
    light: float = 1.0  # The frame's brightness over the reference's, which was corrected away.
    overpass: Overpass | None = None  # Of a satellite.
    spots: tuple[Spot, ...] = ()  # Of a camera.


@dataclass(frozen=True)
class PhaseOne:
    """The baseline frames, in order, each scored by a reference that did not see its block."""

    observations: list[Observation]
    blocks: list[int]
    # By how many times later good frames may score higher. 1 where frames are independent.
    wander: float = 1.0
    # How many frames running the baseline's codec repeats a picture. 0 if it does not.
    repeats: int = 0
    # Frames whose light or focus has been accepted since.
    accepted: list[Observation] = field(default_factory=list)
