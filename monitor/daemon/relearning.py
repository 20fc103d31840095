"""Serves requests for a new baseline in the background, while frames are scored by the old one."""

import threading
from concurrent.futures import Future

from monitor.daemon.baselining import Baselining, ask_for_adaptation
from monitor.daemon.learning import Material, material_from_frames
from monitor.daemon.recorder import Recorder
from monitor.errors import UserError
from monitor.ingest.folder import Folder
from monitor.store import baselines
from monitor.store.baselines import NewBaseline
from monitor.store.blobs import copy_shelf
from monitor.store.columns import disk_path
from monitor.store.database import Store, StoreError
from monitor.store.frames import recorded_files
from monitor.store.sources import PastFrames
from monitor.store.tables import Record


class Relearning:
    def __init__(
        self,
        store: Store,
        folder: Folder,
        baselining: Baselining,
        recorder: Recorder,
        activated_after: int,
    ) -> None:
        self._store, self._folder, self._baselining = store, folder, baselining
        self._config = folder.config
        self._recorder, self._lease = recorder, recorder.lease
        self._adapted_after = activated_after
        self._counted_at: tuple[int, int] | None = None
        self._request_in_hand: Record | None = None
        self._learned: Future[NewBaseline | UserError] | None = None

    def poll(self, wait: bool = False) -> None:
        """Needs an empty batch. Raises LeaseEndedError once another baseline is active."""
        if self._learned is None:
            self._start_if_due()
        if self._learned and self._request_in_hand and (wait or self._learned.done()):
            learned, self._learned = self._learned.result(), None
            self._baselining.fulfil(self._lease, self._request_in_hand, learned)
        with self._store.reading() as connection:
            self._lease.check(connection)

    def _start_if_due(self) -> None:
        recorder = self._recorder
        with self._store.reading() as connection:
            request = baselines.pending_request(connection, self._lease.stream_id)
        recorder.request = request
        if request is None:
            self._adapt_if_due()
            return
        has_news = self._counted_at != (request.id, recorder.last_number)
        if not has_news or (request.in_control_only and recorder.in_alarm):
            return
        self._counted_at = (request.id, recorder.last_number)
        frames = self._available_frames(request)
        if len(frames) >= request.fewest_frames:
            self._request_in_hand, self._learned, recorder.request = request, Future(), None
            work = (material_from_frames(request.origin, frames), self._learned)
            threading.Thread(target=self._learn, args=work, name="learn", daemon=True).start()

    def _available_frames(self, request: Record) -> list[Record]:
        """Frames from before the request have no copy, and may since have been overwritten."""
        with self._store.reading() as connection:
            frames = baselines.requested_frames(connection, request)
            if len(frames) < request.fewest_frames:
                return []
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

    def _adapt_if_due(self) -> None:
        every, stream_id = self._config.adapt_every, self._lease.stream_id
        if every and self._recorder.last_number - self._adapted_after >= every:
            with self._store.writing() as connection:
                self._lease.update(connection)
                if not baselines.pending_request(connection, stream_id):
                    origin = "in-control frames, by adaptation"
                    ask_for_adaptation(connection, stream_id, self._config.baseline_length, origin)
                self._recorder.request = baselines.pending_request(connection, stream_id)
            self._adapted_after = self._recorder.last_number

    def _learn(self, material: Material, future: Future[NewBaseline | UserError]) -> None:
        try:
            past = PastFrames(
                self._store, self._lease.stream_id, self._folder.root, self._folder.reading
            )
            past.keep_copies(material.candidates)
            future.set_result(self._baselining.learn(material)[0])
        except Exception as error:
            if isinstance(error, UserError) and not isinstance(error, StoreError):
                future.set_result(error)
            else:
                future.set_exception(error)
