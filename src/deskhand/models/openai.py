"""Translates to and from the Chat Completions API, as OpenAI and the servers that copy it speak it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

from deskhand.config import ModelSettings
from deskhand.envelope import to_json
from deskhand.i18n import msg
from deskhand.models.chat_options import ChatOptions
from deskhand.models.failures import TransientFailure
from deskhand.models.message_map import MessageMap
from deskhand.models.messages import (
    ContextOverflow,
    Json,
    Listener,
    Message,
    Reply,
    Request,
    ToolCall,
    ToolResult,
    ToolSpec,
    UserMessage,
)
from deskhand.models.reasoning_fields import ReasoningReplay, StreamedContent, joined
from deskhand.models.schemas import is_legal_id
from deskhand.models.served import ServedModel, encoded_image, parse_arguments, withheld_error
from deskhand.models.services import Ending, dialect_of, ending_of

_EMPTY_REPLY = "(no reply)"  # Kimi and Mistral refuse an assistant message with neither text nor calls


class ToolsDropped(Exception):
    """Says that the server does not show the model its tools, so the model would answer without acting."""


class OpenAI(ServedModel):
    """Reaches a model through `/chat/completions`."""

    provider = "openai"
    default_url = "https://api.openai.com/v1"
    default_context_tokens = 128_000
    key_variable = "OPENAI_API_KEY"
    chat_path = "/chat/completions"
    list_path = "/models"
    checks_template = False  # whether to raise `ToolsDropped`

    def __init__(self, model: str, base_url: str, key: str | None, settings: ModelSettings) -> None:
        super().__init__(model, base_url, key, settings)
        dialect = dialect_of(self.service, model)
        self._options = ChatOptions(dialect, settings)
        self._replay = ReasoningReplay(dialect.needs_reasoning_content, dialect.needs_signed_calls)
        self._written = MessageMap(self._write)

    def body(self, request: Request) -> Json:
        """Write a streaming request. The messages come last, so that it begins as the one before it did."""
        self._options.settings = self.settings  # a subclass may have changed them
        body: Json = {"model": self.model, "stream": True, **self._options.fields(request)}
        if request.tools:
            body["tools"] = [function_tool(tool) for tool in request.tools]
        history = _messages(request.messages, self._written(request.messages))
        return body | {"messages": [{"role": "system", "content": request.system}, *history]}

    def adapt_to(self, refusal: str, request: Request) -> bool:
        """Change the reasoning in the history, or an optional field, if the server refused that."""
        if "/responses" in refusal:  # it asks for another API
            return False
        self._written = MessageMap(self._write)  # replies may be written in another way from now on
        return (
            self._replay.adapt_to(refusal, request.messages)
            or self._options.adapt_to(refusal, request)
            or super().adapt_to(refusal, request)
        )

    def read(self, chunks: Iterator[Json], listener: Listener) -> Reply | None:
        """Put a reply together from its deltas, or take the whole one of a server that does not stream."""
        if self.checks_template and self.transport.server == "llama.cpp":
            self.checks_template = False
            self._require_tools_in_template()
        while self._options.notices:
            listener.notice(self._options.notices.pop(0))
        content = StreamedContent(listener)
        calls: list[_PartialCall] = []
        usage: Json = {}
        ending: Ending | None = None
        has_deltas = False
        for chunk in chunks:
            choice = (chunk.get("choices") or [None])[0] or {}
            for holder in (chunk.get("x_groq") or {}, choice, chunk):  # Kimi counts inside the choice
                usage |= _counts(holder.get("usage"))
            delta, whole = choice.get("delta"), choice.get("message")
            has_deltas = has_deltas or bool(delta)
            if whole and not has_deltas:  # after deltas, a whole message only repeats them
                delta, ending = whole, ending or "whole"
            content.add(delta or {})
            for fragment in _call_fragments(delta or {}):
                _partial_call_for(fragment, calls).extend(fragment)
            ending = "cut off" if ending == "cut off" else self._ending(choice) or ending
        text, reasoning = content.finish()
        if ending is None and not (self.transport.said_done and (text or calls)):
            return None
        return Reply(
            text,
            tuple(call.finish() for call in calls),
            {"openai": reasoning} if reasoning else {},
            cut_off=ending == "cut off",
            input_tokens=usage.get("prompt_tokens", 0),
            output_tokens=usage.get("completion_tokens", 0),
            cached_tokens=usage.get("cached_tokens") or usage.get("prompt_cache_hit_tokens", 0),
        )

    def _write(self, message: Message) -> Json:
        """Write one message, without its picture."""
        match message:
            case Reply():
                reply = self._replay.usable(message)
                return self._replay.add_to(_assistant_message(reply), reply)
            case ToolResult():
                return {"role": "tool", "tool_call_id": message.call_id, "content": message.text}
            case UserMessage():
                return {"role": "user", "content": message.text}

    def _ending(self, choice: Json) -> Ending | None:
        """Return how a choice ends the reply, if it does. Raise if it ends in an error."""
        if choice.get("error"):
            raise self.transport.error_in_stream({"error": choice["error"]})
        reason = str(choice.get("finish_reason") or "")
        if reason.lower() in ("", "null", "none"):
            return None
        # OpenRouter may report "stop" for a failure that only the provider's own reason names.
        native = str(choice.get("native_finish_reason"))
        if ending_of(native) in ("failed", "withheld", "overflow"):
            reason = native
        ending = ending_of(reason)
        report = msg(
            "the reply from {host} ended with {reason:.100}", host=self.transport.host, reason=reason
        )
        if ending == "failed":
            raise TransientFailure(report)
        if ending == "overflow":
            raise ContextOverflow(
                msg("the request does not fit the model's context window: {report}", report=report), None
            )
        if ending in ("withheld", None):
            raise withheld_error(reason[:100])
        return ending

    def _require_tools_in_template(self) -> None:
        """Have llama.cpp write out a prompt with a tool. It drops tools for which a template has no place."""
        tool = ToolSpec("template_probe", "Test the template.", {"type": "object", "properties": {}})
        body = self.body(Request("Be brief.", (UserMessage("Hello"),), (tool,)))
        prompt = self.transport.try_post(
            f"{self.transport.base_url.removesuffix('/v1')}/apply-template", body
        )
        if prompt and tool.name not in prompt:
            raise ToolsDropped


def function_tool(tool: ToolSpec) -> Json:
    """Describe a tool in OpenAI's format, which Ollama shares."""
    function = {"name": tool.name, "description": tool.description, "parameters": tool.schema}
    return {"type": "function", "function": function}


