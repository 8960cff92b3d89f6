"""The SDK's server over a gate, and its orderly end."""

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

# Serves until the client goes or the event is set.
Transport = Callable[[Server[Any], RequestHandlers, asyncio.Event], Awaitable[None]]


def serve(gate: Gate, choice: set[str], prefix: str, transport: Transport) -> None:
    offer = ToolList(gate, choice, prefix)
    with closing(RequestHandlers(gate, offer)) as calls:
        server = Server(
            "deskhand",
            version=deskhand.__version__,
            instructions=offer.instructions(),
            # Without this, the SDK lists all tools before each HTTP call, to look for header arguments.
            get_tool_input_schema=lambda _name: None,
            on_list_tools=calls.list_tools,
            on_call_tool=calls.call_tool,
        )
        server.middleware.clear()  # its one layer traces for OpenTelemetry, which nothing here collects
        asyncio.run(_until_signalled(server, calls, transport))


async def _until_signalled(server: Server[Any], calls: RequestHandlers, transport: Transport) -> None:
    loop, stop = asyncio.get_running_loop(), asyncio.Event()

    def on_signal(*_: object) -> None:
        if not loop.is_closed():
            loop.call_soon_threadsafe(stop.set)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, on_signal)
    await transport(server, calls, stop)
