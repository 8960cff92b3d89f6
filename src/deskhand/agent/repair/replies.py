"""Mends the calls in a reply, and says why a reply is neither a call nor an answer."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from deskhand.agent.repair.loose_json import LooseJsonReader, Unreadable
from deskhand.models.http import parse_arguments
from deskhand.models.messages import Json, Reply, Request, ToolCall, UserMessage
from deskhand.models.schemas import legal_name

_TAGS = r"</?(?:tool_?calls?|function_calls?)>|\[TOOL_CALLS\]|<\|python_tag\|>"
_MARKUP = re.compile(
    rf"{_TAGS}|<function[= ]|<invoke name=|^Action: *(?=[\w.-]+\s+Action Input:)", re.I | re.M
)
_WRAPPER = re.compile(rf"{_TAGS}|```\w*|Action:|[,;]", re.I)
_FUNCTION = re.compile(r'<(function|invoke)(?:=| name=)"?([^">\s]+)"?>(.*?)</\1>', re.S)
_PARAMETER = re.compile(r'\s*<parameter(?:=| name=)"?([^">\s]+)"?>\n?(.*?)\n?</parameter>', re.S)
_NAME_THEN_OBJECT = re.compile(r"([\w.-]+)\s*(?:\[ARGS\]|Action Input:|:)?\s*(?=\{)")
_NAME_THEN_BRACKET = re.compile(r"([\w.-]+)\(")
_LIST_OF_BRACKETS = re.compile(r"\[(?=\s*[\w.-]+\()")
_THOUGHT = re.compile(r"\A\s*<think>.*?(?:</think>|\Z)", re.S)
_QUOTED = re.compile(r"```.*?```|`[^`\n]*`", re.S)

_NAME_KEYS = ("name", "tool", "tool_name", "function", "action")
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input", "tool_input", "action_input")
_NAMED = rf"""["']?(?:{"|".join(_NAME_KEYS)})["']?\s*:\s*["'](?P<name>[^"'\n]{{1,100}})["']"""
_WITH_ARGUMENTS = re.compile(rf"""{_NAMED}\s*,\s*["']?(?:{"|".join(_ARGUMENT_KEYS[:3])})["']?\s*:""")
_OPENING = re.compile(r"""[\s\[{"']*(?P<name>[\w.-]+)(?:\(|["']?\s*:?\s*\{)""")


def looks_like_a_call(text: str, request: Request) -> bool:
    """Whether the text is an attempt at a call, and so no answer. Markup quoted in prose is not."""
    text = _THOUGHT.sub("", text)
    prose = _QUOTED.sub("", text)
    if _MARKUP.search(prose if prose.strip() else text):
        return True
    names, bare = _names(request), re.sub(r"\A\s*```\w*", "", text).lstrip()
    if (opening := _OPENING.match(bare)) and opening["name"] in names:
        return True
    named = any(found["name"] in names for found in re.finditer(_NAMED, text))
    if bare.startswith(("{", "[")):
        return named or bool(_WITH_ARGUMENTS.search(text))
    return named and text.rstrip().rstrip("`\n").endswith(("}", "]"))


def written_calls(text: str, request: Request) -> tuple[ToolCall, ...]:
    """The calls, if the text ends in whole ones. What is cut off, quoted or only thought is never run."""
    text = _THOUGHT.sub("", text)
    start = _MARKUP.search(text)
    in_a_value = (start and _OPENING.match(re.sub(r"\A\s*```\w*", "", text))) or text.lstrip().startswith("{")
    reader = LooseJsonReader(
        text[start.start() :] if start and not (in_a_value or start[0].startswith("</")) else text
    )
    calls: list[ToolCall] = []
    while not reader.is_at_end():
        if not reader.match(_WRAPPER) and not (calls and (reader.take("}") or reader.take("]"))):
            calls += _next_calls(reader, request)
    if not calls:
        raise Unreadable("it names no tool")
    names, repairs = _names(request), ("a call written as text", *reader.repairs)
    return tuple(replace(call, name=names.get(call.name, call.name), repairs=repairs) for call in calls)


def _names(request: Request) -> dict[str, str]:
    return {name: tool.name for tool in request.tools for name in (tool.name, legal_name(tool.name))}


def _next_calls(reader: LooseJsonReader, request: Request) -> Iterator[ToolCall]:
    if function := reader.match(_FUNCTION):
        yield _tagged(function[2], function[3], request)
    elif reader.match(_LIST_OF_BRACKETS):
        while not reader.take("]"):
            yield _bracketed(reader)
            reader.take(",")
    elif _NAME_THEN_BRACKET.match(reader.text, reader.at):
        yield _bracketed(reader)
    elif named := reader.match(_NAME_THEN_OBJECT):
        yield ToolCall("", named[1], reader.value())
    else:
        yield from _from_json(reader.value(), request)


def _bracketed(reader: LooseJsonReader) -> ToolCall:
    """As in read_file(path="a.txt")."""
    if not (named := reader.match(_NAME_THEN_BRACKET)):
        raise reader.expected("a call")
    if not reader.take("{"):
        return ToolCall("", named[1], reader.members(")", "="))
    args = reader.members("}", ":")
    if not reader.take(")"):
        raise reader.expected(")")
    return ToolCall("", named[1], args)


def _from_json(item: Any, request: Request) -> Iterator[ToolCall]:
    if isinstance(item, list):
        yield from (call for part in item for call in _from_json(part, request))
        return
    if not isinstance(item, dict):
        raise Unreadable('a call is an object with "name" and "arguments"')
    rest = {key: value for key, value in item.items() if key != "id" and (key, value) != ("type", "function")}
    name = next((rest.pop(key) for key in _NAME_KEYS if isinstance(rest.get(key), str)), None)
    key = next(iter(rest)) if len(rest) == 1 else None
    if name is None and key in ("function", "tool_call", "tool_calls", "function_call"):
        yield from _from_json(rest[key], request)
    elif name is None and key in _names(request):
        yield ToolCall("", key, parse_arguments(rest[key]))
    elif name is None:
        raise Unreadable('a call is an object with "name" and "arguments"')
    elif key in _ARGUMENT_KEYS:
        yield ToolCall("", name, parse_arguments(rest[key]))
    elif rest.keys() & _ARGUMENT_KEYS[:2] or "id" in item:
        raise Unreadable('every argument goes inside "arguments"')
    else:
        yield ToolCall("", name, rest)


def _tagged(name: str, body: str, request: Request) -> ToolCall:
    found, at = [], 0
    while parameter := _PARAMETER.match(body, at):  # searching would be quadratic in tags that never close
        found.append((parameter[1], parameter[2]))
        at = parameter.end()
    if body[at:].strip() or len(dict(found)) < len(found):
        return ToolCall("", name, parse_arguments(body))
    own = _names(request).get(name)
    schema = next((tool.schema for tool in request.tools if tool.name == own), {})
    schemas = schema.get("properties", {})
    return ToolCall("", name, {key: _typed(text, schemas.get(key)) for key, text in found})


def _typed(text: str, schema: Any) -> Any:
    """Tags hold only text; the schema says where that stands for something else."""
    if not isinstance(schema, dict) or schema.get("type") == "string":
        return text
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


_CUT_OFF = "Your reply was cut off at the limit on length. Say less, or do the work in smaller parts."
_WRITTEN = "You wrote a tool call as text, and it was not run: {}. Make it again, as a real tool call."
_BARE = "Your reply was JSON, but no tool call, so nothing was run. Call a tool, or answer the user."
_EMPTY = "Your reply was empty. Call a tool, or answer the user."
_CODE_FENCE = re.compile(r"```\w*")


def repair_reply(reply: Reply, request: Request) -> Reply:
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
    reader = LooseJsonReader(text)
    if reader.match(_CODE_FENCE):
        reader.repairs["a code fence"] = None
    value = reader.value()
    while reader.take("}"):
        reader.repairs["a brace too many"] = None
    reader.match(_CODE_FENCE)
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
            reader = LooseJsonReader(value)
            if isinstance(inner := reader.value(), list if kind == "array" else dict) and reader.is_at_end():
                repairs.append(f"{name} inside a string")
                return inner
    return value