def _counts(usage: object) -> dict[str, int]:
    """Return the counts in a reply's usage, the nested ones too. They may be null, or written as strings."""
    counts: dict[str, int] = {}
    for name, value in usage.items() if isinstance(usage, dict) else ():
        if name == "prompt_tokens_details":
            counts |= _counts(value)
        elif count := re.fullmatch(r"([1-9]\d{0,11})(?:\.0+)?", str(value)):
            counts[name] = int(count[1])
    return counts


def _call_fragments(delta: Json) -> list[Json]:
    """Return a delta's fragments of calls, also from the older `function_call`."""
    fragments = delta.get("tool_calls") or [{"function": delta.get("function_call")}]
    listed = [fragments] if isinstance(fragments, dict) else fragments
    return [it for it in listed if it and (_other_than(it, "index", "type", "function") or _has_function(it))]


def _has_function(fragment: Json) -> bool:
    return any((fragment.get("function") or {}).values())


@dataclass
class _PartialCall:
    """Collects a call that arrives in fragments."""

    index: int | None
    id: str = ""
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    extra: Json = field(default_factory=dict)
    function_extra: Json = field(default_factory=dict)

    def extend(self, fragment: Json) -> None:
        """Add a fragment, and keep its unknown fields so that they can be sent back."""
        function = fragment.get("function") or {}
        self.id = self.id or str(fragment.get("id") or "")
        self.name = self.name or function.get("name") or ""
        if piece := function.get("arguments"):
            self.pieces.append(piece if isinstance(piece, str) else to_json(piece))
        self.extra |= _other_than(fragment, "index", "id", "type", "function")
        self.function_extra |= _other_than(function, "name", "arguments")

    def is_whole(self) -> bool:
        """Return whether the arguments so far are a complete object."""
        text = "".join(self.pieces)
        return bool(text.strip()) and isinstance(parse_arguments(text), dict)

    def finish(self) -> ToolCall:
        """Return the call that the fragments make up."""
        extra = self.extra | ({"function": self.function_extra} if self.function_extra else {})
        if self.id and not is_legal_id(self.id):  # Kimi reads the tool's name from `functions.NAME:0`
            extra["id"] = self.id
        return ToolCall(
            self.id, self.name, parse_arguments(joined(self.pieces)), {"openai": extra} if extra else {}
        )


