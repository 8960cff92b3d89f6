"""Builds the MCP server around a gate, and answers `tools/list` and `tools/call`.

Each call runs in a thread, as a run of its own. Its progress and its questions travel to the event loop as
events, and from there to the client.
"""

import asyncio
import logging
import os
import queue
import secrets
import signal
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from typing import Any, TypeVar

from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.shared.exceptions import MCPError
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

import deskhand
from deskhand.errors import Code, DeskhandError, explain
from deskhand.gate.gate import Gate
from deskhand.gate.policy.approval import Answer, Question
from deskhand.gate.run import Run
from deskhand.gate.stale_writes import ReadTracker
from deskhand.mcp.server import elicitation, results
from deskhand.mcp.server.known_clients import wants_text_only
from deskhand.mcp.server.stateless_reads import SharedReads, StatelessReads
from deskhand.mcp.server.tool_list import ToolList

log = logging.getLogger(__name__)

MAX_REQUEST_BYTES = 16_000_000
MAX_RUNNING = 128  # further calls wait their turn
MAX_SUSPENDED = 64
MAX_CONNECTIONS = 1024  # whose reads are remembered
ANSWER_SECONDS = 600
CLOSING_SECONDS = 15
_INPUT_KEY = "approval"
_PROXY_HEADERS = ("forwarded", "via", "x-forwarded-for", "x-real-ip")

T = TypeVar("T")
Context = ServerRequestContext[Any, Any]
CallEvent = types.CallToolResult | Question | tuple[int, int | None, str]


# A transport carries messages to and from the server until the client leaves or the event is set.
Transport = Callable[[Server[Any], "RequestHandlers", asyncio.Event], Awaitable[None]]


def serve(gate: Gate, selection: set[str], prefix: str, transport: Transport) -> None:
    """Serve the selected tools until the client leaves, or until SIGINT or SIGTERM."""
    tool_list = ToolList(gate, selection, prefix)
    with closing(RequestHandlers(gate, tool_list)) as handlers:
        server = Server(
            "deskhand",
            version=deskhand.__version__,
            instructions=tool_list.instructions(),
            # Without this, the SDK lists all tools before each HTTP call, to look for header arguments.
            get_tool_input_schema=lambda _name: None,
            on_list_tools=handlers.list_tools,
            on_call_tool=handlers.call_tool,
        )
        server.middleware.clear()  # its one layer traces for OpenTelemetry, which nothing here collects
        asyncio.run(_until_signalled(server, handlers, transport))


async def _until_signalled(server: Server[Any], handlers: "RequestHandlers", transport: Transport) -> None:
    loop, stop = asyncio.get_running_loop(), asyncio.Event()

    def on_signal(*_: object) -> None:
        if not loop.is_closed():
            loop.call_soon_threadsafe(stop.set)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, on_signal)
    await transport(server, handlers, stop)


class _PendingCall:
    """Links the thread that runs a call with the request that waits for it on the event loop."""

    def __init__(self, params: types.CallToolRequestParams) -> None:
        self.request = params.name, params.arguments or {}
        self.events: asyncio.Queue[CallEvent] = asyncio.Queue()
        self.answers: queue.SimpleQueue[Answer | DeskhandError] = queue.SimpleQueue()
        self.cancelled = threading.Event()
        self.last_progress = -1
        self._loop = asyncio.get_running_loop()

    def emit(self, event: CallEvent) -> None:
        """Hand an event from the call's thread to the event loop."""
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self.events.put_nowait, event)

    def ask(self, question: Question) -> Answer:
        """Pass on a question, and block the call's thread until the user answers it."""
        self.emit(question)
        try:
            answer = self.answers.get(timeout=ANSWER_SECONDS)
        except queue.Empty:
            message = f"nobody answered within {ANSWER_SECONDS // 60} minutes"
            raise DeskhandError(Code.DENIED, message, "call it again when the user is there") from None
        if isinstance(answer, DeskhandError):
            raise answer
        return answer

    def cancel(self) -> None:
        """Tell the tool to stop, and wake it if it waits for an answer."""
        self.cancelled.set()
        self.answers.put(DeskhandError(Code.INTERRUPTED, "the call was cancelled before it was approved"))


