"""What stands before every route: who may ask, and what a browser may do with the answer."""

import base64
import secrets
from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src data:; form-action 'none'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """With a `token`, every request must bring it. Without one, it must be addressed to one of `hosts`.

    Any page in the user's browser can send requests to loopback, and can read the answers if its own name is made to
    point there. So the name in a request is checked, and so is the page that sent it.
    """

    def __init__(self, app: ASGIApp, hosts: Collection[str], token: str | None) -> None:
        self._app, self._hosts, self._token = app, hosts, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = self._refusal(Headers(scope=scope)) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send_with_headers)

    def _refusal(self, headers: Headers) -> JSONResponse | None:
        host, origin = headers.get("host", ""), headers.get("origin")
        if not self._token and _name_in(host) not in self._hosts:
            return JSONResponse({"detail": "Without a token, this server answers only as localhost."}, 403)
        # Behind a proxy the two names differ, but a browser says itself that the page is the server's own.
        if origin and origin.partition("://")[2] != host and headers.get("sec-fetch-site") != "same-origin":
            return JSONResponse({"detail": "The pages of other sites may not use this server."}, 403)
        if self._token and not secrets.compare_digest(_token_in(headers), self._token.encode()):
            detail = "Send the token as `Authorization: Bearer TOKEN` or, in a browser, as the password."
            return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": 'Basic realm="kmm"'})
        return None


def _name_in(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname
    except ValueError:
        return None


def _token_in(headers: Headers) -> bytes:
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return credentials.strip().encode()
    try:
        return base64.b64decode(credentials).partition(b":")[2] if scheme.lower() == "basic" else b""
    except ValueError:
        return b""
