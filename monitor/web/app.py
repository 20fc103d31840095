"""Puts the routes together, behind the guard."""

import hashlib
import socket

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse
from prometheus_client import Info, generate_latest
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import ValidationError
from starlette.exceptions import HTTPException

from monitor.errors import BusyError, UserError
from monitor.store.database import StoreError
from monitor.web import api, areas, frame_pages, frames_api, pages, pictures, sessions
from monitor.web.context import Context, WebContext
from monitor.web.guard import Guard
from monitor.web.pacing import Pacing
from monitor.web.rendering import refusal

__all__ = ["WebContext", "create_app", "publish_address"]

probes = APIRouter()


def create_app(context: WebContext) -> FastAPI:
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.state.context = context
    modules = pages, frame_pages, areas, pictures, api, frames_api, sessions
    for router in (probes, *(module.router for module in modules)):
        app.include_router(router)
    for kind in (HTTPException, RequestValidationError, ValidationError, UserError):
        app.add_exception_handler(kind, _explain)
    app.add_middleware(Pacing)
    app.add_middleware(Guard, context=context)
    return app


def publish_address(context: WebContext, port: int) -> None:
    """Tell Prometheus where people open the pages, so that its alerts can link to them."""
    host = socket.gethostname() if context.host in ("0.0.0.0", "::") else context.host
    own = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    address = Info("srpm_pages", "Where the pages are, as a label.", registry=context.registry)
    url, store = context.public_url or own, context.store
    # Daemons that can take over from each other share it, so that an alert stays the same alert.
    installation = url if store.file else hashlib.sha256(store.name.encode()).hexdigest()[:12]
    address.info({"url": url, "installation": installation})


@probes.get("/metrics")
def metrics(context: Context) -> Response:
    return Response(generate_latest(context.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@probes.get("/healthz")
async def healthz() -> Response:
    return PlainTextResponse("ok\n")


@probes.get("/readyz")
async def readyz(context: Context) -> Response:
    reason = context.not_ready()
    return PlainTextResponse(f"{reason or 'ready'}\n", status_code=503 if reason else 200)


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        response = refusal(request, error.status_code, error.detail)
        response.headers.update(error.headers or {})
        return response
    if isinstance(error, RequestValidationError | ValidationError):
        first = error.errors()[0]
        return refusal(request, 400, f"{(first['loc'] or ['body'])[-1]}: {first['msg']}")
    return refusal(request, 503 if isinstance(error, StoreError | BusyError) else 409, str(error))
