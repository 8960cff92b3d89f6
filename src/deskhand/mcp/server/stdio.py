"""Serves one client on stdin and stdout."""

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

from deskhand.mcp.server.app import MAX_REQUEST_BYTES
from deskhand.mcp.server.handlers import RequestHandlers
from deskhand.validation import faults

LAST_ANSWERS_SECONDS = 3

# Clients put a request's id either before its parameters or after them.
_ID = rb'"id"\s*:\s*(?:(\d+)|"([\w.:-]*)")'
_FIRST_ID, _LAST_ID = re.compile(rb"\s*\{[^{]*?" + _ID), re.compile(_ID + rb"[^}]*\}\s*$")


class _ErrorResponse(SessionMessage):
    """The answer to a line that is not a message."""


class StdioTransport:
    """Takes both streams for itself at once: from then on, whatever else prints goes to stderr.

    It is also the pair of streams that the SDK's server reads and writes. The SDK's own pair has no
    size limit, cannot be stopped while it reads, and sends each write and flush through a thread.
    """

    def __init__(self) -> None:
        self._input: BinaryIO = os.fdopen(os.dup(0), "rb", closefd=False)
        self._output: BinaryIO = os.fdopen(os.dup(1), "wb", closefd=False)
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        sys.stdout = sys.stderr
        self._arrived: asyncio.Queue[SessionMessage | None] = asyncio.Queue()

    async def __call__(self, server: Server[Any], calls: RequestHandlers, stop: asyncio.Event) -> None:
        self._calls = calls
        threading.Thread(target=self._listen, args=[asyncio.get_running_loop()], daemon=True).start()
        with anyio.CancelScope() as serving:
            stopping = asyncio.create_task(stop.wait())
            stopping.add_done_callback(lambda _: serving.cancel())
            await server.run(self, self, server.create_initialization_options())

    async def send(self, item: SessionMessage, /) -> None:
        line = item.message.model_dump_json(by_alias=True, exclude_unset=True)
        with suppress(BrokenPipeError):  # the client has gone, and the end of its input follows
            self._output.write(f"{line}\n".encode())
            self._output.flush()

    async def receive(self) -> SessionMessage:
        while isinstance(item := await self._arrived.get(), _ErrorResponse):
            await self.send(item)
        if item is None:
            self._arrived.put_nowait(None)
            await self._last_answers()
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
        """Both streams end with the process."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, exc_type: object, exc_val: object, exc_tb: object) -> None:
        pass

    async def _last_answers(self) -> None:
        """A script that pipes its requests in closes the pipe before it has the answers."""
        with anyio.move_on_after(LAST_ANSWERS_SECONDS):
            idle = 0
            while idle < 2:  # twice, since a request that has just arrived is not open yet
                await asyncio.sleep(0.02)
                idle = 0 if self._calls.open_requests else idle + 1

    def _listen(self, loop: asyncio.AbstractEventLoop) -> None:
        with suppress(RuntimeError):  # the loop has closed
            with suppress(OSError):
                for message in self._messages():
                    loop.call_soon_threadsafe(self._arrived.put_nowait, message)
            loop.call_soon_threadsafe(self._arrived.put_nowait, None)

    def _messages(self) -> Iterator[SessionMessage]:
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
    """Nothing for a line with no id, whose sender waits for no answer."""
    if found := _FIRST_ID.match(line[:200]) or _LAST_ID.search(end):
        request = int(found[1]) if found[1] else found[2].decode()
        error = types.ErrorData(code=code, message=reason)
        yield _ErrorResponse(types.JSONRPCError(jsonrpc="2.0", id=request, error=error))


_DISPLAYS = {"DISPLAY", "WAYLAND_DISPLAY"}
_VARIABLES = {
    *_DISPLAYS,
    *("XAUTHORITY", "DBUS_SESSION_BUS_ADDRESS", "AT_SPI_BUS_ADDRESS"),
    *("XDG_RUNTIME_DIR", "XDG_CURRENT_DESKTOP", "SWAYSOCK"),
}


def join_client_desktop() -> None:
    """Take the desktop of the nearest process above this one that has any, unless one was passed."""
    if _DISPLAYS & os.environ.keys():
        return
    for parent in psutil.Process().parents():
        with suppress(psutil.Error, OSError):  # another user's, or gone
            if _DISPLAYS & (variables := parent.environ()).keys():
                for name in _VARIABLES & variables.keys():
                    os.environ.setdefault(name, variables[name])
                return
