"""Translates to and from OpenAI's Responses API. A request holds all of the history, and is not stored."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import replace

from deskhand.config import ModelSettings
from deskhand.errors import DeskhandError
from deskhand.i18n import msg
from deskhand.models.chat_options import nearest_level
from deskhand.models.messages import Json, Listener, Reply, Request, ToolCall, ToolResult, UserMessage
from deskhand.models.openai import OpenAI
from deskhand.models.responses_stream import read_response, text_of
from deskhand.models.served import ServedModel, encoded_image, parse_arguments, refusal_text, withheld_error
from deskhand.models.services import LEVELS

FEWEST_OUTPUT_TOKENS = 16  # OpenAI refuses a lower limit

_OPAQUE_KEY = "responses"
_BETWEEN_MESSAGES = "\n\n"
_REASONING_FIELDS = ("type", "id", "summary", "content", "encrypted_content")

# Reasoning that another account or server encrypted, or that the server can no longer pair with its items.
_REASONING_REFUSED = re.compile(r"encrypted|decrypt|of type .reasoning|\brs_\w|items are not persisted", re.I)
# The options that a request can do without, each with the words in which a server refuses it.
_OPTIONS = {
    "summary": r"reasoning[. ]summar|['\"`]summary['\"`]",
    "include": r"encrypted content is not supported|['\"`]include\b|reasoning\.encrypted_content",
    "effort": r"reasoning[._ ]effort|['\"`]reasoning['\"`]|not support (?:thinking|reasoning)",
    "prompt_cache_key": r"prompt_cache_key",
    "temperature": r"temperature",
    "max_output_tokens": r"(?:unsupported|unknown) parameter\W+max_output_tokens",
    "stream": r"verified to stream|streaming is not supported|['\"`]stream['\"`]",
}


class Responses(ServedModel):
    """Reaches a model through `/responses`.

    A reply's `opaque` holds its items in order: reasoning whole, and only the outline of each message and
    call. Their text stays in the reply's own fields, where secrets are masked and calls are repaired.
    """

    provider = OpenAI.provider
    default_url = OpenAI.default_url
    default_context_tokens = OpenAI.default_context_tokens
    key_variable = OpenAI.key_variable
    chat_path = "/responses"
    list_path = OpenAI.list_path
    spare_suffixes = (OpenAI.chat_path,)

    def __init__(self, model: str, base_url: str, key: str | None, settings: ModelSettings) -> None:
        super().__init__(model, base_url, key, settings)
        self._effort: str | None = settings.reasoning
        self._refused_options: set[str] = set()
        self._refused_efforts: set[str] = set()
        self._refused_reasoning: list[Json] = []
        self._sends_reasoning = True

    def served_context_tokens(self) -> int | None:
        """Ask the server for the window, unless it is OpenAI's, whose list does not tell."""
        return None if self.service.name == "openai" else super().served_context_tokens()

    def reply(self, request: Request, listener: Listener) -> Reply:
        """Send a request, and mark a reply that is only commentary, or whose counts show it was cut off."""
        reply = super().reply(request, listener)
        messages = [part for part in reply.opaque.get(_OPAQUE_KEY, ()) if part["type"] == "message"]
        if request.schema and messages:  # commentary may come before the JSON
            reply = replace(
                reply, text=_split_text(reply.text, [it["length"] for it in messages])[-1], opaque={}
            )
        elif messages and all(it.get("phase") == "commentary" for it in messages):
            reply = replace(reply, is_commentary=True)
        # llama.cpp and Ollama call a reply complete also when it ran into a limit.
        at_limit = reply.output_tokens == self._options(request).get("max_output_tokens")
        fills_window = self.transport.server == "llama.cpp" and (
            reply.input_tokens + reply.output_tokens == self.context_tokens
        )
        return replace(reply, cut_off=reply.cut_off or at_limit or fills_window)

    def body(self, request: Request) -> Json:
        """Write a request without the options that this server has refused. The history comes last."""
        options = self._options(request)
        reasoning = {name: options.pop(name) for name in ("effort", "summary") if name in options}
        body: Json = {"model": self.model, "store": False, **options, "instructions": request.system}
        if reasoning:
            body["reasoning"] = reasoning
        if request.tools:
            # Unless told otherwise, the server makes a tool strict, and then every argument is required.
            body["tools"] = [
                {
                    "type": "function",
                    "name": tool.name,
                    "description": tool.description,
                    "parameters": tool.schema,
                    "strict": False,
                }
                for tool in request.tools
            ]
        if request.schema:
            form = {"type": "json_schema", "name": "reply", "schema": request.schema, "strict": False}
            body["text"] = {"format": form}
        return body | {"input": self._input(request)}

    def recover(self, error: DeskhandError, request: Request, listener: Listener) -> bool:
        """Leave out the reasoning or the option that the server has refused, and tell what that changes."""
        words = refusal_text(error)
        if _REASONING_REFUSED.search(words) and self._drop_reasoning(request):
            listener.notice(msg("the server cannot read the model's earlier reasoning, so that is left out"))
            return True
        if self._effort and (nearest := self._nearest_effort(error.message)):
            listener.notice(
                msg(
                    "{model} does not take reasoning = {level}, so it gets {nearest}",
                    model=self.model,
                    level=self._effort,
                    nearest=nearest,
                )
            )
            self._effort = nearest
            return True
        sent = self._options(request)
        refused = next(
            (name for name in _OPTIONS if name in sent and re.search(_OPTIONS[name], words, re.I)), None
        )
        if refused is None and "summary" in sent and re.search(_OPTIONS["effort"], words, re.I):
            refused = "summary"  # it is all that `reasoning` holds
        if refused is None:
            return super().recover(error, request, listener)
        if refused == "effort":
            listener.notice(
                msg(
                    "{model} does not take reasoning = {level}, so that is left out",
                    model=self.model,
                    level=self._effort,
                )
            )
        elif refused == "max_output_tokens" and self.settings.max_output_tokens:
            listener.notice(
                msg("{model} does not take max_output_tokens, so that is left out", model=self.model)
            )
        self._refused_options.add(refused)
        return True

    def read(self, chunks: Iterator[Json], listener: Listener) -> Reply | None:
        """Read the response, and raise unless it is whole or only ran into the limit on length."""
        response = read_response(chunks, listener, _BETWEEN_MESSAGES)
        if response is None:
            return None
        if response.get("error") or response["status"] == "failed":
            raise self.transport.error_in_stream(response.get("error") or "the response failed")
        reason = (response.get("incomplete_details") or {}).get("reason") or response["status"]
        if reason not in ("completed", "incomplete", "max_output_tokens", "max_tokens", "length"):
            raise withheld_error(reason)
        items: list[Json] = response["output"]
        if refusals := [text_of(item, "refusal") for item in items if text_of(item, "refusal")]:
            raise withheld_error(f"refusal: {' '.join(refusals[0].split())[:300]}")
        usage = response.get("usage") or {}
        outline = [kept for item in items if (kept := _outline(item))]
        return Reply(
            _BETWEEN_MESSAGES.join(filter(None, map(text_of, items))),
            tuple(
                ToolCall(item.get("call_id") or "", item["name"], parse_arguments(item.get("arguments")))
                for item in items
                if item["type"] == "function_call"
            ),
            {_OPAQUE_KEY: outline}
            if any(it["type"] == "reasoning" or "phase" in it for it in outline)
            else {},
            cut_off=reason != "completed",
            input_tokens=usage.get("input_tokens") or 0,
            output_tokens=usage.get("output_tokens") or 0,
            cached_tokens=(usage.get("input_tokens_details") or {}).get("cached_tokens") or 0,
        )

    def _options(self, request: Request) -> Json:
        """Return the values of those among `_OPTIONS` that this request has."""
        limit = self.settings.max_output_tokens or request.max_tokens
        options = {
            "stream": True,
            "include": ["reasoning.encrypted_content"],
            # Requests with one key go to the same cache, and so do those of a run that is resumed.
            "prompt_cache_key": hashlib.sha256(ascii(request.system).encode()).hexdigest()[:32],
            "effort": self._effort,
            "summary": None if self._effort == "none" else "auto",
            "temperature": request.temperature,
            "max_output_tokens": max(limit, FEWEST_OUTPUT_TOKENS) if limit else None,
        }
        return {
            name: value
            for name, value in options.items()
            if value is not None and name not in self._refused_options
        }

    def _nearest_effort(self, refusal: str) -> str | None:
        """Return the effort nearest to the present one among those that a refusal says the model takes."""
        _, *offered = re.split(r"supported values are", refusal, maxsplit=1, flags=re.I)
        if not (offered and self._effort):
            return None
        taken = set(re.findall(r"\w+", offered[0])) & set(LEVELS)
        if self._effort in taken:  # the refusal is of something else
            return None
        self._refused_efforts.add(self._effort)
        untried = tuple(it for it in LEVELS[1:] if it in taken - self._refused_efforts)
        return nearest_level(self._effort, untried) if untried else None

    def _drop_reasoning(self, request: Request) -> bool:
        """Stop sending the reasoning in this request. Returns False if there is none."""
        sent = [item for item in self._input(request) if item["type"] == "reasoning"]
        if sent and self._refused_reasoning:  # it refuses even its own, as a gateway to several accounts does
            self._sends_reasoning = False
        self._refused_reasoning += sent
        return bool(sent)

    def _input(self, request: Request) -> list[Json]:
        items: list[Json] = []
        for message in request.messages:
            match message:
                case UserMessage():
                    content = _content(message.text, message.image)
                    items.append({"type": "message", "role": "user", "content": content})
                case Reply():
                    items += filter(self._is_taken, _reply_items(message))
                case ToolResult():
                    output = _content(message.text, encoded_image(message))
                    items.append(
                        {"type": "function_call_output", "call_id": message.call_id, "output": output}
                    )
        return items

    def _is_taken(self, item: Json) -> bool:
        return item["type"] != "reasoning" or (self._sends_reasoning and item not in self._refused_reasoning)


