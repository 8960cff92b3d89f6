"""Keeps a conversation within a model's context window: estimates tokens, and compacts the history.

The history only grows at its end, as servers cache a request's prefix and sign reasoning over it. Earlier
messages change only in a compaction, or when there are too many pictures, and then much changes at once.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import NamedTuple

from deskhand import events
from deskhand.envelope import to_json
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg
from deskhand.models.message_map import MessageMap
from deskhand.models.messages import ContextOverflow, Message, Reply, ToolCall, ToolResult, UserMessage

FRAMING_TOKENS = 20  # a message's role, id and markers
PICTURE_TOKENS = 1600
MAX_PICTURES = 5  # some servers take no more in one request
MAX_RESULT_TOKENS = 80_000  # room for all that one read of a file can give
MAX_REPLY_RESERVE = 16_000
# Compacting well below the limit keeps the prompt's start the same for many steps, so servers reuse it.
COMPACT_TO_SHARE = 0.5
MILESTONE_SHARE = 0.25
SHORTEST_RESULT_TOKENS = 60
LATEST_MILESTONES = 12
COMPACTED_TOKENS = 2000


@dataclass
class ContextWindow:
    """Says how many estimated tokens a request may have. It learns from what a server reports and refuses."""

    size: int
    sent: int = 0  # the estimate for the latest request
    density: float = 1.0  # real tokens for each estimated one
    refusal: str = ""
    output_tokens: int = 0  # the longest reply that a request allows, if it sets a limit
    is_guess: bool = False  # the size comes from a refused request, and so has that reply left out already

    @property
    def room(self) -> int:
        """Return the estimated tokens that a request may have, with space left for the reply."""
        reserve = min(self.size // 8, MAX_REPLY_RESERVE)
        if not self.is_guess:  # a limit near the window's size could never be left free, so it is capped
            reserve = max(reserve, min(self.output_tokens, self.size * 3 // 4))
        return int((self.size - reserve) / self.density)

    @property
    def result_tokens(self) -> int:
        """Return the most tokens that one tool result may take."""
        return min(self.room // 4, MAX_RESULT_TOKENS)

    def calibrate(self, input_tokens: int) -> None:
        """Raise later estimates if the server counted more tokens in the latest request than we did."""
        self.density = min(max(self.density, input_tokens / self.sent), 2)

    def shrink(self, overflow: ContextOverflow) -> None:
        """Take the size that the server names, or else three quarters of what it refused."""
        if overflow.window and overflow.window < self.size:
            self.size, self.is_guess = overflow.window, False
        else:
            self.size, self.is_guess = int(self.sent * self.density * 0.75), True
        self.refusal = overflow.message

    def too_small(self, needed: int) -> DeskhandError:
        """Return the error for a request that cannot be made to fit."""
        reason = self.refusal or msg("a context window of {size:,} tokens is too small", size=self.size)
        return DeskhandError(
            Code.LIMIT,
            msg(
                "{reason}. The instructions, the tools and the task alone take about {needed:,} tokens",
                reason=reason,
                needed=needed,
            ),
            msg("raise --context-tokens, and the server's own window with it, or shorten the task"),
        )


class Milestone(NamedTuple):
    """Stands, in a line or two, for a message that was compacted."""

    text: str
    important: bool  # a change or the user's words, which are kept longer than a read
    user_message: Message | None  # while this still stands word for word, the milestone is not shown


@dataclass
class MessageHistory:
    """Builds the messages that a model is shown from events. Older ones are compacted into milestones."""

    may_change: Callable[[str], bool]  # tells, by its name, a tool that may change something
    user_messages: list[UserMessage] = field(default_factory=list)  # the task and corrections, never cut
    brief: UserMessage | None = None  # the one among them that states the brief
    answer: str | None = None  # to the current task, once it is done
    open_calls: dict[str, ToolCall] = field(default_factory=dict)  # asked for, and with no result yet
    running: str | None = None  # the id of the call that is being made
    facts: dict[str, str] = field(default_factory=dict)  # by topic, the latest that `Informed` has said
    todos: list[events.Todo] = field(default_factory=list)  # of the current task
    _summary: UserMessage | None = None  # of all that is compacted; only a compaction rewrites it
    _recent: list[Message] = field(default_factory=list)
    _updates: list[UserMessage] = field(default_factory=list)  # the messages that said `facts`
    _milestones: list[Milestone] = field(default_factory=list)
    _dropped_milestones: int = 0
    _sizes: MessageMap[int] = field(default_factory=lambda: MessageMap(message_tokens))

    @property
    def brief_is_latest(self) -> bool:
        """Return whether there is a brief, and the user has said nothing after it."""
        return self.user_messages[-1] is self.brief

    def user_texts(self) -> list[str]:
        """Return the task and its corrections, without the brief."""
        return [message.text for message in self.user_messages if message is not self.brief]

    def messages(self) -> tuple[Message, ...]:
        """Return the recent messages, after one that sums up whatever has been compacted."""
        return (self._summary, *self._recent) if self._summary else tuple(self._recent)

    def tokens(self) -> int:
        """Estimate the tokens of `messages`."""
        return sum(self._sizes(self.messages()))

    def apply(self, event: events.Event) -> None:
        """Add what an event says, if it is one that a model is shown."""
        self._apply_user_event(event)
        self._apply_work_event(event)

    def set_brief(self, text: str, *, planning: bool) -> None:
        """Add a brief, which is kept word for word until another takes its place."""
        self.user_messages = [message for message in self.user_messages if message is not self.brief]
        heading = "Plan within this brief:" if planning else "Now do the task, within this brief:"
        self._add_user_message(f"{heading}\n{text}")
        self.brief = self.user_messages[-1]

    def branch(self, text: str) -> "MessageHistory":
        """Return a fresh history that holds only what the user has said of this task, and then `text`."""
        branch = MessageHistory(self.may_change)
        for said in [*self.user_texts(), text]:
            branch._add_user_message(said)
        return branch

    def tokens_after(self, compaction: events.Compacted) -> int:
        """Estimate the tokens that a compaction would leave, without making it."""
        trial = replace(self, _recent=list(self._recent), _milestones=list(self._milestones))
        trial.apply(compaction)
        return trial.tokens()

    def _compact_all(self) -> None:
        """Compact everything but the last step."""
        while self._compact_oldest():
            pass
        self._sum_up(COMPACTED_TOKENS)

    def _compact_to(self, limit: int) -> None:
        """Shrink below `limit` tokens, or as near to that as the task allows."""
        self._drop_older_pictures()
        self._compact_at_least(sum(map(message_tokens, self._recent)) - limit)
        self._sum_up(int(limit * MILESTONE_SHARE))
        while self._compact_at_least(self.tokens() - limit * COMPACT_TO_SHARE):  # the summary grows meanwhile
            self._sum_up(int(limit * MILESTONE_SHARE))
        # Only the last step is left, so its results are cut, and at worst it is compacted too.
        share = limit
        while self.tokens() > limit and share > SHORTEST_RESULT_TOKENS:
            share = share * 2 // 3
            self._sum_up(int(share * MILESTONE_SHARE))
            self._recent = [_shortened(message, share) for message in self._recent]
        if self.tokens() > limit and self._compact_oldest(keep=0):
            self._compact_to(limit)

    def _apply_user_event(self, event: events.Event) -> None:
        match event:
            case events.Started():
                if self.user_messages and self.answer is None:
                    self._recent.append(UserMessage("Leave that task unfinished. A new one follows."))
                self.user_messages, self.answer, self.todos = [], None, []
                self._add_user_message(event.task)
            case events.Resumed() if event.correction:
                self._add_user_message(event.correction)
            case events.Attached():
                self._recent.append(UserMessage(event.text))
            case events.Answered():
                self._add_user_message(f'You asked: "{_clip(event.question, 500)}" My answer: {event.answer}')
            case events.Declined():
                self._add_user_message(f"I do not accept that plan. {event.reason}".strip())
            case events.Compacted(by_user=True):
                self._compact_all()
            case events.Compacted() if event.limit is not None:
                self._compact_to(event.limit)

    def _apply_work_event(self, event: events.Event) -> None:
        match event:
            case events.JobEnded() | events.HelperEnded():
                self._set_late_result(event.id, event.text)
            case events.TodosUpdated():
                self.todos = event.todos
            case events.Replied():
                self._recent.append(Reply(event.text, event.calls, event.opaque, model=event.model))
                self.open_calls = {call.id: call for call in event.calls}
            case events.CallStarted():
                self.running = event.id
            case events.CallEnded() if event.id in self.open_calls:
                del self.open_calls[event.id]
                self.running = None
                self._recent.append(
                    ToolResult(
                        event.id,
                        event.tool,
                        event.text,
                        event.outcome,
                        event.image,
                        event.exit_code,
                        event.advice,
                    )
                )
                if event.image and len(self._pictures()) > MAX_PICTURES:
                    self._drop_older_pictures()
            case events.Informed():
                self._add_update(event.facts)
            case events.Reminded():
                self._recent.append(UserMessage(event.text, bad_reply=event.bad_reply))
            case events.Finished(outcome="ok"):
                self.answer = event.text

    def _add_user_message(self, text: str) -> None:
        self.user_messages.append(UserMessage(text))
        self._recent.append(self.user_messages[-1])

    def _add_update(self, facts: dict[str, str]) -> None:
        """Say what has changed. What the user has just said stays last, as that is what to answer."""
        self.facts |= facts
        position = len(self._recent)
        while position and isinstance(last := self._recent[position - 1], UserMessage):
            if _is_among(last, self._updates):
                break
            position -= 1
        self._updates.append(UserMessage(_update_text(facts)))
        self._recent.insert(position, self._updates[-1])

    def _pictures(self) -> list[int]:
        """Return the positions of the recent results that have a picture."""
        return [index for index, it in enumerate(self._recent) if isinstance(it, ToolResult) and it.image]

    def _drop_older_pictures(self) -> None:
        """Keep only the latest picture. Pictures cost many tokens, and an older one is out of date."""
        for index in self._pictures()[:-1]:
            self._recent[index] = _without_picture(self._recent[index])

    def _set_late_result(self, call_id: str, text: str) -> None:
        """Make a job's ledger or a helper's answer the result of its call, unless that has been compacted."""
        for index, message in enumerate(self._recent):
            if isinstance(message, ToolResult) and message.call_id == call_id:
                self._recent[index] = replace(message, text=text)
                return
        self._recent.append(UserMessage(f"The work that you handed on has ended:\n{text}"))

    def _compact_at_least(self, tokens: float) -> bool:
        """Compact the oldest steps until they add up to so many tokens. Return whether there was one."""
        before, compacted = list(self._recent), 0
        while tokens > 0 and self._compact_oldest():
            newly = before[compacted : len(before) - len(self._recent)]
            tokens -= sum(map(message_tokens, newly))
            compacted += len(newly)
        return compacted > 0

    def _compact_oldest(self, keep: int = 1) -> bool:
        """Turn the oldest step into a milestone. Return False if no more than `keep` steps are left.

        A reply and its results go together, as providers refuse one without the other.
        """
        every = (index for index, message in enumerate(self._recent) if not isinstance(message, ToolResult))
        starts = list(islice(every, 2))
        if len(starts) <= keep:
            return False
        end = starts[1] if len(starts) > 1 else len(self._recent)
        first, results = self._recent[0], [it for it in self._recent[1:end] if isinstance(it, ToolResult)]
        del self._recent[:end]
        if _is_among(first, self._updates):  # the summary says `facts` in full
            return True
        important = not results or any(self.may_change(it.name) for it in results if not it.failed)
        user_message = first if _is_among(first, self.user_messages) else None
        self._milestones.append(Milestone(_milestone_text(first, results), important, user_message))
        return True

    def _sum_up(self, limit: int) -> None:
        """Write the message that stands for all that is compacted, with `limit` tokens of milestones."""
        self._drop_milestones(limit)
        compacted = [message.text for message in self.user_messages if not _is_among(message, self._recent)]
        lines = [it.text for it in self._milestones if not _is_among(it.user_message, self.user_messages)]
        if self._dropped_milestones:
            lines.insert(0, f"({self._dropped_milestones} earlier entries are left out)")
        if self._updates and not _is_among(self._updates[0], self._recent):
            lines += ["", _update_text(self.facts)]
        if self.todos:
            lines += ["", "Your to-do list:", *(f"- {it['text']} ({it['status']})" for it in self.todos)]
        if compacted:
            heading = "Your current task, until another is given, in the user's own words:"
            lines += ["", heading, "\n\n".join(compacted)]
        text = "\n".join(["What has happened so far, in short. Do not repeat what is done.", *lines])
        self._summary = UserMessage(text) if lines else None

    def _drop_milestones(self, limit: int) -> None:
        """Drop milestones until they fit in `limit` tokens: first older reads, and then the oldest."""
        excess = sum(estimate_tokens(milestone.text) for milestone in self._milestones) - limit
        while excess > 0 and self._milestones:
            older = islice(self._milestones, max(len(self._milestones) - LATEST_MILESTONES, 0))
            index = next((index for index, milestone in enumerate(older) if not milestone.important), 0)
            excess -= estimate_tokens(self._milestones.pop(index).text)
            self._dropped_milestones += 1


def estimate_tokens(text: str) -> int:
    """Estimate on the high side: three bytes to a token, and one for each digit, as many tokenizers do."""
    encoded = text.encode(errors="replace")
    rest = len(encoded.translate(None, b"0123456789"))
    return len(encoded) - rest + (rest + 2) // 3


def message_tokens(message: Message) -> int:
    """Estimate the tokens of a message, with its calls, reasoning and picture."""
    total = FRAMING_TOKENS + estimate_tokens(to_json(message.text))
    if isinstance(message, Reply):
        total += sum(FRAMING_TOKENS + estimate_tokens(to_json([it.name, it.args])) for it in message.calls)
        total += estimate_tokens(to_json(message.opaque))
    elif isinstance(message, ToolResult) and message.image:
        total += PICTURE_TOKENS
    return total


def start_of(text: str, limit: int) -> str:
    """Return as much of a text as fits in `limit` tokens, up to the end of a line if one is near."""
    start = text[: limit * 3]
    while len(start) > 1 and (size := estimate_tokens(start)) > limit:
        start = start[: max(len(start) * limit // size - 1, 1)]
    line_end = start.rfind("\n") + 1
    return start[:line_end] if len(start) < len(text) and line_end > len(start) * 3 // 4 else start


def cut_middle(
    text: str, limit: int, advice: Callable[[int], str] = lambda _: "ask for a smaller part"
) -> str:
    """Cut a text to `limit` tokens. `advice` is given where the cut begins, and says how to get the rest.

    The end is kept because it may say how to get more, and closes the mark around untrusted text.
    """
    keep = min(len(text), limit * 3)
    shortened = text
    while keep > 120 and (keep < len(text) or estimate_tokens(text) > limit):
        head, tail = text[: keep * 3 // 4], text[-(keep // 4) :]
        gone = len(text) - len(head) - len(tail)
        shortened = f"{head}\n[{gone:,} characters cut here; {advice(len(head))}]\n{tail}"
        if estimate_tokens(shortened) <= limit:
            break
        keep = keep * 4 // 5
    return shortened


def _update_text(facts: dict[str, str]) -> str:
    return "\n\n".join(["An update from deskhand, in place of what you were told before:", *facts.values()])


def _milestone_text(message: Message, results: list[ToolResult]) -> str:
    """Sum up a step without its results, which may be untrusted: milestones go in as the user's message."""
    if not isinstance(message, Reply):
        return f"- Earlier you were told: {_clip(message.text, 300)}"
    lines = [f"- You said: {_clip(message.text, 300)}"] if message.text.strip() else []
    failed = {result.call_id for result in results if result.failed}
    for call in message.calls:
        args = call.args if isinstance(call.args, dict) else {}
        shown = ", ".join(f"{name}={_clip(to_json(value), 80)}" for name, value in args.items())
        lines.append(f"- {call.name}({_clip(shown, 200)}): {'failed' if call.id in failed else 'done'}")
    return "\n".join(lines)


def _is_among(message: Message | None, messages: Sequence[Message]) -> bool:
    """Test by identity, as the user may say the same thing twice."""
    return any(message is other for other in messages)


def _clip(text: str, length: int) -> str:
    return " ".join(text[:length].split()) + ("…" if len(text) > length else "")


def _shortened(message: Message, limit: int) -> Message:
    if not isinstance(message, ToolResult) or message_tokens(message) <= limit:
        return message
    return replace(message, text=cut_middle(message.text, limit), image=None)


def _without_picture(message: Message) -> Message:
    return replace(message, image=None) if isinstance(message, ToolResult) else message
