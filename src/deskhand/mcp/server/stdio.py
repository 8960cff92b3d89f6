"""Implements the server's stdio transport: one client, and one JSON-RPC message on each line."""

import asyncio
import os
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, BinaryIO, Self

import anyio
import psutil
from mcp import types
from mcp.server.lowlevel import Server
from mcp.shared.message import SessionMessage
from pydantic import ValidationError

from deskhand.mcp.server.app import MAX_REQUEST_BYTES, RequestHandlers
from deskhand.validation import faults

FINISH_SECONDS = 3

# Clients put a request's id either before its parameters or after them.
_ID = rb'"id"\s*:\s*(?:(\d+)|"([\w.:-]*)")'
_FIRST_ID, _LAST_ID = re.compile(rb"\s*\{[^{]*?" + _ID), re.compile(_ID + rb"[^}]*\}\s*$")


class _ErrorResponse(SessionMessage):
    """Carries the JSON-RPC error for a line that is not a valid message."""


class StdioTransport:
    """Takes stdin and stdout for the protocol. Whatever else prints goes to stderr from then on.

    It is also the pair of streams that the SDK's server reads and writes. The SDK's own pair has no size
    limit, cannot be stopped while it reads, and sends each write and flush through a thread.
    """

    def __init__(self) -> None:
        self._input: BinaryIO = os.fdopen(os.dup(0), "rb", closefd=False)
        self._output: BinaryIO = os.fdopen(os.dup(1), "wb", closefd=False)
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        sys.stdout = sys.stderr
        self._incoming: asyncio.Queue[SessionMessage | None] = asyncio.Queue()

    async def __call__(self, server: Server[Any], handlers: RequestHandlers, stop: asyncio.Event) -> None:
        """Serve the client until its input ends or `stop` is set."""
        self._handlers = handlers
        threading.Thread(target=self._read_stdin, args=[asyncio.get_running_loop()], daemon=True).start()
        with anyio.CancelScope() as serving:
            stopping = asyncio.create_task(stop.wait())
            stopping.add_done_callback(lambda _: serving.cancel())
            await server.run(self, self, server.create_initialization_options())

    async def send(self, item: SessionMessage, /) -> None:
        """Write one message to the client."""
        line = item.message.model_dump_json(by_alias=True, exclude_unset=True)
        with suppress(BrokenPipeError):  # the client has gone, and the end of its input follows
            self._output.write(f"{line}\n".encode())
            self._output.flush()

    async def receive(self) -> SessionMessage:
        """Return the client's next valid message, and answer invalid ones with an error on the way."""
        while isinstance(item := await self._incoming.get(), _ErrorResponse):
            await self.send(item)
        if item is None:
            self._incoming.put_nowait(None)
            await self._finish_open_requests()
            raise anyio.EndOfStream
        return item

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> SessionMessage:
        try:
            return await self.receive()
        except anyio.EndOfStream:
            raise StopAsyncIteration from None

    async def aclose(self) -> None:
        """Do nothing, as both streams end with the process."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, exc_type: object, exc_val: object, exc_tb: object) -> None:
        pass

    async def _finish_open_requests(self) -> None:
        """Wait briefly for open requests. A script closes its pipe before it has the answers."""
        with anyio.move_on_after(FINISH_SECONDS):
            idle = 0
            while idle < 2:  # twice, since a request that has just arrived is not open yet
                await asyncio.sleep(0.02)
                idle = 0 if self._handlers.open_requests else idle + 1

    def _read_stdin(self, loop: asyncio.AbstractEventLoop) -> None:
        with suppress(RuntimeError):  # the loop has closed
            with suppress(OSError):
                for message in self._messages():
                    loop.call_soon_threadsafe(self._incoming.put_nowait, message)
            loop.call_soon_threadsafe(self._incoming.put_nowait, None)

    def _messages(self) -> Iterator[SessionMessage]:
        """Yield a message for each line of stdin, or the error to send back for it."""
        while line := self._input.readline(MAX_REQUEST_BYTES + 1):
            end = line[-200:]
            if len(line) > MAX_REQUEST_BYTES:
                while not end.endswith(b"\n") and (more := self._input.readline(MAX_REQUEST_BYTES)):
                    end = (end + more)[-200:]
                reason = f"the request is over {MAX_REQUEST_BYTES:,} bytes; send the content in parts"
                yield from _error_response(line, end, types.INVALID_REQUEST, reason)
                continue
            try:
                source = line.removeprefix(b"\xef\xbb\xbf")
                yield SessionMessage(types.jsonrpc_message_adapter.validate_json(source, by_name=False))
            except ValidationError as error:
                unreadable = error.errors()[0]["type"] == "json_invalid"
                code = types.PARSE_ERROR if unreadable else types.INVALID_REQUEST
                yield from _error_response(line, end, code, faults(error))


def _error_response(line: bytes, end: bytes, code: int, reason: str) -> Iterator[_ErrorResponse]:
    """Yield the error for an invalid line, unless it has no id, in which case nobody waits for one."""
    if found := _FIRST_ID.match(line[:200]) or _LAST_ID.search(end):
        request = int(found[1]) if found[1] else found[2].decode()
        error = types.ErrorData(code=code, message=reason)
        yield _ErrorResponse(types.JSONRPCError(jsonrpc="2.0", id=request, error=error))


_DISPLAYS = {"DISPLAY", "WAYLAND_DISPLAY"}
_DESKTOP_VARIABLES = {
    *_DISPLAYS,
    *("XAUTHORITY", "DBUS_SESSION_BUS_ADDRESS", "AT_SPI_BUS_ADDRESS"),
    *("XDG_RUNTIME_DIR", "XDG_CURRENT_DESKTOP", "SWAYSOCK"),
}


def join_client_desktop() -> None:
    """Adopt the Linux desktop of the nearest ancestor process that has one, unless one was passed.

    The SDKs start a server with a bare environment, which names no desktop.
    """
    if _DISPLAYS & os.environ.keys():
        return
    for parent in psutil.Process().parents():
        with suppress(psutil.Error, OSError):  # another user's, or gone
            if _DISPLAYS & (variables := parent.environ()).keys():
                for name in _DESKTOP_VARIABLES & variables.keys():
                    os.environ.setdefault(name, variables[name])
                return
