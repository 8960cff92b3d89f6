"""Tool calling for small models: the tools as a few lines of prompt, and decoding under their schemas."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from deskhand.envelope import to_json
from deskhand.models.messages import (
    Json,
    Listener,
    Message,
    Model,
    Reply,
    Request,
    ToolCall,
    ToolResult,
    ToolSpec,
    UserMessage,
)
from deskhand.models.portable import plain_schema
from deskhand.models.served import sendable

SMALL_BILLIONS = 4

# As in qwen3:4b, and not the active part of a mixture, as in 30B-A3B, or a context length, as in 1M.
_SIZE = re.compile(r"[-:_/](?P<count>\d+(?:\.\d+)?(?=b)|\d{2,3}(?=m))(?P<unit>[bm])(?![a-z0-9])", re.I)
_ANSWER = ToolSpec(
    "answer",
    "Reply to the user, once the task is done.",
    {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]},
)
_FORM = 'Reply with one call, as JSON: {"name": TOOL, "arguments": {...}}'
# The rest of JSON Schema, such as patterns and bounds, makes a grammar huge. The gate still checks it.
_SHAPING = {"type", "enum", "const", "properties", "required", "items", "additionalProperties", "anyOf"}


class Guided:
    """Gives tools to any model that can decode under a JSON Schema, whatever its chat template."""

    guided = True

    def __init__(self, model: Model) -> None:
        self._model = model

    @property
    def name(self) -> str:
        return self._model.name

    @property
    def base_url(self) -> str | None:
        return self._model.base_url

    @property
    def context_tokens(self) -> int:
        return self._model.context_tokens

    def reply(self, request: Request, listener: Listener) -> Reply:
        if not request.tools:
            return self._model.reply(request, listener)
        tools = (*request.tools, _ANSWER)
        # A tool may be listed more than once, with a schema for each form that its arguments can take.
        lines = {tool.name: _line(tool) for tool in tools}
        parts = [request.system, "", "Tools:", *lines.values(), "", _FORM]
        if examples := dict.fromkeys(f'"{tool.example}" -> {tool.name}' for tool in tools if tool.example):
            parts += ["", "Examples of the tool to call:", *examples]
        allowed = [t for t in request.tools if request.allowed is None or t.name in request.allowed]
        schema = {"anyOf": [_call_schema(tool) for tool in (*allowed, _ANSWER)]}
        asked = Request("\n".join(parts), tuple(_plain(request.messages)), schema=schema)
        reply = self._model.reply(asked, replace(listener, text=Listener().text))
        try:
            said = json.loads(reply.text, strict=False)
        except ValueError:
            return replace(reply, cut_off=True)  # nothing else breaks decoding under a schema
        if said["name"] == _ANSWER.name:
            listener.text(said["arguments"]["text"])
            return replace(reply, text=said["arguments"]["text"])
        args = {name: value for name, value in said["arguments"].items() if value is not None}
        return replace(reply, text="", calls=(ToolCall("", said["name"], args),))

    def close(self) -> None:
        self._model.close()


def wrap(model: Model, guided: bool | None) -> Model:
    """With no setting, the embedded model is guided, and one whose name says that it is small."""
    if guided is None:
        size = _SIZE.search(model.name)
        small = size and (size["unit"] in "mM" or float(size["count"]) <= SMALL_BILLIONS)
        provider = model.name.partition(":")[0]
        guided = provider == "embedded" or bool(small and provider in ("ollama", "openai"))
    return Guided(model) if guided else model


def _line(tool: ToolSpec) -> str:
    return f"{tool.name}({', '.join(tool.schema.get('properties', ()))}): {tool.description}"


def _call_schema(tool: ToolSpec) -> Json:
    properties = {"name": {"const": tool.name}, "arguments": _shape(plain_schema(tool.schema))}
    return _shape({"type": "object", "properties": properties, "required": list(properties)})


def _shape(schema: Json) -> Json:
    shape = {key: value for key, value in schema.items() if key in _SHAPING}
    if "properties" in shape:
        shape["properties"] = {name: _shape(_full(value)) for name, value in shape["properties"].items()}
        shape["additionalProperties"] = False
    if "anyOf" in shape:
        shape["anyOf"] = [_shape(_full(option)) for option in shape["anyOf"]]
    for key in ("items", "additionalProperties"):
        if isinstance(shape.get(key), dict):
            shape[key] = _shape(shape[key])
    return shape


def _full(schema: Json | bool) -> Json:
    return schema if isinstance(schema, dict) else {}


def _plain(messages: tuple[Message, ...]) -> Iterator[Message]:
    """The history as the alternating turns of text that every chat template takes."""
    for from_model, group in groupby(messages, lambda message: isinstance(message, Reply)):
        text = "\n\n".join(map(_text, group))
        yield Reply(text) if from_model else UserMessage(text)


def _text(message: Message) -> str:
    match message:
        case UserMessage():
            return message.text
        case Reply():
            calls = message.calls or (ToolCall("", _ANSWER.name, {"text": message.text}),)
            return "\n".join(to_json({"name": call.name, "arguments": sendable(call.args)}) for call in calls)
        case ToolResult():
            then = "Correct the call" if message.failed else "If the task is done, call answer"
            return f"Result of {message.name}:\n{message.text}\n\n{then}."
