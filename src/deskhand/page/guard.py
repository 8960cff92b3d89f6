"""Admits a request only if it has the token, and comes from the page itself on this computer."""

import hmac
import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from deskhand.i18n import t

_POLICY = (
    *("default-src 'none'", "script-src 'self'", "style-src 'self'", "img-src 'self'", "connect-src 'self'"),
    *("base-uri 'none'", "form-action 'none'", "frame-ancestors 'none'"),
    *("require-trusted-types-for 'script'", "trusted-types 'none'"),  # No text can ever become HTML.
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class RequestGuard:
    """Wraps the application. The page is `/?token=TOKEN`, and all that it loads lies under `/TOKEN/`.

    No cookie is used, since a browser sends a cookie to every port of this computer.
    """

    def __init__(self, app: ASGIApp, token: str, port: int) -> None:
        self._app, self._token = app, token
        self._hosts = {f"{name}:{port}".removesuffix(":80") for name in ("127.0.0.1", "localhost")}
        self._launch_token = ""

    def new_launch_token(self) -> str:
        """Return a token that works once. It goes on a browser's command line, which other users can read."""
        self._launch_token = secrets.token_urlsafe()
        return self._launch_token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Answer a request, with the headers that confine the page."""

        async def send_confined(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await (self._refusal(Request(scope)) or self._app)(scope, receive, send_confined)

    def _refusal(self, request: Request) -> Response | None:
        """Return what is sent in the place of the application's answer, if anything."""
        host, path = request.headers.get("host", "").lower(), request.scope["path"]
        own = f"http://{host}"
        origin = request.headers.get("origin", own if request.method in ("GET", "HEAD") else "")
        if host not in self._hosts or origin != own:
            return PlainTextResponse(t("Only deskhand's own page on this computer may ask this."), 403)
        given = request.query_params.get("token", "") if path == "/" else path[1:].partition("/")[0]
        if _is_same(given, self._token):
            return None
        if path == "/" and self._launch_token and _is_same(given, self._launch_token):
            self._launch_token = ""
            return RedirectResponse(f"/?token={self._token}", 303)
        return PlainTextResponse(
            t("Open the whole address that `deskhand web` printed, with its token."), 401
        )


def _is_same(given: str, token: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), token.encode())
