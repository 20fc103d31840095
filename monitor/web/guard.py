"""Who may ask: by the Host header, by the site that sent the request, and by the token."""

import ipaddress
import socket
from urllib.parse import urlsplit

from fastapi import Request, Response
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from monitor.config.models import is_loopback
from monitor.web.context import WebContext
from monitor.web.rendering import CONTENT_SECURITY_POLICY, HAS_TOKEN, refusal
from monitor.web.sessions import SIGN_IN, ask_for_token, is_signed_in

# They hold no picture and no file name.
PROBES = ("/metrics", "/healthz", "/readyz")
HEADERS = {
    "Content-Security-Policy": CONTENT_SECURITY_POLICY,
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # With no-referrer, our own forms would send Origin: null.
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Guard:
    def __init__(self, app: ASGIApp, context: WebContext) -> None:
        self._app, self._token, self._public_url = app, context.token, context.public_url
        self._names = {context.host.lower(), _hostname(context.public_url or "")}
        if context.token:
            machine = socket.gethostname().lower()
            self._names |= {machine, machine.partition(".")[0]}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        HAS_TOKEN.set(bool(self._token))
        answer = self._objection(Request(scope)) or self._app
        await answer(scope, receive, send_with_headers)

    def _objection(self, request: Request) -> Response | None:
        path, host = request.scope["path"], request.headers.get("host", "")
        if self._token and path in PROBES:
            return None  # Scrapers and probes come by names that the daemon cannot know.
        if not self._is_ours(_hostname(f"//{host}")):
            advice = "to open the pages by that name, set public_url or SRPM_PUBLIC_URL"
            return refusal(request, 403, f"this daemon is not known as {host[:100]}; {advice}")
        if request.method not in ("GET", "HEAD") and self._is_cross_site(request, host):
            return refusal(request, 403, "another site sent this request")
        if self._token and path != SIGN_IN and not is_signed_in(request, self._token):
            return ask_for_token(request)
        return None

    def _is_ours(self, name: str | None) -> bool:
        """Anyone can point a name of theirs at this machine, but not an address."""
        if name is None:
            return False
        return name in self._names or is_loopback(name) or bool(self._token and _is_address(name))

    def _is_cross_site(self, request: Request, host: str) -> bool:
        """Browsers send one of these headers with every POST. Other clients send neither."""
        if site := request.headers.get("sec-fetch-site"):
            return site not in ("same-origin", "none")
        ours = (None, f"http://{host}", f"https://{host}", self._public_url)
        return request.headers.get("origin") not in ours


def _hostname(url: str) -> str | None:
    try:
        return urlsplit(url).hostname
    except ValueError:
        return None


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
