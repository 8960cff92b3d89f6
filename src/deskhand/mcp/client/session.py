"""Holds a client session with one MCP server, from `initialize` through `tools/list` to each request.

The SDK is asynchronous and deskhand's core is not, so sessions run on an event loop in a thread of its own.
"""

import asyncio
import atexit
import logging
import math
import queue
import threading
import time
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any, TypeVar

import anyio
import httpx2
from anyio.from_thread import BlockingPortal, start_blocking_portal
from mcp import Client, types
from mcp.client.oauth import OAuthError
from mcp.shared.dispatcher import ProgressFnT
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp.types.methods import parse_server_result
from pydantic import ValidationError

import deskhand
from deskhand.errors import Code, DeskhandError
from deskhand.gate.run import Call
from deskhand.i18n import msg
from deskhand.mcp.client import http, oauth, repairs
from deskhand.mcp.client.config import ServerConfig
from deskhand.mcp.client.pages import read_pages
from deskhand.mcp.client.stdio import TransportLog, stdio_transport
from deskhand.validation import faults
from deskhand.web.proxy_settings import ProxyFailure

MAX_TOOLS = 5_000
PROBES = 4
GLANCE_SECONDS = 3  # for a list that a server may never send, and that its start must not wait for
_RESOURCE_NOT_FOUND = -32002

