"""The routes."""

from collections.abc import Callable
from dataclasses import dataclass, field

from fastapi import FastAPI, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from monitor.store.database import Store


@dataclass(frozen=True)
class WebContext:
    """All that the routes know of the daemon."""

    store: Store
    registry: CollectorRegistry
    not_ready: Callable[[], str | None]  # The reason, or None when ready.
    host: str = "127.0.0.1"
    token: str | None = field(default=None, repr=False)


def create_app(context: WebContext) -> FastAPI:
    app = FastAPI(openapi_url=None)

    @app.get("/metrics")
    def metrics() -> Response:
        return Response(generate_latest(context.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.get("/healthz")
    async def healthz() -> Response:
        return PlainTextResponse("ok\n")

    @app.get("/readyz")
    async def readyz() -> Response:
        reason = context.not_ready()
        return PlainTextResponse(f"{reason or 'ready'}\n", status_code=503 if reason else 200)

    return app
