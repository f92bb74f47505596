"""Decides who may speak to the service, before any route or body is looked at."""

import hashlib
import hmac
import re

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pqdns.errors import quoted
from pqdns_api.config import Config, is_loopback
from pqdns_api.refusals import refusal

COOKIE = "pqdns-session"
SESSION_PATH = "/api/session"

_HOST = re.compile(r"(?:\[([0-9a-f:]+)\]|([a-z0-9.-]+))(?::\d{1,5})?", re.IGNORECASE)
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
        "font-src 'self' data:; object-src 'none'; base-uri 'none'; form-action 'self'; "
        "frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


def session_of(token: str) -> str:
    """A browser sends a cookie to every port of a host, so it does not hold the token itself."""
    return hmac.new(token.encode(), b"pqdns session", hashlib.sha256).hexdigest()


def matches(given: str, wanted: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), wanted.encode())


def is_private(path: str) -> bool:
    """The rest is the same for everyone: the dashboard's files, the schema and /healthz."""
    return path.startswith(("/api/", "/metrics"))


class Guard:
    def __init__(self, app: ASGIApp, config: Config) -> None:
        self._app = app
        self._loopback = is_loopback(config.host)
        self._token = config.token.get_secret_value() if config.token else None
        self._metrics_token = config.metrics_token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        await (self._refusal(HTTPConnection(scope)) or self._app)(scope, receive, with_headers)

    def _refusal(self, request: HTTPConnection) -> Response | None:
        headers, path = request.headers, request.scope["path"]
        host, origin = headers.get("host", ""), headers.get("origin")
        named = _HOST.fullmatch(host)
        # A page elsewhere can point its own name at 127.0.0.1, and is then its own origin.
        if self._loopback and not (named and is_loopback(named[1] or named[2])):
            return refusal(403, f"the Host {quoted(host)} is not this machine; use localhost")
        if origin is not None and origin.lower().partition("://")[2] != host.lower():
            return refusal(403, f"pages from {quoted(origin)} may not use this service")
        if not is_private(path):
            return None
        # An image or a script is fetched with no Origin.
        foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if foreign and headers.get("sec-fetch-dest") != "document":
            return refusal(403, "pages from other sites may not use this service")
        if self._token is None or path == SESSION_PATH:
            return None
        scheme, _, bearer = headers.get("authorization", "").partition(" ")
        tokens = [self._token]
        if path == "/metrics" and self._metrics_token:
            tokens.append(self._metrics_token.get_secret_value())
        if scheme.lower() == "bearer" and any(matches(bearer.strip(), token) for token in tokens):
            return None
        if matches(request.cookies.get(COOKIE, ""), session_of(self._token)):
            return None
        response = refusal(401, "this service needs its token, as `Authorization: Bearer TOKEN`")
        response.headers["WWW-Authenticate"] = "Bearer"
        return response
