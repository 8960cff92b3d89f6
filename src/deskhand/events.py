"""What happens in an agent's run. The terminal view, `--json`, the record and resuming all read these."""

from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar

VERSION = 1


@dataclass(frozen=True)
class ToolCall:
    """A call that a model asks for."""

    id: str
    name: str
    args: dict[str, Any] | str  # text if the model wrote something that is not a JSON object
    opaque: dict[str, Any] = field(default_factory=dict)  # by provider: what it wants back, as a signature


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


@dataclass(frozen=True)
class Resumed(Event):
    """An unfinished task goes on, perhaps with a correction from the user."""

    type = "resumed"
    correction: str
    model: str
    base_url: str | None = None


@dataclass(frozen=True)
class TextDelta(Event):
    """A piece of the text that the next `Replied` holds whole. It is not stored."""

    type = "text_delta"
    text: str


@dataclass(frozen=True)
class Replied(Event):
    """One model call has ended. A token count is 0 if the server gave none."""

    type = "replied"
    model: str
    text: str
    calls: tuple[ToolCall, ...]
    input_tokens: int
    output_tokens: int
    seconds: float
    opaque: dict[str, Any]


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
class Compacted(Event):
    """Older steps were folded into a list of milestones. The token counts are estimates."""

    type = "compacted"
    tokens_before: int
    tokens_after: int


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
