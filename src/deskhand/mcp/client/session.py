"""One connection to one server, from its start to its end. It runs on a private event loop."""

import asyncio
import atexit
import logging
import math
import queue
import threading
import time
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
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
from deskhand.gate.call import Call
from deskhand.mcp.client.config import ServerConfig
from deskhand.mcp.client.stdio import MAX_MESSAGE_BYTES, TransportLog, stdio_transport
from deskhand.validation import faults

MAX_TOOLS = 5_000
PROBES = 4

# The SDK logs tracebacks for failures that are reported here in plain words.
logging.getLogger("mcp.client").addHandler(logging.NullHandler())
logging.getLogger("client").addHandler(logging.NullHandler())


class SessionExpiredError(Exception):
    """The server no longer knows this session, and so did not run the call."""


def _unless_broken_pipe(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """Early Python 3.11 logs a traceback for a write to a server that has exited, which is told elsewhere."""
    if not isinstance(context.get("exception"), ConnectionError):
        loop.default_exception_handler(context)


def start_loop(closing: ExitStack) -> BlockingPortal:
    portal = closing.enter_context(start_blocking_portal())
    portal.call(lambda: asyncio.get_running_loop().set_exception_handler(_unless_broken_pipe))
    closing.callback(portal.call, portal.stop, True)
    # Left to the collector at exit, it would wait for ever on a thread that no longer runs.
    atexit.register(close := closing.close)
    closing.callback(atexit.unregister, close)
    return portal


class ServerSession:
    def __init__(self, entry: ServerConfig, portal: BlockingPortal) -> None:
        self.entry = entry
        self.trace = TransportLog()
        self.started = time.monotonic()
        self.settled = threading.Event()  # it is up, or it has failed
        self.ended = threading.Event()
        self.greeted = False
        self.up = False
        self.tools: list[types.Tool] = []
        self.left_out: dict[str, str] = {}  # the fault of each tool that breaks the protocol, by its name
        self.failure = ""
        self._portal = portal
        self._client: Client
        self._changed: anyio.Event | None = None
        portal.start_task_soon(self._keep)

    @property
    def last_words(self) -> str:
        return "\n".join(self.trace.words.copy())

    def call(self, name: str, args: dict[str, Any], call: Call) -> types.CallToolResult:
        """Progress reaches `call` on the caller's thread. Leaving early cancels the request."""
        updates: queue.SimpleQueue[tuple[int, int | None, str] | None] = queue.SimpleQueue()
        answer = self._portal.start_task_soon(self._call, name, args, updates.put)
        answer.add_done_callback(lambda _: updates.put(None))
        try:
            while True:
                call.checkpoint()
                try:
                    update = updates.get(timeout=0.1)
                except queue.Empty:
                    continue
                if update is None:
                    result: types.CallToolResult = answer.result()
                    return result
                call.progress(*update)
        except SessionNotFoundError:
            self._hang_up()
            raise SessionExpiredError from None
        except ConnectionClosedError:
            self._hang_up()
            message = f"the server stopped during the call: {self.failure}"
            hint = "the call may have had its effect; the server starts again with the next one"
            raise DeskhandError(Code.FAILED, message, hint, {"output": self.last_words}) from None
        except TimeoutError:
            message = f"no answer and no progress for {self.entry.timeout:g} s, so the call was cancelled"
            raise DeskhandError(Code.TIMEOUT, message, "raise the server's `timeout` in mcp.json") from None
        except (MCPError, ValueError, RuntimeError) as error:
            refused = isinstance(error, MCPError) and error.code == types.INVALID_PARAMS
            code = Code.INVALID_ARGS if refused else Code.FAILED
            raise DeskhandError(code, _described(error), "check the arguments") from None
        finally:
            answer.cancel()

    def mismatch(self) -> str:
        """Sends unlike requests together, and says what is wrong with the replies, if anything."""
        try:
            self._portal.call(self._probe)
        except Exception as error:
            return _described(error)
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

        with anyio.fail_after(self.entry.timeout):
            async with anyio.create_task_group() as tasks:
                for _ in range(PROBES):
                    tasks.start_soon(self._client.list_tools)
                    tasks.start_soon(ask_for_prompts)

    async def _call(
        self, name: str, args: dict[str, Any], report: Callable[[Any], None]
    ) -> types.CallToolResult:
        with anyio.fail_after(self.entry.timeout) as patience:

            async def on_progress(progress: float, total: float | None, message: str | None) -> None:
                patience.deadline = anyio.current_time() + self.entry.timeout
                report((round(progress), round(total) if total else None, message or ""))

            return await self._client.call_tool(name, args, progress_callback=on_progress)

    def _hang_up(self) -> None:
        self._portal.call(self._on_end)
        self.ended.wait()

    def _on_end(self) -> None:
        self.up = False
        if self._changed:
            self._changed.set()

    async def _on_message(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification) and self._changed:
            self._changed.set()

    async def _keep(self) -> None:
        first_error = None
        try:
            with anyio.move_on_after(self.entry.timeout) as starting:
                for transport, mode in self._ways():
                    try:
                        await self._serve(transport, mode, starting)
                        first_error = None
                        break
                    except Exception as error:
                        first_error = _first(error) if self.greeted or not first_error else first_error
                        if self.greeted or not _is_refusal(_first(error)):
                            break
            self.failure = self._explained(first_error, starting.cancelled_caught)
        finally:
            self.up = False
            self.settled.set()
            self.ended.set()

    def _ways(self) -> list[tuple[Callable[[], Any], str]]:
        # The handshake comes first, because the newer opening stalls or ends many older servers.
        if self.entry.type == "sse":
            return [(self._sse, "legacy")]
        transport = self._process if self.entry.command else self._http
        older = [(self._sse, "legacy")] if self.entry.url and not self.entry.type else []
        return [(transport, "legacy"), (transport, "auto"), *older]

    async def _serve(self, transport: Callable[[], Any], mode: str, starting: anyio.CancelScope) -> None:
        async with Client(
            transport(),
            mode=mode,
            client_info=types.Implementation(name="deskhand", version=deskhand.__version__),
            message_handler=self._on_message,
            validate_tool_results=False,
            cache=None,
            middleware=[self._sift_tools],
        ) as self._client:
            self.greeted = True
            self._changed = anyio.Event()
            self.tools = await self._list_tools()
            starting.deadline = math.inf
            self.up = True
            self.settled.set()
            while True:
                await self._changed.wait()
                if not self.up:
                    return
                self._changed = anyio.Event()
                with anyio.fail_after(self.entry.timeout):
                    self.tools = await self._list_tools()

    async def _sift_tools(self, message: Any, call_next: Any) -> Any:
        """Mend or leave out a tool with an odd schema, for which the SDK would reject all of the server's."""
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
                self.left_out = self.left_out | {name[:100]: fault}
            else:
                kept.append(tool)
        return reply | {"tools": kept}

    async def _list_tools(self) -> list[types.Tool]:
        tools: dict[str, types.Tool] = {}
        seen: set[str | None] = set()
        cursor, self.left_out = None, {}
        while cursor not in seen:
            seen.add(cursor)
            page = await self._client.list_tools(cursor=cursor)
            tools |= {tool.name: tool for tool in page.tools}
            if max(len(tools), len(seen)) > MAX_TOOLS:
                raise ValueError(f"it lists more than {MAX_TOOLS:,} tools or pages")
            cursor = page.next_cursor or None
        return list(tools.values())

    def _process(self) -> Any:
        return stdio_transport(self.entry, self.trace, self._on_end)

    @asynccontextmanager
    async def _http(self) -> AsyncIterator[Any]:
        async with (
            self._web_client() as web,
            streamable_http_client(
                self.entry.url, http_client=web, max_sse_event_size=MAX_MESSAGE_BYTES
            ) as streams,
        ):
            yield streams

    @asynccontextmanager
    async def _sse(self) -> AsyncIterator[Any]:
        transport = sse_client(
            self.entry.url, httpx_client_factory=self._web_client, max_sse_event_size=MAX_MESSAGE_BYTES
        )
        relay, incoming = anyio.create_memory_object_stream[Any]()

        async def notice_the_end() -> None:
            with relay, suppress(anyio.BrokenResourceError):
                async for message in events:
                    await relay.send(message)
            self._on_end()

        async with transport as (events, outgoing), anyio.create_task_group() as tasks:
            tasks.start_soon(notice_the_end)
            yield incoming, outgoing
            tasks.cancel_scope.cancel()

    def _web_client(self, *_: Any, **__: Any) -> httpx2.AsyncClient:
        async def on_response(response: httpx2.Response) -> None:
            self.trace.reached = True
            if response.is_error and response.request.method == "POST":
                self.trace.words.append(_status(response))

        return httpx2.AsyncClient(
            headers=self.entry.headers,
            timeout=httpx2.Timeout(self.entry.timeout, read=None),
            event_hooks={"response": [on_response]},
        )

    def _explained(self, error: BaseException | None, timed_out: bool) -> str:
        if timed_out:
            return f"it did not answer within {self.entry.timeout:g} s"
        if self.entry.url and self.trace.words and not self.greeted:
            return self.trace.words[0]  # the HTTP status, which the SDK's error leaves out
        if error and not (self.entry.command and isinstance(error, ConnectionClosedError)):
            return _described(error)
        status = self.trace.exit_status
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
    """Whether the server is there, and may only want to be addressed in another way."""
    return isinstance(error, MCPError) and not isinstance(error, ConnectionClosedError)


def _status(response: httpx2.Response) -> str:
    return f"HTTP {response.status_code} {response.reason_phrase}"


def _first(error: BaseException) -> Any:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def _described(error: BaseException) -> str:
    match error := _first(error):
        case ValidationError():
            return f"its reply is not what the protocol defines: {faults(error)}"
        case TimeoutError():
            return "it did not answer in time"
        case OSError(filename=str(name)):
            return f"{name}: {error.strerror}"
        case httpx2.HTTPStatusError():  # its text holds the address, which may hold a key
            return _status(error.response)
    return str(error)[:2000] or type(error).__name__
