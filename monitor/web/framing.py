"""Where to look in an alert's pictures, in the frame's own pixels."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from monitor.charts import Place

# A close-up is this many times as wide as the change, and magnifies no more than this.
SURROUNDINGS = 2.5
MOST_ZOOM = 10
# Below this there is nothing to gain from one.
LEAST_ZOOM = 1.3
MOST_REGIONS = 8


class Rect(NamedTuple):
    x: float
    y: float
    width: float
    height: float

    def __str__(self) -> str:
        return " ".join(f"{side:.1f}" for side in self)

    def padded(self, margin: float) -> "Rect":
        return Rect(self.x - margin, self.y - margin, *(side + 2 * margin for side in self[2:]))


@dataclass(frozen=True)
class Framing:
    whole: Rect
    place: Rect | None  # Around the change.
    regions: list[Rect]  # The largest areas that changed in the frame.
    outline: str | None = None  # Of an alert on the ground, as an SVG path.

    @classmethod
    def of_alert(cls, place: dict[str, float] | None, result: dict[str, Any]) -> Self:
        if "outline" in result:  # Its pictures are a close-up already.
            return cls(Rect(0, 0, result["width"], result["height"]), None, [], result["outline"])
        return cls.of(place, result["width"], result["height"], result["changed_regions"])

    @classmethod
    def of(
        cls, place: dict[str, float] | None, width: int, height: int, changed: list[Any] | None
    ) -> Self:
        """From an alert's `place`, and a frame's size and `changed_regions`."""
        regions = [Rect(*each["box"]) for each in (changed or [])[:MOST_REGIONS]]
        if not place:
            return cls(Rect(0, 0, width, height), None, regions)
        left, top, right, bottom = np.multiply(Place(**place), [width, height] * 2).tolist()
        return cls(Rect(0, 0, width, height), Rect(left, top, right - left, bottom - top), regions)

    @property
    def close_up(self) -> Rect | None:
        """Around the change, with the frame's shape and inside its edges."""
        change = self.place or next(iter(self.regions), None)
        if change is None:
            return None
        _, _, full_width, full_height = self.whole
        share = SURROUNDINGS * max(change.width / full_width, change.height / full_height)
        if share > 1 / LEAST_ZOOM:
            return None
        width, height = (side * max(share, 1 / MOST_ZOOM) for side in (full_width, full_height))
        x = min(max(change.x + (change.width - width) / 2, 0), full_width - width)
        y = min(max(change.y + (change.height - height) / 2, 0), full_height - height)
        return Rect(x, y, width, height)
