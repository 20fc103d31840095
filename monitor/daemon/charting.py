"""Takes scored frames through the charts, and holds what that changes until it is committed."""

from typing import Any

from sqlalchemy import Connection

from monitor.analysis import Analysis
from monitor.charts import (
    ChartState,
    Limits,
    Step,
    advance,
    observation_from_bytes,
    observation_to_bytes,
)
from monitor.charts.ground_alerts import grounds_of
from monitor.daemon.alerting import AlertChange, clear_all_but, match_to_alerts, store_change
from monitor.daemon.snapshots import AlertSnapshots
from monitor.images import Source
from monitor.observation import Observation
from monitor.store import checkpoints
from monitor.store.alerts import change_alert
from monitor.store.database import Store
from monitor.store.frames import Order, change_frame, frames_by_number, recent_frames
from monitor.store.tables import Record


def chart_columns(step: Step) -> dict[str, Any]:
    charts = {
        name: {"value": float(each.value), "limit": float(each.limit)}
        for name, each in step.statistics.items()
    }
    return {"alarm": step.alarm, "charts": charts or None}


class Charting:
    """For a stream in order of arrival, where each frame is the newest."""

    def __init__(
        self, limits: Limits, state: ChartState, snapshots: AlertSnapshots, acknowledged: set[str]
    ) -> None:
        self.limits, self.state, self.snapshots = limits, state, snapshots
        self._acknowledged = acknowledged  # The keys of such episodes.
        self.changes: list[AlertChange] = []

    def chart(self, order: Order, source: Source, analysis: Analysis) -> Step:
        self.snapshots.remember(source)
        step = advance(self.state, self.limits, analysis.observation, order[1], self._acknowledged)
        self.state = step.state
        shown = [AlertChange(each, is_new=True) for each in step.raised]
        shown += [AlertChange(each, shown_by=order[1]) for each in step.grown]
        self._add_evidence(shown, source, analysis)
        self.changes += [*(AlertChange(each, cleared_by=order[1]) for each in step.cleared), *shown]
        return step

    def write(self, connection: Connection, provenance: dict[str, Any]) -> None:
        """Called once the frames' rows are in."""
        for change in self.changes:
            store_change(connection, change, provenance)
        self.changes = []

    def _add_evidence(
        self, changes: list[AlertChange], source: Source | None, analysis: Analysis | None
    ) -> None:
        """To the changes that one frame shows."""
        grounds = grounds_of(self.state, [change.episode.key for change in changes])
        gathered: dict[int, dict[str, bytes]] = {}
        for change in changes:
            change.ground = ground = grounds.get(change.episode.key)
            if source and analysis and id(ground) not in gathered:
                gathered[id(ground)] = self.snapshots.gather(source, analysis, ground, len(changes))
            change.evidence = gathered.get(id(ground), {})


class ChartingByAcquisition(Charting):
    """A late scene takes its place, and the later ones are charted again from there.

    Each scene must be committed before the next is charted.
    """

    def __init__(
        self,
        limits: Limits,
        state: ChartState,
        snapshots: AlertSnapshots,
        acknowledged: set[str],
        store: Store,
        stream_id: int,
    ) -> None:
        super().__init__(limits, state, snapshots, acknowledged)
        self._store, self._stream_id = store, stream_id
        self._steps: list[tuple[int, Observation, Step]] = []

    def chart(self, order: Order, source: Source, analysis: Analysis) -> Step:
        with self._store.reading() as connection:
            later = checkpoints.charted_after(connection, self._stream_id, order)
            before = checkpoints.state_before(connection, self._stream_id, order) if later else b""
        if not later:
            self._steps = [(order[1], analysis.observation, super().chart(order, source, analysis))]
            return self._steps[0][2]
        self.state = ChartState.from_bytes(before)
        scenes = [(frame.number, observation_from_bytes(frame.observation)) for frame in later]
        self._replay([(order[1], analysis.observation), *scenes])
        with self._store.reading() as connection:
            match_to_alerts(connection, self._stream_id, self.changes, order)
            raising = {change.episode.frame for change in self.changes if change.is_new}
            earlier = frames_by_number(connection, self._stream_id, raising)
        self._gather_evidence(earlier, source, analysis)
        return self._steps[0][2]

    def write(self, connection: Connection, provenance: dict[str, Any]) -> None:
        for change in self.changes:
            for alert_id in change.displaces:
                change_alert(connection, alert_id, episode="")
        super().write(connection, provenance)
        steps, self._steps = self._steps, []
        for number, observation, step in steps:
            checkpoint = {
                "stream_id": self._stream_id,
                "number": number,
                "observation": observation_to_bytes(observation),
                "chart_state": step.state.to_bytes(),
            }
            checkpoints.save_checkpoints(connection, [checkpoint])
        for number, _, step in steps[1:]:
            change_frame(connection, self._stream_id, number, **chart_columns(step))
        if steps[1:]:
            (newest,) = recent_frames(connection, self._stream_id, 1)
            clear_all_but(connection, self._stream_id, self.state.episodes, newest)

    def _replay(self, scenes: list[tuple[int, Observation]]) -> None:
        for number, observation in scenes:
            step = advance(self.state, self.limits, observation, number, self._acknowledged)
            self.state = step.state
            self._steps.append((number, observation, step))
            self.changes += [AlertChange(each, cleared_by=number) for each in step.cleared]
        self.changes += [AlertChange(each) for each in self.state.episodes]

    def _gather_evidence(
        self, earlier: dict[int, Record], source: Source, analysis: Analysis
    ) -> None:
        new = [change for change in self.changes if change.is_new]
        anew = {each.key for _, _, step in self._steps for each in (*step.raised, *step.grown)}
        moved = [each for each in self.changes if not each.is_new and each.episode.key in anew]
        self._add_evidence(moved, None, None)
        for number in dict.fromkeys(change.episode.frame for change in new):
            shown = (
                self.snapshots.again(earlier[number]) if number in earlier else (source, analysis)
            )
            self._add_evidence([each for each in new if each.episode.frame == number], *shown)
