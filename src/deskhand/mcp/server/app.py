"""Answers each MCP method, whichever transport brought the request."""

import os
import threading
from concurrent.futures import Future, ThreadPoolExecutor

import deskhand
from deskhand.errors import explain
from deskhand.gate.gate import Gate
from deskhand.gate.tool import Data
from deskhand.mcp.server.calls import CallRunner
from deskhand.mcp.server.known_clients import wants_text_only
from deskhand.mcp.server.protocol import (
    INTERNAL_ERROR,
    METHOD_NOT_FOUND,
    SERVER_INFO_KEY,
    STATELESS_VERSION,
    ClientRequest,
    ProtocolError,
    settle,
)
from deskhand.mcp.server.results import encodable
from deskhand.mcp.server.tool_list import ToolList

MAX_RUNNING = 128  # further calls wait their turn
CLOSING_SECONDS = 15

SERVER_INFO = {"name": "deskhand", "version": deskhand.__version__}
_CAPABILITIES = {"tools": {"listChanged": False}}

# Only tools are offered, but some clients ask for the rest anyway, and give up if that is an error.
_FIXED_RESULTS: dict[str, Data] = {
    "ping": {},
    "logging/setLevel": {},
    "notifications/initialized": {},  # sent with an id, as if it were a request
    "prompts/list": {"prompts": []},
    "resources/list": {"resources": []},
    "resources/templates/list": {"resourceTemplates": []},
}


class ToolServer:
    """Serves the selected tools of one gate to any number of clients."""

    def __init__(self, gate: Gate, tool_list: ToolList) -> None:
        self.gate = gate
        self._tool_list = tool_list
        # These threads last as long as the server, and a sandbox ends with the thread that started it.
        self._threads = ThreadPoolExecutor(MAX_RUNNING, "call")
        self._calls = CallRunner(gate, tool_list, self._threads)

    def answer(self, request: ClientRequest) -> Future[Data]:
        """Begin to answer a request. The future gets a result or a `ProtocolError`, and can be cancelled."""
        reply: Future[Data] = Future()
        try:
            match request.method:
                case "initialize":
                    settle(reply, {"protocolVersion": request.client.version, **self._introduction()})
                case "server/discover" if request.client.is_stateless:
                    settle(reply, {"supportedVersions": [STATELESS_VERSION], **self._introduction()})
                case "tools/list":  # in a thread, as other servers may have to start first
                    self._threads.submit(self._list_tools, request, reply)
                case "tools/call":
                    self._calls.call(request, reply)
                case method if method in _FIXED_RESULTS:
                    settle(reply, _FIXED_RESULTS[method])
                case method:
                    raise ProtocolError(METHOD_NOT_FOUND, "Method not found", method)
        except ProtocolError as error:
            settle(reply, error)
        return reply

    def close(self) -> None:
        """Cancel the calls that still run, and wait for their threads."""
        # A tool that never looks at its cancellation would keep the process alive for ever.
        last_resort = threading.Timer(CLOSING_SECONDS, os._exit, [1])
        last_resort.daemon = True
        last_resort.start()
        self._calls.cancel_all()
        self._threads.shutdown(cancel_futures=True)

    def _introduction(self) -> Data:
        return {"capabilities": _CAPABILITIES, "instructions": encodable(self._tool_list.instructions())}

    def _list_tools(self, request: ClientRequest, reply: Future[Data]) -> None:
        try:
            tools = self._tool_list.mcp_tools(text_only=wants_text_only(request.client.name))
            settle(reply, {"tools": encodable(tools)})
        except Exception as error:
            settle(reply, ProtocolError(INTERNAL_ERROR, self.gate.redacted(str(explain(error)))))


def stamped(request: ClientRequest, result: Data) -> Data:
    """Add to a result what the client's generation of the protocol requires of it."""
    if request.method == "initialize":
        return result | {"serverInfo": SERVER_INFO}
    if not request.client.is_stateless:
        return result
    stamp: Data = {"resultType": "complete"}
    if request.method == "server/discover" or request.method.endswith("/list"):
        stamp |= {"ttlMs": 0, "cacheScope": "private"}
    return stamp | result | {"_meta": result.get("_meta", {}) | {SERVER_INFO_KEY: SERVER_INFO}}
