"""Keeps the pages from slowing the scoring, with which they share one interpreter."""

import asyncio
import time

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from monitor.web.guard import PROBES

# Pages may work this share of the time, and save up to this much for a burst.
SHARE = 0.1
BURST_SECONDS = 1.0
# However deep the debt, so that a page still answers quickly.
LONGEST_PAUSE_SECONDS = 0.1


class Pacing:
    """Reads take turns, and pause while over their share. Actions and probes never wait."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._turn = asyncio.Lock()
        self._credit, self._counted_at = BURST_SECONDS, time.monotonic()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] != "GET" or scope["path"] in PROBES:
            await self._app(scope, receive, send)
            return
        held: list[Message] = []  # Sent after the turn, so that a slow phone holds up nobody.

        async def hold(message: Message) -> None:
            held.append(message)

        async with self._turn:
            if self._credit < 0:
                await asyncio.sleep(min(-self._credit / SHARE, LONGEST_PAUSE_SECONDS))
            started = time.monotonic()
            await self._app(scope, receive, hold)
            self._charge(started, time.monotonic())
        for message in held:
            await send(message)

    def _charge(self, started: float, ended: float) -> None:
        saved = min(self._credit + SHARE * (ended - self._counted_at), BURST_SECONDS)
        self._credit, self._counted_at = max(saved - (ended - started), -BURST_SECONDS), ended
