"""What the charts are told about a frame, and about the baseline."""

from dataclasses import dataclass, field
from typing import NamedTuple

from srpm.arrays import Array, Float32

# In `Observation.ground`: the code of a cell without change, and the score of one step above 0.
UNCHANGED, SCORE_STEP = 1, 0.1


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
    # For satellites, a byte for each cell of ground: 0 if unseen, UNCHANGED, or its change's score.
    ground: Array | None = None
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
