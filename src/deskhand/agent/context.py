"""The conversation as a model is shown it: built from events, and folded to fit a window."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from deskhand import events
from deskhand.envelope import to_json
from deskhand.errors import Code, DeskhandError
from deskhand.models.messages import (
    ContextOverflow,
    Message,
    Reply,
    ToolCall,
    ToolResult,
    ToolSpec,
    UserMessage,
)

FRAMING_TOKENS = 20  # a message's role, id and markers
PICTURE_TOKENS = 1600
_NO_DIGITS = dict.fromkeys(range(ord("0"), ord("9") + 1))


def estimate_tokens(text: str) -> int:
    """On the high side: three bytes to a token, and one for each digit, as many tokenizers split numbers."""
    rest = text.translate(_NO_DIGITS)
    return len(text) - len(rest) + (len(rest.encode(errors="replace")) + 2) // 3


def message_tokens(message: Message) -> int:
    match message:
        case UserMessage():
            extra = 0
        case Reply():
            extra = sum(
                FRAMING_TOKENS + estimate_tokens(to_json([call.name, call.args])) for call in message.calls
            )
            extra += estimate_tokens(to_json(message.opaque))
        case ToolResult():
            extra = PICTURE_TOKENS if message.image else 0
    return FRAMING_TOKENS + estimate_tokens(to_json(message.text)) + extra


def tool_tokens(tools: tuple[ToolSpec, ...], *, guided: bool) -> int:
    """A guided model reads only the arguments' names; the schemas go to its decoder."""
    if guided:
        lines = {
            t.name: f"{t.name}({', '.join(t.schema.get('properties', ()))}) {t.description} {t.example}"
            for t in tools
        }
        return FRAMING_TOKENS * 3 + estimate_tokens("\n".join(lines.values()))
    return sum(FRAMING_TOKENS + estimate_tokens(to_json([t.name, t.description, t.schema])) for t in tools)


