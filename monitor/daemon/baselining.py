"""When the daemon learns a baseline, from what, and what follows from a new one."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace

from sqlalchemy import Connection

from monitor.charts import ChartSettings
from monitor.config import StreamConfig, parse_stream
from monitor.daemon.learning import (
    FramesGoneError,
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
from monitor.images import ReadSettings, Source
from monitor.images.source import file_state
from monitor.judging.pixels import load_mask
from monitor.logs import stream_log
from monitor.store import alerts, baselines, frames, streams, tables
from monitor.store.baselines import Acceptance, NewBaseline
from monitor.store.blobs import mask_shelf
from monitor.store.columns import stored_path
from monitor.store.ground import stage_tiles
from monitor.store.sources import source_to_bytes
from monitor.store.streams import Lease
from monitor.store.tables import BASELINE_FORMAT, Record
from monitor.versions.accepting import end_episode
from monitor.versions.known_defects import MissesDefectsError, check_known_defects
from monitor.versions.stored import stored_mask


def has_enough_frames(config: StreamConfig, counts: dict[str, int]) -> bool:
    """Only the first N files are vouched for, so a rejected one counts, up to half of them."""
    good, length = counts.get("baseline", 0), config.baseline_length
    return good + counts.get("rejected", 0) >= length and 2 * good >= length


def ask_for_good_frames(
    connection: Connection, stream_id: int, length: int, origin: str, completes: bool
) -> None:
    """Request a baseline from the next frames that are in control."""
    newest = next(iter(frames.recent_frames(connection, stream_id, 1)), None)
    baselines.place_request(
        connection,
        stream_id,
        actor=ACTOR,
        origin=origin,
        first_position=newest.position if newest else b"",
        first_number=newest.number + 1 if newest else 1,
        fewest_frames=length,
        most_frames=length,
        in_control_only=True,
        completes=completes,
    )


class Baselining:
    def __init__(self, services: Services, config: StreamConfig, stream_id: int) -> None:
        self.progress: float | None = None  # The share done, while a baseline is learned.
        self._services, self.config, self._stream_id = services, config, stream_id
        self._store = services.store
        self._log = stream_log(config.name)
        self.unrepeatable: set[int] = set()  # Versions whose frames were found to be gone.
        self._mask_state = self._look_at_mask()

    def mask_was_edited(self) -> bool:
        return self._mask_state != self._look_at_mask()

    def bring_up_to_date(self, stream: Record) -> bool:
        """Store changed settings and learn what is due. Returns whether anything changed."""
        lease, config = Lease(stream.id, stream.epoch, stream.revision), self.config
        self._mask_state = self._look_at_mask()
        mask = load_mask(config.ignore_mask) if config.ignore_mask else None
        with self._store.reading() as connection:
            stored = streams.get_settings(connection, stream.settings_id)
            before = parse_stream(stored.content) if stored else config
            material = self._material_due(connection, stream, before)
            same_mask = mask == stored_mask(connection, stream.id, stream.settings_id)
        is_current = (
            stored
            and stored.software == streams.software_version()
            and before.stored() == config.stored()
            and same_mask
        )
        if is_current and not material:
            return False
        if material and before.group(ReadSettings) != config.group(ReadSettings):
            material = read_anew(material, before.model_copy(update={"folder": config.folder}))
        new, misfits = self._learn_if_no_weaker(material, before) if material else (None, {})
        with self._store.writing() as connection:
            lease.update(connection, folder=stored_path(config.folder), receivers=config.receivers)
            if not is_current:
                self._save_settings(connection, before, mask)
            if new:
                self._activate(connection, new, ACTOR)
            if new and stream.baseline_version is None:
                self._mark_left_out(connection, lease, new, misfits)
        return True

    def learn_uncovered(self, stream: Record) -> bool:
        """Learn the active baseline again, under a mask that hides less. False if it cannot be."""
        if stream.baseline_version in self.unrepeatable:
            return False
        with self._store.reading() as connection:
            active = baselines.find_baseline(connection, stream, None)
            material = material_from_baseline(connection, active)
        if not (new := self._learn_if_no_weaker(material, self.config)[0]):
            return False
        with self._store.writing() as connection:
            Lease(stream.id, stream.epoch, stream.revision).update(connection)
            self._activate(connection, new, ACTOR)
        return True

    def learn(self, material: Material) -> tuple[NewBaseline, dict[str, FrameRejectedError]]:
        services = self._services
        learner = Learner(self._store, self._stream_id, self.config, services.threads, self._note)
        try:
            self._note(0.0)
            with services.learning:
                new = learner.learn(material)
            stage_tiles(self._store, self._stream_id, new.tiles)
            return new, learner.misfits
        finally:
            self.progress = None
            release_memory()

    def fulfil(self, lease: Lease, request: Record, learned: NewBaseline | UserError) -> None:
        """Activate what was learned for a request, unless that has been replaced meanwhile."""
        with self._store.writing() as connection:
            lease.update(connection)
            stream = streams.change_stream(connection, self._stream_id)
            pending = baselines.pending_request(connection, self._stream_id)
            if pending is None or pending.id != request.id:
                return
            if isinstance(learned, UserError):
                self._log.error("cannot learn from %s: %s", request.origin, learned)
                baselines.drop_request(connection, self._stream_id)
                if request.completes:
                    self.unrepeatable.add(stream.baseline_version)
                detail = f"{request.origin}: {learned}"
                streams.record_action(connection, self._stream_id, ACTOR, "fail", detail)
                return
            if request.in_control_only:
                self._activate(connection, replace(learned, automatic=not request.completes), ACTOR)
                return
            alert = alerts.get_alert(connection, int(request.origin.split()[-1]))
            accepted = [Acceptance(alert.id, alert.kind)]
            self._activate(connection, replace(learned, accepted=accepted), request.actor)
            end_episode(connection, stream, alert)

    def _look_at_mask(self) -> object:
        with suppress(OSError):
            return self.config.ignore_mask and file_state(self.config.ignore_mask)
        return None

    def _learn_if_no_weaker(
        self, material: Material, before: StreamConfig
    ) -> tuple[NewBaseline | None, dict[str, FrameRejectedError]]:
        with self._store.reading() as connection:
            stream = streams.get_stream(connection, self._stream_id)
            active = stream.baseline_version and baselines.find_baseline(connection, stream, None)
        try:
            new, misfits = self.learn(material)
            if active and active.format == BASELINE_FORMAT and self._can_stay(before):
                check_known_defects(self._store, self._stream_id, new)
            return new, misfits
        except (FramesGoneError, MissesDefectsError) as error:
            if not self._can_stay(before):
                raise UserError(
                    f"the changed settings need a new baseline, but {error}. Put the settings "
                    "back, or name a folder of good frames as `baseline`"
                ) from error
            detail = f"version {active.version} stays as it was learned, since {error}"
            self._log.warning("%s", detail)
            self.unrepeatable.add(active.version)
            with self._store.writing() as connection:
                streams.record_action(connection, self._stream_id, ACTOR, "keep", detail)
            return None, {}

    def _can_stay(self, before: StreamConfig) -> bool:
        """Whether a baseline that was learned under the earlier settings still suits the frames."""
        reading = self.config.learned_with()["reading"] == before.learned_with()["reading"]
        return reading and self.config.preset == before.preset

    def _note(self, share: float) -> None:
        if self._services.stopping.is_set():
            raise StoppingError
        self.progress = share

    def _material_due(
        self, connection: Connection, stream: Record, before: StreamConfig
    ) -> Material | None:
        config = self.config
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
        is_due = active and (changed or active.format < BASELINE_FORMAT)
        return material_from_baseline(connection, active) if is_due else None

    def _save_settings(
        self, connection: Connection, before: StreamConfig, mask: Source | None
    ) -> None:
        content, earlier = self.config.stored(), before.stored()
        settings_id = streams.get_stream(connection, self._stream_id).settings_id
        earlier_mask = stored_mask(connection, self._stream_id, settings_id)
        settings_id = streams.save_settings(connection, self._stream_id, content)
        changes = [f"{name} = {value}" for name, value in content.items() if value != earlier[name]]
        if mask:
            mask_shelf(self._stream_id).put(connection, f"{settings_id}", source_to_bytes(mask))
        if mask and earlier_mask and mask.digest != earlier_mask.digest:
            changes.append("the file of ignore_mask was edited")
        if changes:
            self._log.info("settings changed: %s", ", ".join(changes))
            streams.record_action(
                connection, self._stream_id, ACTOR, "configure", ", ".join(changes)
            )
        reordered = before.by_acquisition != self.config.by_acquisition
        charted = [
            (each.group(ChartSettings), each.regions, each.limit) for each in (before, self.config)
        ]
        if reordered or charted[0] != charted[1]:
            streams.change_stream(connection, self._stream_id, limits=None)

    def _activate(self, connection: Connection, new: NewBaseline, actor: str) -> None:
        """The new version keeps the name of the one that it replaces.

        Where that holds an acceptance, one rollback still undoes it.
        """
        stream, replacing = streams.get_stream(connection, self._stream_id), None
        if stream.baseline_version is not None:
            old = baselines.find_baseline(connection, stream, None)
            new = replace(new, name=old.name)
            if old.accepted and actor == ACTOR and (new.accepted or new.automatic):
                absorbed = [Acceptance(*each[:2]) for each in old.accepted]
                new, replacing = replace(new, accepted=new.accepted or absorbed), old
        version = baselines.save_baseline(connection, self._stream_id, new, actor)
        baselines.switch_baseline(connection, self._stream_id, version, actor, replacing=replacing)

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
