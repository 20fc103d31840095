"""What fills the folder of a stream whose frames come from elsewhere."""

from collections.abc import Callable
from typing import Protocol

from monitor.ingest.grabber import Grabber
from monitor.ingest.inbox import Inbox


class Feeder(Protocol):
    problem: str | None  # Why the source is down.
    is_done: bool

    def start(self) -> None: ...

    def stop(self) -> None: ...


def feeder_for(inbox: Inbox, offer: Callable[[str], None], once: bool) -> Feeder:
    if inbox.folder.config.stac:
        from monitor.ingest.stac_poller import StacPoller  # Slow to import.

        return StacPoller(inbox, offer, once)
    return Grabber(inbox, offer, once)
