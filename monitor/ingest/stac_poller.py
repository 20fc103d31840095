"""Turns a STAC API's items into files in the stream's folder, which are then ordinary frames."""

import json
import os
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import xxhash

from monitor.errors import FrameRejectedError, UserError
from monitor.images.writing import replacing
from monitor.ingest.hosts import Hosts, SourceError, UnlistedHostError
from monitor.ingest.inbox import Inbox
from monitor.ingest.stac_items import Item, read_item
from monitor.ingest.stac_scene import fetch_scene
from monitor.ingest.stac_search import find_items, search_address
from monitor.logs import printable, stream_log

LEDGER = ".items.json"
FIRST_RETRY_SECONDS = 2.0


class StacPoller:
    """`offer` is told of each file that is complete. With `once`, the API is polled one time."""

    def __init__(self, inbox: Inbox, offer: Callable[[str], None], once: bool) -> None:
        self.problem: str | None = None
        self.is_done = False
        self._inbox, self._offer, self._once = inbox, offer, once
        self._config, self._root = inbox.folder.config, inbox.folder.root
        self._log = stream_log(self._config.name)
        self._stopped = threading.Event()
        # By item: the `version` that is done with and its `file`, or what went wrong.
        self._ledger: dict[str, dict[str, str]] = {}

    def start(self) -> None:
        threading.Thread(target=self._run, name="stac", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def _run(self) -> None:
        pause, usual = FIRST_RETRY_SECONDS, self._config.poll_seconds
        while not self._stopped.is_set():
            try:
                self._poll()
                self._report(None)
            except Exception as error:
                # Any other message might quote an address.
                self._report(str(error) if isinstance(error, UserError) else type(error).__name__)
            if self._once or self._stopped.wait(min(pause, usual) if self.problem else usual):
                break
            pause = min(2 * pause, usual) if self.problem else FIRST_RETRY_SECONDS
        self.is_done = True

    def _report(self, cause: str | None) -> None:
        problem = cause and f"cannot read {self._config.stac}: {cause}"
        if problem != self.problem:
            self._log.warning("%s", problem or "the source can be read again")
        self.problem = problem

    def _poll(self) -> None:
        """Oldest first. An item that a server fails on holds up the later ones once."""
        with suppress(FileNotFoundError, ValueError):
            self._ledger = json.loads((self._root / LEDGER).read_bytes())
        failure = None
        with Hosts(self._config) as hosts:
            for key, item in sorted(self._due(), key=lambda each: (each[1].acquired, each[0])):
                if self._stopped.is_set():
                    return
                try:
                    self._fetch(hosts, key, item)
                except FrameRejectedError as error:
                    self._reject(key, error)
                except SourceError as error:
                    failure = error
                    if not (isinstance(error, UnlistedHostError) or self._noted(key, "failed")):
                        self._note(key, failed=str(error))
                        break
        if failure:
            raise failure

    def _due(self) -> list[tuple[str, Item]]:
        due = []
        for key, found in find_items(self._config):
            try:
                item = read_item(found, self._inbox.folder.reading, search_address(self._config))
            except FrameRejectedError as error:
                self._reject(key, error)
            else:
                if item.version != self._noted(key, "version"):
                    due.append((key, item))
        return due

    def _fetch(self, hosts: Hosts, key: str, item: Item) -> None:
        try:
            content = fetch_scene(hosts, item, self._config.area)
        except FrameRejectedError as error:
            if error.kind != "no_overlap":
                raise
            content = None
        if self._stopped.is_set():  # The folder may be another poller's by now.
            return
        if content is None:
            self._log.info("passing over %s, which shows nothing of the area", key)
            self._note(key, version=item.version)
            return
        # By its content, so that a reprocessed scene never replaces one that a baseline holds.
        label = re.sub(r"[^A-Za-z0-9_-]+", "-", key.partition("/")[2])[:120]
        name = f"{item.acquired:%Y%m%dT%H%M%S}_{label}_{xxhash.xxh32_hexdigest(content)}.tif"
        if name != self._noted(key, "file") and not (self._root / name).exists():
            _write(self._root / name, content)
            self._offer(name)
        self._note(key, version=item.version, file=name)

    def _reject(self, key: str, error: FrameRejectedError) -> None:
        """It is recorded once, and tried at every poll: an asset may come after its item."""
        if error.reason != self._noted(key, "rejected"):
            rejection = FrameRejectedError(error.reason, error.kind)
            self._inbox.offer_whole(printable(key)[:200], None, rejection)
            self._note(key, rejected=error.reason)

    def _noted(self, key: str, field: str) -> str | None:
        return self._ledger.get(key, {}).get(field)

    def _note(self, key: str, **fields: str) -> None:
        """After a crash one item may be fetched again, and is known by its file."""
        self._ledger[key] = self._ledger.get(key, {}) | fields
        _write(self._root / LEDGER, json.dumps(self._ledger).encode())


def _write(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())  # The ledger must never be ahead of the files.
