"""Serves requests for a new baseline in the background, while frames are scored by the old one."""

import threading
from concurrent.futures import Future

from monitor.config.models import CAMERA_FRAMES
from monitor.daemon.baselining import Baselining, ask_for_good_frames
from monitor.daemon.learning import (
    Material,
    completed,
    material_from_baseline,
    material_from_frames,
)
from monitor.daemon.recorder import Recorder
from monitor.errors import UserError
from monitor.ingest.folder import Folder
from monitor.pipeline import Baseline
from monitor.store import baselines
from monitor.store.baselines import NewBaseline
from monitor.store.blobs import copy_shelf
from monitor.store.columns import disk_path
from monitor.store.database import Store, StoreError
from monitor.store.frames import recorded_files
from monitor.store.sources import PastFrames
from monitor.store.tables import Record
from monitor.versions.known_defects import check_known_defects
from monitor.versions.weaknesses import shortness


class Relearning:
    def __init__(
        self,
        store: Store,
        folder: Folder,
        baselining: Baselining,
        recorder: Recorder,
        stream: Record,
        baseline: Baseline | None,
    ) -> None:
        self._store, self._folder, self._baselining = store, folder, baselining
        self._config = folder.config
        self._recorder, self._lease = recorder, recorder.lease
        self._adapted_after = stream.activated_after
        self._stream, self._short = stream, shortness(baseline) if baseline else None
        self._earliest = 0  # The number of a frame.
        self._counted_at: tuple[int, int] | None = None
        self._request_in_hand: Record | None = None
        self._learned: Future[NewBaseline | UserError] | None = None

    @property
    def may_be_due(self) -> bool:
        """Whether the last frame can be the one that the pending request lacks."""
        request = self._recorder.request
        return bool(request and self._recorder.last_number >= self._earliest)

    def poll(self, wait: bool = False) -> None:
        """Needs an empty batch. Raises LeaseEndedError once another baseline is active."""
        if self._learned is None:
            self._start_if_due()
        request = self._request_in_hand
        # Nobody asked for a completion, so its frame must not depend on how fast the machine is.
        if self._learned and request and (wait or request.completes or self._learned.done()):
            learned, self._learned = self._learned.result(), None
            self._baselining.fulfil(self._lease, request, learned)
        with self._store.reading() as connection:
            self._lease.check(connection)

    def _start_if_due(self) -> None:
        recorder = self._recorder
        with self._store.reading() as connection:
            request = baselines.pending_request(connection, self._lease.stream_id)
        recorder.request = request
        if request is None:
            self._ask_if_due()
            return
        has_news = self._counted_at != (request.id, recorder.last_number)
        if not has_news:
            return
        self._counted_at = (request.id, recorder.last_number)
        is_held = request.in_control_only and recorder.in_alarm and not request.completes
        frames = [] if is_held else self._available_frames(request)
        self._earliest = recorder.last_number + request.fewest_frames - len(frames)
        if len(frames) >= request.fewest_frames:
            material = material_from_frames(request.origin, frames)
            if request.completes:
                with self._store.reading() as connection:
                    active = baselines.find_baseline(connection, self._stream, None)
                    material = completed(material_from_baseline(connection, active), material)
            self._request_in_hand, self._learned, recorder.request = request, Future(), None
            work = (material, self._learned)
            threading.Thread(target=self._learn, args=work, name="learn", daemon=True).start()

    def _available_frames(self, request: Record) -> list[Record]:
        """Frames from before the request have no copy, and may since have been overwritten."""
        with self._store.reading() as connection:
            frames = baselines.requested_frames(connection, request)
            if len(frames) < request.fewest_frames:
                return frames
            copies = copy_shelf(request.stream_id).names(connection)
            files = recorded_files(
                connection,
                request.stream_id,
                [each.path for each in frames if each.digest not in copies],
            )
        on_disk = {
            file.digest for file in files.values() if self._folder.look(disk_path(file.path))
        }
        return [frame for frame in frames if frame.digest in copies or frame.digest in on_disk]

    def _ask_if_due(self) -> None:
        config, last = self._config, self._recorder.last_number
        if config.adapt_every and last - self._adapted_after >= config.adapt_every:
            self._ask(config.baseline_length, "in-control frames, by adaptation", completes=False)
            self._adapted_after = last
        elif self._short and self._can_be_completed():
            missing = CAMERA_FRAMES - self._short
            origin = f"its own frames and the next {missing} that pass, since it is short"
            self._ask(missing, origin, completes=True)

    def _can_be_completed(self) -> bool:
        """Frames since an acceptance differ from the rest, and would blur that place."""
        config, is_lost = (
            self._config,
            self._stream.baseline_version in self._baselining.unrepeatable,
        )
        if config.adapt_every or not config.complete_baseline or is_lost:
            return False
        with self._store.reading() as connection:
            active = baselines.find_baseline(connection, self._stream, None)
        return not any(each.frames for each in baselines.acceptances(active))

    def _ask(self, length: int, origin: str, completes: bool) -> None:
        stream_id = self._lease.stream_id
        with self._store.writing() as connection:
            self._lease.update(connection)
            if not baselines.pending_request(connection, stream_id):
                ask_for_good_frames(connection, stream_id, length, origin, completes)
            self._recorder.request = baselines.pending_request(connection, stream_id)
        self._earliest = self._recorder.last_number + length

    def _learn(self, material: Material, future: Future[NewBaseline | UserError]) -> None:
        try:
            past = PastFrames(
                self._store, self._lease.stream_id, self._folder.root, self._folder.reading
            )
            past.keep_copies(material.candidates)
            new = self._baselining.learn(material)[0]
            check_known_defects(self._store, self._lease.stream_id, new)
            future.set_result(new)
        except Exception as error:
            if isinstance(error, UserError) and not isinstance(error, StoreError):
                future.set_result(error)
            else:
                future.set_exception(error)
