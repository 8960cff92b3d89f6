"""Collects a model's reasoning from a Chat Completions stream, and writes it back as its server wants it.

The rule that suits most servers is to send back what came, in the field in which it came.
"""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from deskhand.envelope import to_json
from deskhand.models.messages import Json, Listener, Message, Reply

_TEXT_FIELDS = ("reasoning_content", "reasoning")
_WIRE_FIELDS = (*_TEXT_FIELDS, "reasoning_details", "extra_content")
# These two keys of a reply's `opaque` hold reasoning that came inside `content`.
_IN_PARTS = "thinking_part"  # Mistral
_IN_TAGS = "think_tags"
_OPENING_TAG, _CLOSING_TAG = "<think>", "</think>"

_NO_REASONING = " "  # Kimi takes an empty string for a missing field
_NO_SIGNATURE = "skip_thought_signature_validator"  # Google's stand-in for a call that Gemini did not make
_MISSING = re.compile(r"missing|required|must (?:be passed|be provided|include|contain)|passed back", re.I)


@dataclass
class ThinkTags:
    """Splits streamed content into text and the reasoning that some servers leave in `<think>` before it."""

    listener: Listener
    text: list[str] = field(default_factory=list)
    thoughts: list[str] = field(default_factory=list)
    _held: str = ""  # what may turn out to be part of a tag
    _is_inside: bool = False

    def add(self, piece: str) -> None:
        """Pass a piece of content on to the listener, as text or as reasoning."""
        if self.text:
            self._say(piece)
            return
        self._held += piece
        if not self._is_inside and not self.thoughts:
            start = self._held.lstrip()
            if start.startswith(_OPENING_TAG):
                self._is_inside, self._held = True, start.removeprefix(_OPENING_TAG)
            elif _OPENING_TAG.startswith(start):
                return
        if self._is_inside:
            thought, closed, rest = self._held.partition(_CLOSING_TAG)
            if not closed and (at := thought.rfind("<")) >= 0 and _CLOSING_TAG.startswith(thought[at:]):
                thought, rest = thought[:at], thought[at:]
            self._is_inside, self._held = not closed, rest
            self.thoughts.append(thought)
            if thought:
                self.listener.reasoning(thought)
        if not self._is_inside:
            self._say(self._held.lstrip() if self.thoughts else self._held)
            self._held = ""

    def finish(self) -> str:
        """Return the whole text."""
        if not self._is_inside:
            self._say(self._held)
        return joined(self.text)

    def _say(self, piece: str) -> None:
        if piece:
            self.text.append(piece)
            self.listener.text(piece)


class StreamedContent:
    """Collects one reply's text and reasoning, and passes both on as they arrive."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._tags = ThinkTags(listener)
        self._texts: dict[str, list[str]] = {}
        self._details: list[Json] = []
        self._extra: Json = {}

    def add(self, delta: Json) -> None:
        """Take in a delta's reasoning and text."""
        texts = {key: delta[key] for key in _TEXT_FIELDS if delta.get(key) and isinstance(delta[key], str)}
        content = delta.get("content") or delta.get("refusal") or ""
        if thought := _parts_text(content, "thinking"):
            texts[_IN_PARTS] = thought
        for key, piece in texts.items():
            self._texts.setdefault(key, []).append(piece)
        details = delta.get("reasoning_details") or []
        details = [details] if isinstance(details, dict) else details
        self._details += details
        self._extra = delta.get("extra_content") or self._extra
        # A server may give the same words in several fields.
        in_details = "".join(it.get("text") or it.get("summary") or "" for it in details)
        if shown := next(iter(texts.values()), in_details):
            self._listener.reasoning(shown)
        self._tags.add(content if isinstance(content, str) else _parts_text(content, "text"))

    def finish(self) -> tuple[str, Json]:
        """Return the text, and the reasoning that is to go back with it."""
        text = self._tags.finish()
        kept: Json = {key: joined(pieces) for key, pieces in self._texts.items()}
        if self._details:
            kept.pop("reasoning", None)  # the details hold the same words, with their signature
        kept |= {
            _IN_TAGS: joined(self._tags.thoughts),
            "reasoning_details": merged_details(self._details),
            "extra_content": self._extra,
        }
        return text, {key: value for key, value in kept.items() if value}


