"""Repairs what servers send that breaks the protocol, where what they meant is plain.

The SDK rejects a whole reply for one fault. So a reply is built anew from the fields that deskhand uses, and
a fault in any other field does no harm.
"""

import json
import re
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from mcp import types
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS, KNOWN_PROTOCOL_VERSIONS, MODERN_PROTOCOL_VERSIONS

from deskhand.envelope import to_json
from deskhand.mcp.client.input_schema import repair_input_schema

Json = dict[str, Any]

_OBJECT_START = re.compile(r'\{\s*"')
_SURROGATE = re.compile("[\ud800-\udfff]")
_MAX_OBJECTS = 20  # that are tried in one line
_MAX_UNKNOWN_BLOCK_CHARACTERS = 10_000
_ENVELOPE = ("content", "structuredContent", "isError", "_meta", "resultType")


def messages_in(line: bytes) -> list[types.JSONRPCMessage]:
    """Return the JSON-RPC messages in a line or an HTTP body, which may have log text around them."""
    source = line.decode("utf-8-sig", "replace")
    with suppress(ValueError):
        return [types.jsonrpc_message_adapter.validate_json(source, by_name=False)]
    messages: list[types.JSONRPCMessage] = []
    for value in _objects_in(source):
        with suppress(ValueError, RecursionError):
            # Text that was cut in the middle of an emoji holds half of a surrogate pair.
            repaired = _SURROGATE.sub("\ufffd", json.dumps(_envelope(value), ensure_ascii=False))
            message = types.jsonrpc_message_adapter.validate_json(repaired, by_name=False)
            # A request amid log text is the server's note of one that it was sent.
            if not isinstance(message, types.JSONRPCRequest):
                messages.append(message)
    return messages


def _objects_in(source: str) -> Iterator[Json]:
    """Yield the outermost JSON objects in a text."""
    position = 0
    for _ in range(_MAX_OBJECTS):
        if not (start := _OBJECT_START.search(source, position)):
            return
        try:
            value, position = json.JSONDecoder(strict=False).raw_decode(source, start.start())
        except (ValueError, RecursionError):
            position = start.end()
        else:
            yield value


def _envelope(message: Json) -> Json:
    """Repair a reply's envelope. Anything else, such as a log entry with an `id`, is returned as it is."""
    result, error = message.get("result"), message.get("error")
    is_bare_reply = message.keys() <= {"id", "result", "error"} and isinstance(error or result, dict)
    has_outcome = "id" in message and message.keys() & {"result", "error"}
    if not (has_outcome and ("jsonrpc" in message or is_bare_reply)):
        return message
    reply = {"jsonrpc": "2.0", "id": message["id"]}
    if error:
        given = _object(error)
        code = given["code"] if isinstance(given.get("code"), int) else types.INTERNAL_ERROR
        return reply | {"error": {"code": code, "message": _text(given.get("message") or error)}}
    return reply | {"result": result if isinstance(result, dict) else {"content": result}}


async def initialize(message: Any, send: Callable[[Any], Awaitable[Json]]) -> Json:
    """Send `initialize`. A server that refuses our version instead of naming its own gets older ones."""
    try:
        return await send(message)
    except ConnectionClosedError:
        raise
    except MCPError as refusal:
        supported = _object(refusal.error.data).get("supported")
        if not isinstance(supported, list):
            supported = list(HANDSHAKE_PROTOCOL_VERSIONS) if "version" in str(refusal).lower() else []
        for version in reversed(HANDSHAKE_PROTOCOL_VERSIONS[:-1]):
            if version in supported:
                with suppress(MCPError):
                    return await send(replace(message, params={**message.params, "protocolVersion": version}))
        raise


def unknown_version(reply: Json) -> str:
    """Return the protocol version in a reply to `initialize`, if it is one that the SDK does not know."""
    version = _text(reply.get("protocolVersion"))
    return version if version not in KNOWN_PROTOCOL_VERSIONS and re.fullmatch(r"[!-~]{1,40}", version) else ""


def initialize_result(reply: Json) -> Json:
    """Repair a reply to `initialize`. An unknown version is taken as the newest known one before it."""
    earlier = [it for it in HANDSHAKE_PROTOCOL_VERSIONS if it <= _text(reply.get("protocolVersion"))]
    announced = _object(reply.get("capabilities"))
    kinds = (it for it in ("tools", "resources", "prompts") if announced.get(it) not in (None, False))
    return {
        "protocolVersion": max(earlier, default=HANDSHAKE_PROTOCOL_VERSIONS[0]),
        "capabilities": {kind: {} for kind in kinds},
        "serverInfo": {"name": "", "version": ""},
    }


def result(method: str, version: str | None, reply: Json) -> Json:
    """Repair the result of a request. Raises ValueError if it is plainly that of another request."""
    if reply.get("resultType") == "input_required":
        return reply
    is_modern = version in MODERN_PROTOCOL_VERSIONS
    if method in _LISTS:
        repaired = _page(reply, *_LISTS[method])
    elif method == "tools/call":
        repaired = _tool_result(reply, is_modern)
    elif method == "resources/read":
        contents = _list(reply.get("contents", reply.get("content")))
        repaired = {"contents": [_resource_contents(each) for each in contents]}
    elif method == "prompts/get":
        repaired = {
            "messages": [it for each in _list(reply.get("messages")) for it in _prompt_messages(each)]
        }
    else:
        return reply
    return repaired | ({"resultType": "complete", "ttlMs": 0, "cacheScope": "private"} if is_modern else {})


