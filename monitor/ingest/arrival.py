"""One version of one file, on its way to a verdict."""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from datetime import datetime

from monitor.errors import FrameRejectedError
from monitor.images import Source

# The wave of files that it came in, its position among them, and a serial number.
Turn = tuple[int, bytes, int]


@dataclass(eq=False, slots=True)
class Arrival:
    """Times are on the monotonic clock."""

    name: str
    turn: Turn
    acquired: datetime | None
    signature: int
    seen_at: float
    changed_at: float
    modified: datetime | None = None  # Its file's time, which a move or a careful copy keeps.
    source: Source | None = None  # Its bytes, once read.
    error: FrameRejectedError | None = None  # Why it has none.
    finished: bool = False  # Its writer was done with it, so a later change is another frame.
    tail: int | None = None  # A hash of its last bytes, if it finished with no room to hold it.
    failed: bool = False  # It did not decode as it is now.
    overtaken: bool = False  # It kept changing, so later frames went ahead.
    retry_at: float = 0.0
    has_file: bool = True  # If not, it was posted or dropped, and is all that it will be.
    lost: Sequence[str] = ()  # The names of frames just before it that were overwritten unseen.
    recorded: Future[int] | None = None  # Gets its number once that is committed.

    def __lt__(self, other: "Arrival") -> bool:
        return self.turn < other.turn

    @property
    def size(self) -> int:
        if self.source is None:
            return 0
        return self.source.size


class MissedError(FrameRejectedError):
    """The file was there, and was gone before it could be read."""

    def __init__(
        self, reason: str = "overwritten before it could be read", kind: str = "missed"
    ) -> None:
        super().__init__(reason, kind)
