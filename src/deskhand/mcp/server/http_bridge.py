"""Passes the requests that the SDK's HTTP transport receives to the server, and its answers back.

The SDK works on an event loop, and the server in threads.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.shared.exceptions import MCPError
from pydantic import ValidationError

from deskhand.gate.stale_writes import ReadTracker
from deskhand.gate.tool import Data
from deskhand.mcp.server.app import ToolServer, stamped
from deskhand.mcp.server.http_repair import JSON, ONLY_ACCEPTS
from deskhand.mcp.server.protocol import INTERNAL_ERROR, ClientProfile, ClientRequest, ProtocolError
from deskhand.mcp.server.stateless_reads import SharedReads, StatelessReads

MAX_CONNECTIONS = 1024  # whose reads are remembered
_PROXY_HEADERS = ("forwarded", "via", "x-forwarded-for", "x-real-ip")

T = TypeVar("T")
Context = ServerRequestContext[Any, Any]
ProgressReport = tuple[int, int | None, str | None]


class HttpBridge:
    """Serves as the middleware of the SDK's server, and answers every request in that server's place."""

    def __init__(self, server: ToolServer) -> None:
        self._server = server
        self._sessions: dict[str, ReadTracker] = {}
        self._connections: dict[str, StatelessReads] = {}
        self._shared_reads: dict[str, SharedReads] = {}

    async def __call__(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        """Answer a request. Notifications, such as a cancellation, are left to the SDK."""
        if ctx.request_id is None:
            return await call_next(ctx)
        try:
            return await self._answer(ctx)
        except ProtocolError as error:
            raise MCPError(error.code, error.message, error.data) from None

    async def _answer(self, context: Context) -> Data:
        """Relay the request's progress until it has a result, and cancel it if the client does."""
        loop = asyncio.get_running_loop()
        reports: asyncio.Queue[ProgressReport | None] = asyncio.Queue()

        def post(report: ProgressReport | None) -> None:
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(reports.put_nowait, report)

        def elicit(form: Data) -> Future[Any]:
            return asyncio.run_coroutine_threadsafe(_elicit(context, form), loop)

        # A question travels in the response's event stream, which some clients do not take.
        has_stream = getattr(context.request, "scope", {}).get(ONLY_ACCEPTS) != JSON
        params = dict(context.params or {})
        client = _client_of(context, params)
        request = ClientRequest(
            context.method,
            params,
            client,
            self._reads_of(context, client),
            lambda *report: post(report),
            elicit if has_stream else None,
        )
        reply = self._server.answer(request)
        reply.add_done_callback(lambda _: post(None))
        try:
            while report := await reports.get():
                await context.session.report_progress(*report)
            return stamped(request, reply.result())
        finally:
            reply.cancel()

    def _reads_of(self, context: Context, client: ClientProfile) -> ReadTracker:
        """Return the reads of this request's session, or of its connection where it has no session."""
        database, headers = self._server.gate.database, getattr(context.request, "headers", {})
        if session := headers.get("mcp-session-id"):
            return _get_or_create(self._sessions, session, lambda: ReadTracker(database))
        peer = getattr(context.request, "client", None)
        shared = _get_or_create(self._shared_reads, client.name, SharedReads)
        fresh = partial(StatelessReads, database, shared)
        # A proxy sends the requests of many clients over one connection.
        if not peer or any(header in headers for header in _PROXY_HEADERS):
            return fresh()
        return _get_or_create(self._connections, f"{client.name} {peer}", fresh)


def _client_of(context: Context, params: Data) -> ClientProfile:
    """Return the client that a request describes, or else the one that began its session."""
    if context.method == "initialize":
        return ClientProfile.from_handshake(params)
    if client := ClientProfile.from_meta(params):
        return client
    handshake = context.session.client_params
    return ClientProfile.from_handshake(
        handshake.model_dump(by_alias=True, exclude_none=True) if handshake else {}
    )


async def _elicit(context: Context, form: Data) -> Data:
    """Send `elicitation/create` while the call's request stays open, and return the client's result."""
    try:
        result = await context.session.elicit_form(
            form["message"], form["requestedSchema"], context.request_id
        )
    except (MCPError, ValidationError) as error:
        raise ProtocolError(INTERNAL_ERROR, "the client gave no answer") from error
    return result.model_dump(by_alias=True, exclude_none=True)


def _get_or_create(cache: dict[str, T], key: str, make: Callable[[], T]) -> T:
    """Return the value for a key, made if need be. The one that was used longest ago gives way."""
    cache[key] = value = cache.pop(key) if key in cache else make()
    if len(cache) > MAX_CONNECTIONS:
        del cache[next(iter(cache))]
    return value
