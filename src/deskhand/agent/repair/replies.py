"""Repairs the calls in a reply, finds those written as text, and says why a reply is of no use."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from deskhand.agent.repair.loose_json import LooseJsonReader, Unreadable
from deskhand.models.messages import Json, Reply, Request, ToolCall, UserMessage
from deskhand.models.schemas import legal_name
from deskhand.models.served import parse_arguments

_CUT_OFF = "Your reply was cut off at the limit on length. Say less, or do the work in smaller parts."
_WRITTEN = "You wrote a tool call as text, and it was not run: {}. Make it again, as a real tool call."
_BARE = "Your reply was JSON, but no tool call, so nothing was run. Call a tool, or answer the user."
_EMPTY = "Your reply was empty. Call a tool, or answer the user."
_COMMENTARY = "You said what you would do, and called no tool. Go on: call a tool, or answer the user."
_CODE_FENCE = re.compile(r"```\w*")
_LEADING_FENCE = re.compile(r"\A\s*```\w*")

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


def repair_reply(reply: Reply, request: Request) -> Reply:
    """Repair the form of a reply's calls. What could mean two things is left for the model to send again."""
    if reply.cut_off:
        return reply
    calls = reply.calls
    if not calls and _looks_like_a_call(reply.text, request):
        with suppress(Unreadable):
            calls = written_calls(reply.text, request)
    schemas = {tool.name: tool.schema for tool in request.tools}
    return replace(reply, calls=tuple(_repair_call(call, schemas.get(call.name)) for call in calls))


def reminder(reply: Reply, request: Request) -> str | None:
    """Return why a reply with no calls is not an answer either, or None if it is one."""
    if reply.cut_off:
        return _CUT_OFF
    if _looks_like_a_call(reply.text, request):
        try:
            written_calls(reply.text, request)
        except Unreadable as fault:
            return _WRITTEN.format(fault)
    if reply.is_commentary:
        return _COMMENTARY
    if _is_bare_object(reply.text) and not _speaks_of_json(request):
        return _BARE
    return None if reply.text.strip() else _EMPTY


def describe_unreadable(arguments: str) -> str:
    """Quote the start of arguments that are not a JSON object, and say what is wrong with them."""
    try:
        read_arguments(arguments)
    except Unreadable as fault:
        return f"{arguments[:200]}\nWhat is wrong: {fault}"
    return arguments[:200]


def _is_bare_object(text: str) -> bool:
    """Return whether the text is a JSON object. From a small model, that is most often a try at a call."""
    with suppress(Unreadable):
        return bool(read_arguments(text)[0])
    return False


def _speaks_of_json(request: Request) -> bool:
    """Return whether JSON was mentioned. The reminder does so, and a second such reply is believed."""
    return any(isinstance(said, UserMessage) and "json" in said.text.lower() for said in request.messages)


def read_arguments(text: str) -> tuple[Json, list[str]]:
    """Return the object that the text holds, and what had to be repaired. Raise `Unreadable` if none."""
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


def _repair_call(call: ToolCall, schema: Json | None) -> ToolCall:
    try:
        args, repairs = read_arguments(call.args) if isinstance(call.args, str) else (call.args, [])
    except Unreadable:
        return call
    if schema:
        args = _fit_to_schema(call.name, args, schema, repairs)
    return replace(call, args=args, repairs=tuple(dict.fromkeys([*call.repairs, *repairs])))


def _fit_to_schema(tool: str, args: Json, schema: Json, repairs: list[str]) -> Json:
    """Unwrap arguments that came inside another object or inside strings, and note that in `repairs`."""
    known = schema.get("properties", {})
    if known and not args.keys() & known.keys():
        inner = [value for key, value in args.items() if (key, value) != ("name", tool)]
        if len(inner) == 1 and isinstance(inner[0], dict) and args.keys() & {"arguments", "parameters"}:
            args = inner[0]
            repairs.append("arguments wrapped in another object")
    return {name: _unpacked(name, value, known.get(name), repairs) for name, value in args.items()}


def _unpacked(name: str, value: Any, schema: Any, repairs: list[str]) -> Any:
    """Parse a list or an object that came as a string of JSON."""
    kind = schema.get("type") if isinstance(schema, dict) else None
    if isinstance(value, str) and kind in ("array", "object"):
        with suppress(Unreadable):
            reader = LooseJsonReader(value)
            inner = reader.value()
            if isinstance(inner, list if kind == "array" else dict) and reader.is_at_end():
                repairs.append(f"{name} inside a string")
                return inner
    return value


