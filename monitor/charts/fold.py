"""Phase II: chart state as a pure fold over observations in acquisition order."""

import operator
from array import array
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from math import isnan
from typing import Any, NamedTuple, Self

from monitor.analysis import Analysis
from monitor.charts import episodes
from monitor.charts.chart import HISTORY, Place, Signal, Statistic
from monitor.charts.episodes import BY_GROUND, Episode
from monitor.charts.faults import UNUSABLE, FaultMemory
from monitor.charts.limits import Limits
from monitor.charts.packing import pack, unpack
from monitor.observation import Observation
from srpm.result import Verdict

ID_BYTES = 8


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
    grown: list[Episode]  # Open ones that this frame shows better than any before.
    cleared: list[Episode]


def start(limits: Limits) -> ChartState:
    return ChartState(tuple(chart.start() for chart in limits.charts), FaultMemory(None, {}))


def carry_over(state: ChartState, limits: Limits) -> ChartState:
    """Start on new limits with the old episodes open: they clear once frames are in control."""
    keys = {each.key for each in state.episodes}
    memories = tuple(chart.resume(state.memories, keys) for chart in limits.charts)
    return replace(state, memories=memories, judged_ids=b"")


def without(state: ChartState, limits: Limits | None, key: str, place: Place | None) -> ChartState:
    """After an episode has been accepted as normal. `limits` are those of the state, if known."""
    memories, opened = state.memories, tuple(each for each in state.episodes if each.key != key)
    if limits and place:
        pairs, keys = zip(limits.charts, memories, strict=True), {each.key for each in opened}
        memories = tuple(chart.forget(memory, place, keys) for chart, memory in pairs)
    return replace(state, memories=memories, episodes=opened)


def verdict_of(limits: Limits, analysis: Analysis, step: Step | None = None) -> Verdict:
    """A frame that is black, saturated or from a frozen camera may hide anything."""
    frozen = step and step.state.fault_memory.runs.get("frozen", 0) >= limits.faults.repeats
    hidden = frozen or limits.faults.unusable_by(analysis.observation)
    return "unknown" if hidden and analysis.verdict == "pass" else analysis.verdict


def advance(
    state: ChartState,
    limits: Limits,
    observation: Observation,
    frame_id: int,
    acknowledged: Collection[str] = (),
) -> Step:
    """Take in one frame. `acknowledged` holds the keys of such episodes.

    Ids only name frames; they need not be consecutive or increasing.
    """
    fault_memory, fault_signals = limits.faults.step(state.fault_memory, observation)
    # A repeat of the last frame is no new evidence, even before it counts as a frozen camera.
    unusable = any(kind in fault_memory.runs for kind in UNUSABLE)
    judged = observation.whole is not None and not isnan(observation.whole.score) and not unusable
    newest = array("q", [frame_id]).tobytes()
    frame_ids = newest + state.frame_ids[: ID_BYTES * (HISTORY - 1)]
    if judged:
        judged_ids = newest + state.judged_ids[: ID_BYTES * (HISTORY - 1)]
        observation = _recognised(observation, state.episodes, acknowledged)
        memories, statistics, signals = _step_charts(limits, state.memories, observation)
    else:
        judged_ids, memories, statistics, signals = state.judged_ids, state.memories, {}, []

    # An episode waits while frames cannot show whether its cause has gone.
    visible = {signal.kind for signal in fault_signals}
    if observation.vitals and not unusable:
        visible.update(UNUSABLE)
    opened = [each for each in state.episodes if not judged and each.kind not in visible]
    live = [each for each in state.episodes if each not in opened]
    news = episodes.News(opened, [], [], [])
    for is_change, own_signals, ids in (
        (False, fault_signals, frame_ids),
        (True, signals, judged_ids),
    ):
        own = [each for each in live if (each.kind == "change") == is_change]
        keyed = [each for each in own if each.chart == BY_GROUND]
        if keyed or any(each.key for each in own_signals):
            found = episodes.update_by_key(keyed, own_signals, array("q", ids))
            news = episodes.News(*map(operator.add, news, found))
            own = [each for each in own if each.chart != BY_GROUND]
            own_signals = [each for each in own_signals if not each.key]
        if own or own_signals:
            found = episodes.update(own, own_signals, array("q", ids), acknowledged)
            news = episodes.News(*map(operator.add, news, found))
    state = ChartState(memories, fault_memory, tuple(news.opened), judged_ids, frame_ids)
    return Step(state, bool(news.opened), judged and not news.opened, statistics, *news[1:])


def _recognised(
    observation: Observation, opened: Sequence[Episode], acknowledged: Collection[str]
) -> Observation:
    """With each spot marked that lies where an open episode is. A scattered one has no place."""
    opened = [each for each in opened if not each.scattered or each.key in acknowledged]
    if not (opened and observation.spots):
        return observation
    signals = [
        [
            Signal("", False, place=Place(*spot.box), region=region, strength=spot.score)
            for region in spot.regions or (None,)
        ]
        for spot in observation.spots
    ]
    known = set(chain(*episodes.belonging(opened, list(chain(*signals)), acknowledged)))
    spots = zip(observation.spots, signals, strict=True)
    return replace(
        observation, spots=tuple(spot._replace(known=known >= set(own)) for spot, own in spots)
    )


def _step_charts(
    limits: Limits, memories: tuple[bytes, ...], observation: Observation
) -> tuple[tuple[bytes, ...], dict[str, Statistic], list[Signal]]:
    statistics = limits.faults.statistics(observation)
    updated: list[bytes] = []
    signals: list[Signal] = []
    for chart, memory in zip(limits.charts, memories, strict=True):
        update = chart.step(memory, observation)
        updated.append(update.memory)
        signals += update.signals
        if update.statistic:
            statistics[chart.label] = update.statistic
    return tuple(updated), statistics, signals


def _episode(fields: list[Any]) -> Episode:
    episode = Episode(*fields)
    return episode._replace(
        place=episode.place and Place(*episode.place),
        footprint=tuple(Place(*place) for place in episode.footprint),
        shown=tuple(Place(*place) for place in episode.shown),
    )
