"""When the daemon learns a baseline, from what, and what follows from a new one."""

from collections import Counter
from dataclasses import replace

from sqlalchemy import Connection

from monitor.charts import ChartSettings
from monitor.config import StreamConfig, parse_stream
from monitor.daemon.alerting import clear_all_but
from monitor.daemon.learning import (
    Learner,
    Material,
    material_from_baseline,
    material_from_folder,
    material_from_frames,
    read_anew,
)
from monitor.daemon.memory import release_memory
from monitor.daemon.services import ACTOR, Services, StoppingError
from monitor.errors import FrameRejectedError, UserError
from monitor.images import ReadSettings
from monitor.logs import stream_log
from monitor.store import baselines, frames, streams, tables
from monitor.store.baselines import NewBaseline
from monitor.store.columns import stored_path
from monitor.store.streams import Lease
from monitor.store.tables import BASELINE_FORMAT, Record


def has_enough_frames(config: StreamConfig, counts: dict[str, int]) -> bool:
    """Only the first N files are vouched for, so a rejected one counts, up to half of them."""
    good, length = counts.get("baseline", 0), config.baseline_length
    return good + counts.get("rejected", 0) >= length and 2 * good >= length


def ask_for_adaptation(connection: Connection, stream_id: int, length: int, origin: str) -> None:
    """Request a baseline from the next frames that are in control."""
    (newest,) = frames.recent_frames(connection, stream_id, 1)
    baselines.place_request(
        connection,
        stream_id,
        actor=ACTOR,
        origin=origin,
        first_position=newest.position,
        first_number=newest.number + 1,
        fewest_frames=length,
        most_frames=length,
        in_control_only=True,
    )


