"""Finds the calls that a model wrote into its text, instead of making them."""

import json
import re
from typing import Any

from deskhand.models.messages import Json, Request, ToolCall
from deskhand.models.portable import legal_name
from deskhand.models.served import arguments

_MARKUP = re.compile(r"</?tool_call>|<function[= ]|<invoke name=|\[TOOL_CALLS\]|<\|python_tag\|>")
_WRAPPER = re.compile(r"</?(?:tool_call|function_calls)>|\[TOOL_CALLS\]|<\|python_tag\|>|```(?:json|xml)?")
_FUNCTION = re.compile(r'\s*<(function|invoke)(?:=| name=)"?([^">\s]+)"?>(.*?)</\1>', re.S)
_PARAMETER = re.compile(r'<parameter(?:=| name=)"?([^">\s]+)"?>\n?(.*?)\n?</parameter>', re.S)
_QUOTED = re.compile(r"```.*?```|`[^`\n]*`", re.S)


def looks_like_a_call(text: str, request: Request) -> bool:
    """Whether the text is an attempt at a call, and so no answer. Markup quoted in prose is not."""
    prose = _QUOTED.sub("", text)
    if _MARKUP.search(prose if prose.strip() else text):
        return True
    named = re.search(r'\{\s*"(?:name|tool)":\s*"([^"]+)",\s*"(?:arguments|parameters|args)":', text)
    return bool(named and named[1] in _names(request) and text.rstrip().rstrip("`\n").endswith(("}", "]")))


def written_calls(text: str, request: Request) -> tuple[ToolCall, ...]:
    """The calls, if the text ends in whole ones. What is cut off or only quoted is never run."""
    start = _MARKUP.search(text)
    rest = text[start.start() :] if start and not start[0].startswith("</") else text
    calls: list[ToolCall] = []
    while rest := _unwrapped(rest):
        if function := _FUNCTION.match(rest):
            calls.append(_tagged(function[2], function[3], request))
            rest = rest[function.end() :]
            continue
        try:
            value, end = json.JSONDecoder(strict=False).raw_decode(rest)
            calls += [_from_json(item, request) for item in (value if isinstance(value, list) else [value])]
        except (ValueError, LookupError, TypeError, RecursionError):
            return ()
        rest = rest[end:]
    return tuple(calls)


def _unwrapped(text: str) -> str:
    text = text.lstrip()
    while wrapper := _WRAPPER.match(text):
        text = text[wrapper.end() :].lstrip()
    return text


def _names(request: Request) -> dict[str, str]:
    return {name: tool.name for tool in request.tools for name in (tool.name, legal_name(tool.name))}


def _from_json(item: Json, request: Request) -> ToolCall:
    name = str(item["name"] if "name" in item else item["tool"])
    given = [item[key] for key in ("arguments", "parameters", "args") if key in item][0]  # noqa: RUF015
    return ToolCall("", _names(request).get(name, name), arguments(given))


def _tagged(name: str, body: str, request: Request) -> ToolCall:
    name = _names(request).get(name, name)
    if body.strip().startswith("{") or _PARAMETER.sub("", body).strip():
        return ToolCall("", name, arguments(body))
    schemas: Json = next(
        (tool.schema.get("properties", {}) for tool in request.tools if tool.name == name), {}
    )
    return ToolCall("", name, {key: _typed(text, schemas.get(key)) for key, text in _PARAMETER.findall(body)})


def _typed(text: str, schema: Any) -> Any:
    """Tags hold only text; the schema says where that stands for something else."""
    if not isinstance(schema, dict) or schema.get("type") == "string":
        return text
    try:
        return json.loads(text)
    except ValueError:
        return text
