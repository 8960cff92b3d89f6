"""Puts a response of the Responses API together from its events, and passes its text on as it arrives."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from deskhand.models.messages import Json, Listener

_REASONING_DELTAS = (
    "response.reasoning_summary_text.delta",
    "response.reasoning_text.delta",
    "response.reasoning.delta",
)


def read_response(events: Iterator[Json], listener: Listener, separator: str) -> Json | None:
    """Return the response with its `status` and whole `output`, or None if the stream ends before it does.

    The listener is given `separator` between two messages, and between two parts of the reasoning.
    """
    text, reasoning = _SeparatedText(listener.text, separator), _SeparatedText(listener.reasoning, separator)
    streamed = _StreamedItems()
    for event in events:
        if response := _final_response(event):
            break
        streamed.add(event)
        if event.get("type") == "response.output_text.delta":
            text.add(event["delta"], event.get("output_index"))
        elif event.get("type") in _REASONING_DELTAS:
            reasoning.add(event["delta"], (event.get("output_index"), event.get("summary_index")))
    else:
        return None
    response["output"] = streamed.merged_with(response.get("output") or [])
    if response["status"] in ("completed", "incomplete"):
        reasoning.add_if_silent(
            [part.get("text") or "" for item in response["output"] for part in _thoughts(item)]
        )
        text.add_if_silent([text_of(item) for item in response["output"]])
    return response


def text_of(item: Json, kind: str = "text") -> str:
    """Return the text of an output message, or with `kind` its refusal. Other items have none."""
    content = item.get("content") or () if item["type"] == "message" else ()
    if isinstance(content, str):
        return content if kind == "text" else ""
    return "".join(part.get(kind) or "" for part in content)


@dataclass
class _SeparatedText:
    """Passes pieces of text on, with a separator wherever they begin to belong to another part."""

    _receive: Callable[[str], None]
    _separator: str
    _parts: list[object] = field(default_factory=list)

    def add(self, piece: str, part: object) -> None:
        """Pass on a piece of the given part."""
        if not piece:
            return
        if self._parts[-1:] != [part]:
            piece = self._separator + piece if self._parts else piece
            self._parts.append(part)
        self._receive(piece)

    def add_if_silent(self, texts: list[str]) -> None:
        """Pass on whole texts, unless they have come in pieces."""
        if not self._parts:
            for number, text in enumerate(texts):
                self.add(text, number)


@dataclass
class _StreamedItems:
    """Collects the output items from the events, as some gateways leave them out of the last one."""

    _done: list[Json] = field(default_factory=list)
    _open: list[tuple[Json, list[str]]] = field(default_factory=list)  # each with the pieces of its text

    def add(self, event: Json) -> None:
        """Take what an event says of an item."""
        match event.get("type"):
            case "response.output_item.added":
                self._open.append((event["item"] | {"output_index": event.get("output_index")}, []))
            case "response.output_item.done":
                item = event["item"] | {"output_index": event.get("output_index")}
                self._done.append(item)
                if begun := self._begun(event, item["type"]):
                    self._open.remove(begun)
            case "response.function_call_arguments.delta" if begun := self._begun(event, "function_call"):
                begun[1].append(event["delta"])
            case "response.output_text.delta":
                if not (begun := self._begun(event, "message")):
                    begun = {"type": "message", "output_index": event.get("output_index")}, []
                    self._open.append(begun)
                begun[1].append(event["delta"])

    def merged_with(self, final: list[Json]) -> list[Json]:
        """Return the items of the last event, or the streamed ones if they are as many and all were done."""
        if final and (self._open or len(final) > len(self._done)):
            return final
        items = list(self._done)
        for item, pieces in self._open:  # encrypted reasoning is not whole until it is done
            if item["type"] == "message":
                items.append(item | {"content": "".join(pieces)})
            elif item["type"] == "function_call":
                items.append(item | {"arguments": "".join(pieces) or item.get("arguments")})
        items.sort(key=lambda item: item["output_index"] or 0)
        late = {
            item.get("id"): item.get("encrypted_content") for item in final if item["type"] == "reasoning"
        }
        for item in items:  # Azure may give it only in the last event
            if item["type"] == "reasoning" and not item.get("encrypted_content"):
                item["encrypted_content"] = late.get(item.get("id"))
        return items

    def _begun(self, event: Json, kind: str) -> tuple[Json, list[str]] | None:
        """Find the open item that an event is about. Without an index, that is the latest of its kind."""
        index = event.get("output_index")
        fitting = (it for it in reversed(self._open) if index in (None, it[0]["output_index"]))
        return next((it for it in fitting if it[0]["type"] == kind), None)


def _final_response(event: Json) -> Json | None:
    """Return the response that an event ends the stream with, if it does."""
    kind = event.get("type")
    if kind in ("response.incomplete", "response.failed"):
        return (event.get("response") or {}) | {"status": kind.removeprefix("response.")}
    if kind in ("response.completed", "response.done"):
        response = event.get("response") or {}
    elif kind is None and "output" in event:  # from a server that does not stream
        response = event
    else:
        return None
    return response | {"status": response.get("status") or "completed"}


def _thoughts(item: Json) -> list[Json]:
    return item.get("summary") or item.get("content") or [] if item["type"] == "reasoning" else []