class Baselining:
    def __init__(self, services: Services, config: StreamConfig, stream_id: int) -> None:
        self.progress: float | None = None  # The share done, while a baseline is learned.
        self._services, self._config, self._stream_id = services, config, stream_id
        self._store = services.store
        self._log = stream_log(config.name)

    def bring_up_to_date(self, stream: Record) -> bool:
        """Store changed settings and learn what is due. Returns whether anything changed."""
        lease = Lease(stream.id, stream.epoch, stream.revision)
        with self._store.reading() as connection:
            stored = streams.get_settings(connection, stream.settings_id)
            before = parse_stream(stored.content) if stored else self._config
            material = self._material_due(connection, stream, before)
        is_current = (
            stored
            and stored.software == streams.software_version()
            and before.stored() == self._config.stored()
        )
        if is_current and not material:
            return False
        if material and before.group(ReadSettings) != self._config.group(ReadSettings):
            material = read_anew(
                material, before.model_copy(update={"folder": self._config.folder})
            )
        new, misfits = self.learn(material) if material else (None, {})
        with self._store.writing() as connection:
            lease.update(connection, folder=stored_path(self._config.folder))
            if not is_current:
                self._save_settings(connection, before)
            if new:
                self._activate(connection, new, ACTOR)
            if new and stream.baseline_version is None:
                self._mark_left_out(connection, lease, new, misfits)
        return True

    def learn(self, material: Material) -> tuple[NewBaseline, dict[str, FrameRejectedError]]:
        services = self._services
        learner = Learner(self._store, self._stream_id, self._config, services.threads, self._note)
        try:
            self._note(0.0)
            with services.learning:
                return learner.learn(material), learner.misfits
        finally:
            self.progress = None
            release_memory()

    def fulfil(self, lease: Lease, request: Record, learned: NewBaseline | UserError) -> None:
        """Activate what was learned for a request, unless that has been replaced meanwhile."""
        with self._store.writing() as connection:
            lease.update(connection)
            pending = baselines.pending_request(connection, self._stream_id)
            if pending is None or pending.id != request.id:
                return
            if isinstance(learned, UserError):
                self._log.error("cannot learn from %s: %s", request.origin, learned)
                baselines.drop_request(connection, self._stream_id)
                detail = f"{request.origin}: {learned}"
                streams.record_action(connection, self._stream_id, ACTOR, "fail", detail)
                return
            self._activate(
                connection, replace(learned, automatic=request.actor == ACTOR), request.actor
            )
            if request.in_control_only:
                return
            streams.change_stream(connection, self._stream_id, chart_state=None)
            (newest,) = frames.recent_frames(connection, self._stream_id, 1)
            clear_all_but(connection, self._stream_id, (), newest)
            if len(learned.members) < request.most_frames:
                origin = "in-control frames, to complete an accepted normal"
                ask_for_adaptation(connection, self._stream_id, request.most_frames, origin)

    def _note(self, share: float) -> None:
        if self._services.stopping.is_set():
            raise StoppingError
        self.progress = share

    def _material_due(
        self, connection: Connection, stream: Record, before: StreamConfig
    ) -> Material | None:
        config = self._config
        changed = config.learned_with() != before.learned_with()
        active = stream.baseline_version and baselines.find_baseline(connection, stream, None)
        if config.baseline and (not active or config.baseline != before.baseline):
            is_learned = active and active.folder == stored_path(config.baseline)
            if not is_learned:
                return material_from_folder(config.baseline, config)
        if not active and has_enough_frames(config, stream.totals.get("frames", {})):
            query = frames.in_order(stream.id).where(tables.frames.c.status == "baseline")
            material = material_from_frames("the first frames", connection.execute(query).all())
            return replace(material, checked=not changed)
        if active and active.format < BASELINE_FORMAT:
            return replace(material_from_baseline(connection, active), upgrades=active)
        return material_from_baseline(connection, active) if active and changed else None

    def _save_settings(self, connection: Connection, before: StreamConfig) -> None:
        content, earlier = self._config.stored(), before.stored()
        streams.save_settings(connection, self._stream_id, content)
        changes = [f"{name} = {value}" for name, value in content.items() if value != earlier[name]]
        if changes:
            self._log.info("settings changed: %s", ", ".join(changes))
            streams.record_action(
                connection, self._stream_id, ACTOR, "configure", ", ".join(changes)
            )
        reordered = before.by_acquisition != self._config.by_acquisition
        if reordered or before.group(ChartSettings) != self._config.group(ChartSettings):
            streams.change_stream(connection, self._stream_id, limits=None)

    def _activate(self, connection: Connection, new: NewBaseline, actor: str) -> None:
        """The new version keeps the name of the one that it replaces."""
        stream = streams.get_stream(connection, self._stream_id)
        if stream.baseline_version is not None:
            new = replace(new, name=baselines.find_baseline(connection, stream, None).name)
        version = baselines.save_baseline(connection, self._stream_id, new, actor)
        baselines.switch_baseline(connection, self._stream_id, version, actor)

    def _mark_left_out(
        self,
        connection: Connection,
        lease: Lease,
        new: NewBaseline,
        misfits: dict[str, FrameRejectedError],
    ) -> None:
        """Say in the first frames' rows which were not used. One of another size is rejected."""
        reasons = {(each.path, each.digest): each.left_out for each in new.members if each.left_out}
        totals = streams.get_stream(connection, lease.stream_id).totals
        counts, rejections = Counter(totals.get("frames")), Counter(totals.get("rejections"))
        query = frames.in_order(lease.stream_id).where(tables.frames.c.status == "baseline")
        for frame in connection.execute(query).all():
            if reason := reasons.get((frame.path, frame.digest)):
                values = {"reason": f"left out of the baseline: {reason}"}
                if error := misfits.get(frame.digest):
                    values = {"status": "rejected", "verdict": "unknown", "reason": error.reason}
                    counts.update(baseline=-1, rejected=1)
                    rejections[error.kind] += 1
                frames.change_frame(connection, lease.stream_id, frame.number, **values)
        totals |= {"frames": counts, "rejections": rejections}
        streams.change_stream(connection, lease.stream_id, totals=totals)
