"""What a stream remembers of its ground, and the stored form of that."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from monitor.charts.packing import grid_from_json, grid_to_json, pack, unpack
from monitor.images import Grid
from srpm.arrays import Array
from srpm.runlength import Runs

# After `MAGNITUDE` and `SCORE`, a pending run has the weaker score of its last two looks, their
# weight so far, and the numbers of the first of them and of the last look before it.
SHARED, WEIGHT, FIRST, CALM = range(2, 6)
# A confirmed run has its patch, the look that confirmed it, and 1 if its alert tells of it.
PATCH, LOOK, TOLD = range(3)
# `shown` of the `looks` at a patch showed it, and the last `quiet` ones did not.
PATCHES = np.dtype(
    [(name, "<i8") for name in ("alert", "first", "calm", "confirmed", "looks", "shown", "quiet")]
    + [(name, "<f8") for name in ("magnitude", "score", "site_hectares", "sites")]
)
TAG = "tracks"


class Alert(NamedTuple):
    key: str  # Its episode's.
    region: str | None
    window: list[int]  # Top, bottom, left and right, in sites.
    grown: int  # The last look that added to its ground.


@dataclass
class Tracks:
    """Looks are numbered from 0, and so are patches and alerts."""

    size: tuple[int, int]
    grid: Grid | None  # Of the sites.
    times: list[float | None] = field(default_factory=list)  # Of each look.
    alerts: list[Alert] = field(default_factory=list)
    patches: Array = field(default_factory=partial(np.zeros, 0, PATCHES))
    last_seen: Runs = field(default_factory=partial(Runs.none, 1))  # With the look's number.
    pending: Runs = field(default_factory=partial(Runs.none, 6))
    whitened: Runs = field(default_factory=partial(Runs.none, 6))  # Pending likewise.
    opened: Runs = field(default_factory=partial(Runs.none, 3))
    closed: list[bytes] = field(default_factory=list)  # Packed like `opened`. They may overlap.
    retired: list[bytes] = field(default_factory=list)  # Packed tracks, on earlier grids.

    def confirmed(self) -> list[Runs]:
        """All ground that ever was, in sets that do not overlap themselves."""
        return [*map(Runs.from_bytes, self.closed), self.opened]

    def of_alert(self, key: str) -> Runs:
        """Without the rims that joined its patches later."""
        own, parts = self.patches["alert"] == [each.key for each in self.alerts].index(key), []
        for runs in self.confirmed():
            parts.append(
                runs.take(own[runs.values[:, PATCH].astype(int)] & (runs.values[:, TOLD] > 0))
            )
        return Runs.joined(parts)

    def hectares(self) -> dict[str, float]:
        """Of all patches so far, by direction."""
        areas = np.nan_to_num(self.patches["sites"] * self.patches["site_hectares"])
        gained = self.patches["magnitude"] > 0
        totals = {"loss": float(areas[~gained].sum()), "gain": float(areas[gained].sum())}
        for earlier in self.retired:
            for name, area in confirmed_hectares((earlier,)).items():
                totals[name] += area
        return totals

    def to_bytes(self) -> bytes:
        header: dict[str, Any] = {
            TAG: 1,
            "size": self.size,
            "grid": grid_to_json(self.grid),
            "times": self.times,
            "alerts": self.alerts,
            "closed": len(self.closed),
            "hectares": self.hectares() if self.grid or self.retired else {},
        }
        runs = (
            each.to_bytes() for each in (self.last_seen, self.pending, self.whitened, self.opened)
        )
        return pack(header, [self.patches.tobytes(), *runs, *self.closed, *self.retired])

    @classmethod
    def from_bytes(cls, memory: bytes) -> "Tracks":
        header, (patches, *blobs) = unpack(memory)
        last_seen, pending, whitened, opened = map(Runs.from_bytes, blobs[:4])
        return cls(
            (header["size"][0], header["size"][1]),
            grid_from_json(header["grid"]),
            header["times"],
            [Alert(*each) for each in header["alerts"]],
            np.frombuffer(patches, PATCHES).copy(),
            last_seen,
            pending,
            whitened,
            opened,
            blobs[4 : 4 + header["closed"]],
            blobs[4 + header["closed"] :],
        )


def packed_tracks(memories: tuple[bytes, ...]) -> bytes:
    """Among the charts' memories. Empty if none of them follows the ground."""
    return next((each for each in memories if f'[{{"{TAG}":'.encode() in each[:32]), b"")


def confirmed_hectares(memories: tuple[bytes, ...]) -> dict[str, float]:
    memory = packed_tracks(memories)
    return dict(unpack(memory)[0]["hectares"]) if memory else {}


def direction_of(magnitude: float) -> str:
    return "gain" if magnitude > 0 else "loss"
