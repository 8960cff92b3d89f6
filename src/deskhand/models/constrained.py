"""Gives small models tool calls by constrained decoding: a few lines of prompt, and a schema to follow."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal, get_args

from deskhand.i18n import msg
from deskhand.models.loop_watch import LoopWatch, ReplyLoops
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
    value_at,
)
from deskhand.models.openai import OpenAI, ToolsDropped
from deskhand.models.schemas import plain_schema, sendable_arguments

SMALL_BILLIONS = 4
MAX_REPLY_TOKENS = 2048
RETRY_TEMPERATURE = 0.7  # at 0, a model that is asked again says the same
MAX_TOOLS_WITHDRAWN = 2  # in one step, from a model that only repeats itself
GRAMMAR_PATTERN = "x-grammar-pattern"  # a schema's key for a pattern that is known to make a small grammar

TaskKind = Literal["question", "change"]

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
    says_done_alone: bool = False  # it then adds no words, as the record says what was done
    kind_question: str = ""  # asks first which `TaskKind` it has. Only a question may be answered at once
    not_for_questions: frozenset[str] = frozenset()  # the tools that it may then use only for a change
    not_again: tuple[ToolCall, ...] = ()  # calls that it would be pointless or harmful to repeat
    objection: Callable[[Reply], str] = lambda _: ""  # why the model should try once more, in another way
    conclude: Callable[[Reply], str] = lambda reply: reply.text  # what the user is told for an answer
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
        """Get one call or an answer. A call in `not_again` is never returned: the model is asked again."""
        if not request.tools:
            return self._model.reply(request, listener)
        narrowed = request if isinstance(request, ConstrainedRequest) else ConstrainedRequest(**vars(request))
        reply, narrowed = self._first_try(narrowed, listener)
        kind = kind_of(reply.opaque)
        if objection := narrowed.objection(reply):
            others = frozenset(tool.name for tool in _allowed(narrowed)) - {it.name for it in reply.calls}
            closing = f"{narrowed.closing}\n{objection}"
            again = replace(narrowed, closing=closing, allowed=others, may_answer=False, may_be_done=False)
            reply = _with_cost(self._decode(again, listener), reply)
        if _is_repeat(reply, narrowed):  # the same tool may be right, with other arguments
            hint = f"{narrowed.closing}\nThat call was made already. Make another."
            again = replace(narrowed, closing=hint, temperature=RETRY_TEMPERATURE)
            reply = _with_cost(self._decode(again, listener), reply)
        for _ in range(MAX_TOOLS_WITHDRAWN):
            if _is_repeat(reply, narrowed):
                others = frozenset(tool.name for tool in _allowed(narrowed)) - {reply.calls[0].name}
                narrowed = replace(narrowed, allowed=others, may_answer=True)
                reply = _with_cost(self._decode(narrowed, listener), reply)
        if _is_repeat(reply, narrowed):
            reply = replace(reply, calls=(), opaque=_opaque(call_as_json(_ANSWER.name, {"text": ""}), None))
        reply = replace(reply, opaque=_opaque(as_written(reply), kind))
        if not (reply.calls or reply.cut_off):  # an answer, or text from a server that ignores the schema
            reply = replace(reply, text=narrowed.conclude(reply))
            listener.text(reply.text)
        return reply

    def _first_try(self, request: ConstrainedRequest, listener: Listener) -> tuple[Reply, ConstrainedRequest]:
        """Ask which kind of task it is, if that is due, and then for a reply that suits that kind."""
        reply = self._decode(request, listener)
        if not request.kind_question:
            return reply, request
        request, kind = replace(request, kind_question=""), kind_of(reply.opaque)
        if kind == "question":
            looking = frozenset(tool.name for tool in _allowed(request)) - request.not_for_questions
            request = replace(request, allowed=looking)
        elif kind == "change":
            request = replace(request, may_answer=False)
        if _parsed(as_written(reply)) != {"task": kind}:  # a server that ignores the schema has gone on
            return reply, request
        reply = _with_cost(self._decode(request, listener), reply)
        return replace(reply, opaque=_opaque(as_written(reply), kind)), request

    def _decode(self, request: ConstrainedRequest, listener: Listener) -> Reply:
        """Ask under the reply's schema, and read the JSON as a call or an answer."""
        closing = [UserMessage(text) for text in [request.kind_question or request.closing] if text]
        fixed, later = request.messages[: (count := request.fixed_messages or 0)], request.messages[count:]
        asked = Request(
            request.system if request.fixed_messages is not None else _system_prompt(request),
            (*fixed, *_as_plain_turns((*later, *closing))),
            schema=_reply_schema(request),
            max_tokens=MAX_REPLY_TOKENS,
            temperature=request.temperature or 0,
            fixed_messages=request.fixed_messages,
        )
        watch = LoopWatch("\n".join(message.text for message in asked.messages))
        try:
            reply = self._model.reply(asked, replace(listener, text=watch))
        except ReplyLoops as loop:
            return Reply(str(loop), cut_off=True)
        parsed = _parsed(reply.text)
        kind = parsed.get("task") if isinstance(parsed, dict) else None
        understood = replace(reply, opaque=_opaque(reply.text, kind))
        match parsed:
            case {"name": _ANSWER.name, "arguments": {"text": str(text)}}:
                return replace(understood, text=text)
            case {"done": True, **rest}:
                return replace(understood, text=str(rest.get("answer", "")))
            case {"name": str(name), "arguments": dict(given)}:
                return replace(understood, text="", calls=(_as_call(name, given),))
        return understood if request.kind_question and parsed == {"task": kind} else reply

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
                listener.notice(msg("the model's chat template has no place for tools, so it is guided"))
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


