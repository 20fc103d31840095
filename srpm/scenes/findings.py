"""What one acquisition showed of the ground."""

from collections.abc import Sequence
from typing import NamedTuple

from srpm.runlength import Runs

# The values of a changed run: the mean step of the band that changed most, and its patch's score.
MAGNITUDE, SCORE = 0, 1


class Findings(NamedTuple):
    seen: Runs  # The sites that were judged.
    changed: Runs
    veiled: Runs  # Whitened, as by haze or snow, and so not judged.

    @classmethod
    def joined(cls, tiles: Sequence["Findings"]) -> "Findings":
        return cls(*map(Runs.joined, zip(*tiles, strict=True)))
