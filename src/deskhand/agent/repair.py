"""Mends the calls in a reply, and says why a reply is neither a call nor an answer."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from deskhand.agent.loose_json import Reader, Unreadable
from deskhand.agent.written_calls import looks_like_a_call, written_calls
from deskhand.models.messages import Json, Reply, Request, ToolCall, UserMessage

_CUT_OFF = "Your reply was cut off at the limit on length. Say less, or do the work in smaller parts."
_WRITTEN = "You wrote a tool call as text, and it was not run: {}. Make it again, as a real tool call."
_BARE = "Your reply was JSON, but no tool call, so nothing was run. Call a tool, or answer the user."
_EMPTY = "Your reply was empty. Call a tool, or answer the user."
_FENCE = re.compile(r"```\w*")


def mended(reply: Reply, request: Request) -> Reply:
    """Only the form is mended. What could mean two things is left for the model to send again."""
    if reply.cut_off:
        return reply
    calls = reply.calls
    if not calls and looks_like_a_call(reply.text, request):
        with suppress(Unreadable):
            calls = written_calls(reply.text, request)
    schemas = {tool.name: tool.schema for tool in request.tools}
    return replace(reply, calls=tuple(_mended(call, schemas.get(call.name)) for call in calls))


def reminder(reply: Reply, request: Request) -> str | None:
    """Why a reply with no calls is not an answer either."""
    if reply.cut_off:
        return _CUT_OFF
    if looks_like_a_call(reply.text, request):
        try:
            written_calls(reply.text, request)
        except Unreadable as fault:
            return _WRITTEN.format(fault)
    if _is_bare_object(reply.text) and not _speaks_of_json(request):
        return _BARE
    return None if reply.text.strip() else _EMPTY


def is_reminder(text: str) -> bool:
    return text.startswith((_CUT_OFF, _BARE, _EMPTY, _WRITTEN.partition("{")[0]))


def _is_bare_object(text: str) -> bool:
    """Unasked for, that is a small model's try at a call more often than its answer."""
    with suppress(Unreadable):
        return bool(read_arguments(text)[0])
    return False


def _speaks_of_json(request: Request) -> bool:
    """The reminder itself does, so a model that meant it as its answer is believed the second time."""
    return any(isinstance(said, UserMessage) and "json" in said.text.lower() for said in request.messages)


def read_arguments(text: str) -> tuple[Json, list[str]]:
    """The object that the text holds, and what had to be mended. Raises Unreadable."""
    reader = Reader(text)
    if reader.match(_FENCE):
        reader.repairs["a code fence"] = None
    value = reader.value()
    while reader.take("}"):
        reader.repairs["a brace too many"] = None
    reader.match(_FENCE)
    if not reader.is_at_end():
        raise reader.expected("the end")
    if isinstance(value, str) and value.lstrip().startswith("{"):
        args, repairs = read_arguments(value)
        return args, ["arguments inside a string", *repairs]
    if not isinstance(value, dict):
        raise Unreadable("each value needs its argument's name")
    return value, list(reader.repairs)


def _mended(call: ToolCall, schema: Json | None) -> ToolCall:
    try:
        args, repairs = read_arguments(call.args) if isinstance(call.args, str) else (call.args, [])
    except Unreadable:
        return call
    if schema:
        args = _fitted(call.name, args, schema, repairs)
    return replace(call, args=args, repairs=tuple(dict.fromkeys([*call.repairs, *repairs])))


def _fitted(tool: str, args: Json, schema: Json, repairs: list[str]) -> Json:
    known = schema.get("properties", {})
    if known and not args.keys() & known.keys():
        inner = [value for key, value in args.items() if (key, value) != ("name", tool)]
        if len(inner) == 1 and isinstance(inner[0], dict) and args.keys() & {"arguments", "parameters"}:
            args = inner[0]
            repairs.append("arguments wrapped in another object")
    return {name: _unpacked(name, value, known.get(name), repairs) for name, value in args.items()}


def _unpacked(name: str, value: Any, schema: Any, repairs: list[str]) -> Any:
    """A list or an object that came as a string of JSON."""
    kind = schema.get("type") if isinstance(schema, dict) else None
    if isinstance(value, str) and kind in ("array", "object"):
        with suppress(Unreadable):
            reader = Reader(value)
            if isinstance(inner := reader.value(), list if kind == "array" else dict) and reader.is_at_end():
                repairs.append(f"{name} inside a string")
                return inner
    return value
