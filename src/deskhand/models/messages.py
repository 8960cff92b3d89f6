"""Defines what is said to a model and what it says back, in terms that belong to no vendor."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

from deskhand.errors import Code, DeskhandError
from deskhand.events import ToolCall as ToolCall
from deskhand.i18n import msg

Json = dict[str, Any]


def value_at(document: Any, dotted_path: str) -> Any:
    """Return a nested field of what a server has sent, or None if it is not there."""
    for key in dotted_path.split("."):
        document = document.get(key) if isinstance(document, dict) else None
    return document


@dataclass(frozen=True)
class ToolSpec:
    """Describes a tool to a model."""

    name: str
    description: str
    schema: Json


@dataclass(frozen=True)
class UserMessage:
    """Holds what the user, or deskhand in the user's place, says to a model."""

    text: str
    image: str | None = None  # a PNG, in base64
    bad_reply: bool = False  # it says that the reply before it was neither a call nor an answer


@dataclass(frozen=True)
class Reply:
    """Holds a model's text and calls, and what they cost."""

    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    opaque: Json = field(default_factory=dict)  # by provider, such as its signed reasoning
    cut_off: bool = False  # it ran into a limit on length
    input_tokens: int = 0  # 0 if the server did not say
    output_tokens: int = 0
    cached_tokens: int = 0  # of the input, those that the server had kept
    model: str = ""  # in a history, the model that wrote it
    is_commentary: bool = False  # its text announces work, and is no answer


@dataclass(frozen=True)
class ToolResult:
    """Holds what a model is told of one of its calls."""

    call_id: str
    name: str
    text: str
    outcome: str = "ok"  # or an error's code
    image: str | None = None  # the path of a PNG file
    exit_code: int | None = None  # of a command
    advice: str = ""  # the part of `text` that says how to call again

    @property
    def failed(self) -> bool:
        """Return whether the call ended with an error."""
        return self.outcome != "ok"


Message = UserMessage | Reply | ToolResult


@dataclass(frozen=True)
class Request:
    """Holds all that a model is sent for one reply."""

    system: str
    messages: tuple[Message, ...]
    tools: tuple[ToolSpec, ...] = ()
    schema: Json | None = None  # the reply's text must be JSON of this form
    max_tokens: int | None = None
    temperature: float | None = None
    # If it is set, the system prompt and this many messages are the same in every run, and not the user's.
    fixed_messages: int | None = None


def _ignore(*_: object) -> None:
    pass


@dataclass(frozen=True)
class Listener:
    """Receives a reply's text and reasoning as they stream, and notices and progress for the user."""

    text: Callable[[str], None] = _ignore
    reasoning: Callable[[str], None] = _ignore
    notice: Callable[[str], None] = _ignore
    progress: Callable[[int, int | None, str], None] = _ignore


class Model(Protocol):
    """Answers requests. Each provider's adapter implements it."""

    @property
    def name(self) -> str:
        """Return the name, as `PROVIDER:NAME`."""

    @property
    def base_url(self) -> str | None:
        """Return the server's address, without any password."""

    @property
    def context_tokens(self) -> int:
        """Return the size of the context window."""

    @property
    def max_output_tokens(self) -> int | None:
        """Return the most tokens that a reply is allowed, or None if the server decides."""

    @property
    def constrained(self) -> bool:
        """Return whether it decodes under the tools' schemas, so that they limit what it can say."""

    def reply(self, request: Request, listener: Listener) -> Reply:
        """Send a request, and return the whole reply."""

    def close(self) -> None:
        """Release the connection or the process."""


class Unavailable(DeskhandError):
    """Says that the model cannot be used at all, whatever it is asked."""


class ContextOverflow(DeskhandError):
    """Says that a request is larger than the server's context window, which it may name in `window`."""

    def __init__(self, message: str, window: int | None) -> None:
        hint = msg("give the server a larger context window, or pass its real size as --context-tokens")
        super().__init__(Code.LIMIT, message, hint)
        self.window = window
