"""Turns a stream's video or camera into files in its folder, which are then ordinary frames."""

import json
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import xxhash

from monitor.config.addresses import Address
from monitor.errors import FrameRejectedError
from monitor.images.names import list_videos
from monitor.ingest.arrival import MissedError
from monitor.ingest.inbox import Inbox
from monitor.logs import stream_log
from srpm.lazy import map_in_order

if TYPE_CHECKING:
    from monitor.ingest.video import Picture

PROGRESS = ".progress.json"
FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 0.5, 30.0
FRAMES_AHEAD = 256  # Of the scoring, when reading a file.
ENCODERS = 2
SAVING_SECONDS = 1.0
HEAD_BYTES = 1 << 16  # They tell a video that has grown from another of the same name.


class _StoppedError(Exception):
    pass


def _with_file(picture: "Picture") -> tuple["Picture", tuple[str, bytes] | None]:
    return picture, picture.encoded() if picture.frame else None


class Grabber:
    """`offer` is told of each file that is complete. With `once`, the videos are read one time."""

    def __init__(self, inbox: Inbox, offer: Callable[[str], None], once: bool) -> None:
        self.problem: str | None = None
        self.is_done = False
        self._inbox, self._offer, self._once = inbox, offer, once
        self._config, self._root = inbox.folder.config, inbox.folder.root
        self._log = stream_log(self._config.name)
        self._stopped = threading.Event()
        self._frame_bytes = 1
        self._last_moment = 0.0

    def start(self) -> None:
        threading.Thread(target=self._run, name="grab", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def _run(self) -> None:
        pause, config = FIRST_RETRY_SECONDS, self._config
        while not self._stopped.is_set():
            began, wait = time.monotonic(), config.scan_seconds
            try:
                if config.camera:
                    wait = self._read_camera(config.camera)
                elif config.video:
                    self._read_videos(config.video)
                self._report(None)
            except _StoppedError:
                break
            except Exception as error:
                # Any other message might quote the address.
                cause = getattr(error, "reason", None) or getattr(error, "strerror", None)
                is_new, source = self.problem is None, config.camera or config.video
                self._report(f"cannot read {source}: {cause or type(error).__name__}")
                pause = FIRST_RETRY_SECONDS if is_new else min(2 * pause, LONGEST_RETRY_SECONDS)
                began, wait = time.monotonic(), pause
            if self._once or self._stopped.wait(max(began + wait - time.monotonic(), 0)):
                break
        self.is_done = True

    def _report(self, problem: str | None) -> None:
        if problem != self.problem:
            self._log.warning("%s", problem or "the source can be read again")
        self.problem = problem

    def _read_camera(self, address: Address) -> float:
        """Returns the seconds from this connection to the next."""
        from monitor.ingest.video import is_still, open_video, pictures

        rate, count, is_snapshot = self._config.frames_per_second, 0, False
        try:
            with open_video(address) as container:
                for picture in pictures(container, rate):
                    count += 1
                    is_snapshot = count == 1 and is_still(container)
                    self._take(picture)
                is_recording = container.duration and not address.parts.scheme.startswith("rtsp")
        except FrameRejectedError:
            if not is_snapshot:  # FFmpeg reports an error at the end of an answer without a length.
                raise
        if is_snapshot:
            return 1 / (rate or 1)
        if is_recording:
            self._stopped.wait()
        raise FrameRejectedError("the camera ended its stream")

    def _take(self, picture: "Picture") -> None:
        self._report(None)
        # Names must never go back, whatever the clock does.
        moment = self._last_moment = max(time.time(), self._last_moment + 1e-5)
        name = f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%d/%H-%M-%S.%f}"
        if len(self._inbox) * self._frame_bytes > self._config.keep_video_megabytes << 20:
            self._drop(name, "dropped, since too many frames wait for a verdict")
        elif picture.frame is None:
            self._drop(name, "dropped, since it was damaged on its way")
        else:
            self._write(name, *picture.encoded(), moment)

    def _read_videos(self, source: Path) -> None:
        progress: dict[str, list[int]] = {}  # By name: its head's hash, frames read, size if done.
        with suppress(FileNotFoundError, ValueError):
            progress = json.loads((self._root / PROGRESS).read_bytes())
        videos = list_videos(source)
        progress = {name: progress[name] for name in videos if name in progress} or progress
        for name, path in videos.items():
            status = path.stat()
            mark = xxhash.xxh3_64_intdigest(f"{status.st_size} {status.st_mtime_ns}".encode())
            if progress.get(name, [0, 0, 0])[2] == mark:
                continue
            if (
                not self._once
                and abs(time.time() - status.st_ctime) < self._config.incomplete_seconds / 2
            ):
                return  # It may still be written, and the later ones must not go ahead of it.
            with path.open("rb") as file:
                head = xxhash.xxh3_64_intdigest(file.read(HEAD_BYTES))
            if name not in progress or progress[name][0] != head:
                if name in progress:  # Its frames' names come again.
                    self._wait_for_room(0)
                progress[name] = [head, 0, 0]
            self._read_video(name, path, progress)
            progress[name][2] = mark
            self._save(progress)

    def _read_video(self, name: str, path: Path, progress: dict[str, list[int]]) -> None:
        from monitor.ingest.video import open_video, pictures

        saved, own = time.monotonic(), progress[name]
        try:
            with open_video(path) as container:
                began = path.stat().st_mtime - (container.duration or 0) / 1e6
                every = pictures(container, self._config.frames_per_second)
                new = (picture for picture in every if picture.number > own[1])
                # Encoding takes as long as decoding, and a file is in no hurry for any one frame.
                for picture, file in map_in_order(_with_file, new, ENCODERS):
                    self._wait_for_room(FRAMES_AHEAD)
                    stem = f"{name}/{picture.number:06}"
                    if file is None:
                        self._drop(stem, "dropped, since it is damaged")
                    else:
                        self._write(stem, *file, began + picture.seconds)
                    own[1] = picture.number
                    if time.monotonic() - saved > SAVING_SECONDS:
                        saved = time.monotonic()
                        self._save(progress)
        except FrameRejectedError as error:
            self._inbox.offer_whole(name, None, FrameRejectedError(error.reason, error.kind))

    def _wait_for_room(self, frames: int) -> None:
        most = min(frames, (self._config.keep_video_megabytes << 20) // self._frame_bytes)
        while len(self._inbox) > most:
            if self._stopped.wait(0.02):
                raise _StoppedError

    def _drop(self, name: str, reason: str) -> None:
        self._inbox.offer_whole(name, None, MissedError(reason, "dropped"))

    def _write(self, stem: str, suffix: str, content: bytes, moment: float) -> None:
        if self._stopped.is_set():
            raise _StoppedError
        path, self._frame_bytes = self._root / f"{stem}{suffix}", len(content)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            (temporary := self._root / ".frame").write_bytes(content)
            os.utime(temporary, (moment, moment))
            temporary.replace(path)
        except OSError as error:
            if not self._config.camera:  # A file can be read again.
                raise
            self._drop(stem, f"dropped, since it could not be stored: {error.strerror}")
            return
        self._offer(f"{stem}{suffix}")

    def _save(self, progress: dict[str, list[int]]) -> None:
        """After a crash some frames are written again, and known by their bytes."""
        (temporary := self._root / f"{PROGRESS}.new").write_text(json.dumps(progress))
        temporary.replace(self._root / PROGRESS)