Reply = TypeVar("Reply")
Send = Callable[[Client, ProgressFnT], Awaitable[Reply]]  # makes a request with the SDK's client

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

    def __init__(self, config: ServerConfig, portal: BlockingPortal, login_command: str) -> None:
        self.config = config
        self.login_command = login_command
        self.log = TransportLog()
        self.started = time.monotonic()
        self.ready_or_failed = threading.Event()
        self.ended = threading.Event()
        self.initialized = False
        self.is_ready = False
        self.tools: list[types.Tool] = []
        self.invalid_tools: dict[str, str] = {}  # by name, how each breaks the protocol
        self.has_resources = False  # it has listed one, or a result has linked to one
        self.failure = ""  # why it ended
        self.needs_login = False  # the failure is one that a login would end
        self.exited = False  # the failure is that its process exited
        self._portal = portal
        self._client: Client
        self._capabilities: set[str] = set()
        self._wake: anyio.Event | None = None
        portal.start_task_soon(self._run)

    @property
    def last_output(self) -> str:
        """Return the last lines that the server printed, or the last HTTP errors that it sent."""
        return "\n".join(self.log.last_lines.copy())

    def announces(self, capability: str) -> bool:
        """Tell whether the server says that it has `tools`, `resources` or `prompts`."""
        return capability in self._capabilities

    def request(self, send: Send[Reply], call: Call | None = None) -> Reply:
        """Make a request and wait for the result.

        Progress notifications reach `call` on the caller's thread. If the caller leaves early, the request is
        cancelled.
        """
        updates: queue.SimpleQueue[tuple[int, int | None, str] | None] = queue.SimpleQueue()
        request = self._portal.start_task_soon(self._send, send, updates.put)
        request.add_done_callback(lambda _: updates.put(None))
        try:
            while True:
                if call:
                    call.checkpoint()
                try:
                    update = updates.get(timeout=0.1)
                except queue.Empty:
                    continue
                if update is None:
                    result: Reply = request.result()
                    return result
                if call:
                    call.progress(*update)
        except OAuthError as error:
            raise oauth.explain(error, self.config, self.login_command) from None
        except SessionNotFoundError:
            self._disconnect()
            raise SessionExpiredError from None
        except ConnectionClosedError:
            self._disconnect()
            message = msg("the server stopped during the call: {failure}", failure=self.failure)
            hint = msg("the call may have had its effect; the server starts again with the next one")
            raise DeskhandError(Code.FAILED, message, hint, {"output": self.last_output}) from None
        except TimeoutError:
            message = msg(
                "no answer and no progress for {timeout:g} s, so the call was cancelled",
                timeout=self.config.timeout,
            )
            raise DeskhandError(
                Code.TIMEOUT, message, msg("raise the server's `timeout` in mcp.json")
            ) from None
        except (MCPError, ValueError, RuntimeError) as error:
            if self.log.unauthorized:
                raise DeskhandError(
                    Code.FAILED, self._unauthorized(), msg("only the user can mend that")
                ) from None
            raise _refusal(error) from None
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
                await self._client.list_prompts()

        with anyio.fail_after(self.config.timeout):
            async with anyio.create_task_group() as tasks:
                for _ in range(PROBES):
                    if self.tools:
                        tasks.start_soon(self._client.list_tools)
                    tasks.start_soon(ask_for_prompts)

    async def _send(self, send: Send[Reply], report: Callable[[Any], None]) -> Reply:
        """Make the request. Each progress notification starts the timeout again."""
        with anyio.fail_after(self.config.timeout) as timeout:

            async def on_progress(progress: float, total: float | None, message: str | None) -> None:
                timeout.deadline = anyio.current_time() + self.config.timeout
                report((round(progress), round(total) if total else None, message or ""))

            return await send(self._client, on_progress)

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
        self.has_resources |= isinstance(message, types.ResourceListChangedNotification)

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
                        if self.initialized or not first_error or isinstance(_innermost(error), OAuthError):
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
        if self.config.command:
            stdio = partial(stdio_transport, self.config, self.log, self._on_close)
            return [(stdio, "legacy"), (stdio, "auto")]
        streamable = partial(http.streamable_transport, self.config, self.log)
        newer: list[tuple[Callable[[], Any], str]] = [(streamable, "legacy"), (streamable, "auto")]
        older = (partial(http.sse_transport, self.config, self.log, self._on_close), "legacy")
        # An entry's `type` is often out of date, so it only says what to try first.
        return [older, *newer] if self.config.type == "sse" else [*newer, older]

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
            middleware=[self._repair],
        ) as self._client:
            self.initialized = True
            self._wake = anyio.Event()
            self._capabilities = set(self._client.server_capabilities.model_dump(exclude_none=True))
            self.tools = await self._list_tools()
            start_up.deadline = math.inf
            if self.announces("resources") or not self.tools:
                self.has_resources |= await self._lists_resources()
            self.is_ready = True
            self.ready_or_failed.set()
            while True:
                await self._wake.wait()
                if not self.is_ready:
                    return
                self._wake = anyio.Event()
                with anyio.fail_after(self.config.timeout):
                    self.tools = await self._list_tools()

    async def _repair(self, message: Any, call_next: Any) -> Any:
        """Repair each reply before the SDK validates it, since it rejects a whole reply for one fault."""
        if message.method == "initialize":
            reply = await repairs.initialize(message, call_next)
            self.log.unknown_version = repairs.unknown_version(reply)
            return repairs.initialize_result(reply)
        reply = await call_next(message)
        version = message.context.protocol_version
        reply = repairs.result(message.method, version, reply)
        if message.method == "tools/list":
            reply["tools"] = [tool for tool in reply["tools"] if self._is_valid(tool, reply, version)]
        if message.method == "tools/call" and self.announces("resources"):
            self.has_resources |= any(block["type"] == "resource_link" for block in reply.get("content", ()))
        return reply

    def _is_valid(self, tool: Any, page: dict[str, Any], version: str) -> bool:
        """Tell whether the SDK would take a page with this tool on it. If not, note why."""
        try:
            parse_server_result("tools/list", version, page | {"tools": [tool]})
        except ValidationError as error:
            name = str(tool.get("name", "?"))[:100]
            self.invalid_tools = self.invalid_tools | {name: faults(error).replace("tools.1.", "")}
            return False
        return True

    async def _list_tools(self) -> list[types.Tool]:
        """Fetch every page of `tools/list`. A server that has resources or prompts need not answer it."""
        self.invalid_tools = {}
        has_more = self.announces("resources") or self.announces("prompts")
        is_optional = has_more and not self.announces("tools")  # some have tools, and do not say so
        with anyio.move_on_after(GLANCE_SECONDS if is_optional else None):
            try:
                tools, cursor = await read_pages(self._client.list_tools, "tools", "name", MAX_TOOLS + 1)
            except MCPError as error:
                if _is_refusal(error) and (
                    is_optional or (has_more and error.code == types.METHOD_NOT_FOUND)
                ):
                    return []
                raise
            if cursor or len(tools) > MAX_TOOLS:
                raise ValueError(msg("it lists more than {limit:,} tools", limit=MAX_TOOLS))
            return [tool for tool in tools if self.config.allows_tool(tool.name)]
        return []

    async def _lists_resources(self) -> bool:
        """Tell whether there is a resource to read. Many servers announce resources and have none."""
        with anyio.move_on_after(GLANCE_SECONDS):
            with suppress(MCPError, ValueError, OAuthError):
                if (page := await self._client.list_resources()).resources or page.next_cursor:
                    return True
            with suppress(MCPError, ValueError, OAuthError):
                return bool((await self._client.list_resource_templates()).resource_templates)
            return False
        return self.announces("resources")

    def _unauthorized(self) -> str:
        """Describe a 401 from a server whose entry has credentials of its own, or turns OAuth off."""
        login = msg(
            "to use OAuth instead, leave only its `url` and run `{login_command}`",
            login_command=self.login_command,
        )
        return msg("HTTP 401 Unauthorized: check the credentials in its entry; {login}", login=login)

    def _describe_failure(self, error: BaseException | None, timed_out: bool) -> str:
        if timed_out:
            return msg("it did not answer within {timeout:g} s", timeout=self.config.timeout)
        if isinstance(error, OAuthError):
            self.log.last_lines.clear()  # they are of the transports that were tried before
            self.needs_login = oauth.login_would_help(error)
            return oauth.explain(error, self.config, self.login_command).message
        if self.log.unauthorized:
            return self._unauthorized()
        if self.config.url and self.log.last_lines and not self.initialized:
            return self.log.last_lines[0]  # the HTTP status, which the SDK's error leaves out
        if error and not (self.config.command and isinstance(error, ConnectionClosedError)):
            return _describe(error)
        status = self.log.exit_status
        self.exited = status is not None
        return (
            msg("it closed the connection")
            if status is None
            else msg("it exited with status {status}", status=status)
        )


