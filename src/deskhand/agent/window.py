"""How much one model can be sent."""

from dataclasses import dataclass

from deskhand.errors import Code, DeskhandError
from deskhand.models.messages import ContextOverflow

MAX_RESULT_TOKENS = 10_000
MAX_REPLY_RESERVE = 16_000


@dataclass
class Window:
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
