"""The conversation as a model is shown it: built from events, and folded to fit a window."""

from dataclasses import replace

from deskhand import events
from deskhand.agent.budget import cut, message_tokens, tokens
from deskhand.envelope import to_json
from deskhand.models.messages import Message, Reply, ToolCall, ToolResult, UserMessage

# Folding well below the limit keeps the prompt's start the same for many steps, so that servers reuse it.
FOLD_TO = 0.6
MILESTONE_SHARE = 0.25
SHORTEST_RESULT_TOKENS = 60


class History:
    def __init__(self) -> None:
        self.orders: list[UserMessage] = []  # the current task and its corrections; never shortened
        self.answer: str | None = None  # to the current task, once it is done
        self.call_ids: set[str] = set()
        self.open_calls: dict[str, ToolCall] = {}  # asked for, and with no result yet
        self.running: str | None = None
        self._recent: list[Message] = []
        self._milestones: list[str] = []
        self._forgotten = 0

    def apply(self, event: events.Event) -> None:
        match event:
            case events.Started():
                self._milestones += [_milestone(order, []) for order in self._folded_orders()]
                self.orders, self.answer = [], None
                self._order(event.task)
            case events.Resumed() if event.correction:
                self._order(event.correction)
            case events.Replied():
                self._recent.append(Reply(event.text, event.calls, event.opaque))
                self.open_calls = {call.id: call for call in event.calls}
                self.call_ids.update(self.open_calls)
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

    def messages(self) -> tuple[Message, ...]:
        orders = "\n\n".join(order.text for order in self._folded_orders())
        if not (orders or self._milestones or self._forgotten):
            return tuple(self._recent)
        lines = ["What has happened so far, in short. Do not repeat what is done."]
        lines += [f"({self._forgotten} earlier entries are left out)"] if self._forgotten else []
        lines += self._milestones
        lines += ["", "Your current task, in the user's own words:", orders] if orders else []
        return (UserMessage("\n".join(lines)), *self._recent)

    def tokens(self) -> int:
        return sum(map(message_tokens, self.messages()))

    def fold(self, limit: int) -> None:
        """Shrink below `limit` tokens, or as near as the task and the last step allow."""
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

    def _folded_orders(self) -> list[UserMessage]:
        return [order for order in self.orders if not any(order is message for message in self._recent)]

    def _fold_oldest(self, keep: int = 1) -> bool:
        """A reply and its results go together, as providers refuse one without the other."""
        starts = [n for n, message in enumerate(self._recent) if not isinstance(message, ToolResult)]
        if len(starts) <= keep:
            return False
        end = starts[1] if len(starts) > 1 else len(self._recent)
        (first, *results), self._recent = self._recent[:end], self._recent[end:]
        if not any(first is order for order in self.orders):
            self._milestones.append(_milestone(first, results))
        return True

    def _forget_milestones(self, limit: int) -> None:
        excess = sum(map(tokens, self._milestones)) - limit
        while excess > 0:
            excess -= tokens(self._milestones.pop(0))
            self._forgotten += 1


def _milestone(message: Message, results: list[Message]) -> str:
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
