"""Phase II: chart state as a pure fold over observations in acquisition order."""

from array import array
from dataclasses import dataclass, replace
from math import isnan
from typing import Any, NamedTuple, Self

from monitor.charts import episodes
from monitor.charts.chart import HISTORY, Place, Signal, Statistic
from monitor.charts.episodes import Episode
from monitor.charts.faults import BLINDING, FaultMemory
from monitor.charts.limits import Limits
from monitor.charts.packing import pack, unpack
from monitor.observation import Observation

ID_BYTES = 8
# Faults are raised within this many frames of their start.
FAULT_HISTORY = 8


@dataclass(frozen=True)
class ChartState:
    """All that the charts remember. It belongs to the limits that it was started with."""

    memories: tuple[bytes, ...]
    fault_memory: FaultMemory
    episodes: tuple[Episode, ...] = ()  # The open ones.
    judged_ids: bytes = b""  # Newest first, like `frame_ids`.
    frame_ids: bytes = b""

    def to_bytes(self) -> bytes:
        blobs = [self.judged_ids, self.frame_ids, *self.memories]
        return pack([self.fault_memory, self.episodes], blobs)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        (fault_memory, stored), (judged_ids, frame_ids, *memories) = unpack(data)
        opened = tuple(_episode(fields) for fields in stored)
        return cls(tuple(memories), FaultMemory(*fault_memory), opened, judged_ids, frame_ids)


class Step(NamedTuple):
    state: ChartState
    alarm: bool  # Whether any episode is open after this frame.
    in_control: bool  # Judged, and no alarm.
    statistics: dict[str, Statistic]  # Only of the charts that took this frame in.
    raised: list[Episode]
    cleared: list[Episode]


def start(limits: Limits) -> ChartState:
    return ChartState(tuple(chart.start() for chart in limits.charts), FaultMemory(None, {}))


def carry_over(state: ChartState, limits: Limits) -> ChartState:
    """Start on new limits with the old episodes open: they clear once frames are in control.

    To close them at once instead, clear `state.episodes` and use `start`.
    """
    return replace(state, memories=start(limits).memories, judged_ids=b"")


def advance(state: ChartState, limits: Limits, observation: Observation, frame_id: int) -> Step:
    """Take in one frame. Ids only name frames; they need not be consecutive or increasing."""
    fault_memory, fault_signals = limits.faults.step(state.fault_memory, observation)
    # A repeat of the last frame is no new evidence, even before it counts as a frozen camera.
    blind = any(kind in fault_memory.runs for kind in BLINDING)
    judged = observation.whole is not None and not isnan(observation.whole.score) and not blind
    newest = array("q", [frame_id]).tobytes()
    frame_ids = newest + state.frame_ids[: ID_BYTES * (FAULT_HISTORY - 1)]
    if judged:
        judged_ids = newest + state.judged_ids[: ID_BYTES * (HISTORY - 1)]
        memories, statistics, signals = _step_charts(limits, state.memories, observation)
    else:
        judged_ids, memories, statistics, signals = state.judged_ids, state.memories, {}, []

    # An episode waits while frames cannot show whether its cause has gone.
    visible = {signal.kind for signal in fault_signals}
    if observation.vitals and not blind:
        visible.update(BLINDING)
    opened = [each for each in state.episodes if not judged and each.kind not in visible]
    live = [each for each in state.episodes if each not in opened]
    raised: list[Episode] = []
    cleared: list[Episode] = []
    for is_change, own_signals, ids in (
        (False, fault_signals, frame_ids),
        (True, signals, judged_ids),
    ):
        own = [each for each in live if (each.kind == "change") == is_change]
        if own or own_signals:
            still_open, new, ended = episodes.update(own, own_signals, array("q", ids))
            opened, raised, cleared = opened + still_open, raised + new, cleared + ended
    state = ChartState(memories, fault_memory, tuple(opened), judged_ids, frame_ids)
    return Step(state, bool(opened), judged and not opened, statistics, raised, cleared)


def _step_charts(
    limits: Limits, memories: tuple[bytes, ...], observation: Observation
) -> tuple[tuple[bytes, ...], dict[str, Statistic], list[Signal]]:
    statistics = limits.faults.statistics(observation)
    updated: list[bytes] = []
    signals: list[Signal] = []
    for chart, memory in zip(limits.charts, memories, strict=True):
        verdict = chart.step(memory, observation)
        updated.append(verdict.memory)
        signals += verdict.signals
        if verdict.statistic:
            statistics[chart.label] = verdict.statistic
    if signals:
        # A peak or a window is one spot on a change that may be much larger.
        extents = [place for chart in limits.charts for place in chart.extents(observation)]
        signals = [
            each._replace(place=each.place and each.place.grown(extents)) for each in signals
        ]
    return tuple(updated), statistics, signals


def _episode(fields: list[Any]) -> Episode:
    episode = Episode(*fields)
    return episode._replace(
        place=episode.place and Place(*episode.place),
        footprint=tuple(Place(*place) for place in episode.footprint),
    )