class RequestHandlers:
    """Handles the requests of all clients, on one gate."""

    def __init__(self, gate: Gate, tool_list: ToolList) -> None:
        self._gate = gate
        self._tool_list = tool_list
        # Unlike anyio's, these threads last, and a sandbox ends with the thread that started it.
        self._threads = ThreadPoolExecutor(MAX_RUNNING, "call")
        self._running: set[_PendingCall] = set()
        self._suspended: dict[str, _PendingCall] = {}
        self._reads: dict[str, ReadTracker] = {}  # by session
        self._connections: dict[str, StatelessReads] = {}
        self._shared_reads: dict[str, SharedReads] = {}
        self.open_requests = 0

    async def list_tools(self, context: Context, _params: object) -> types.ListToolsResult:
        """Answer `tools/list`, in a thread, as other servers may have to start first."""
        self.open_requests += 1
        try:
            listing = self._threads.submit(self._tool_list.mcp_tools, text_only=_is_text_only(context))
            tools = await asyncio.wrap_future(listing)
            return types.ListToolsResult(tools=tools)
        finally:
            self.open_requests -= 1

    async def call_tool(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        """Answer `tools/call`: start or resume the call, and relay its events until it has a result."""
        call = self._start(context, params) if params.request_state is None else self._resume(params)
        self.open_requests += 1
        try:
            while not isinstance(event := await call.events.get(), types.CallToolResult):
                if not isinstance(event, Question):
                    await self._send_progress(context, call, *event)
                elif context.protocol_version in MODERN_PROTOCOL_VERSIONS:
                    return self._suspend(call, event)
                else:
                    call.answers.put(await _elicit(context, event))
            return event
        except BaseException:
            call.cancel()
            raise
        finally:
            self.open_requests -= 1

    def close(self) -> None:
        """Cancel the calls that still run, and wait for their threads."""
        # A tool that never looks at its cancellation would keep the process alive for ever.
        last_resort = threading.Timer(CLOSING_SECONDS, os._exit, [1])
        last_resort.daemon = True
        last_resort.start()
        for call in self._running.copy():
            call.cancel()
        self._threads.shutdown(cancel_futures=True)

    def _start(self, context: Context, params: types.CallToolRequestParams) -> _PendingCall:
        call = _PendingCall(params)
        self._running.add(call)
        can_ask = elicitation.is_supported(_as_dict(context.session.client_capabilities))
        self._threads.submit(self._run_call, call, can_ask, _is_text_only(context), self._reads_of(context))
        return call

    def _reads_of(self, context: Context) -> ReadTracker:
        """Return the reads of this request's session, or of its connection where it has no session."""
        database, headers = self._gate.database, getattr(context.request, "headers", None) or {}
        session = headers.get("mcp-session-id", "")
        if session or not headers:  # stdio has no headers, and one client
            return _get_or_create(self._reads, session, lambda: ReadTracker(database))
        initialize, peer = context.session.client_params, getattr(context.request, "client", None)
        name = initialize.client_info.name if initialize else ""
        fresh = partial(StatelessReads, database, _get_or_create(self._shared_reads, name, SharedReads))
        # A proxy sends the requests of many clients over one connection.
        if not peer or any(header in headers for header in _PROXY_HEADERS):
            return fresh()
        return _get_or_create(self._connections, f"{name} {peer}", fresh)

    def _run_call(self, call: _PendingCall, can_ask: bool, text_only: bool, reads: ReadTracker) -> None:
        """Run the tool through the gate, and emit its result or its error."""
        gate, tool = self._gate, None
        offered, args = call.request
        started = time.perf_counter()
        try:
            name = self._tool_list.gate_name(offered)
            tool = gate.find(name)[0]
            with Run(gate, "mcp", approve=call.ask if can_ask else None, reads=reads) as run:
                data = run.invoke(
                    name, args, cancelled=call.cancelled, on_progress=lambda *progress: call.emit(progress)
                )
            result = results.success(tool, data, run.id, gate.masker, text_only=text_only)
        except BaseException as error:
            failure = explain(error)
            # The gate's own refusals are not a page's words, and the model is to heed them.
            is_own_refusal = failure.code == Code.DENIED
            result = results.failure(None if is_own_refusal else tool, failure, gate.masker)
        outcome = "failed" if result["isError"] else "ok"
        log.info("%.100r %s in %.1f ms", offered, outcome, (time.perf_counter() - started) * 1000)
        self._running.discard(call)
        call.emit(types.CallToolResult.model_validate(result))

    async def _send_progress(
        self, context: Context, call: _PendingCall, done: int, total: int | None, message: str
    ) -> None:
        """Send `notifications/progress`."""
        if done > call.last_progress:  # the protocol wants it to rise
            call.last_progress = done
            text = results.encodable(self._gate.masker.text(message))
            await context.session.report_progress(done, total, text or None)

    def _suspend(self, call: _PendingCall, question: Question) -> types.InputRequiredResult:
        """End the request with a question, which is how a server elicits from protocol 2026-07-28 on.

        The client sends the request again with the answer. The call's thread waits meanwhile, because running
        the call again would repeat what it did before it asked.
        """
        if len(self._suspended) >= MAX_SUSPENDED:
            self._suspended.pop(next(iter(self._suspended))).cancel()
        state = secrets.token_urlsafe()
        self._suspended[state] = call
        request = types.ElicitRequest(
            params=types.ElicitRequestFormParams.model_validate(elicitation.form(question))
        )
        return types.InputRequiredResult(input_requests={_INPUT_KEY: request}, request_state=state)

    def _resume(self, params: types.CallToolRequestParams) -> _PendingCall:
        """Find the suspended call that `requestState` names, and give it the user's answer."""
        state = params.request_state or ""
        call = self._suspended.get(state)
        if call is None or call.request != (params.name, params.arguments or {}):
            message = "requestState is not that of an open question about this call; send the call without it"
            raise MCPError(types.INVALID_PARAMS, message)
        del self._suspended[state]
        call.answers.put(elicitation.to_answer(_as_dict((params.input_responses or {}).get(_INPUT_KEY))))
        return call


def _as_dict(model: Any) -> dict[str, Any]:
    return model.model_dump(by_alias=True, exclude_none=True) if model else {}


def _is_text_only(context: Context) -> bool:
    initialize = context.session.client_params
    return initialize is not None and wants_text_only(initialize.client_info.name)


def _get_or_create(cache: dict[str, T], key: str, make: Callable[[], T]) -> T:
    """Return the value for a key, made if need be. The one that was used longest ago gives way."""
    cache[key] = value = cache.pop(key) if key in cache else make()
    if len(cache) > MAX_CONNECTIONS:
        del cache[next(iter(cache))]
    return value


async def _elicit(context: Context, question: Question) -> Answer | DeskhandError:
    """Send `elicitation/create` while the call's request stays open, as earlier protocol versions do."""
    form = elicitation.form(question)
    try:
        return elicitation.to_answer(
            _as_dict(
                await context.session.elicit_form(
                    form["message"], form["requestedSchema"], context.request_id
                )
            )
        )
    except (MCPError, ValidationError):
        message = f"the client failed to ask the user: {'; '.join(question.reasons)}"
        hint = "the user can allow it with --mode auto or `deskhand policy allow`"
        return DeskhandError(Code.DENIED, message, hint)
