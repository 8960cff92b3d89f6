"""Implements the server's Streamable HTTP transport, behind a bearer token."""

import asyncio
import hmac
import ipaddress
import os
import secrets
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any

import psutil
import uvicorn
from mcp.server.lowlevel import Server
from mcp.server.transport_security import TransportSecuritySettings
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from deskhand import text
from deskhand.errors import Code, DeskhandError
from deskhand.files.write import write_atomically
from deskhand.home import home
from deskhand.mcp.server.app import ToolServer
from deskhand.mcp.server.http_bridge import HttpBridge
from deskhand.mcp.server.http_repair import repair_requests
from deskhand.mcp.server.protocol import MAX_REQUEST_BYTES

TOKEN_VARIABLE = "DESKHAND_HTTP_TOKEN"
SHORTEST_TOKEN = 16
KEEP_ALIVE_SECONDS = 3600  # its connection is all that tells a client with no session from others of its name


def find_token() -> tuple[str, str]:
    """Return the bearer token, which is made on first use, and where the user finds it."""
    token, place = os.getenv(TOKEN_VARIABLE), TOKEN_VARIABLE
    if not token:
        path = home() / "http-token"
        with suppress(FileExistsError):
            write_atomically(path, secrets.token_urlsafe().encode(), replace=False, mode=0o600)
        token, place = text.decode(path.read_bytes()), str(path)
    if len(token.strip()) < SHORTEST_TOKEN:
        message = f"the token in {place} has fewer than {SHORTEST_TOKEN} characters"
        raise DeskhandError(Code.INVALID_ARGS, message, "choose a longer one, or remove it to have one made")
    return token.strip(), place


@dataclass(frozen=True)
class HttpTransport:
    """Serves `/mcp` with uvicorn until it is told to stop."""

    host: str
    port: int
    allowed_hosts: tuple[str, ...]
    certificate: str | None
    key: str | None
    token: str
    token_place: str
    no_tls: bool = False  # plain HTTP is wanted, also beyond loopback

    def serve(self, server: ToolServer) -> None:
        """Listen for clients, and serve them until SIGINT or SIGTERM."""
        sdk_server: Server[Any] = Server("deskhand", get_tool_input_schema=lambda _name: None)
        sdk_server.middleware[:] = [HttpBridge(server)]
        scheme = "https" if self.certificate else "http"
        with self._listen() as listener:
            address, port = listener.getsockname()[:2]
            if not (self.certificate or self.no_tls or ipaddress.ip_address(address).is_loopback):
                message = f"without TLS, the network would see the token and your files on {self.host}"
                hint = "pass --tls-cert and --tls-key, or --no-tls if a proxy or a VPN encrypts the way here"
                raise DeskhandError(Code.INVALID_ARGS, message, hint)
            hosts = [f"{_in_url(name)}{ports}" for name in self._host_names(address) for ports in ("", ":*")]
            origins = [f"{scheme}://{host}" for host in hosts]
            app = sdk_server.streamable_http_app(
                max_request_body_size=MAX_REQUEST_BYTES,
                transport_security=TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=origins),
            )
            web = _WebServer(self._configure(_require_token(repair_requests(app), self.token)))
            url = f"{scheme}://{_in_url(self.host)}:{port}/mcp"
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, lambda *_: setattr(web, "should_exit", True))
            print(f"Serving {url}\nThe bearer token is in {self.token_place}", file=sys.stderr, flush=True)
            asyncio.run(web.serve([listener]))

    def _listen(self) -> socket.socket:
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            listener = socket.create_server((self.host, self.port), family=family)
        except OSError as error:
            message = f"cannot listen on {self.host}, port {self.port}: {error.strerror}"
            raise DeskhandError(Code.FAILED, message, "choose another --port or --host") from None
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener

    def _host_names(self, address: str) -> set[str]:
        """Return the names that a `Host` or `Origin` header may carry. Others could be DNS rebinding."""
        names = {"localhost", "127.0.0.1", "::1", self.host, address, *self.allowed_hosts}
        if ipaddress.ip_address(address).is_unspecified:
            addresses = chain.from_iterable(psutil.net_if_addrs().values())
            families = (socket.AF_INET, socket.AF_INET6)
            names |= {socket.gethostname(), *(each.address for each in addresses if each.family in families)}
        return names

    def _configure(self, app: ASGIApp) -> uvicorn.Config:
        config = uvicorn.Config(
            app,
            ssl_certfile=self.certificate,
            ssl_keyfile=self.key,
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            ws="none",
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=2,
        )
        try:
            config.load()
        except OSError as error:
            message = f"cannot use the certificate {self.certificate} and its key: {error.strerror}"
            raise DeskhandError(
                Code.INVALID_ARGS, message, "pass PEM files as --tls-cert and --tls-key"
            ) from None
        return config


class _WebServer(uvicorn.Server):
    """Runs uvicorn without its signal handlers."""

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Install no handlers. uvicorn's own raise the signal again, which would cut the closing short."""
        yield


def _require_token(app: ASGIApp, token: str) -> ASGIApp:
    """Wrap an ASGI application so that it answers 401 to a request without the token."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        kind, _, given = dict(scope.get("headers", ())).get(b"authorization", b"").partition(b" ")
        has_token = kind.lower() == b"bearer" and hmac.compare_digest(given.strip(), token.encode())
        if has_token or scope["type"] == "lifespan":
            await app(scope, receive, send)
        else:
            message = "Send the header `Authorization: Bearer TOKEN`."
            await PlainTextResponse(message, 401, {"WWW-Authenticate": "Bearer"})(scope, receive, send)

    return guarded


def _in_url(host: str) -> str:
    return f"[{host}]" if host.count(":") > 1 else host
