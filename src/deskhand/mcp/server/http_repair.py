"""Repairs the HTTP requests of clients that bend the protocol, which the SDK's transport would refuse.

Only what is missing or plainly meant is filled in. A header that contradicts the body is still refused, and
the token, `Host` and `Origin` are checked as for any request.
"""

from contextlib import suppress

from mcp.shared.inbound import NAME_BEARING_METHODS, encode_header_value
from pydantic_core import to_json
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from deskhand.gate.tool import Data
from deskhand.mcp.server import protocol
from deskhand.mcp.server.protocol import HANDSHAKE_VERSIONS, MAX_REQUEST_BYTES, ClientProfile, as_object

JSON = "application/json"
EVENT_STREAM = "text/event-stream"
ONLY_ACCEPTS = "deskhand.only_accepts"  # in the ASGI scope: the one type that the client takes, or None

_VERSION_HEADER = "mcp-protocol-version"
_SESSION_HEADER = "mcp-session-id"


def repair_requests(app: ASGIApp) -> ASGIApp:
    """Wrap an ASGI application so that it gets each request as the protocol would have it."""

    async def repaired(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            scope = {**scope, "path": scope["path"].removesuffix("/") or "/"}
            headers = MutableHeaders(scope=scope)
            if scope["method"] == "POST":
                scope[ONLY_ACCEPTS] = only = _only_accepted(headers.get("accept", ""))
                send = _convert_response(send, only) if only else send
                headers["content-type"] = JSON
                receive = await _repair_body(headers, receive)
            elif _SESSION_HEADER in headers:
                _drop_unknown_version(headers)
            headers["accept"] = f"{JSON}, {EVENT_STREAM}"
        await app(scope, receive, send)

    return repaired


async def _repair_body(headers: MutableHeaders, receive: Receive) -> Receive:
    """Read and repair the body, and return a function that receives it again. The SDK refuses a bad one."""
    if int(headers.get("content-length", 0)) > MAX_REQUEST_BYTES:
        return receive
    body = bytearray()
    last: Message = {"more_body": True}
    while last.get("more_body") and len(body) <= MAX_REQUEST_BYTES:
        last = await receive()
        body += last.get("body", b"")
    whole = bytes(body)
    if len(whole) <= MAX_REQUEST_BYTES:
        with suppress(protocol.ProtocolError):
            if isinstance(message := protocol.parse(whole), dict):
                whole = to_json(_repair_message(message, headers))
    headers["content-length"] = str(len(whole))
    waiting = [{**last, "body": whole}]

    async def again() -> Message:
        return waiting.pop() if waiting else await receive()

    return again


def _repair_message(message: Data, headers: MutableHeaders) -> Data:
    """Return a message in its proper form, and make the headers lead to its generation of the protocol."""
    message = {name: value for name, value in message.items() if value is not None} | {"jsonrpc": "2.0"}
    method = message.get("method")
    if not isinstance(method, str):  # the answer to a question of ours
        _drop_unknown_version(headers)
        return message
    params = protocol.params_of(message)
    meta = as_object(params.get("_meta"))
    is_stateless = meta.get(protocol.VERSION_KEY) not in (None, *HANDSHAKE_VERSIONS)
    if method == "initialize":
        _drop_unknown_version(headers)
        client = ClientProfile.from_handshake(params)
        params = {
            "protocolVersion": client.version,
            "capabilities": client.capabilities,
            "clientInfo": {"name": client.name, "version": ""},
        }
    elif _SESSION_HEADER in headers and not is_stateless:
        _drop_unknown_version(headers)
    else:
        if not is_stateless:  # The client has skipped the handshake, or does not send its session's id.
            meta = meta | {protocol.VERSION_KEY: protocol.STATELESS_VERSION}
            del headers[_VERSION_HEADER]
        params = params | {"_meta": {protocol.CAPABILITIES_KEY: {}} | meta}
        _add_routing_headers(method, params, headers)
    return message | {"params": params}


def _add_routing_headers(method: str, params: Data, headers: MutableHeaders) -> None:
    """Add the headers in which, from protocol 2026-07-28 on, a client repeats parts of the body."""
    repeated = {
        _VERSION_HEADER: params["_meta"][protocol.VERSION_KEY],
        "mcp-method": method,
        "mcp-name": params.get(NAME_BEARING_METHODS.get(method, "")),
    }
    for name, value in repeated.items():
        if isinstance(value, str):
            headers.setdefault(name, encode_header_value(value))


def _drop_unknown_version(headers: MutableHeaders) -> None:
    """Let the version of the handshake hold, where a client goes on naming the one that it asked for."""
    if headers.get(_VERSION_HEADER) not in HANDSHAKE_VERSIONS:
        del headers[_VERSION_HEADER]


def _only_accepted(accept: str) -> str | None:
    """Return the one type of response that a client takes, or None if it takes both, as it should."""
    types = {part.partition(";")[0].strip().lower() for part in accept.split(",")}
    if not types & {EVENT_STREAM, "text/*", "*/*"}:
        return JSON
    return None if types & {JSON, "application/*", "*/*"} else EVENT_STREAM


def _convert_response(send: Send, wanted: str) -> Send:
    """Wrap `send` so that a successful response of the other type is held back, and sent as `wanted`."""
    start: Message = {}
    parts: list[bytes] = []

    async def converting(message: Message) -> None:
        if message.get("status") == 200 and wanted not in Headers(scope=message).get("content-type", wanted):
            start.update(message)
        elif not start:
            await send(message)
        else:
            parts.append(message.get("body", b""))
            if not message.get("more_body"):
                await send_converted(b"".join(parts))

    async def send_converted(body: bytes) -> None:
        content = _last_event(body) if wanted == JSON else b"event: message\ndata: %b\n\n" % body
        MutableHeaders(scope=start).update({"content-type": wanted, "content-length": str(len(content))})
        await send(start)
        await send({"type": "http.response.body", "body": content})

    return converting


def _last_event(stream: bytes) -> bytes:
    """Return the data of a stream's last event. That is the response; those before it report progress."""
    lines = [line for line in stream.splitlines() if line.startswith(b"data:")]
    return lines[-1].removeprefix(b"data:").strip() if lines else b""