def _is_refusal(error: BaseException) -> bool:
    """Tell whether the server answered with an error, and so may accept another handshake or transport."""
    is_answer = isinstance(error, MCPError | httpx2.HTTPStatusError)
    return is_answer and not isinstance(error, ConnectionClosedError)


def _refusal(error: Exception) -> DeskhandError:
    """Give a server's error reply the code that fits it."""
    reason = _describe(error)
    number = error.code if isinstance(error, MCPError) else 0
    if number == types.METHOD_NOT_FOUND:
        return DeskhandError(Code.UNSUPPORTED, reason, msg("the server does not offer this"))
    code = {types.INVALID_PARAMS: Code.INVALID_ARGS, _RESOURCE_NOT_FOUND: Code.NOT_FOUND}
    return DeskhandError(code.get(number, Code.FAILED), reason, msg("check the arguments"))


def _innermost(error: BaseException) -> Any:
    return _innermost(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def _describe(error: BaseException) -> str:
    match error := _innermost(error):
        case ValidationError():
            return msg("its reply is not what the protocol defines: {error}", error=faults(error))
        case TimeoutError():
            return msg("it did not answer in time")
        case OSError(filename=str(name)):
            return f"{name}: {error.strerror}"
        case httpx2.HTTPStatusError():  # its text holds the address, which may hold a key
            return http.status(error.response)
        case DeskhandError():
            return f"{error.message}; {error.hint}"
        case ProxyFailure():
            return f"{error}; {error.hint}"
    return str(error)[:2000] or type(error).__name__
