"""What happens in an agent's run. The terminal view, `--json`, the record and resuming all read these."""

from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar, Literal

VERSION = 1


@dataclass(frozen=True)
class ToolCall:
    """A call that a model asks for."""

    id: str
    name: str
    args: dict[str, Any] | str  # text if the model wrote something that is not a JSON object
    opaque: dict[str, Any] = field(default_factory=dict)  # by provider: what it wants back, as a signature
    repairs: tuple[str, ...] = ()  # what was mended in it


@dataclass(frozen=True)
class Event:
    """Later versions may add types and fields, so ignore those that you do not know."""

    type: ClassVar[str]
    run: str

    def as_dict(self) -> dict[str, Any]:
        return {"version": VERSION, "type": self.type, **asdict(self)}


@dataclass(frozen=True)
class Started(Event):
    type = "started"
    task: str
    model: str
    base_url: str | None = None
    planner: str | None = None  # these two as they were chosen for the run
    context_tokens: int | None = None
    plan: Literal["none", "unreviewed", "reviewed"] = "none"  # what must come before the work
    previous: str | None = None  # the run that was the conversation's turn before


@dataclass(frozen=True)
class Resumed(Event):
    """An unfinished task goes on, perhaps with a correction from the user."""

    type = "resumed"
    correction: str
    model: str
    base_url: str | None = None
    planner: str | None = None  # these two as they were chosen for the run
    context_tokens: int | None = None


@dataclass(frozen=True)
class TextDelta(Event):
    """A piece of the text that the next `Replied` holds whole. It is not stored."""

    type = "text_delta"
    text: str


@dataclass(frozen=True)
class Replied(Event):
    """One model call has ended. A token count is 0 if the server gave none.

    With no `model`, none was asked: the call is the step of a plan.
    """

    type = "replied"
    model: str
    text: str
    calls: tuple[ToolCall, ...]
    input_tokens: int
    output_tokens: int
    seconds: float
    opaque: dict[str, Any]
    cached_tokens: int = 0  # of the input
    local: bool = False


@dataclass(frozen=True)
class Consulted(Event):
    """A model call beside the conversation, such as for a summary or about a picture."""

    type = "consulted"
    model: str
    purpose: str
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    seconds: float


@dataclass(frozen=True)
class CallStarted(Event):
    type = "call_started"
    id: str
    tool: str
    args: dict[str, Any] | str


@dataclass(frozen=True)
class Progress(Event):
    """How far a tool or a download has got. It is not stored."""

    type = "progress"
    done: int
    total: int | None
    message: str


@dataclass(frozen=True)
class CallEnded(Event):
    """Every call that a model asks for gets exactly one of these, also one that never started."""

    type = "call_ended"
    id: str
    tool: str
    outcome: str  # "ok" or an error's code
    text: str  # what the model is told
    step: int | None = None  # in the record, as `undo --step` counts; None if it did not reach the gate
    image: str | None = None  # the path of a PNG file


@dataclass(frozen=True)
class Reminded(Event):
    """The reply was neither a call nor an answer, and the model is told why."""

    type = "reminded"
    text: str


@dataclass(frozen=True)
class Asked(Event):
    """The model has a question. The run goes on only with an `Answered`."""

    type = "asked"
    question: str


@dataclass(frozen=True)
class Answered(Event):
    type = "answered"
    question: str
    answer: str


@dataclass(frozen=True)
class Proposed(Event):
    """A brief and its steps, as the planner wrote them."""

    type = "proposed"
    brief: dict[str, Any]


@dataclass(frozen=True)
class Declined(Event):
    """The user did not take the proposal."""

    type = "declined"
    reason: str


@dataclass(frozen=True)
class Briefed(Event):
    """This brief holds from now on."""

    type = "briefed"
    brief: dict[str, Any]
    source: Literal["file", "planner", "approval"]


@dataclass(frozen=True)
class Checked(Event):
    """One of the brief's checks was run."""

    type = "checked"
    check: str
    passed: bool
    detail: str


@dataclass(frozen=True)
class Escalated(Event):
    """The planner takes over: to make the step that keeps failing, or to plan again."""

    type = "escalated"
    model: str
    reason: str
    replan: bool = False


@dataclass(frozen=True)
class JobStarted(Event):
    """The call `id` has each item worked on in a context of its own."""

    type = "job_started"
    id: str
    instruction: str
    items: list[str]


@dataclass(frozen=True)
class ItemStarted(Event):
    """The replies and calls from here to `ItemEnded` are this item's."""

    type = "item_started"
    item: str
    number: int
    total: int


@dataclass(frozen=True)
class ItemEnded(Event):
    type = "item_ended"
    item: str
    outcome: str  # "ok" or an error's code
    text: str


@dataclass(frozen=True)
class JobEnded(Event):
    type = "job_ended"
    id: str
    text: str  # the ledger, as the model is told it


@dataclass(frozen=True)
class Compacted(Event):
    """Older steps were folded into a list of milestones. The token counts are estimates."""

    type = "compacted"
    tokens_before: int
    tokens_after: int
    by_user: bool = False


@dataclass(frozen=True)
class Notice(Event):
    """Something for the user and not the model, such as a retry or a download."""

    type = "notice"
    text: str


@dataclass(frozen=True)
class Finished(Event):
    type = "finished"
    outcome: str  # "ok" or an error's code
    text: str  # the answer, or the error's message