def _outline(item: Json) -> Json | None:
    """Return what must be kept of an output item to send it back, or None if it does not go back."""
    match item["type"]:
        # With only its id, the server would look for it among stored items. Local servers give plain text.
        case "reasoning" if item.get("encrypted_content") or item.get("content"):
            return {"summary": []} | {name: item[name] for name in _REASONING_FIELDS if item.get(name)}
        case "message" if text := text_of(item):
            phase = {"phase": item["phase"]} if item.get("phase") else {}
            return {"type": "message", "length": len(text), **phase}
        case "function_call":
            return {"type": "function_call"}
    return None


def _reply_items(reply: Reply) -> list[Json]:
    """Return a reply as the items that it came in. Messages and calls have no ids, as none was stored."""
    outline: list[Json] = reply.opaque.get(_OPAQUE_KEY, [])
    lengths = [it["length"] for it in outline if it["type"] == "message"]
    if not lengths:
        outline = [*outline, {"type": "message"}] if outline else [{"type": "message"}]
    texts, calls = iter(_split_text(reply.text, lengths)), iter(reply.calls)
    items: list[Json] = []
    for part in outline:
        if part["type"] == "reasoning":
            items.append(part)
        elif part["type"] == "function_call" and (call := next(calls, None)):
            items.append(_call(call))
        elif part["type"] == "message" and (text := next(texts)).strip():
            phase = {"phase": part["phase"]} if "phase" in part else {}
            items.append({"type": "message", "role": "assistant", "content": text, **phase})
    items += map(_call, calls)
    while items and items[-1]["type"] == "reasoning":  # it is refused without the item that it led to
        items.pop()
    return items


def _split_text(text: str, lengths: list[int]) -> list[str]:
    """Split a reply's text into its messages. If masking has changed its length, the last one has it all."""
    gap = len(_BETWEEN_MESSAGES)
    if sum(lengths) + gap * (len(lengths) - 1) != len(text):
        return [""] * (len(lengths) - 1) + [text]
    parts = []
    for length in lengths:
        parts.append(text[:length])
        text = text[length + gap :]
    return parts


def _call(call: ToolCall) -> Json:
    return {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.args_json}


def _content(text: str, image: str | None) -> str | list[Json]:
    if not image:
        return text
    picture = {"type": "input_image", "image_url": f"data:image/png;base64,{image}", "detail": "auto"}
    return [{"type": "input_text", "text": text}, picture]
