"""What the routes know of the daemon, and how they reach it."""

import shlex
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Annotated, Protocol

from fastapi import Depends, HTTPException, Request
from prometheus_client import CollectorRegistry
from sqlalchemy import Connection

from monitor.errors import UserError
from monitor.images import Source
from monitor.store.database import Store

# Room for the longest note, with every character escaped.
LARGEST_BODY = 256 << 10


class LiveStream(Protocol):
    newest: Source | None

    def post(self, name: str, content: bytes) -> Future[int]: ...


@dataclass(frozen=True)
class WebContext:
    store: Store
    registry: CollectorRegistry
    not_ready: Callable[[], str | None]  # The reason, or None when ready.
    host: str = "127.0.0.1"
    token: str | None = field(default=None, repr=False)
    public_url: str | None = None
    whereabouts: tuple[str, ...] = ()  # The options by which a command finds this store.
    live: Mapping[int, LiveStream] = field(default_factory=dict)  # This daemon's, by their ids.

    def command(self, *words: str) -> str:
        """As it is typed into a shell on the daemon's machine."""
        return shlex.join(["srpm-monitor", *words, *self.whereabouts])

    @contextmanager
    def looking(self) -> Iterator[Connection]:
        """A consistent view, in which a stream or alert that does not exist is a 404."""
        with self.store.reading() as connection:
            try:
                yield connection
            except UserError as error:
                raise HTTPException(404, str(error)) from None


async def _context(request: Request) -> WebContext:
    context: WebContext = request.app.state.context
    return context


async def read_body(request: Request, most_bytes: int = LARGEST_BODY) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > most_bytes:
            raise HTTPException(413, f"this request holds at most {most_bytes:,} bytes")
    return bytes(body)


async def _body(request: Request) -> bytes:
    return await read_body(request)


Context = Annotated[WebContext, Depends(_context)]
Body = Annotated[bytes, Depends(_body)]
