"""Translates to and from the Chat Completions API, as OpenAI and the servers that copy it speak it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

from deskhand.envelope import to_json
from deskhand.models.messages import (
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
from deskhand.models.served import ServedModel, encoded_image, parse_arguments, withheld_error

# What servers attach to a reply that calls tools, and want back with the results.
_REASONING_KEYS = ("reasoning_content", "reasoning_details", "extra_content")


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
    _asks_for_usage = True
    _takes_sampling_options = True
    checks_template = False  # whether to raise `ToolsDropped`

    def body(self, request: Request) -> Json:
        """Write a streaming request, without the options that this server has refused."""
        messages = [{"role": "system", "content": request.system}, *_messages(request.messages)]
        body: Json = {"model": self.model, "messages": messages, "stream": True}
        if self._asks_for_usage:
            body["stream_options"] = {"include_usage": True}
        if request.max_tokens and self._takes_sampling_options:
            body["max_tokens"] = request.max_tokens
        if request.temperature is not None and self._takes_sampling_options:
            body["temperature"] = request.temperature
        if request.tools:
            body["tools"] = [function_tool(tool) for tool in request.tools]
        if request.schema:
            form = {"name": "reply", "schema": request.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": form}
        return body

    def adapt_to(self, refusal: str, request: Request) -> bool:
        """Stop asking for usage, or stop sending sampling options, if the server refused that."""
        if self._asks_for_usage and "stream_options" in refusal:
            self._asks_for_usage = False
            return True
        # A reasoning model takes neither, and its thinking would use up a short `max_completion_tokens`.
        if self._takes_sampling_options and re.search(
            r"Unsupported \w+: '(?:max_tokens|temperature)'", refusal
        ):
            self._takes_sampling_options = False
            return True
        return super().adapt_to(refusal, request)

    def read(self, chunks: Iterator[Json], listener: Listener) -> Reply | None:
        """Put a reply together from its deltas, or take the whole one of a server that does not stream."""
        if self.checks_template and self.transport.server == "llama.cpp":
            self.checks_template = False
            self._require_tools_in_template()
        text: list[str] = []
        calls: list[_PartialCall] = []
        reasoning: Json = {}
        usage: Json = {}
        finish = None
        for chunk in chunks:
            usage = chunk.get("usage") or usage
            for choice in (chunk.get("choices") or ())[:1]:
                whole = choice.get("message")
                delta = choice.get("delta") or whole or {}
                finish = choice.get("finish_reason") or finish or ("stop" if whole else None)
                if piece := _text(delta):
                    text.append(piece)
                    listener.text(piece)
                for fragment in delta.get("tool_calls") or ():
                    _partial_call_for(fragment, calls).extend(fragment)
                for key in filter(delta.get, _REASONING_KEYS):
                    adds_up = key in reasoning and not isinstance(delta[key], dict)
                    reasoning[key] = reasoning[key] + delta[key] if adds_up else delta[key]
        if finish is None:
            return None
        if finish == "content_filter":
            raise withheld_error(finish)
        return Reply(
            "".join(text),
            tuple(call.finish() for call in calls),
            {"openai": reasoning} if reasoning and calls else {},
            cut_off=finish == "length",
            input_tokens=usage.get("prompt_tokens") or 0,
            output_tokens=usage.get("completion_tokens") or 0,
            cached_tokens=(usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0,
        )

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


def _text(delta: Json) -> str:
    content = delta.get("content") or delta.get("refusal") or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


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
        self.id = self.id or fragment.get("id") or ""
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
        return ToolCall(
            self.id, self.name, parse_arguments("".join(self.pieces)), {"openai": extra} if extra else {}
        )


def _partial_call_for(fragment: Json, calls: list[_PartialCall]) -> _PartialCall:
    """Find or begin a fragment's call. Servers repeat or omit indexes and ids, so its content decides too."""
    index = fragment.get("index")
    call_id = fragment.get("id")
    function = fragment.get("function") or {}
    name, piece = function.get("name"), function.get("arguments") or ""
    fitting = [
        call
        for call in calls
        if (index is None or call.index in (None, index))
        and (not call_id or call.id in ("", call_id))
        and (not name or call.name in ("", name))
    ]
    begins_arguments = isinstance(piece, dict) or piece.lstrip().startswith("{")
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


def _messages(messages: tuple[Message, ...]) -> Iterator[Json]:
    for kind, group in groupby(messages, type):
        if kind is UserMessage:  # many chat templates refuse two in a row
            users = list(group)
            text = "\n\n".join(message.text for message in users)
            images = [_image(m.image) for m in users if isinstance(m, UserMessage) and m.image]
            yield {"role": "user", "content": [*images, {"type": "text", "text": text}] if images else text}
            continue
        pictures = []
        for message in group:
            match message:
                case Reply():
                    calls = {"tool_calls": [_call(call) for call in message.calls]} if message.calls else {}
                    yield {
                        "role": "assistant",
                        "content": message.text,
                        **calls,
                        **message.opaque.get("openai", {}),
                    }
                case ToolResult():
                    yield {"role": "tool", "tool_call_id": message.call_id, "content": message.text}
                    if data := encoded_image(message):
                        pictures.append(_image(data))
        if pictures:  # a tool's message may hold only text, and nothing may come between two of them
            yield {"role": "user", "content": pictures}


def _image(data: str) -> Json:
    return {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}}


def _call(call: ToolCall) -> Json:
    extra: Json = call.opaque.get("openai", {})
    function = {"name": call.name, "arguments": to_json(call.args), **extra.get("function", {})}
    return extra | {"id": call.id, "type": "function", "function": function}