def start_of(text: str, limit: int) -> str:
    """As much as fits in `limit` tokens, to the end of a line if one is near."""
    start = text[: limit * 3]
    while len(start) > 1 and (size := estimate_tokens(start)) > limit:
        start = start[: max(len(start) * limit // size - 1, 1)]
    line_end = start.rfind("\n") + 1
    return start[:line_end] if len(start) < len(text) and line_end > len(start) * 3 // 4 else start


def cut(text: str, limit: int, way_on: Callable[[int], str] = lambda _: "ask for a smaller part") -> str:
    """Keeps both ends: the end says how to get more, and closes the mark around untrusted text."""
    keep = min(len(text), limit * 3)
    shortened = text
    while keep > 120 and (keep < len(text) or estimate_tokens(text) > limit):
        head, tail = text[: keep * 3 // 4], text[-(keep // 4) :]
        gone = len(text) - len(head) - len(tail)
        shortened = f"{head}\n[{gone:,} characters cut here; {way_on(len(head))}]\n{tail}"
        if estimate_tokens(shortened) <= limit:
            break
        keep = keep * 4 // 5
    return shortened


# Folding well below the limit keeps the prompt's start the same for many steps, so that servers reuse it.
FOLD_TO = 0.6
MILESTONE_SHARE = 0.25
SHORTEST_RESULT_TOKENS = 60
LATEST_MILESTONES = 12
COMPACTED_TOKENS = 2000

_GIVEN_UP = "Leave that task unfinished. A new one follows."
_SETTLED = "Now do the task, within this brief:"
_TO_PLAN = "Plan within this brief:"


class Milestone(NamedTuple):
    text: str
    weighty: bool  # a change or the user's words, which outlast a mere look
    order: Message | None  # not shown while it still stands word for word


class MessageHistory:
    def __init__(self, changes: Callable[[str], bool]) -> None:
        """`changes` tells a tool that may change something from one that looks."""
        self.orders: list[UserMessage] = []  # the current task and its corrections; never shortened
        self.answer: str | None = None  # to the current task, once it is done
        self.open_calls: dict[str, ToolCall] = {}  # asked for, and with no result yet
        self.running: str | None = None
        self._recent: list[Message] = []
        self._milestones: list[Milestone] = []
        self._changes = changes
        self.briefing: UserMessage | None = None
        self._forgotten = 0

    def apply(self, event: events.Event) -> None:
        self._hear_user(event)
        self._follow_work(event)

    def _hear_user(self, event: events.Event) -> None:
        match event:
            case events.Started():
                if self.orders and self.answer is None:
                    self._recent.append(UserMessage(_GIVEN_UP))
                self.orders, self.answer = [], None
                self._order(event.task)
            case events.Resumed() if event.correction:
                self._order(event.correction)
            case events.Answered():
                self._order(f'You asked: "{_clipped(event.question, 500)}" My answer: {event.answer}')
            case events.Declined():
                self._order(f"I do not accept that plan. {event.reason}".strip())
            case events.Compacted(by_user=True):
                self.compact()

    def _follow_work(self, event: events.Event) -> None:
        match event:
            case events.JobEnded():
                self._complete(event.id, event.text)
            case events.Replied():
                self._recent.append(Reply(event.text, event.calls, event.opaque))
                self.open_calls = {call.id: call for call in event.calls}
            case events.CallStarted():
                self.running = event.id
            case events.CallEnded() if event.id in self.open_calls:
                del self.open_calls[event.id]
                self.running = None
                if event.image:  # pictures are dear, and an older one shows what is no longer so
                    self._recent = [_without_picture(message) for message in self._recent]
                self._recent.append(
                    ToolResult(event.id, event.tool, event.text, event.outcome != "ok", event.image)
                )
            case events.Reminded():
                self._recent.append(UserMessage(event.text))
            case events.Finished(outcome="ok"):
                self.answer = event.text

    def brief(self, text: str, *, settled: bool) -> None:
        """Kept word for word like an order, until another takes its place."""
        self.orders = [order for order in self.orders if order is not self.briefing]
        self._order(f"{_SETTLED if settled else _TO_PLAN}\n{text}")
        self.briefing = self.orders[-1]

    def branch(self, text: str) -> "MessageHistory":
        """A fresh context, which knows only what the user has said of this task, and `text`."""
        branch = MessageHistory(self._changes)
        for order in self.orders:
            if order is not self.briefing:
                branch._order(order.text)
        branch._order(text)
        return branch

    def compact(self) -> None:
        while self._fold_oldest():
            pass
        self._forget_milestones(COMPACTED_TOKENS)

    def messages(self) -> tuple[Message, ...]:
        orders = "\n\n".join(order.text for order in self._folded_orders())
        if not (orders or self._milestones or self._forgotten):
            return tuple(self._recent)
        lines = ["What has happened so far, in short. Do not repeat what is done."]
        lines += [f"({self._forgotten} earlier entries are left out)"] if self._forgotten else []
        lines += [milestone.text for milestone in self._milestones if not self._is_order(milestone.order)]
        lines += ["", "Your current task, in the user's own words:", orders] if orders else []
        return (UserMessage("\n".join(lines)), *self._recent)

    def tokens(self) -> int:
        return sum(map(message_tokens, self.messages()))

    def fold(self, limit: int) -> None:
        """Shrink below `limit` tokens, or as near as the task and the last step allow."""
        sizes = list(map(message_tokens, self._recent))  # a reopened chat may be many windows long
        while sum(sizes[len(sizes) - len(self._recent) :]) > limit and self._fold_oldest():
            pass
        self._forget_milestones(int(limit * MILESTONE_SHARE))
        while self.tokens() > limit * FOLD_TO and self._fold_oldest():
            self._forget_milestones(int(limit * MILESTONE_SHARE))
        share = limit
        while self.tokens() > limit and share > SHORTEST_RESULT_TOKENS:
            share = share * 2 // 3
            self._forget_milestones(int(share * MILESTONE_SHARE))
            self._recent = [_shortened(message, share) for message in self._recent]
        if self.tokens() > limit and self._fold_oldest(keep=0):
            self.fold(limit)

    def _order(self, text: str) -> None:
        self.orders.append(UserMessage(text))
        self._recent.append(self.orders[-1])

    def _complete(self, call_id: str, text: str) -> None:
        for n, message in enumerate(self._recent):
            if isinstance(message, ToolResult) and message.call_id == call_id:
                self._recent[n] = replace(message, text=text)
                return
        self._recent.append(UserMessage(f"The job has ended:\n{text}"))  # its call was folded meanwhile

    def _is_order(self, message: Message | None) -> bool:
        return any(message is order for order in self.orders)

    def _folded_orders(self) -> list[UserMessage]:
        return [order for order in self.orders if not any(order is message for message in self._recent)]

    def _fold_oldest(self, keep: int = 1) -> bool:
        """A reply and its results go together, as providers refuse one without the other."""
        starts = [n for n, message in enumerate(self._recent) if not isinstance(message, ToolResult)]
        if len(starts) <= keep:
            return False
        end = starts[1] if len(starts) > 1 else len(self._recent)
        (first, *results), self._recent = self._recent[:end], self._recent[end:]
        self._milestones.append(self._milestone(first, results))
        return True

    def _forget_milestones(self, limit: int) -> None:
        excess = sum(estimate_tokens(milestone.text) for milestone in self._milestones) - limit
        while excess > 0 and self._milestones:
            older = self._milestones[:-LATEST_MILESTONES]
            slightest = next((n for n, milestone in enumerate(older) if not milestone.weighty), 0)
            excess -= estimate_tokens(self._milestones.pop(slightest).text)
            self._forgotten += 1

    def _milestone(self, message: Message, results: list[Message]) -> Milestone:
        worked = (result for result in results if isinstance(result, ToolResult) and not result.failed)
        weighty = not results or any(self._changes(result.name) for result in worked)
        return Milestone(_in_short(message, results), weighty, message if self._is_order(message) else None)


def _in_short(message: Message, results: list[Message]) -> str:
    """Results are left out: they may be untrusted, and this list goes in as the user's message."""
    if not isinstance(message, Reply):
        return f"- Earlier you were told: {_clipped(message.text, 300)}"
    lines = [f"- You said: {_clipped(message.text, 300)}"] if message.text.strip() else []
    failed = {result.call_id for result in results if isinstance(result, ToolResult) and result.failed}
    for call in message.calls:
        args = call.args if isinstance(call.args, dict) else {}
        shown = ", ".join(f"{name}={_clipped(to_json(value), 80)}" for name, value in args.items())
        lines.append(f"- {call.name}({_clipped(shown, 200)}): {'failed' if call.id in failed else 'done'}")
    return "\n".join(lines)


def _clipped(text: str, length: int) -> str:
    return " ".join(text[:length].split()) + ("…" if len(text) > length else "")


def _shortened(message: Message, limit: int) -> Message:
    if not isinstance(message, ToolResult) or message_tokens(message) <= limit:
        return message
    return replace(message, text=cut(message.text, limit), image=None)


def _without_picture(message: Message) -> Message:
    return replace(message, image=None) if isinstance(message, ToolResult) else message


MAX_RESULT_TOKENS = 10_000
MAX_REPLY_RESERVE = 16_000


@dataclass
class ContextWindow:
    """How many estimated tokens a request may have. It learns from what the server reports and refuses."""

    size: int
    sent: int = 0
    density: float = 1.0  # real tokens for each estimated one
    refusal: str = ""

    @property
    def room(self) -> int:
        return int((self.size - min(self.size // 8, MAX_REPLY_RESERVE)) / self.density)

    @property
    def result_tokens(self) -> int:
        return min(self.room // 4, MAX_RESULT_TOKENS)

    def observe(self, input_tokens: int) -> None:
        self.density = min(max(self.density, input_tokens / self.sent), 2)

    def shrink(self, overflow: ContextOverflow) -> None:
        named = overflow.window
        self.size = named if named and named < self.size else int(self.sent * self.density * 0.75)
        self.refusal = overflow.message

    def too_small(self, needed: int) -> DeskhandError:
        message = self.refusal or f"a context window of {self.size:,} tokens is too small"
        message += f". The instructions, the tools and the task alone take about {needed:,} tokens"
        hint = "raise --context-tokens, and the server's own window with it, or shorten the task"
        return DeskhandError(Code.LIMIT, message, hint)
