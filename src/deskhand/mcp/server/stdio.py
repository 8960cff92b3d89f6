"""Serves one client on stdin and stdout."""

import asyncio
import json
import os
import re
import sys
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any, BinaryIO

if TYPE_CHECKING:
    from mcp.server.lowlevel import Server

    from deskhand.mcp.server.calls import Calls

LAST_ANSWERS_SECONDS = 3

# Clients put the id either before the parameters or after them.
_ID = rb'"id"\s*:\s*(\d+|"[\w.:-]*")'
_FIRST_ID, _LAST_ID = re.compile(rb"\s*\{[^{]*?" + _ID), re.compile(_ID + rb"[^}]*\}\s*$")


class Stdio:
    """Takes both streams for itself at once: from then on, whatever else prints goes to stderr.

    The SDK's own streams would send each read, write and flush through a worker thread.
    """

    def __init__(self) -> None:
        self._input: BinaryIO = os.fdopen(os.dup(0), "rb", closefd=False)
        self._output: BinaryIO = os.fdopen(os.dup(1), "wb", closefd=False)
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        sys.stdout = sys.stderr

    async def __call__(self, server: "Server[Any]", calls: "Calls", stop: asyncio.Event) -> None:
        import anyio
        from mcp.server.stdio import stdio_server

        async def wait_for_stop() -> None:
            await stop.wait()
            tasks.cancel_scope.cancel()

        lines: Any = self._lines(calls)
        writer: Any = self
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(wait_for_stop)
            async with stdio_server(lines, writer) as (incoming, outgoing):
                await server.run(incoming, outgoing, server.create_initialization_options())
            stop.set()

    async def write(self, line: str) -> None:
        with suppress(BrokenPipeError):  # the client has gone, and the end of its input follows
            self._output.write(line.encode())
            self._output.flush()

    async def flush(self) -> None:
        """`write` has done it."""

    async def _lines(self, calls: "Calls") -> AsyncIterator[str]:
        loop = asyncio.get_running_loop()
        arrived: asyncio.Queue[str | dict[str, Any] | None] = asyncio.Queue()

        def read() -> None:
            with suppress(RuntimeError):  # the loop has closed
                with suppress(OSError):
                    for item in self._requests():
                        loop.call_soon_threadsafe(arrived.put_nowait, item)
                loop.call_soon_threadsafe(arrived.put_nowait, None)

        threading.Thread(target=read, daemon=True).start()
        while (item := await arrived.get()) is not None:
            if isinstance(item, str):
                yield item
            else:
                await self.write(json.dumps(item) + "\n")
        # A script that pipes its requests in closes the pipe before it has the answers.
        deadline = loop.time() + LAST_ANSWERS_SECONDS
        idle = 0
        while idle < 2 and loop.time() < deadline:
            await asyncio.sleep(0.02)
            idle = 0 if calls.open_requests else idle + 1

    def _requests(self) -> Iterator[str | dict[str, Any]]:
        """Each line, or the refusal of one that is too long."""
        from mcp.types import INVALID_REQUEST

        from deskhand.mcp.server.serving import MAX_REQUEST_BYTES

        while line := self._input.readline(MAX_REQUEST_BYTES + 1):
            if len(line) <= MAX_REQUEST_BYTES:
                yield line.decode("utf-8", "replace").removeprefix("\ufeff")
                continue
            end = line[-200:]
            while not end.endswith(b"\n") and (more := self._input.readline(MAX_REQUEST_BYTES)):
                end = (end + more)[-200:]
            found = _FIRST_ID.match(line[:200]) or _LAST_ID.search(end)
            message = f"the request is over {MAX_REQUEST_BYTES:,} bytes; send the content in parts"
            yield {
                "jsonrpc": "2.0",
                "id": json.loads(found[1]) if found else None,
                "error": {"code": INVALID_REQUEST, "message": message},
            }
