"""Implements the client's two HTTP transports over the SDK's, with the login and the right proxy."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
import httpx2
from mcp import types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from deskhand.mcp.client import oauth, repairs
from deskhand.mcp.client.config import ServerConfig
from deskhand.mcp.client.stdio import MAX_MESSAGE_BYTES, TransportLog
from deskhand.web.proxies import client_options

_VERSION_HEADER = "mcp-protocol-version"


@asynccontextmanager
async def streamable_transport(config: ServerConfig, log: TransportLog) -> AsyncIterator[Any]:
    """Open the Streamable HTTP transport."""
    async with (
        _client(config, log) as web,
        streamable_http_client(config.url, http_client=web, max_sse_event_size=MAX_MESSAGE_BYTES) as streams,
    ):
        yield streams


@asynccontextmanager
async def sse_transport(
    config: ServerConfig, log: TransportLog, on_close: Callable[[], None]
) -> AsyncIterator[Any]:
    """Open the older HTTP+SSE transport. `on_close` is called when its event stream ends."""

    def client(*_: Any, **__: Any) -> httpx2.AsyncClient:
        return _client(config, log)

    transport = sse_client(config.url, httpx_client_factory=client, max_sse_event_size=MAX_MESSAGE_BYTES)
    relay, incoming = anyio.create_memory_object_stream[Any]()

    async def relay_until_closed() -> None:
        with relay, suppress(anyio.BrokenResourceError):
            async for message in events:
                await relay.send(message)
        on_close()

    async with transport as (events, outgoing), anyio.create_task_group() as tasks:
        tasks.start_soon(relay_until_closed)
        yield incoming, outgoing
        tasks.cancel_scope.cancel()


def status(response: httpx2.Response) -> str:
    """Return a response's status in words."""
    return f"HTTP {response.status_code} {response.reason_phrase}"


def _client(config: ServerConfig, log: TransportLog) -> httpx2.AsyncClient:
    options = client_options(config.url)
    options["transport"] = _ServerTransport(options["transport"], log)
    return httpx2.AsyncClient(
        headers=config.headers,
        auth=oauth.stored_login(config.url) if config.uses_oauth else None,
        timeout=httpx2.Timeout(config.timeout, read=None),
        **options,
    )


class _ServerTransport(httpx2.AsyncBaseTransport):
    """Notes a server's HTTP errors, and repairs a reply that is not an event stream."""

    def __init__(self, inner: httpx2.AsyncBaseTransport, log: TransportLog) -> None:
        self._inner = inner
        self._log = log

    async def aclose(self) -> None:
        await self._inner.aclose()

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if self._log.unknown_version and _VERSION_HEADER in request.headers:
            request.headers[_VERSION_HEADER] = self._log.unknown_version
        response = await self._inner.handle_async_request(request)
        self._log.connected = True
        if response.status_code == 401 or response.is_success:
            self._log.unauthorized = response.status_code == 401
        if request.method != "POST":
            return response
        if response.is_error and response.status_code != 401:
            self._log.last_lines.append(status(response))
        is_stream = response.headers.get("content-type", "").lower().startswith("text/event-stream")
        return await _repaired(response) if response.status_code == 200 and not is_stream else response


async def _repaired(response: httpx2.Response) -> httpx2.Response:
    """Return a response whose body is the one JSON-RPC reply that it holds, whatever type it claims."""
    body = bytearray()
    try:
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > MAX_MESSAGE_BYTES:
                raise httpx2.ReadError(f"it sent a message of over {MAX_MESSAGE_BYTES:,} bytes")
    finally:
        await response.aclose()
    headers, content = response.headers.copy(), bytes(body)
    for name in ("content-encoding", "content-length", "transfer-encoding"):
        headers.pop(name, None)
    for message in repairs.messages_in(content):
        if isinstance(message, types.JSONRPCResponse | types.JSONRPCError):
            headers["content-type"] = "application/json"
            content = message.model_dump_json(by_alias=True, exclude_unset=True).encode()
    return httpx2.Response(response.status_code, headers=headers, content=content)
