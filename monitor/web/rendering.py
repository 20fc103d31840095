"""Templates. The style and the script go into every page, so a page is one request."""

import base64
import hashlib
from contextvars import ContextVar
from functools import cache
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

import jinja2
from fastapi import Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from markupsafe import Markup

from monitor.web import wording
from monitor.web.framing import Framing

# Whether the pages of this request are behind a token, so that one can sign out.
HAS_TOKEN = ContextVar("has_token", default=False)
FOLDER = Path(__file__).parent
_STYLE = (FOLDER / "static/pages.css").read_text(encoding="utf-8")
_SCRIPT = (FOLDER / "static/pages.js").read_text(encoding="utf-8")


def _hash_source(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


CONTENT_SECURITY_POLICY = (
    f"default-src 'none'; style-src {_hash_source(_STYLE)}; script-src {_hash_source(_SCRIPT)}; "
    "img-src 'self' data:; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'"
)


def page(template: str, status: int = 200, **values: Any) -> Response:
    return HTMLResponse(_templates().get_template(f"{template}.html").render(values), status)


def refusal(request: Request, status: int, message: str) -> Response:
    if is_for_script(request):
        return JSONResponse({"error": message}, status)
    return page("refusal", status, title=HTTPStatus(status).phrase, message=message)


def is_for_script(request: Request) -> bool:
    path: str = request.scope["path"]
    return path.startswith("/api/")


def form_fields(body: bytes) -> dict[str, str]:
    return dict(parse_qsl(body.decode(errors="replace")))


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(FOLDER / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(style=Markup(_STYLE), script=Markup(_SCRIPT), kinds=wording.KINDS)
    templates.globals.update(framing_of=Framing.of, has_token=HAS_TOKEN.get)
    templates.filters.update({each.__name__: each for each in wording.FILTERS})
    return templates
