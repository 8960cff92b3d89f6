"""Gives small models tool calls by constrained decoding: a few lines of prompt, and a schema to follow."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby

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
from deskhand.models.openai import OpenAI, ToolsDropped
from deskhand.models.schemas import plain_schema, sendable_arguments

SMALL_BILLIONS = 4
MAX_REPLY_TOKENS = 2048

# As in qwen3:4b, and not the active part of a mixture, as in 30B-A3B, or a context length, as in 1M.
_SIZE = re.compile(r"[-:_/](?P<count>\d+(?:\.\d+)?(?=b)|\d{2,3}(?=m))(?P<unit>[bm])(?![a-z0-9])", re.I)
_ANSWER = ToolSpec(
    "answer",
    "Give the user the answer, or say what you have done.",
    {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]},
)
_REPLY_FORMAT = 'Reply with one call, as JSON: {"name": TOOL, "arguments": {...}}'
# The rest of JSON Schema, such as patterns and bounds, makes a grammar huge. The gate still checks it.
_GRAMMAR_KEYS = {"type", "enum", "const", "properties", "required", "items", "additionalProperties", "anyOf"}


@dataclass(frozen=True)
class ConstrainedRequest(Request):
    """Adds to a request what narrows the next reply."""

    allowed: frozenset[str] | None = None  # of the tools, those that may be called this time
    may_answer: bool = True
    may_be_done: bool = False  # then the model first says whether it is
    not_again: tuple[ToolCall, ...] = ()  # calls that it would be pointless or harmful to repeat
    caveat: str = ""  # follows an answer, which may claim more than was done
    closing: str = ""  # the last words of the prompt


class ConstrainedModel:
    """Gives tools to any model that can decode under a JSON Schema, whatever its chat template."""

    constrained = True

    def __init__(self, model: Model) -> None:
        self._model = model
        self.base_url = model.base_url

    @property
    def name(self) -> str:
        """Return the wrapped model's name, which an embedded one learns only when it starts."""
        return self._model.name

    @property
    def context_tokens(self) -> int:
        """Return the wrapped model's context window, for which it may have to ask its server."""
        return self._model.context_tokens

    @property
    def max_output_tokens(self) -> int | None:
        """Return the wrapped model's limit on a reply."""
        return self._model.max_output_tokens

    def reply(self, request: Request, listener: Listener) -> Reply:
        """Get one call or an answer. If the call is in `not_again`, ask once more without its tool."""
        if not request.tools:
            return self._model.reply(request, listener)
        narrowed = request if isinstance(request, ConstrainedRequest) else ConstrainedRequest(**vars(request))
        reply = self._decode(narrowed, listener)
        repeats = [(call.name, call.args) for call in narrowed.not_again]
        if len(reply.calls) != 1 or (reply.calls[0].name, reply.calls[0].args) not in repeats:
            return reply
        others = frozenset(tool.name for tool in _allowed(narrowed)) - {reply.calls[0].name}
        again = self._decode(replace(narrowed, allowed=others), listener)
        return replace(again, output_tokens=reply.output_tokens + again.output_tokens)

    def _decode(self, request: ConstrainedRequest, listener: Listener) -> Reply:
        """Ask under the reply's schema, and read the JSON as a call or an answer."""
        closing = (UserMessage(request.closing),) if request.closing else ()
        asked = Request(
            _system_prompt(request),
            tuple(_as_plain_turns((*request.messages, *closing))),
            schema=_reply_schema(request),
            max_tokens=MAX_REPLY_TOKENS,
            temperature=0,
        )
        reply = self._model.reply(asked, replace(listener, text=Listener().text))
        match _parsed(reply.text):
            case {"name": _ANSWER.name, "arguments": {"text": str(text)}} | {
                "done": True,
                "answer": str(text),
            }:
                reply = replace(reply, text=text + request.caveat)
            case {"name": str(name), "arguments": dict(given)}:
                args = {key: value for key, value in given.items() if value is not None}
                return replace(reply, text="", calls=(ToolCall("", name, args),))
        if not reply.cut_off:  # an answer, or free text from a server that ignores the schema
            listener.text(reply.text)
        return reply

    def close(self) -> None:
        """Close the wrapped model."""
        self._model.close()


