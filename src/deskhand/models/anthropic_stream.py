"""Reads a reply of Anthropic's Messages API, also as the servers that copy it bend it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from deskhand.envelope import to_json
from deskhand.i18n import msg
from deskhand.models.failures import TransientFailure
from deskhand.models.messages import ContextOverflow, Json, Listener, Reply, ToolCall
from deskhand.models.served import parse_arguments, withheld_error
from deskhand.models.services import ending_of

THINKING = ("thinking", "redacted_thinking")
BLOCKS = "anthropic"  # in `Reply.opaque`: the thinking blocks, among marks for the texts and the calls

_SHORT_REPLY_TOKENS = 1024
_INPUT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_BLOCK_OF_FIELD = {
    "text": "text",
    "partial_json": "tool_use",
    "thinking": "thinking",
    "signature": "thinking",
}
# Anthropic's own reasons for a turn that is not over. `ending_of` knows the rest, and those of gateways.
_PAUSES = ("pause_turn", "compaction")


@dataclass
class _PartialBlock:
    """Collects a block that arrives in deltas."""

    start: Json
    pieces: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def extend(self, delta: Json, listener: Listener) -> None:
        """Add a delta, and pass its text or thinking on."""
        for key in filter(delta.get, _BLOCK_OF_FIELD):
            self.pieces[key].append(delta[key] if isinstance(delta[key], str) else to_json(delta[key]))
        _show(delta, listener)

    def finish(self) -> Json:
        """Return the whole block. A signature in a delta replaces the one that the block began with."""
        begun = self.start | {"signature": ""}
        joined = {key: (begun.get(key) or "") + "".join(parts) for key, parts in self.pieces.items()}
        return self.start | joined


def read_stream(events: Iterator[Json], listener: Listener) -> Reply | None:
    """Put a reply together from its events. Return None if it broke off, and is worth another try."""
    blocks: list[_PartialBlock] = []
    by_index: dict[int | None, _PartialBlock] = {}
    usage: Json = {}
    ending: Json = {}
    for event in events:
        match event.get("type") or ("message" if "content" in event else None):
            case "message":  # from a server that does not stream
                return _whole_reply(event, listener)
            case "message_start":
                usage = event["message"].get("usage") or {}
            case "content_block_start":
                blocks.append(_PartialBlock(event["content_block"]))
                by_index[event.get("index")] = by_index[None] = blocks[-1]
                _show(event["content_block"], listener)
            case "content_block_delta":
                _add_delta(event, blocks, by_index, listener)
            case "message_delta":
                ending |= _given(event.get("delta"))
                usage |= _given(event.get("usage"))
            case "message_stop":
                ending.setdefault("stop_reason", "end_turn")
    return _reply([block.finish() for block in blocks], ending, usage) if "stop_reason" in ending else None


def _add_delta(
    event: Json, blocks: list[_PartialBlock], by_index: dict[int | None, _PartialBlock], listener: Listener
) -> None:
    """Add a delta to its block. Some servers send text or thinking without starting a block for it."""
    index, delta = event.get("index"), event["delta"]
    kind = next((kind for key, kind in _BLOCK_OF_FIELD.items() if delta.get(key)), None)
    begun = by_index[index].start.get("type") if index in by_index else None
    if kind in ("text", "thinking") and begun in (None, "text", "thinking", "tool_use") and begun != kind:
        blocks.append(_PartialBlock({"type": kind, kind: ""}))
        by_index[index] = blocks[-1]
    if kind:
        by_index[index].extend(delta, listener)


def _whole_reply(message: Json, listener: Listener) -> Reply:
    content = message["content"] or []
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    for block in blocks:
        _show(block, listener)
    return _reply(blocks, {"stop_reason": "end_turn"} | _given(message), message.get("usage") or {})


def _show(part: Json, listener: Listener) -> None:
    if part.get("thinking"):
        listener.reasoning(part["thinking"])
    if part.get("text"):
        listener.text(part["text"])


def _given(fields: Json | None) -> Json:
    return {key: value for key, value in (fields or {}).items() if value}


def _reply(blocks: list[Json], ending: Json, usage: Json) -> Reply:
    stop = ending["stop_reason"]
    meaning = "cut off" if stop in _PAUSES else ending_of(stop)
    input_tokens = sum(usage.get(key) or 0 for key in _INPUT_COUNTS)
    output_tokens = usage.get("output_tokens") or 0
    # If the reply itself filled the window, a shorter history would not help.
    if meaning == "overflow" and output_tokens < max(input_tokens, _SHORT_REPLY_TOKENS):
        raise ContextOverflow(msg("the model's context window was full before its reply ended"), None)
    if meaning == "failed":
        raise TransientFailure(msg("the model's reply ended with {reason!r}", reason=stop[:100]))
    if meaning in ("withheld", None):
        explanation = (ending.get("stop_details") or {}).get("explanation")
        raise withheld_error(" ".join(f"{stop}: {explanation}".split())[:300] if explanation else stop[:100])
    cut_off = meaning != "whole"
    calls = (
        ToolCall(it.get("id") or "", it["name"], parse_arguments(it.get("partial_json") or it.get("input")))
        for it in blocks
        if it["type"] == "tool_use"
    )
    layout = list(_layout(blocks, cut_off=cut_off))
    return Reply(
        "".join(block.get("text") or "" for block in blocks if block["type"] == "text"),
        tuple(calls),
        {BLOCKS: layout} if any(block["type"] in THINKING for block in layout) else {},
        cut_off=cut_off,
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        cached_tokens=usage.get("cache_read_input_tokens") or 0,
    )


def _layout(blocks: list[Json], *, cut_off: bool) -> Iterator[Json]:
    """Yield the thinking blocks whole, and only a mark for each other one, whose secrets are masked later."""
    for block in blocks:
        match block["type"]:
            case "text":
                yield {"type": "text", "length": len(block.get("text") or "")}
            case "tool_use":
                yield {"type": "tool_use"}
            case "thinking" if block.get("signature") or not cut_off:  # one that was cut off has no signature
                yield block | {key: block.get(key) or "" for key in ("thinking", "signature")}
            case "redacted_thinking":
                yield block
