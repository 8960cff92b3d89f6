"""What is said to a model and what it says back, in terms that belong to no vendor."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

from deskhand.errors import Code, DeskhandError
from deskhand.events import ToolCall as ToolCall

Json = dict[str, Any]


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    schema: Json
    example: str = ""  # a task that it suits, for a guided model


@dataclass(frozen=True)
class UserMessage:
    text: str
    image: str | None = None  # a PNG, in base64


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    opaque: Json = field(default_factory=dict)  # by provider, such as its signed reasoning
    cut_off: bool = False  # it ran into a limit on length
    input_tokens: int = 0  # 0 if the server did not say
    output_tokens: int = 0
    cached_tokens: int = 0  # of the input, those that the server had kept


@dataclass(frozen=True)
class ToolResult:
    call_id: str
    name: str
    text: str
    failed: bool = False
    image: str | None = None  # the path of a PNG file


Message = UserMessage | Reply | ToolResult


@dataclass(frozen=True)
class Request:
    system: str
    messages: tuple[Message, ...]
    tools: tuple[ToolSpec, ...] = ()
    schema: Json | None = None  # the reply's text must be JSON of this form
    max_tokens: int | None = None
    temperature: float | None = None


def _ignore(*_: object) -> None:
    pass


@dataclass(frozen=True)
class Listener:
    """Hears of a reply in the making."""

    text: Callable[[str], None] = _ignore
    notice: Callable[[str], None] = _ignore
    progress: Callable[[int, int | None, str], None] = _ignore


class Model(Protocol):
    @property
    def name(self) -> str:
        """As `PROVIDER:NAME`."""

    @property
    def base_url(self) -> str | None:
        """Its server's address, without any password."""

    @property
    def context_tokens(self) -> int: ...

    @property
    def guided(self) -> bool:
        """Whether it decodes under the tools' schemas, so that narrowing one narrows what it can say."""

    def reply(self, request: Request, listener: Listener) -> Reply: ...

    def close(self) -> None: ...


class Unavailable(DeskhandError):
    """The model cannot be used at all, whatever it is asked."""


class ContextOverflow(DeskhandError):
    """The server's window is smaller than the request."""

    def __init__(self, message: str, window: int | None) -> None:
        hint = "give the server a larger context window, or pass its real size as --context-tokens"
        super().__init__(Code.LIMIT, message, hint)
        self.window = window
