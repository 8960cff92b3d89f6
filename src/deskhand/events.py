"""Defines the events of an agent's run. The terminal view, `--json`, reports and resuming read them."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Literal, TypedDict

from deskhand.envelope import to_json

VERSION = 1


@dataclass(frozen=True)
class ToolCall:
    """Holds a call that a model asks for."""

    id: str
    name: str
    args: dict[str, Any] | str  # text if the model wrote something that is not a JSON object
    opaque: dict[str, Any] = field(default_factory=dict)  # by provider: what it wants back, as a signature
    repairs: tuple[str, ...] = ()  # what was repaired in it
    indirect: bool = False  # the model made it through `call_tool`

    @cached_property
    def args_json(self) -> str:
        """Return the arguments as JSON. They are written once, as every later request holds them."""
        return to_json(self.args)


@dataclass(frozen=True)
class Event:
    """Says what happened in a run. Later versions may add types and fields, so ignore unknown ones."""

    type: ClassVar[str]
    run: str

    def as_dict(self) -> dict[str, Any]:
        """Return the event as `--json` prints it and the log stores it."""
        return {"version": VERSION, "type": self.type, **asdict(self)}


Emit = Callable[[Event], None]


@dataclass(frozen=True)
class Started(Event):
    """Begins a task, and says which models work on it."""

    type = "started"
    task: str
    model: str
    base_url: str | None = None
    planner: str | None = None  # if one was chosen for the run
    context_tokens: int | None = None  # if it was chosen for the run
    plan: Literal["none", "unreviewed", "reviewed"] = "none"  # what must come before the work
    previous: str | None = None  # the run that was the conversation's turn before
    model_entry: str | None = None  # the name under [models] by which the model was chosen


@dataclass(frozen=True)
class Resumed(Event):
    """Takes up an unfinished task, perhaps with a correction from the user."""

    type = "resumed"
    correction: str
    model: str
    base_url: str | None = None
    planner: str | None = None  # if one was chosen for the run
    context_tokens: int | None = None  # if it was chosen for the run
    model_entry: str | None = None  # as in `Started`
    midway: bool = False  # the task had not stopped: the user typed the correction while it went on


@dataclass(frozen=True)
class Attached(Event):
    """Gives the model what the user has added to a message: a file, or a command that they ran."""

    type = "attached"
    kind: Literal["file", "command"]
    name: str  # the path, or the command line
    text: str  # what the model is told
    cut: bool = False  # as in `CallEnded`
    ran_in: str | None = None  # the command's own run, by which it is undone


@dataclass(frozen=True)
class Rewound(Event):
    """Takes this run's later messages, with all that followed them, out of the conversation."""

    type = "rewound"
    messages_kept: int  # of the task and its corrections; with 0, the conversation ends at the turn before
    is_redone: bool = False  # it brings back what the `Rewound` before it took out


@dataclass(frozen=True)
class Informed(Event):
    """Tells the model what is no longer as its system prompt says, so that the prompt need not change."""

    type = "informed"
    facts: dict[str, str]  # by topic, such as the mode


@dataclass(frozen=True)
class TextDelta(Event):
    """Holds a piece of the text that the next `Replied` holds whole. It is not stored."""

    type = "text_delta"
    text: str


@dataclass(frozen=True)
class ReasoningDelta(Event):
    """Holds a piece of what the model thinks before it replies. It is not stored."""

    type = "reasoning_delta"
    text: str


@dataclass(frozen=True)
class Replied(Event):
    """Holds a model's reply. A token count is 0 if the server gave none.

    If `model` is empty, none was asked: the call is the step of a plan.
    """

    type = "replied"
    model: str
    text: str
    calls: tuple[ToolCall, ...]
    input_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0
    opaque: dict[str, Any] = field(default_factory=dict)
    cached_tokens: int = 0  # of the input
    local: bool = False
    prompt: dict[str, Any] | None = None  # the first reply to a system prompt and tools fixes them here


@dataclass(frozen=True)
class Consulted(Event):
    """Counts a model call beside the conversation, such as for a summary or about a picture."""

    type = "consulted"
    model: str
    purpose: str
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    seconds: float


@dataclass(frozen=True)
class CallStarted(Event):
    """Says that a tool call is about to be made."""

    type = "call_started"
    id: str
    tool: str
    args: dict[str, Any] | str


@dataclass(frozen=True)
class Progress(Event):
    """Says how far a tool or a download has got. It is not stored."""

    type = "progress"
    done: int
    total: int | None
    message: str


@dataclass(frozen=True)
class CommandOutput(Event):
    """Holds the last lines that a running command has printed, in place of those before. It is not stored."""

    type = "command_output"
    id: str  # of the call
    text: str