@dataclass
class ReasoningReplay:
    """Writes earlier replies' reasoning into a request, and learns from refusals what the server wants."""

    fills_reasoning: bool  # whether a reply with no `reasoning_content` gets a blank one
    signs_calls: bool  # whether unsigned calls get a stand-in, as Gemini's own API takes it
    _signs_in_details: bool = False  # the same, as OpenRouter takes it
    _refused: set[str] = field(default_factory=set)  # fields
    _stale: set[str] = field(default_factory=set)  # digests of the replies whose signatures were refused

    def usable(self, reply: Reply) -> Reply:
        """Return the reply, without its signatures if the server has refused them."""
        if not self._stale or _digest(reply) not in self._stale:
            return reply
        return replace(reply, opaque={}, calls=tuple(replace(call, opaque={}) for call in reply.calls))

    def add_to(self, message: Json, reply: Reply) -> Json:
        """Return the assistant message that was written for a reply, with the reply's reasoning."""
        kept = reply.opaque.get("openai", {})
        message = message | {key: kept[key] for key in _WIRE_FIELDS if key in kept}
        if "reasoning_details" in message:  # a stored run may hold the fragments
            message["reasoning_details"] = merged_details(message["reasoning_details"])
        if _IN_TAGS in kept:
            message["content"] = f"{_OPENING_TAG}{kept[_IN_TAGS]}{_CLOSING_TAG}\n\n{message['content']}"
        elif _IN_PARTS in kept:
            thinking = {"type": "thinking", "thinking": [{"type": "text", "text": kept[_IN_PARTS]}]}
            text = [{"type": "text", "text": message["content"]}] if message["content"] else []
            message["content"] = [thinking, *text]
        if self.fills_reasoning and not message.get("reasoning_content"):
            message["reasoning_content"] = kept.get("reasoning") or _NO_REASONING
        if self.signs_calls and reply.calls and not _is_signed(reply):
            message |= self._stand_in(message["tool_calls"])
        return {key: value for key, value in message.items() if key not in self._refused}

    def adapt_to(self, refusal: str, messages: Iterable[Message]) -> bool:
        """Add the reasoning that the server misses, or leave out what it refuses. Return False if neither."""
        replies = [self.usable(message) for message in messages if isinstance(message, Reply)]
        is_missing = _MISSING.search(refusal) is not None
        if re.search(r"signature|(?:thinking|reasoning)\W+block|encrypted.content", refusal, re.I):
            return (is_missing and self._sign_calls(replies)) or self._drop_signatures(replies)
        if "reasoning_content" in refusal and is_missing and not self.fills_reasoning:
            self.fills_reasoning = True
            self._refused.discard("reasoning_content")
            return True
        sent = {key for reply in replies for key in reply.opaque.get("openai", {})}
        sent |= {"reasoning_content"} if replies and self.fills_reasoning else set()
        sent |= {"extra_content"} if replies and self.signs_calls else set()
        named = {key for key in _WIRE_FIELDS if re.search(rf"\b{key}\b", refusal, re.ASCII)}
        unwanted = set() if is_missing else (named & sent) - self._refused
        self._refused |= unwanted
        return bool(unwanted)

    def _stand_in(self, calls: list[Json]) -> Json:
        """Return the fields that sign a message's first call, which is the one that Gemini checks."""
        if self._signs_in_details:  # RooCodeInc/Roo-Code#10640
            block = {"type": "reasoning.encrypted", "id": calls[0]["id"], "data": _NO_SIGNATURE}
            return {"reasoning_details": [block | {"format": "google-gemini-v1", "index": 0}]}
        if "extra_content" in self._refused:
            return {}
        signature = {"extra_content": {"google": {"thought_signature": _NO_SIGNATURE}}}
        return {"tool_calls": [calls[0] | signature, *calls[1:]]}

    def _sign_calls(self, replies: list[Reply]) -> bool:
        """Try the next way to sign calls. Return False if there is none, or nothing to sign."""
        if self._signs_in_details or all(_is_signed(reply) for reply in replies if reply.calls):
            return False
        self._signs_in_details, self.signs_calls = self.signs_calls, True
        return True

    def _drop_signatures(self, replies: list[Reply]) -> bool:
        """Leave out the signatures so far, which are bound to a prompt that has since changed."""
        signed = {_digest(reply) for reply in replies if _is_signed(reply)}
        self._stale |= signed
        return bool(signed)


def merged_details(fragments: Iterable[Json]) -> list[Json]:
    """Put OpenRouter's `reasoning_details` together. A signature is only valid for a whole block."""
    blocks: list[Json] = []
    for fragment in fragments:
        candidates = blocks[-1:] if fragment.get("index") is None else reversed(blocks)
        block = next((it for it in candidates if _continues(fragment, it)), None)
        if block is None:
            blocks.append(dict(fragment))
            continue
        for key, value in fragment.items():
            if key in ("text", "summary", "data") and value:
                block[key] = (block.get(key) or "") + value
            elif value or key not in block:
                block[key] = value
    return blocks


def joined(pieces: Iterable[str]) -> str:
    """Join streamed pieces. A server that counts in UTF-16 may have split a character between two."""
    return "".join(pieces).encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def _continues(fragment: Json, block: Json) -> bool:
    for key in ("index", "type", "id"):
        if None not in (fragment.get(key), block.get(key)) and fragment[key] != block[key]:
            return False
    if fragment.get("index") is None:
        return not (block.get("signature") or block.get("data"))
    # Some providers give all their blocks one index. Then a signature ends each.
    begins_another = block.get("signature") and fragment.get("text")
    return not begins_another or fragment.get("signature") == block["signature"]


def _parts_text(content: str | list[Json | str] | Json, kind: str) -> str:
    """Return the words of one kind in content that is a list of parts."""
    if isinstance(content, str):
        return ""
    words = []
    for part in [content] if isinstance(content, dict) else content:
        held = ({"text": part} if isinstance(part, str) else part).get(kind) or ""
        words.append(held if isinstance(held, str) else _parts_text(held, "text"))
    return "".join(words)


def _is_signed(reply: Reply) -> bool:
    kept = reply.opaque.get("openai", {})
    in_details = any(it.get("signature") or it.get("data") for it in kept.get("reasoning_details", ()))
    beside = to_json([kept.get("extra_content"), *(call.opaque.get("openai") for call in reply.calls)])
    return in_details or "signature" in beside.lower()


def _digest(reply: Reply) -> str:
    return hashlib.sha256(to_json([reply.opaque, *(it.opaque for it in reply.calls)]).encode()).hexdigest()