def _partial_call_for(fragment: Json, calls: list[_PartialCall]) -> _PartialCall:
    """Find or begin a fragment's call. Servers repeat or omit indexes and ids, so its content decides too."""
    index = fragment.get("index")
    call_id = str(fragment.get("id") or "")
    function = fragment.get("function") or {}
    name, piece = function.get("name"), function.get("arguments") or ""
    fitting = [
        call
        for call in calls
        if (index is None or call.index in (None, index))
        and (not call_id or call.id in ("", call_id))
        and (not name or call.name in ("", name))
    ]
    begins_arguments = not isinstance(piece, str) or piece.lstrip().startswith("{")
    if fitting and begins_arguments:
        name = name or fitting[-1].name
        if unfinished := [call for call in fitting if call.name == name and not call.is_whole()]:
            return unfinished[0]
    elif fitting:
        announces_another = name and not piece and not call_id and fitting[-1].is_whole()
        if not announces_another:
            return next((call for call in reversed(fitting) if call.pieces and piece), fitting[-1])
    calls.append(_PartialCall(index, name=name or ""))
    return calls[-1]


def _other_than(fields: Json, *known: str) -> Json:
    return {key: value for key, value in fields.items() if key not in known and value is not None}


def _messages(messages: tuple[Message, ...], written: tuple[Json, ...]) -> Iterator[Json]:
    """Join the user's messages that follow each other, and add the pictures."""
    for kind, group in groupby(zip(messages, written, strict=True), lambda pair: type(pair[0])):
        if kind is UserMessage:  # many chat templates refuse two in a row
            users = [message for message, _ in group]
            text = "\n\n".join(message.text for message in users)
            images = [_image(m.image) for m in users if isinstance(m, UserMessage) and m.image]
            yield {"role": "user", "content": [*images, {"type": "text", "text": text}] if images else text}
            continue
        pictures = []
        for message, as_written in group:
            yield as_written
            if isinstance(message, ToolResult) and (data := encoded_image(message)):
                pictures.append(_image(data))
        if pictures:  # a tool's message may hold only text, and nothing may come between two of them
            yield {"role": "user", "content": pictures}


def _assistant_message(reply: Reply) -> Json:
    if not reply.calls:
        return {"role": "assistant", "content": reply.text if reply.text.strip() else _EMPTY_REPLY}
    return {"role": "assistant", "content": reply.text, "tool_calls": [_call(call) for call in reply.calls]}


def _image(data: str) -> Json:
    return {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}}


def _call(call: ToolCall) -> Json:
    extra: Json = call.opaque.get("openai", {})
    function = {"name": call.name, "arguments": call.args_json, **extra.get("function", {})}
    return extra | {"id": call.id, "type": "function", "function": function}
