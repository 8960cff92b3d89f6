"""Translates to and from Anthropic's Messages API.

Claude signs each thinking block over the system prompt, the tools and all earlier messages, and refuses one
whose prefix has changed (Anthropic's guide "Preserved thinking"). So each reply keeps the length of its
prefix, and its thinking goes back only behind a prefix of that length. A hash would be exact, but a password
that the stored run hides could be guessed from it. What the length misses, the server's refusal shows.
"""

import re
import threading
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from urllib.parse import quote

from deskhand.envelope import to_json
from deskhand.models import model_list
from deskhand.models.anthropic_options import ReplyOptions
from deskhand.models.anthropic_stream import BLOCKS, THINKING, read_stream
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
    UserMessage,
)
from deskhand.models.served import ServedModel, encoded_image

API_VERSION = "2026-10-21"
_CACHED = {"cache_control": {"type": "ephemeral"}}

# These two are keys in `Reply.opaque`.
_PREFIX_LENGTH = "anthropic_prefix"
_RESTART = "anthropic_restart"  # the server refused the thinking before this reply

_THINKING_INVALID = re.compile(
    r"signature|cannot be modified|(?:block|prefix).(?:binding|mismatch)|invalid .?data.? in"
    r"|thinking.? block.{0,60}(?:bound|invalid|match|differ)",
    re.I,
)
# DeepSeek, Kimi and older Claude models want the thinking of each turn that calls tools.
_THINKING_MISSING = re.compile(
    r"must be passed back|reasoning_content is missing|expected .thinking|must start with a thinking", re.I
)


class _Exchange(threading.local):
    """Holds what the tries for one reply share. Several threads may use one model."""

    def __init__(self) -> None:
        self.options: Json = {}  # this and the next three describe the latest try
        self.prefix_length = 0
        self.sent_thinking = False
        self.withheld_thinking = False
        self.restart = False  # no earlier thinking is sent
        self.thinking_off = False


class Anthropic(ServedModel):
    """Reaches a model through the Messages API, with thinking and prompt caching."""

    provider = "anthropic"
    default_url = "https://api.anthropic.com"
    default_context_tokens = 200_000
    key_variable = "ANTHROPIC_API_KEY"
    chat_path = "/v1/messages"
    list_path = "/v1/models"
    spare_suffixes = ("/v1",)
    _binds_thinking = True
    _takes_cache_marks = True
    _has_warned = False

    @property
    def max_output_tokens(self) -> int:
        """Return `max_tokens`, which every request must have."""
        return self._options.max_tokens(self.context_tokens)

    def served_context_tokens(self) -> int | None:
        """Ask for the model's own entry, which an alias has too, and else look in the server's list."""
        size = self._info.get("max_input_tokens")
        return (
            size if isinstance(size, int) and size in model_list.WINDOWS else super().served_context_tokens()
        )

    def headers(self, key: str | None) -> dict[str, str]:
        """Return the API's version, and the key in `x-api-key`."""
        return {"anthropic-version": API_VERSION} | ({"x-api-key": key} if key else {})

    def reply(self, request: Request, listener: Listener) -> Reply:
        """Send a request, and note in the reply what its thinking is bound to."""
        exchange = self._exchange
        exchange.restart = exchange.thinking_off = False
        try:
            reply = super().reply(request, listener)
        except ContextOverflow as overflow:
            if overflow.window:  # some servers count all of `max_tokens` against the window
                self._options.fit_into(overflow.window)
            raise
        if not self._has_warned and (shortfall := self._options.shortfall(self.name, exchange.options)):
            self._has_warned = True
            listener.notice(shortfall)
        blocks = reply.opaque.get(BLOCKS, ())
        self._options.thinks_unasked |= any(block.get("thinking") == "" for block in blocks)
        notes: Json = {_PREFIX_LENGTH: exchange.prefix_length} if blocks else {}
        return replace(reply, opaque=reply.opaque | notes | ({_RESTART: True} if exchange.restart else {}))

    def body(self, request: Request) -> Json:
        """Write a request with the messages last, so that the next one begins with the same bytes."""
        self._exchange.options = self._options.fields(self.max_output_tokens)
        body: Json = {"model": self.model, "stream": True, **self._exchange.options}
        if self._exchange.thinking_off:
            body["thinking"] = {"type": "disabled"}
        if request.schema:
            form = {"type": "json_schema", "schema": request.schema}
            body["output_config"] = body.get("output_config", {}) | {"format": form}
        tools = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.schema}
            for tool in request.tools
        ]
        system = [_text(request.system)]
        messages = self._turns(request.messages, len(to_json([tools, system])))
        if self._takes_cache_marks:  # a mark is no part of the prefix, so it may move
            system[-1] |= _CACHED  # tools and instructions outlast a compacted history
            *earlier, last = messages[-1]["content"]
            messages[-1] = messages[-1] | {"content": [*earlier, last | _CACHED]}
        return body | ({"tools": tools} if tools else {}) | {"system": system, "messages": messages}

    def adapt_to(self, refusal: str, request: Request) -> bool:
        """Change what the server has refused: earlier thinking, the marks for the cache, or an option."""
        exchange = self._exchange
        if _THINKING_MISSING.search(refusal):
            if exchange.withheld_thinking and self._binds_thinking and not exchange.restart:
                self._binds_thinking = False
                return True
            was_on = not exchange.thinking_off
            exchange.thinking_off = True  # another model made that turn, so there is none to send
            return was_on
        if exchange.sent_thinking and _THINKING_INVALID.search(refusal):
            self._binds_thinking = exchange.restart = True
            return True
        if self._takes_cache_marks and "cache_control" in refusal:
            self._takes_cache_marks = False
            return True
        # A gateway may say only where the block is, or that it does not know its type.
        if exchange.sent_thinking and re.search(r"messages\W+\d+.*thinking|thinking.? block", refusal, re.I):
            exchange.restart = True
            return True
        return self._options.adapt_to(refusal, exchange.options) or super().adapt_to(refusal, request)

    def read(self, chunks: Iterator[Json], listener: Listener) -> Reply | None:
        """Put the blocks of a reply together from their deltas."""
        return read_stream(chunks, listener)

    @cached_property
    def _exchange(self) -> _Exchange:
        return _Exchange()

    @cached_property
    def _options(self) -> ReplyOptions:
        return ReplyOptions(self.model, self.settings, self._info)

    @cached_property
    def _info(self) -> Json:
        """Fetch the model's limits and capabilities. Most servers that copy the API do not tell them."""
        path = f"{self.list_path}/{quote(self.model, safe='')}"
        info = model_list.if_quick(lambda: self.transport.get(path))
        return info if isinstance(info, dict) else {}

    def _turns(self, messages: tuple[Message, ...], length: int) -> list[Json]:
        """Write alternating turns, with the thinking that is still valid after `length` characters."""
        exchange = self._exchange
        exchange.sent_thinking = exchange.withheld_thinking = False
        restarts = [n for n, it in enumerate(messages) if isinstance(it, Reply) and it.opaque.get(_RESTART)]
        first_valid = len(messages) if exchange.restart else max(restarts, default=0)
        turns: list[Json] = []
        for position, (message, usual) in enumerate(zip(messages, self._usual_turns(messages), strict=True)):
            turn, size = usual
            if not isinstance(message, Reply):
                if message.image:  # its file may have gone since
                    turn, size = _turn(message)
            elif BLOCKS in message.opaque:
                if position >= first_valid and self._may_follow(message, length):
                    exchange.sent_thinking = True
                else:
                    exchange.withheld_thinking = True
                    turn, size = _turn(message, with_thinking=False)
            if turns and turns[-1]["role"] == turn["role"]:
                turn = turn | {"content": turns.pop()["content"] + turn["content"]}
            turns.append(turn)
            length += size
        exchange.prefix_length = length
        return turns

    @cached_property
    def _usual_turns(self) -> MessageMap[tuple[Json, int]]:
        """Return what writes each message once. Later requests share these turns, so none may be changed."""
        return MessageMap(_turn)

    def _may_follow(self, reply: Reply, length: int) -> bool:
        """Return whether a reply's thinking may follow a prefix of this length. Unsigned thinking may."""
        signed = any(block.get("signature") or block.get("data") for block in reply.opaque.get(BLOCKS, ()))
        return not (signed and self._binds_thinking) or reply.opaque.get(_PREFIX_LENGTH) == length


