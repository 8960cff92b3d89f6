"""Defines what the server needs of JSON-RPC and MCP: versions, error codes, and who sent a request.

MCP has two generations. Up to 2025-11-25, a client introduces itself once, with `initialize`. From
2026-07-28 on there is no handshake, and each request says the same in its `_meta`.
"""

from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self

from pydantic_core import from_json

from deskhand.gate.stale_writes import ReadTracker
from deskhand.gate.tool import Data

MAX_REQUEST_BYTES = 16_000_000

HANDSHAKE_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
STATELESS_VERSION = "2026-07-28"

VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
CAPABILITIES_KEY = "io.modelcontextprotocol/clientCapabilities"
CLIENT_INFO_KEY = "io.modelcontextprotocol/clientInfo"
SERVER_INFO_KEY = "io.modelcontextprotocol/serverInfo"

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
CONNECTION_CLOSED = -32000
UNSUPPORTED_VERSION = -32022


class ProtocolError(Exception):
    """Holds a JSON-RPC error. A tool's failure is not one: that is a result, which the model reads."""

    def __init__(self, code: int, message: str, data: Any = None) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.data = data

    def as_dict(self) -> Data:
        """Return the `error` member of a response."""
        return {"code": self.code, "message": self.message} | ({"data": self.data} if self.data else {})


@dataclass(frozen=True)
class ClientProfile:
    """Holds what a client has said of itself. The defaults stand for one that has said nothing."""

    name: str = ""
    capabilities: Data = field(default_factory=dict)
    version: str = HANDSHAKE_VERSIONS[-1]

    @property
    def is_stateless(self) -> bool:
        """Tell whether the client speaks the protocol that has no handshake."""
        return self.version == STATELESS_VERSION

    @classmethod
    def from_handshake(cls, params: Data) -> Self:
        """Read the parameters of `initialize`. A client with an unknown version is offered the newest."""
        wanted = params.get("protocolVersion")
        version = str(wanted) if wanted in HANDSHAKE_VERSIONS else HANDSHAKE_VERSIONS[-1]
        return cls(_name_in(params.get("clientInfo")), _capabilities(params.get("capabilities")), version)

    @classmethod
    def from_meta(cls, params: Data) -> Self | None:
        """Read a request's `_meta`. Returns None if the request belongs to a handshake."""
        meta = as_object(params.get("_meta"))
        version = meta.get(VERSION_KEY)
        if version is None or version in HANDSHAKE_VERSIONS:
            return None
        if version != STATELESS_VERSION:  # The client then chooses again, from the list in this error.
            versions = {"supported": [STATELESS_VERSION], "requested": str(version)}
            raise ProtocolError(UNSUPPORTED_VERSION, "Unsupported protocol version", versions)
        return cls(_name_in(meta.get(CLIENT_INFO_KEY)), _capabilities(meta.get(CAPABILITIES_KEY)), version)


@dataclass(frozen=True)
class ClientRequest:
    """Holds one request, and the transport's ways to reach its client from any thread meanwhile."""

    method: str
    params: Data
    client: ClientProfile
    reads: ReadTracker  # the files that this client has read
    report_progress: Callable[[int, int | None, str | None], None]
    # Sends `elicitation/create`, and gives the client's result. None if no request can reach the client.
    elicit: Callable[[Data], Future[Any]] | None


def parse(source: bytes) -> Any:
    """Parse a message's JSON, with or without a byte order mark."""
    try:
        return from_json(source.removeprefix(b"\xef\xbb\xbf"))
    except ValueError as error:
        raise ProtocolError(PARSE_ERROR, f"the message is not valid JSON: {error}") from None


def params_of(message: Data) -> Data:
    """Return a message's parameters. Clients write none as null, and in PHP or Lua as an empty list."""
    params = message.get("params") or {}
    if not isinstance(params, dict):
        raise ProtocolError(INVALID_PARAMS, 'params must be an object, such as {"name": "read_file"}')
    return params


def as_object(value: Any) -> Data:
    """Return a value that should be a JSON object, or an empty one if it is not."""
    return value if isinstance(value, dict) else {}


def settle(future: Future[Any], outcome: Any) -> None:
    """Give a future its result or its exception, unless it has one already or was cancelled."""
    with suppress(InvalidStateError):
        if isinstance(outcome, BaseException):
            future.set_exception(outcome)
        else:
            future.set_result(outcome)


def _capabilities(declared: Any) -> Data:
    """Return the declared capabilities, each as an object, also where a client wrote `true` or `[]`."""
    return {name: as_object(it) for name, it in as_object(declared).items() if it not in (None, False)}


def _name_in(client_info: Any) -> str:
    return str(as_object(client_info).get("name") or "")