@dataclass(frozen=True)
class CallEnded(Event):
    """Holds a call's outcome. Every call that a model asks for gets one, even if it never started."""

    type = "call_ended"
    id: str
    tool: str
    outcome: str  # "ok" or an error's code
    text: str  # what the model is told
    step: int | None = None  # as `undo --step` counts; None if it did not reach the gate
    image: str | None = None  # the path of a PNG file
    exit_code: int | None = None  # of a command that ran to its end
    advice: str = ""  # the part of `text` that says how to call again
    cut: bool = False  # a part of `text` is left out, and `read_result` has it
    found_nothing: bool = False  # a query gave no row, or a search no match


@dataclass(frozen=True)
class Reminded(Event):
    """Tells the model something in deskhand's own words, such as why its reply was of no use."""

    type = "reminded"
    text: str
    bad_reply: bool = False  # the reply before it was neither a call nor an answer
    undone_run: str | None = None  # it says that this run's changes were undone or brought back
    cut: bool = False  # as in `CallEnded`


@dataclass(frozen=True)
class Asked(Event):
    """Holds the model's question. The run goes on only after an `Answered`."""

    type = "asked"
    question: str


@dataclass(frozen=True)
class Answered(Event):
    """Holds the user's answer to the model's question."""

    type = "answered"
    question: str
    answer: str


@dataclass(frozen=True)
class Proposed(Event):
    """Holds a brief and its steps, as the planner wrote them."""

    type = "proposed"
    brief: dict[str, Any]


@dataclass(frozen=True)
class Declined(Event):
    """Says that the user did not accept the proposed plan."""

    type = "declined"
    reason: str


@dataclass(frozen=True)
class Briefed(Event):
    """Puts a brief in force."""

    type = "briefed"
    brief: dict[str, Any]
    source: Literal["file", "planner", "approval"]


@dataclass(frozen=True)
class Checked(Event):
    """Holds the outcome of one of the brief's checks. If it failed, `detail` is a sentence on why."""

    type = "checked"
    check: str
    passed: bool
    detail: str


@dataclass(frozen=True)
class ChecksRevised(Event):
    """Brings the brief's checks in line with what the user has said since. It may change none of them."""

    type = "checks_revised"
    checks: list[dict[str, Any]]  # all that hold from now on
    dropped: list[str]  # in words, as `Checked` has them
    added: list[str]  # also in words


class Todo(TypedDict):
    """Holds one entry of the model's to-do list."""

    text: str
    status: Literal["pending", "in_progress", "completed", "cancelled"]


@dataclass(frozen=True)
class TodosUpdated(Event):
    """Holds the model's whole to-do list, in place of the one before."""

    type = "todos_updated"
    todos: list[Todo]


@dataclass(frozen=True)
class HelperStarted(Event):
    """Hands the question of the call `id` to a helper. Replies and calls up to `HelperEnded` are its own."""

    type = "helper_started"
    id: str
    question: str


@dataclass(frozen=True)
class HelperEnded(Event):
    """Holds the helper's answer, which becomes the result of the call `id`."""

    type = "helper_ended"
    id: str
    outcome: str  # "ok" or an error's code
    text: str  # as the model is told it
    cut: bool = False  # as in `CallEnded`


@dataclass(frozen=True)
class Escalated(Event):
    """Gives the work to the planner: to make the step that keeps failing, or to plan again."""

    type = "escalated"
    model: str
    reason: str
    replan: bool = False


@dataclass(frozen=True)
class JobStarted(Event):
    """Begins the job of the `for_each` call `id`, in which each item has a history of its own."""

    type = "job_started"
    id: str
    instruction: str
    items: list[str]
    approved: bool = False  # by the user, so that the items' steps do not count towards the run's limit


@dataclass(frozen=True)
class ItemStarted(Event):
    """Begins an item of a job. The replies and calls from here to `ItemEnded` belong to it."""

    type = "item_started"
    item: str
    number: int
    total: int


@dataclass(frozen=True)
class ItemEnded(Event):
    """Holds how an item of a job ended, and what the model said of it."""

    type = "item_ended"
    item: str
    outcome: str  # "ok" or an error's code
    text: str


@dataclass(frozen=True)
class JobEnded(Event):
    """Ends the job that the call `id` began."""

    type = "job_ended"
    id: str
    text: str  # the ledger, as the model is told it
    cut: bool = False  # as in `CallEnded`


@dataclass(frozen=True)
class Compacted(Event):
    """Says that older steps were replaced with milestones. The token counts are estimates."""

    type = "compacted"
    tokens_before: int
    tokens_after: int
    by_user: bool = False
    limit: int | None = None  # the tokens that the history had to fit in, unless the user asked


@dataclass(frozen=True)
class Notice(Event):
    """Tells the user, and not the model, of something such as a retry or a download."""

    type = "notice"
    text: str


@dataclass(frozen=True)
class Finished(Event):
    """Ends a turn, with its answer or its error."""

    type = "finished"
    outcome: str  # "ok" or an error's code
    text: str  # the answer, or the error's message
