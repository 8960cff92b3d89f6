"""Builds each request: instructions, tools and as much history as the window holds."""

import platform
from dataclasses import dataclass, replace
from datetime import date

from deskhand.agent.budget import message_tokens, tokens, tool_tokens
from deskhand.agent.guide import Guide
from deskhand.agent.history import History
from deskhand.agent.offer import TOOL_SHARE, Offer, brief, spec
from deskhand.errors import Code, DeskhandError
from deskhand.events import Compacted
from deskhand.gate.presenting import UNTRUSTED_INSTRUCTION
from deskhand.gate.run import Run
from deskhand.models.messages import (
    ContextOverflow,
    Model,
    Request,
    ToolResult,
)

MAX_RESULT_TOKENS = 10_000
MAX_REPLY_RESERVE = 16_000

_FULL = """\
You are deskhand. You do the user's task on their computer by calling tools.
- Look before you change anything, and change only what the task needs.
- Prefer one tool that does the whole job to many small calls.
- After an error, follow its hint. What is denied stays denied: do not try it another way.
- {untrusted}
- When you are done, or cannot go on, say so in a few plain sentences: what you did, and what is left.
Paths are relative to the workspace, {workspace}. The system is {system}, the mode {mode}, today {today}."""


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


class Prompt:
    def __init__(self, model: Model, history: History, offer: Offer) -> None:
        self.window = Window(model.context_tokens)
        self._guided = model.guided
        self._history = history
        self._offer = offer
        self._guide = Guide(offer)

    def request(self, run: Run) -> tuple[Request, Compacted | None]:
        frame = (
            self._guide.frame(run, self._history, self.window.room)
            if self._guided
            else self._for_capable(run)
        )
        fixed = tokens(frame.system) + sum(map(message_tokens, frame.messages))
        fixed += tool_tokens(frame.tools, guided=self._guided)
        room = self.window.room - fixed
        before = after = self._history.tokens()
        if before > room:
            self._history.fold(room)
            after = self._history.tokens()
        if after > room:
            raise self._too_small(fixed + after)
        self.window.sent = fixed + after
        compacted = Compacted(run.id, fixed + before, fixed + after) if after < before else None
        return replace(frame, messages=(*frame.messages, *self._history.messages())), compacted

    def _for_capable(self, run: Run) -> Request:
        system = _FULL.format(
            untrusted=UNTRUSTED_INSTRUCTION,
            workspace=run.gate.workspace.root,
            system=platform.system(),
            mode=run.gate.mode,
            today=date.today(),
        )
        offered = self._offer.tools(self.window.room, guided=False)
        tools = tuple(map(spec, offered))
        if tool_tokens(tools, guided=False) > self.window.room * TOOL_SHARE:
            tools = tuple(brief(tool, self._last_error()) for tool in offered)
        return Request(system, (), tools)

    def _last_error(self) -> str:
        last = self._history.messages()[-1]
        return last.text if isinstance(last, ToolResult) and last.failed else ""

    def _too_small(self, needed: int) -> DeskhandError:
        message = self.window.refusal or f"a context window of {self.window.size:,} tokens is too small"
        message += f". The instructions, the tools and the task alone take about {needed:,} tokens"
        hint = "raise --context-tokens, and the server's own window with it, or shorten the task"
        return DeskhandError(Code.LIMIT, message, hint)