class ConstrainedIfNeeded(ConstrainedModel):
    """Uses the server's own tool calling, unless the server turns out to drop the tools."""

    def __init__(self, model: OpenAI) -> None:
        super().__init__(model)
        self.constrained = False
        model.checks_template = True

    def reply(self, request: Request, listener: Listener) -> Reply:
        """Use the server's tool calling. Once it is seen to drop the tools, constrain the model instead."""
        if not self.constrained:
            try:
                return self._model.reply(request, listener)
            except ToolsDropped:
                listener.notice("the model's chat template has no place for tools, so it is guided")
                self.constrained = True
        return super().reply(request, listener)


def wrap(model: Model, guided: bool | None) -> Model:
    """Constrain a model if `guided` says so, or by default if it is embedded or named as a small one."""
    if guided is None:
        size = _SIZE.search(model.name)
        small = size is not None and (size["unit"] in "mM" or float(size["count"]) <= SMALL_BILLIONS)
        provider = model.name.partition(":")[0]
        guided = provider == "embedded" or (small and provider in ("ollama", "openai"))
        if not guided and isinstance(model, OpenAI):
            return ConstrainedIfNeeded(model)
    return ConstrainedModel(model) if guided else model


def call_as_json(tool: str, args: Json) -> str:
    """Write a call as a constrained model must, for the prompt's examples and history."""
    return json.dumps({"name": tool, "arguments": args}, ensure_ascii=False)


def _parsed(text: str) -> object:
    try:
        return json.loads(text.strip().removeprefix("```json").strip("`"), strict=False, parse_constant=str)
    except (ValueError, RecursionError):
        return None


def _allowed(request: ConstrainedRequest) -> list[ToolSpec]:
    return [tool for tool in request.tools if request.allowed is None or tool.name in request.allowed]


def _system_prompt(request: Request) -> str:
    # A tool may be listed more than once, with a schema for each form that its arguments can take.
    lines = {
        tool.name: f"{tool.name}({', '.join(tool.schema.get('properties', ()))}): {tool.description}"
        for tool in (*request.tools, _ANSWER)
    }
    parts = [request.system, "", "Tools:", *lines.values(), "", _REPLY_FORMAT]
    if examples := dict.fromkeys(tool.example for tool in request.tools if tool.example):
        parts += ["", "Examples:", *examples]
    return "\n".join(parts)


def _reply_schema(request: ConstrainedRequest) -> Json:
    """Return the schema of the replies that are allowed: one form for each tool, and one to answer."""
    allowed = _allowed(request)
    if request.may_be_done:  # among the tools' names a small model overlooks `answer`, and works on for ever
        forms = [{"done": {"const": False}, **_call_form(tool)} for tool in allowed]
        forms.append({"done": {"const": True}, "answer": {"type": "string"}})
    else:
        if request.may_answer or not allowed:
            allowed.append(_ANSWER)
        forms = [_call_form(tool) for tool in allowed]
    return {
        "anyOf": [_for_grammar({"type": "object", "properties": it, "required": list(it)}) for it in forms]
    }


def _call_form(tool: ToolSpec) -> Json:
    return {"name": {"const": tool.name}, "arguments": plain_schema(tool.schema)}


def _for_grammar(schema: Json | bool) -> Json:
    """Keep only what a server can turn into a small grammar, and allow no other properties."""
    if not isinstance(schema, dict):
        return {}
    shape = {key: value for key, value in schema.items() if key in _GRAMMAR_KEYS}
    if "properties" in shape:
        shape["properties"] = {name: _for_grammar(value) for name, value in shape["properties"].items()}
        shape["additionalProperties"] = False
    if "anyOf" in shape:
        shape["anyOf"] = [_for_grammar(option) for option in shape["anyOf"]]
    for key in ("items", "additionalProperties"):
        if isinstance(shape.get(key), dict):
            shape[key] = _for_grammar(shape[key])
    return shape


def _as_plain_turns(messages: tuple[Message, ...]) -> Iterator[Message]:
    """Yield the history as the alternating turns of text that every chat template takes."""
    for from_model, group in groupby(messages, lambda message: isinstance(message, Reply)):
        text = "\n\n".join(map(_text, group))
        yield Reply(text) if from_model else UserMessage(text)


def _text(message: Message) -> str:
    match message:
        case UserMessage():
            return message.text
        case Reply():
            calls = message.calls or (ToolCall("", _ANSWER.name, {"text": message.text}),)
            return "\n".join(call_as_json(call.name, sendable_arguments(call.args)) for call in calls)
        case ToolResult():
            return f"Result of {message.name}:\n{message.text}"
