"""What the streams of one daemon share."""

import os
import socket
import threading
from dataclasses import dataclass, field
from pathlib import Path

from prometheus_client import Histogram

from monitor.daemon.workers import Workers
from monitor.store.database import Store
from monitor.store.locks import StreamLocks

ACTOR = "daemon"


class StoppingError(Exception):
    """The daemon is shutting down."""


@dataclass(frozen=True)
class Services:
    store: Store
    locks: StreamLocks
    workers: Workers
    stage_seconds: Histogram
    threads: int
    once: bool
    spools: Path  # Holds a folder for each stream.
    owner: str = field(default_factory=lambda: f"{socket.gethostname()}, process {os.getpid()}")
    stopping: threading.Event = field(default_factory=threading.Event)
    # One baseline is learned at a time, on all cores, so that memory does not add up.
    learning: threading.Lock = field(default_factory=threading.Lock)
