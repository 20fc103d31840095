"""What the routes know of the daemon, and how they reach it."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from prometheus_client import CollectorRegistry
from sqlalchemy import Connection

from monitor.errors import UserError
from monitor.store.database import Store

# Room for the longest note, with every character escaped.
LARGEST_BODY = 256 << 10


@dataclass(frozen=True)
class WebContext:
    store: Store
    registry: CollectorRegistry
    not_ready: Callable[[], str | None]  # The reason, or None when ready.
    host: str = "127.0.0.1"
    token: str | None = field(default=None, repr=False)
    public_url: str | None = None
    whereabouts: tuple[str, ...] = ()  # The options by which a command finds this store.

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


async def _body(request: Request) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > LARGEST_BODY:
            raise HTTPException(413, f"a request holds at most {LARGEST_BODY:,} bytes")
    return bytes(body)


Context = Annotated[WebContext, Depends(_context)]
Body = Annotated[bytes, Depends(_body)]