def _looks_like_a_call(text: str, request: Request) -> bool:
    """Return whether the text is a try at a call, and so no answer. Markup quoted in prose is not."""
    text = _THOUGHT.sub("", text)
    prose = _QUOTED.sub("", text)
    if _MARKUP.search(prose if prose.strip() else text):
        return True
    names, bare = _tool_names(request), _LEADING_FENCE.sub("", text).lstrip()
    if (opening := _OPENING.match(bare)) and opening["name"] in names:
        return True
    named = any(found["name"] in names for found in re.finditer(_NAMED, text))
    if bare.startswith(("{", "[")):
        return named or bool(_WITH_ARGUMENTS.search(text))
    return named and text.rstrip().rstrip("`\n").endswith(("}", "]"))


def written_calls(text: str, request: Request) -> tuple[ToolCall, ...]:
    """Return the whole calls that the text ends in. What is cut off, quoted or only thought is never run."""
    text = _THOUGHT.sub("", text)
    markup = _MARKUP.search(text)
    # Prose may come before the markup. If a call comes before it, the markup is part of a value.
    begins_with_call = _OPENING.match(_LEADING_FENCE.sub("", text)) or text.lstrip().startswith("{")
    if markup and not begins_with_call and not markup[0].startswith("</"):
        text = text[markup.start() :]
    reader = LooseJsonReader(text)
    calls: list[ToolCall] = []
    while not reader.is_at_end():
        skipped = reader.match(_WRAPPER) or (calls and (reader.take("}") or reader.take("]")))
        if not skipped:
            calls += _next_calls(reader, request)
    if not calls:
        raise Unreadable("it names no tool")
    names, repairs = _tool_names(request), ("a call written as text", *reader.repairs)
    return tuple(replace(call, name=names.get(call.name, call.name), repairs=repairs) for call in calls)


def _tool_names(request: Request) -> dict[str, str]:
    """Map each name that the model may use for a tool to the tool's own."""
    return {name: tool.name for tool in request.tools for name in (tool.name, legal_name(tool.name))}


def _next_calls(reader: LooseJsonReader, request: Request) -> Iterator[ToolCall]:
    """Read the call or the list of calls that comes next, in whichever notation it has."""
    if function := reader.match(_FUNCTION):
        yield _xml_call(function[2], function[3], request)
    elif reader.match(_LIST_OF_BRACKETS):
        while not reader.take("]"):
            yield _python_call(reader)
            reader.take(",")
    elif _NAME_THEN_BRACKET.match(reader.text, reader.at):
        yield _python_call(reader)
    elif named := reader.match(_NAME_THEN_OBJECT):
        yield ToolCall("", named[1], reader.value())
    else:
        yield from _from_json(reader.value(), request)


def _python_call(reader: LooseJsonReader) -> ToolCall:
    """Read a call such as `read_file(path="a.txt")`."""
    if not (named := reader.match(_NAME_THEN_BRACKET)):
        raise reader.expected("a call")
    if not reader.take("{"):
        return ToolCall("", named[1], reader.members(")", "="))
    args = reader.members("}", ":")
    if not reader.take(")"):
        raise reader.expected(")")
    return ToolCall("", named[1], args)


def _from_json(item: Any, request: Request) -> Iterator[ToolCall]:
    """Yield the calls in a JSON value, which may have the shape of any provider's."""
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
    elif name is None and key in _tool_names(request):
        yield ToolCall("", key, parse_arguments(rest[key]))
    elif name is None:
        raise Unreadable('a call is an object with "name" and "arguments"')
    elif key in _ARGUMENT_KEYS:
        yield ToolCall("", name, parse_arguments(rest[key]))
    elif rest.keys() & _ARGUMENT_KEYS[:2] or "id" in item:
        raise Unreadable('every argument goes inside "arguments"')
    else:
        yield ToolCall("", name, rest)


def _xml_call(name: str, body: str, request: Request) -> ToolCall:
    """Read a call whose arguments are `<parameter>` tags."""
    found, at = [], 0
    while parameter := _PARAMETER.match(body, at):  # searching would be quadratic in tags that never close
        found.append((parameter[1], parameter[2]))
        at = parameter.end()
    if body[at:].strip() or len(dict(found)) < len(found):
        return ToolCall("", name, parse_arguments(body))
    own = _tool_names(request).get(name)
    schema = next((tool.schema for tool in request.tools if tool.name == own), {})
    schemas = schema.get("properties", {})
    return ToolCall("", name, {key: _typed(text, schemas.get(key)) for key, text in found})


def _typed(text: str, schema: Any) -> Any:
    """Parse a tag's text as JSON, if the schema says that it stands for something other than text."""
    if isinstance(schema, dict) and schema.get("type") != "string":
        with suppress(ValueError, RecursionError):
            return json.loads(text)
    return text
