"""A stream's work under one lease and one baseline."""

import threading
import time
from collections.abc import Callable

from monitor.charts import ChartState, Limits, carry_over, start
from monitor.config.folders import folder_problem
from monitor.daemon.baselining import Baselining, has_enough_frames
from monitor.daemon.charting import Charting, ChartingByAcquisition
from monitor.daemon.ordered_queue import OrderedQueue
from monitor.daemon.recorder import Recorder
from monitor.daemon.relearning import Relearning
from monitor.daemon.services import Services
from monitor.daemon.silence import Silence
from monitor.daemon.snapshots import AlertSnapshots
from monitor.daemon.upkeep import Retention
from monitor.errors import UserError
from monitor.images import Source
from monitor.ingest.watcher import Watcher
from monitor.logs import stream_log
from monitor.pipeline import Baseline
from monitor.store.alerts import open_alerts
from monitor.store.checkpoints import restart_checkpoints
from monitor.store.sources import PastFrames
from monitor.store.streams import Lease, LeaseEndedError
from monitor.store.tables import Record
from monitor.versions.stored import limits_of

CHORE_SECONDS = 0.5
BUSY_WAIT_SECONDS = 0.05


class Session:
    """Without a baseline, it records frames for the first one."""

    def __init__(
        self,
        services: Services,
        watcher: Watcher,
        baselining: Baselining,
        stream: Record,
        baseline: Baseline | None,
        silence: Silence,
        wake: threading.Event,
        on_commit: Callable[[Source | None], None],
    ) -> None:
        self._services, self._watcher, self._wake = services, watcher, wake
        store, folder = services.store, watcher.folder
        self._config = config = baselining.config
        self._charting = self._open_charts(stream, baseline) if baseline else None
        self._recorder = recorder = Recorder(store, config, stream, self._charting, on_commit)
        self._queue = OrderedQueue(services, watcher.inbox, recorder, baseline, wake.set)
        self._relearning = Relearning(store, folder, baselining, recorder, stream, baseline)
        self._retention = Retention(store, folder, recorder)
        self._silence, self._baselining = silence, baselining

    def run(self, on_progress: Callable[[], None]) -> bool:
        """True when the daemon's work is over; False when the first baseline can be learned."""
        try:
            self._relearning.poll(wait=True)
            return self._loop(on_progress)
        finally:
            self._queue.hand_back()

    def _loop(self, on_progress: Callable[[], None]) -> bool:
        services, queue, recorder = self._services, self._queue, self._recorder
        next_chores = time.monotonic() + CHORE_SECONDS
        while True:
            self._wake.clear()
            if self._watcher.scanned:
                queue.load()
            delivered = queue.deliver()
            is_full = not self._charting and has_enough_frames(
                self._config, recorder.totals["frames"]
            )
            is_over = services.stopping.is_set() or self._is_drained()
            chores_due = time.monotonic() >= next_chores or self._relearning.may_be_due
            is_idle = queue.is_empty and not delivered
            must_commit = is_full or is_over or chores_due or is_idle
            if recorder.is_due or (recorder.arrivals and must_commit):
                self._commit()
                on_progress()
            if is_full:
                return False
            if (chores_due or is_over) and not services.stopping.is_set():
                self._do_chores(last_time=is_over)
                next_chores = time.monotonic() + CHORE_SECONDS
                if not len(self._watcher.inbox):
                    on_progress()
            if is_over:
                return True
            if not delivered:
                self._wake.wait(BUSY_WAIT_SECONDS if len(self._watcher.inbox) else CHORE_SECONDS)

    def _is_drained(self) -> bool:
        watcher = self._watcher
        if not self._services.once:
            return False
        if watcher.scan_problem and not (watcher.scanned and watcher.folder.is_up()):
            return True
        return watcher.is_through and not len(watcher.inbox)

    def _commit(self) -> None:
        self._queue.commit()
        if self._charting:
            self._charting.snapshots.add_previews()

    def _do_chores(self, last_time: bool) -> None:
        is_mine = self._services.locks.holds(self._recorder.lease.stream_id)
        if not is_mine or self._baselining.mask_was_edited():
            raise LeaseEndedError
        if self._services.once and (problem := folder_problem(self._config.folder)):
            raise UserError(problem)
        self._relearning.poll(wait=self._services.once)
        if self._charting:
            self._retention.poll(force=last_time)
        if not self._services.once:
            self._silence.poll(self._recorder)

    def _open_charts(self, stream: Record, baseline: Baseline) -> Charting:
        store, folder, config = self._services.store, self._watcher.folder, self._config
        lease = Lease(stream.id, stream.epoch, stream.revision)
        state = ChartState.from_bytes(stream.chart_state) if stream.chart_state else None
        if stream.limits and state:
            limits = Limits.from_bytes(stream.limits)
        else:
            limits = limits_of(baseline, config)
            state = carry_over(state, limits) if state else start(limits)
            with store.writing() as connection:
                lease.update(connection, limits=limits.to_bytes(), chart_state=state.to_bytes())
                restart_checkpoints(connection, stream.id, state.to_bytes())
            for note in limits.notes:
                stream_log(config.name).warning("%s", note)
        past = PastFrames(store, stream.id, folder.root, folder.reading)
        snapshots = AlertSnapshots(past, baseline, lease, config.keep_evidence_megabytes << 20)
        with store.reading() as connection:
            opened = open_alerts(connection, stream.id)
        seen = {alert.episode for alert in opened if alert.acknowledged_at}
        if config.by_acquisition:
            return ChartingByAcquisition(limits, state, snapshots, seen, store, stream.id)
        return Charting(limits, state, snapshots, seen)
