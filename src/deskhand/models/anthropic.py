"""Translates to and from Anthropic's Messages API."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

from deskhand.models.messages import (
    Json,
    Listener,
    Message,
    Reply,
    Request,
    ToolCall,
    ToolResult,
    UserMessage,
)
from deskhand.models.served import ServedModel, encoded_image, parse_arguments, withheld_error

API_VERSION = "2026-10-21"
_INPUT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_CACHED = {"cache_control": {"type": "ephemeral"}}
_DELTA_FIELDS = ("text", "partial_json", "thinking", "signature")


class Anthropic(ServedModel):
    """Reaches a model through the Messages API, with prompt caching."""

    provider = "anthropic"
    default_url = "https://api.anthropic.com"
    default_context_tokens = 200_000
    key_variable = "ANTHROPIC_API_KEY"
    chat_path = "/v1/messages"
    list_path = "/v1/models"
    spare_suffixes = ("/v1",)
    _max_tokens = 16_000

    def headers(self, key: str | None) -> dict[str, str]:
        """Return the API's version, and the key in `x-api-key`."""
        return {"anthropic-version": API_VERSION} | ({"x-api-key": key} if key else {})

    def body(self, request: Request) -> Json:
        """Write a request as alternating turns of blocks, with two marks for the cache."""
        turns = groupby(
            request.messages, lambda message: "assistant" if isinstance(message, Reply) else "user"
        )
        messages: list[Json] = [
            {"role": role, "content": [block for message in group for block in _blocks(message)]}
            for role, group in turns
        ]
        # The next request begins with all of this one, and so reads it from the cache.
        messages[-1]["content"][-1] |= _CACHED
        body: Json = {
            "model": self.model,
            "max_tokens": min(self._max_tokens, self.context_tokens // 2),
            # Tools and instructions outlast a compacted history, and are the same for each item of a job.
            "system": [_text(request.system) | _CACHED],
            "messages": messages,
            "stream": True,
        }
        if request.tools:
            body["tools"] = [
                {"name": tool.name, "description": tool.description, "input_schema": tool.schema}
                for tool in request.tools
            ]
        if request.schema:
            body["output_config"] = {"format": {"type": "json_schema", "schema": request.schema}}
        return body

    def adapt_to(self, refusal: str, request: Request) -> bool:
        """Lower `max_tokens` to the limit that the server names, if that is what it refused."""
        if (allowed := re.search(r"max_tokens: \d+ > (\d+)", refusal)) and int(allowed[1]) < self._max_tokens:
            self._max_tokens = int(allowed[1])
            return True
        return super().adapt_to(refusal, request)

    def read(self, chunks: Iterator[Json], listener: Listener) -> Reply | None:
        """Put the blocks of a reply together from their deltas."""
        blocks: dict[int, Json] = {}
        pieces: dict[tuple[int, str], list[str]] = defaultdict(list)
        usage: Json = {}
        stop = None
        for event in chunks:
            match event["type"]:
                case "message":  # from a server that does not stream
                    listener.text("".join(block.get("text", "") for block in event["content"]))
                    return _reply(event["content"], event.get("stop_reason"), event.get("usage") or {})
                case "message_start":
                    usage = event["message"].get("usage") or {}
                case "content_block_start":
                    blocks[event["index"]] = event["content_block"]
                case "content_block_delta":
                    for key in filter(event["delta"].get, _DELTA_FIELDS):
                        pieces[event["index"], key].append(event["delta"][key])
                    if text := event["delta"].get("text"):
                        listener.text(text)
                case "message_delta":
                    stop = event["delta"].get("stop_reason") or stop
                    usage |= {key: count for key, count in (event.get("usage") or {}).items() if count}
        for (index, key), parts in pieces.items():
            blocks[index][key] = blocks[index].get(key, "") + "".join(parts)
        return _reply(list(blocks.values()), stop, usage) if stop else None


def _reply(blocks: list[Json], stop: str | None, usage: Json) -> Reply:
    if stop in ("refusal", "schema_enforcement_failed"):
        raise withheld_error(stop)
    thinking = [block for block in blocks if block["type"] in ("thinking", "redacted_thinking")]
    return Reply(
        "".join(block["text"] for block in blocks if block["type"] == "text"),
        tuple(
            ToolCall(
                block.get("id", ""),
                block["name"],
                parse_arguments(block.get("partial_json") or block.get("input")),
            )
            for block in blocks
            if block["type"] == "tool_use"
        ),
        {"anthropic": thinking} if thinking else {},
        cut_off=stop in ("max_tokens", "model_context_window_exceeded"),
        input_tokens=sum(usage.get(key) or 0 for key in _INPUT_COUNTS),
        output_tokens=usage.get("output_tokens") or 0,
        cached_tokens=usage.get("cache_read_input_tokens") or 0,
    )


def _blocks(message: Message) -> Iterator[Json]:
    match message:
        case UserMessage():
            if message.image:
                yield _image(message.image)
            yield _text(message.text)
        case Reply():
            yield from message.opaque.get("anthropic", ())
            if message.text.strip() or not message.calls:
                yield _text(message.text)
            for call in message.calls:
                yield {
                    "type": "tool_use",
                    "id": call.id,
                    "name": call.name,
                    "input": call.args,
                }
        case ToolResult():
            result: Json = {"type": "tool_result", "tool_use_id": message.call_id, "content": message.text}
            if data := encoded_image(message):
                result["content"] = [_text(message.text), _image(data)]
            yield result | ({"is_error": True} if message.failed else {})


def _image(data: str) -> Json:
    return {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}}


def _text(text: str) -> Json:
    return {"type": "text", "text": text if text.strip() else "(nothing)"}  # a blank block is refused
