"""Finds the calls that a model wrote into its text, instead of making them."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from deskhand.agent.loose_json import Reader, Unreadable
from deskhand.models.messages import Request, ToolCall
from deskhand.models.schemas import legal_name
from deskhand.models.served import arguments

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
    reader = Reader(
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


def _next_calls(reader: Reader, request: Request) -> Iterator[ToolCall]:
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


def _bracketed(reader: Reader) -> ToolCall:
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
        yield ToolCall("", key, arguments(rest[key]))
    elif name is None:
        raise Unreadable('a call is an object with "name" and "arguments"')
    elif key in _ARGUMENT_KEYS:
        yield ToolCall("", name, arguments(rest[key]))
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
        return ToolCall("", name, arguments(body))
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
