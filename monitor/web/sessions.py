"""The token. A script sends it with each request; a browser trades it for a signed cookie."""

import hmac
import re
import time
from urllib.parse import quote, urlsplit

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from monitor.web.context import Body, Context
from monitor.web.rendering import form_fields, is_for_script, page, refusal

SIGN_IN = "/sign-in"
SESSION_SECONDS = 30 * 24 * 3600
# Browsers read //name and /\name as another site.
_OWN_PAGE = re.compile(r"/(?![/\\])[!-~]*")

router = APIRouter()


def is_signed_in(request: Request, token: str) -> bool:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer" and _same(given.strip(), token):
        return True
    expires, _, signature = request.cookies.get(_cookie_name(token), "").partition(".")
    return _same(signature, _sign(token, f"until {expires}")) and int(expires) > time.time()


def ask_for_token(request: Request) -> Response:
    if is_for_script(request):
        response = refusal(request, 401, "send the token as `Authorization: Bearer TOKEN`")
    else:
        wanted = quote(request.scope["path"])
        if query := request.scope["query_string"].decode(errors="replace"):
            wanted += f"?{query}"
        if is_lost := request.method != "GET":  # Back to the page that the form was on.
            referrer = urlsplit(request.headers.get("referer", ""))
            wanted = referrer._replace(scheme="", netloc="").geturl()
        response = page("sign_in", 401, wanted=wanted, is_lost=is_lost)
    response.headers["WWW-Authenticate"] = "Bearer"
    return response


@router.get(SIGN_IN)
def sign_in_page(context: Context) -> Response:
    return page("sign_in", wanted="/") if context.token else RedirectResponse("/", 303)


@router.post("/sign-out")
def sign_out(context: Context) -> Response:
    response = RedirectResponse(SIGN_IN, 303)
    response.delete_cookie(_cookie_name(context.token or ""))
    return response


@router.post(SIGN_IN)
async def sign_in(request: Request, context: Context, body: Body) -> Response:
    fields, token = form_fields(body), context.token
    wanted = fields.get("wanted", "")
    response = RedirectResponse(wanted if _OWN_PAGE.fullmatch(wanted) else "/", 303)
    if token is None:
        return response
    if not _same(fields.get("token", "").strip(), token):
        return page("sign_in", 403, wanted=wanted, wrong=True)
    expires = int(time.time()) + SESSION_SECONDS
    response.set_cookie(
        _cookie_name(token),
        f"{expires}.{_sign(token, f'until {expires}')}",
        max_age=SESSION_SECONDS,
        secure=request.headers.get("origin", "").startswith("https:"),
        httponly=True,
        samesite="lax",  # Strict would sign people out whenever they follow an alert's link.
    )
    return response


def _cookie_name(token: str) -> str:
    """Cookies ignore ports, and two daemons on one machine may have different tokens."""
    return f"srpm-{_sign(token, 'name')[:8]}"


def _sign(token: str, text: str) -> str:
    return hmac.new(token.encode(), text.encode(), "sha256").hexdigest()


def _same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(), expected.encode())
