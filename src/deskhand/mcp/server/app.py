"""Builds the SDK's server around a gate, and runs it on a transport."""

import asyncio
import signal
from collections.abc import Awaitable, Callable
from contextlib import closing
from typing import Any

from mcp.server.lowlevel import Server

import deskhand
from deskhand.gate.gate import Gate
from deskhand.mcp.server.handlers import RequestHandlers
from deskhand.mcp.server.tool_list import ToolList

MAX_REQUEST_BYTES = 16_000_000

# A transport carries messages to and from the server until the client leaves or the event is set.
Transport = Callable[[Server[Any], RequestHandlers, asyncio.Event], Awaitable[None]]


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


async def _until_signalled(server: Server[Any], handlers: RequestHandlers, transport: Transport) -> None:
    loop, stop = asyncio.get_running_loop(), asyncio.Event()

    def on_signal(*_: object) -> None:
        if not loop.is_closed():
            loop.call_soon_threadsafe(stop.set)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, on_signal)
    await transport(server, handlers, stop)