def tool_line(tool: ToolSpec) -> str:
    """Describe a tool in one line, with the names of its arguments."""
    return f"{tool.name}({', '.join(tool.schema.get('properties', ()))}): {tool.description}"


def as_written(reply: Reply) -> str:
    """Return the JSON that a constrained model wrote for a reply, or an empty text if it wrote none."""
    return str(value_at(reply.opaque, "guided.text") or "")


def written_call(reply: Reply) -> ToolCall | None:
    """Return a reply's call as the model wrote it, before anything was made of it."""
    match _parsed(as_written(reply)):
        case {"name": str(name), "arguments": dict(given)}:
            return _as_call(name, given)
    return None


def kind_of(opaque: Json) -> TaskKind | None:
    """Return what a reply took the task for, if it was asked."""
    kind: TaskKind = value_at(opaque, "guided.kind")
    return kind if kind in get_args(TaskKind) else None


def with_call_rewritten(reply: Reply, call: ToolCall) -> Reply:
    """Return a reply with another call, which the history then shows in the place of the model's own."""
    return replace(reply, calls=(call,), opaque=_opaque("", kind_of(reply.opaque)))


def _opaque(text: str, kind: object) -> Json:
    return {"guided": {"text": text, "kind": kind}}


def _as_call(name: str, given: Json) -> ToolCall:
    return ToolCall("", name, {key: value for key, value in given.items() if value is not None})


def _is_repeat(reply: Reply, request: ConstrainedRequest) -> bool:
    repeats = [(call.name, call.args) for call in request.not_again]
    return len(reply.calls) == 1 and (reply.calls[0].name, reply.calls[0].args) in repeats


def _with_cost(reply: Reply, discarded: Reply) -> Reply:
    """Count an earlier try in a reply's tokens: what it wrote, and what it read that was not cached."""
    read = discarded.input_tokens - discarded.cached_tokens
    return replace(
        reply,
        output_tokens=reply.output_tokens + discarded.output_tokens,
        cached_tokens=max(0, reply.cached_tokens - read),
    )


def _parsed(text: str) -> object:
    try:
        return json.loads(text.strip().removeprefix("```json").strip("`"), strict=False, parse_constant=str)
    except (ValueError, RecursionError):
        return None


def _allowed(request: ConstrainedRequest) -> list[ToolSpec]:
    return [tool for tool in request.tools if request.allowed is None or tool.name in request.allowed]


def _system_prompt(request: Request) -> str:
    # A tool may be listed more than once, with a schema for each form that its arguments can take.
    lines = {tool.name: tool_line(tool) for tool in (*request.tools, _ANSWER)}
    return "\n".join([request.system, "", "Tools:", *lines.values(), "", _REPLY_FORMAT])


def _reply_schema(request: ConstrainedRequest) -> Json:
    """Return the schema of the replies that are allowed: one form for each tool, and one to answer."""
    allowed = _allowed(request)
    if request.kind_question:
        forms: list[Json] = [{"task": {"enum": list(get_args(TaskKind))}}]
    elif request.may_be_done:  # among the tools' names a small model overlooks `answer`, and never ends
        forms = [{"done": {"const": False}, **_call_form(tool)} for tool in allowed]
        words = {} if request.says_done_alone else {"answer": {"type": "string"}}
        forms.append({"done": {"const": True}, **words})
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
    if GRAMMAR_PATTERN in schema:
        shape["pattern"] = schema[GRAMMAR_PATTERN]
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
        case Reply() if written := as_written(message):
            return written
        case Reply():
            calls = message.calls or (ToolCall("", _ANSWER.name, {"text": message.text}),)
            return "\n".join(call_as_json(call.name, sendable_arguments(call.args)) for call in calls)
        case ToolResult():
            return f"Result of {message.name}:\n{message.text}"
