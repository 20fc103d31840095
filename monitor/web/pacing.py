"""Keeps the pages from slowing the scoring, with which they share one interpreter."""

import asyncio
import time
from typing import NamedTuple

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from monitor.web.guard import PROBES

# Reads may take this share of the time, and save up to this much for a burst.
SHARE = 0.1
BURST_SECONDS = 0.5
# Beyond that, each one pauses, and may get a response that was made for someone else.
PAUSE_SECONDS = 0.1
FRESH_SECONDS = 1.0
# These matter most when the database is slow, so they wait behind no query.
UNPACED = (*PROBES, "/runbook")


class HeldResponse(NamedTuple):
    made_at: float
    messages: list[Message]


class Pacing:
    """Reads take turns. No response depends on who asks, so they can be shared."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._turn = asyncio.Lock()
        self._credit, self._counted_at = BURST_SECONDS, time.monotonic()
        self._recent: dict[tuple[str, bytes], HeldResponse] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] in UNPACED:
            await self._app(scope, receive, send)
            return
        if scope["method"] == "GET":
            response = await self._read(scope, receive)
        else:
            response = await self._make(scope, receive)
            self._recent = {}  # Whoever acts must see the effect.
        for message in response.messages:  # After the turn, so that a slow phone holds up nobody.
            await send(message)

    async def _read(self, scope: Scope, receive: Receive) -> HeldResponse:
        if is_over := self._charge(0) < 0:
            await asyncio.sleep(PAUSE_SECONDS)
        async with self._turn:
            started, address = time.monotonic(), (scope["path"], scope["query_string"])
            recent = self._recent = {
                key: response
                for key, response in self._recent.items()
                if started - response.made_at < FRESH_SECONDS
            }
            if not (is_over and address in recent):
                recent[address] = await self._make(scope, receive)
            self._charge(time.monotonic() - started)
            return recent[address]

    async def _make(self, scope: Scope, receive: Receive) -> HeldResponse:
        response = HeldResponse(time.monotonic(), [])

        async def hold(message: Message) -> None:
            response.messages.append(message)

        await self._app(scope, receive, hold)
        return response

    def _charge(self, seconds: float) -> float:
        """Returns the credit that is left."""
        now = time.monotonic()
        saved = min(self._credit + SHARE * (now - self._counted_at), BURST_SECONDS)
        self._credit, self._counted_at = max(saved - seconds, -BURST_SECONDS), now
        return self._credit
