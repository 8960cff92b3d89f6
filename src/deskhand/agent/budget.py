"""Estimates tokens, and cuts text to a number of them."""

from collections.abc import Callable

from deskhand.envelope import to_json
from deskhand.models.messages import Message, Reply, ToolResult, ToolSpec, UserMessage

FRAMING_TOKENS = 20  # a message's role, id and markers
PICTURE_TOKENS = 1600
_NO_DIGITS = dict.fromkeys(range(ord("0"), ord("9") + 1))


def tokens(text: str) -> int:
    """On the high side: three bytes to a token, and one for each digit, as many tokenizers split numbers."""
    rest = text.translate(_NO_DIGITS)
    return len(text) - len(rest) + (len(rest.encode(errors="replace")) + 2) // 3


def message_tokens(message: Message) -> int:
    match message:
        case UserMessage():
            extra = 0
        case Reply():
            extra = sum(FRAMING_TOKENS + tokens(to_json([call.name, call.args])) for call in message.calls)
            extra += tokens(to_json(message.opaque))
        case ToolResult():
            extra = PICTURE_TOKENS if message.image else 0
    return FRAMING_TOKENS + tokens(to_json(message.text)) + extra


def tool_tokens(tools: tuple[ToolSpec, ...], *, guided: bool) -> int:
    """A guided model reads only the arguments' names; the schemas go to its decoder."""
    if guided:
        lines = {
            t.name: f"{t.name}({', '.join(t.schema.get('properties', ()))}) {t.description} {t.example}"
            for t in tools
        }
        return FRAMING_TOKENS * 3 + tokens("\n".join(lines.values()))
    return sum(FRAMING_TOKENS + tokens(to_json([t.name, t.description, t.schema])) for t in tools)


def start_of(text: str, limit: int) -> str:
    """As much as fits in `limit` tokens, to the end of a line if one is near."""
    start = text[: limit * 3]
    while len(start) > 1 and (size := tokens(start)) > limit:
        start = start[: max(len(start) * limit // size - 1, 1)]
    line_end = start.rfind("\n") + 1
    return start[:line_end] if len(start) < len(text) and line_end > len(start) * 3 // 4 else start


def cut(text: str, limit: int, way_on: Callable[[int], str] = lambda _: "ask for a smaller part") -> str:
    """Keeps both ends: the end says how to get more, and closes the mark around untrusted text."""
    keep = min(len(text), limit * 3)
    shortened = text
    while keep > 120 and (keep < len(text) or tokens(text) > limit):
        head, tail = text[: keep * 3 // 4], text[-(keep // 4) :]
        gone = len(text) - len(head) - len(tail)
        shortened = f"{head}\n[{gone:,} characters cut here; {way_on(len(head))}]\n{tail}"
        if tokens(shortened) <= limit:
            break
        keep = keep * 4 // 5
    return shortened