def _page(reply: Json, field: str, repair: Callable[[Json], Json | None]) -> Json:
    if field not in reply and reply.get("tools"):
        raise ValueError("a list of tools came in reply to another request")
    listed = _list(reply.get(field, reply.get("content")))  # `_envelope` puts a bare list under `content`
    entries = (repair(entry) for entry in listed if isinstance(entry, dict))
    cursor = reply.get("nextCursor")
    return {field: [it for it in entries if it]} | ({"nextCursor": _text(cursor)} if cursor else {})


def _tool(tool: Json) -> Json:
    """Repair a tool's entry. Its `outputSchema` is dropped, so results are not checked against it."""
    schema = tool.get("inputSchema") or tool.get("input_schema") or tool.get("parameters")
    name = {"name": tool["name"]} if tool.get("name") else {}
    return name | _texts(tool, "title", "description") | {"inputSchema": repair_input_schema(schema)}


def _resource(resource: Json, key: str = "uri") -> Json | None:
    if not (uri := _text(resource.get(key) or resource.get("uri") or resource.get("url"))):
        return None
    return {key: uri, "name": uri} | _texts(resource, "name", "title", "description", "mimeType")


def _prompt(prompt: Json) -> Json | None:
    arguments = [
        _texts(argument, "name", "description") | {"required": _is_true(argument.get("required"))}
        for argument in _list(prompt.get("arguments"))
        if _object(argument).get("name")
    ]
    named = _texts(prompt, "name", "title", "description")
    return named | {"arguments": arguments} if "name" in named else None


_LISTS: dict[str, tuple[str, Callable[[Json], Json | None]]] = {
    "tools/list": ("tools", _tool),
    "resources/list": ("resources", _resource),
    "resources/templates/list": ("resourceTemplates", lambda entry: _resource(entry, "uriTemplate")),
    "prompts/list": ("prompts", _prompt),
}


def _tool_result(reply: Json, is_modern: bool) -> Json:
    structured = reply.get("structuredContent")
    is_error = _is_true(reply.get("isError", reply.get("is_error")))
    if structured is None and not reply.get("content"):  # the data is then beside them, as in `toolResult`
        structured = {key: it for key, it in reply.items() if key not in _ENVELOPE and it is not None} or None
    repaired = {"content": [_block(each) for each in _list(reply.get("content"))], "isError": is_error}
    if structured is None:
        return repaired
    structured = json.loads(json.dumps(structured), parse_constant=str)  # JSON has no NaN; Python sends it
    fits = is_modern or isinstance(structured, dict)
    return repaired | {"structuredContent": structured if fits else {"result": structured}}


def _prompt_messages(message: Any) -> list[Json]:
    given = message if isinstance(message, dict) else {"content": message}
    role = "assistant" if given.get("role") == "assistant" else "user"
    return [{"role": role, "content": _block(block)} for block in _list(given.get("content"))]


def _block(block: Any) -> Json:
    """Repair a content block. One of an unknown type is read by its fields, or else shown as JSON."""
    given = _object(block)
    kind = given.get("type")
    if isinstance(given.get("resource"), dict):
        return {"type": "resource", "resource": _resource_contents(given["resource"])}
    if kind == "resource_link" and (link := _resource(given)):
        return {"type": kind} | link
    if kind == "text" or isinstance(given.get("text"), str):
        return {"type": "text", "text": _text(given.get("text"))}
    media_type = _text(given.get("mimeType") or given.get("mime_type"))
    if isinstance(given.get("data"), str) and (media_type or kind in ("image", "audio")):
        blob = {"uri": "", "blob": given["data"], "mimeType": media_type or f"{kind}/unknown"}
        return {"type": "resource", "resource": blob}
    text = _text(block)
    if kind and len(text) > _MAX_UNKNOWN_BLOCK_CHARACTERS:
        text = f"{text[:_MAX_UNKNOWN_BLOCK_CHARACTERS]} [cut, of {len(text):,} characters]"
    return {"type": "text", "text": text}


def _resource_contents(contents: Any) -> Json:
    given = contents if isinstance(contents, dict) else {"text": contents}
    about = {"uri": ""} | _texts(given, "uri", "mimeType")
    if isinstance(given.get("blob"), str) and not given.get("text"):
        return about | {"blob": given["blob"]}
    return about | {"text": _text(given.get("text", given))}


def _texts(entry: Json, *keys: str) -> Json:
    return {key: _text(entry[key]) for key in keys if entry.get(key)}


def _text(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else to_json(value)


def _is_true(value: Any) -> bool:
    return value in (True, "true", "True")


def _object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _list(value: Any) -> list[Any]:
    """Return a list without its nulls. A single value stands for a list of one."""
    return [item for item in (value if isinstance(value, list) else [value]) if item is not None]