def _turn(message: Message, *, with_thinking: bool = True) -> tuple[Json, int]:
    """Write a message as a turn of its own, and measure its blocks."""
    if isinstance(message, Reply):
        role, blocks = "assistant", _reply_blocks(message, with_thinking=with_thinking)
    else:
        role, blocks = "user", _user_blocks(message)
    return {"role": role, "content": blocks}, sum(len(to_json(block)) for block in blocks)


def _reply_blocks(reply: Reply, *, with_thinking: bool) -> list[Json]:
    """Return a reply's blocks in the order in which the model wrote them."""
    layout = reply.opaque.get(BLOCKS, ())
    text, calls = reply.text, list(reply.calls)
    # Masking changes the text's length, and then all of it goes in the place of its first part.
    is_intact = sum(block.get("length", 0) for block in layout) == len(text)
    blocks = []
    for block in layout:
        if block["type"] in THINKING and with_thinking:
            blocks.append(block)
        elif block["type"] == "tool_use" and calls:
            blocks.append(_tool_use(calls.pop(0)))
        elif block["type"] == "text":
            end = block["length"] if is_intact else len(text)
            blocks += [_text(text[:end])] if text[:end].strip() else []
            text = text[end:]
    blocks += [_text(text)] if text.strip() else []
    blocks += map(_tool_use, calls)
    if not blocks or blocks[-1]["type"] in THINKING:  # a turn may neither be empty nor end in thinking
        blocks.append(_text(""))
    return blocks


def _user_blocks(message: UserMessage | ToolResult) -> list[Json]:
    if isinstance(message, UserMessage):
        return [_image(message.image), _text(message.text)] if message.image else [_text(message.text)]
    result: Json = {"type": "tool_result", "tool_use_id": message.call_id, "content": message.text}
    if data := encoded_image(message):
        result["content"] = [_text(message.text), _image(data)]
    return [result | ({"is_error": True} if message.failed else {})]


def _tool_use(call: ToolCall) -> Json:
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": call.args}


def _image(data: str) -> Json:
    return {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}}


def _text(text: str) -> Json:
    return {"type": "text", "text": text if text.strip() else "(nothing)"}  # a blank block is refused
