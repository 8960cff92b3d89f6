"""Holds a client session with one MCP server, from `initialize` through `tools/list` and `tools/call`.

The SDK is asynchronous and deskhand's core is not, so sessions run on an event loop in a thread of its own.
"""

import asyncio
import atexit
import logging
import math
import queue
import threading
import time
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from functools import partial
from typing import Any

import anyio
import httpx2
from anyio.from_thread import BlockingPortal, start_blocking_portal
from mcp import Client, types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp.types.methods import parse_server_result
from pydantic import ValidationError

import deskhand
from deskhand.errors import Code, DeskhandError
from deskhand.gate.run import Call
from deskhand.mcp.client.config import ServerConfig
from deskhand.mcp.client.stdio import MAX_MESSAGE_BYTES, TransportLog, stdio_transport
from deskhand.validation import faults

MAX_TOOLS = 5_000
PROBES = 4

# The SDK logs tracebacks for failures that are reported here in plain words.
logging.getLogger("mcp.client").addHandler(logging.NullHandler())
logging.getLogger("client").addHandler(logging.NullHandler())


class SessionExpiredError(Exception):
    """Reports that the server does not know this session any more, and so did not run the call."""


def _log_unless_broken_pipe(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """Log an error of the event loop, unless it is a write to a server that has exited.

    Early Python 3.11 logs a traceback for that, and the session reports it in plain words.
    """
    if not isinstance(context.get("exception"), ConnectionError):
        loop.default_exception_handler(context)


def start_loop(closing: ExitStack) -> BlockingPortal:
    """Start the event loop for sessions in its own thread. It stops when `closing` is closed."""
    portal = closing.enter_context(start_blocking_portal())
    portal.call(lambda: asyncio.get_running_loop().set_exception_handler(_log_unless_broken_pipe))
    closing.callback(portal.call, portal.stop, True)
    # Left to the collector at exit, it would wait for ever on a thread that no longer runs.
    atexit.register(close := closing.close)
    closing.callback(atexit.unregister, close)
    return portal


class ServerSession:
    """Connects to one server in the background, keeps its list of tools current, and calls them."""

    def __init__(self, config: ServerConfig, portal: BlockingPortal) -> None:
        self.config = config
        self.log = TransportLog()
        self.started = time.monotonic()
        self.ready_or_failed = threading.Event()
        self.ended = threading.Event()
        self.initialized = False
        self.is_ready = False
        self.tools: list[types.Tool] = []
        self.invalid_tools: dict[str, str] = {}  # by name, how each breaks the protocol
        self.failure = ""  # why it ended
        self.exited = False  # the failure is that its process exited
        self._portal = portal
        self._client: Client
        self._wake: anyio.Event | None = None
        portal.start_task_soon(self._run)

    @property
    def last_output(self) -> str:
        """Return the last lines that the server printed, or the last HTTP errors that it sent."""
        return "\n".join(self.log.last_lines.copy())

    def call_tool(self, name: str, args: dict[str, Any], call: Call) -> types.CallToolResult:
        """Send `tools/call` and wait for the result.

        Progress notifications reach `call` on the caller's thread. If the caller leaves early, the request is
        cancelled.
        """
        updates: queue.SimpleQueue[tuple[int, int | None, str] | None] = queue.SimpleQueue()
        request = self._portal.start_task_soon(self._send_call, name, args, updates.put)
        request.add_done_callback(lambda _: updates.put(None))
        try:
            while True:
                call.checkpoint()
                try:
                    update = updates.get(timeout=0.1)
                except queue.Empty:
                    continue
                if update is None:
                    result: types.CallToolResult = request.result()
                    return result
                call.progress(*update)
        except SessionNotFoundError:
            self._disconnect()
            raise SessionExpiredError from None
        except ConnectionClosedError:
            self._disconnect()
            message = f"the server stopped during the call: {self.failure}"
            hint = "the call may have had its effect; the server starts again with the next one"
            raise DeskhandError(Code.FAILED, message, hint, {"output": self.last_output}) from None
        except TimeoutError:
            message = f"no answer and no progress for {self.config.timeout:g} s, so the call was cancelled"
            raise DeskhandError(Code.TIMEOUT, message, "raise the server's `timeout` in mcp.json") from None
        except (MCPError, ValueError, RuntimeError) as error:
            refused = isinstance(error, MCPError) and error.code == types.INVALID_PARAMS
            code = Code.INVALID_ARGS if refused else Code.FAILED
            raise DeskhandError(code, _describe(error), "check the arguments") from None
        finally:
            request.cancel()

    def check_replies(self) -> str:
        """Send different requests at once, and return what is wrong with the replies, or an empty string."""
        try:
            self._portal.call(self._probe)
        except Exception as error:
            return _describe(error)
        return ""

    async def _probe(self) -> None:
        async def ask_for_prompts() -> None:
            # A server with no prompts may refuse, stay silent, or send an empty result.
            with anyio.move_on_after(1), suppress(MCPError):
                try:
                    await self._client.list_prompts()
                except ValidationError as error:
                    if isinstance(reply := error.errors()[0]["input"], dict) and "tools" in reply:
                        raise ValueError("a list of tools came in reply to another request") from None

        with anyio.fail_after(self.config.timeout):
            async with anyio.create_task_group() as tasks:
                for _ in range(PROBES):
                    tasks.start_soon(self._client.list_tools)
                    tasks.start_soon(ask_for_prompts)

    async def _send_call(
        self, name: str, args: dict[str, Any], report: Callable[[Any], None]
    ) -> types.CallToolResult:
        """Make the request. Each progress notification starts the timeout again."""
        with anyio.fail_after(self.config.timeout) as timeout:

            async def on_progress(progress: float, total: float | None, message: str | None) -> None:
                timeout.deadline = anyio.current_time() + self.config.timeout
                report((round(progress), round(total) if total else None, message or ""))

            return await self._client.call_tool(name, args, progress_callback=on_progress)

    def _disconnect(self) -> None:
        self._portal.call(self._on_close)
        self.ended.wait()

    def _on_close(self) -> None:
        self.is_ready = False
        if self._wake:
            self._wake.set()

    async def _on_message(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification) and self._wake:
            self._wake.set()

    async def _run(self) -> None:
        """Try each way to connect until one is not refused, and record why the session ended."""
        first_error = None
        try:
            with anyio.move_on_after(self.config.timeout) as start_up:
                for transport, mode in self._connection_attempts():
                    try:
                        await self._run_session(transport, mode, start_up)
                        first_error = None
                        break
                    except Exception as error:
                        if self.initialized or not first_error:
                            first_error = _innermost(error)
                        if self.initialized or not _is_refusal(_innermost(error)):
                            break
            self.failure = self._describe_failure(first_error, start_up.cancelled_caught)
        finally:
            self.is_ready = False
            self.ready_or_failed.set()
            self.ended.set()

    def _connection_attempts(self) -> list[tuple[Callable[[], Any], str]]:
        """List the transports and the SDK's handshake modes to try, in order."""
        # `initialize` is tried first, because the newer handshake stalls or ends many older servers.
        if self.config.type == "sse":
            return [(self._sse, "legacy")]
        stdio = partial(stdio_transport, self.config, self.log, self._on_close)
        transport = stdio if self.config.command else self._http
        older = [(self._sse, "legacy")] if self.config.url and not self.config.type else []
        return [(transport, "legacy"), (transport, "auto"), *older]

    async def _run_session(
        self, transport: Callable[[], Any], mode: str, start_up: anyio.CancelScope
    ) -> None:
        """Initialize the session and list the tools, and again on `notifications/tools/list_changed`."""
        async with Client(
            transport(),
            mode=mode,
            client_info=types.Implementation(name="deskhand", version=deskhand.__version__),
            message_handler=self._on_message,
            validate_tool_results=False,
            cache=None,
            middleware=[self._filter_tools_list],
        ) as self._client:
            self.initialized = True
            self._wake = anyio.Event()
            self.tools = await self._list_tools()
            start_up.deadline = math.inf
            self.is_ready = True
            self.ready_or_failed.set()
            while True:
                await self._wake.wait()
                if not self.is_ready:
                    return
                self._wake = anyio.Event()
                with anyio.fail_after(self.config.timeout):
                    self.tools = await self._list_tools()

    async def _filter_tools_list(self, message: Any, call_next: Any) -> Any:
        """Repair or drop each invalid tool in a `tools/list` result. The SDK would reject the whole list."""
        reply = await call_next(message)
        if message.method != "tools/list" or not isinstance(tools := reply.get("tools"), list):
            return reply
        kept = []
        for tool in tools:
            name = str(tool.get("name")) if isinstance(tool, dict) else "?"
            if isinstance(tool, dict):
                tool.pop("outputSchema", None)  # results are not checked against it
                tool["inputSchema"] = schema = tool.get("inputSchema") or {}
                if isinstance(schema, dict):
                    schema.setdefault("type", "object")
            if fault := _tool_fault(tool, reply, self._client.protocol_version):
                self.invalid_tools = self.invalid_tools | {name[:100]: fault}
            else:
                kept.append(tool)
        return reply | {"tools": kept}

    async def _list_tools(self) -> list[types.Tool]:
        """Fetch every page of `tools/list`."""
        tools: dict[str, types.Tool] = {}
        seen: set[str | None] = set()
        self.invalid_tools = {}
        cursor = None
        while cursor not in seen:
            seen.add(cursor)
            page = await self._client.list_tools(cursor=cursor)
            tools |= {tool.name: tool for tool in page.tools}
            if max(len(tools), len(seen)) > MAX_TOOLS:
                raise ValueError(f"it lists more than {MAX_TOOLS:,} tools or pages")
            cursor = page.next_cursor or None
        return list(tools.values())

    @asynccontextmanager
    async def _http(self) -> AsyncIterator[Any]:
        """Open the Streamable HTTP transport."""
        async with (
            self._http_client() as web,
            streamable_http_client(
                self.config.url, http_client=web, max_sse_event_size=MAX_MESSAGE_BYTES
            ) as streams,
        ):
            yield streams

    @asynccontextmanager
    async def _sse(self) -> AsyncIterator[Any]:
        """Open the older HTTP+SSE transport, and notice when its event stream ends."""
        transport = sse_client(
            self.config.url, httpx_client_factory=self._http_client, max_sse_event_size=MAX_MESSAGE_BYTES
        )
        relay, incoming = anyio.create_memory_object_stream[Any]()

        async def relay_until_closed() -> None:
            with relay, suppress(anyio.BrokenResourceError):
                async for message in events:
                    await relay.send(message)
            self._on_close()

        async with transport as (events, outgoing), anyio.create_task_group() as tasks:
            tasks.start_soon(relay_until_closed)
            yield incoming, outgoing
            tasks.cancel_scope.cancel()

    def _http_client(self, *_: Any, **__: Any) -> httpx2.AsyncClient:
        async def on_response(response: httpx2.Response) -> None:
            self.log.connected = True
            if response.is_error and response.request.method == "POST":
                self.log.last_lines.append(_status(response))

        return httpx2.AsyncClient(
            headers=self.config.headers,
            timeout=httpx2.Timeout(self.config.timeout, read=None),
            event_hooks={"response": [on_response]},
        )

    def _describe_failure(self, error: BaseException | None, timed_out: bool) -> str:
        if timed_out:
            return f"it did not answer within {self.config.timeout:g} s"
        if self.config.url and self.log.last_lines and not self.initialized:
            return self.log.last_lines[0]  # the HTTP status, which the SDK's error leaves out
        if error and not (self.config.command and isinstance(error, ConnectionClosedError)):
            return _describe(error)
        status = self.log.exit_status
        self.exited = status is not None
        return "it closed the connection" if status is None else f"it exited with status {status}"


def _tool_fault(tool: Any, page: dict[str, Any], version: str) -> str:
    """Say why the SDK would reject a page with this tool on it, if it would."""
    try:
        parse_server_result("tools/list", version, page | {"tools": [tool]})
    except ValidationError as error:
        if all(fault["loc"][:1] == ("tools",) for fault in error.errors()):
            return faults(error).replace("tools.1.", "")
    return ""


def _is_refusal(error: BaseException) -> bool:
    """Tell whether the server answered with an error, and so may accept another handshake or transport."""
    return isinstance(error, MCPError) and not isinstance(error, ConnectionClosedError)


def _status(response: httpx2.Response) -> str:
    return f"HTTP {response.status_code} {response.reason_phrase}"


def _innermost(error: BaseException) -> Any:
    return _innermost(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def _describe(error: BaseException) -> str:
    match error := _innermost(error):
        case ValidationError():
            return f"its reply is not what the protocol defines: {faults(error)}"
        case TimeoutError():
            return "it did not answer in time"
        case OSError(filename=str(name)):
            return f"{name}: {error.strerror}"
        case httpx2.HTTPStatusError():  # its text holds the address, which may hold a key
            return _status(error.response)
    return str(error)[:2000] or type(error).__name__
