"""A thread that empties one receiver's outbox: in order, at least once, and beside the scoring."""

import threading
import time
from collections import deque
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import Protocol

from monitor.config import StreamConfig
from monitor.logs import stream_log
from monitor.store import outbox
from monitor.store.database import Store, StoreError
from monitor.store.tables import Record

FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 0.5, 10.0
POLL_SECONDS = 1.0  # For what other processes announce. What is done with is deleted as often.
READ_AHEAD = 500
STOP_SECONDS = 3.0


class Receiver(Protocol):
    """Its methods raise OSError."""

    batch: int
    doubt_seconds: float  # What it took so shortly before it failed is sent again.

    def check(self) -> None: ...
    def send(self, messages: Sequence[Record]) -> None: ...
    def close(self) -> None: ...


class Sender:
    def __init__(self, store: Store, config: StreamConfig, stream_id: int, receiver: str) -> None:
        self.receiver, self.waiting = receiver, 0
        self.problem: str | None = None
        self._store, self._config, self._key = store, config, (stream_id, receiver)
        self._news, self._stopped = threading.Event(), threading.Event()
        self._drains = False
        self._done = self._deleted = 0  # Messages' ids.
        self._thread = threading.Thread(target=self._run, name="send", daemon=True)
        self._thread.start()

    def wake(self) -> None:
        self._news.set()

    def stop(self, drain: bool = False) -> None:
        """With `drain`, wait for as long as the receiver takes messages."""
        self._drains = drain
        self._stopped.set()
        self._news.set()
        self._thread.join(None if drain else STOP_SECONDS)

    def _run(self) -> None:
        pause = FIRST_RETRY_SECONDS
        while True:
            was_stopped = self._stopped.is_set()
            try:
                with closing(self._connect()) as receiver:
                    self._serve(receiver)
                return
            except Exception as error:
                cause = error if isinstance(error, StoreError) else getattr(error, "strerror", None)
                pause = (
                    min(2 * pause, LONGEST_RETRY_SECONDS) if self.problem else FIRST_RETRY_SECONDS
                )
                address = getattr(self._config, self.receiver)
                self._report(f"messages wait for {address}: {cause or type(error).__name__}")
            with suppress(StoreError):
                self._settle(self._done)
            if was_stopped or (self._stopped.wait(pause) and not self._drains):
                return

    def _connect(self) -> Receiver:
        if self.receiver == "mqtt":
            from monitor.outputs.mqtt import Mqtt

            return Mqtt(self._config)
        from monitor.outputs.webhook import Webhook

        return Webhook(self._config)

    def _serve(self, receiver: Receiver) -> None:
        sent, settled = self._done, time.monotonic()
        doubtful: deque[tuple[float, int]] = deque()
        while True:
            self._news.clear()
            is_last = self._stopped.is_set()
            receiver.check()
            with self._store.reading() as connection:
                messages = outbox.messages_after(connection, *self._key, sent, READ_AHEAD)
            for start in range(0, len(messages), receiver.batch):
                receiver.send(batch := messages[start : start + receiver.batch])
                sent = batch[-1].id
                doubtful.append((time.monotonic(), sent))
                self._done = self._done if receiver.doubt_seconds else sent
                if is_last := self._stopped.is_set() and not self._drains:
                    break
            self._report(None)
            if is_last and not (self._drains and messages):
                self._done = sent
                self._settle(sent)
                return
            while doubtful and time.monotonic() - doubtful[0][0] >= receiver.doubt_seconds:
                self._done = doubtful.popleft()[1]
            if time.monotonic() - settled > POLL_SECONDS:
                settled = time.monotonic()
                self._settle(sent)
            if len(messages) < READ_AHEAD and not self._stopped.is_set():
                self._news.wait(POLL_SECONDS)

    def _settle(self, sent: int) -> None:
        if self._done > self._deleted:
            with self._store.writing() as connection:
                outbox.forget_up_to(connection, *self._key, self._done)
            self._deleted = self._done
        with self._store.reading() as connection:
            self.waiting = outbox.count_after(connection, *self._key, sent)

    def _report(self, problem: str | None) -> None:
        if problem != self.problem:
            log = stream_log(self._config.name)
            log.warning("%s", problem or f"the {self.receiver} receiver takes messages again")
        self.problem = problem
