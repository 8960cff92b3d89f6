"""Builds each request from instructions, tools and as much history as the context window holds."""

import platform
import secrets
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import date

from deskhand import events
from deskhand.agent.context import FRAMING_TOKENS, ContextWindow, estimate_tokens, message_tokens
from deskhand.agent.instructions import Instructions
from deskhand.agent.repair import replies
from deskhand.agent.state import AgentState
from deskhand.agent.tool_selection import ESSENTIAL, TOOL_SHARE, ToolSelector, full_spec, short_spec
from deskhand.envelope import to_json
from deskhand.gate.run import Run
from deskhand.gate.tool import UNTRUSTED_INSTRUCTION
from deskhand.models.messages import (
    ContextOverflow,
    Listener,
    Message,
    Model,
    Reply,
    Request,
    ToolCall,
    ToolResult,
    ToolSpec,
)
from deskhand.models.roles import OpenModel

MAX_ADDED_TOOLS = 24  # up to this many of the user's and other servers' tools are offered without a search

_SYSTEM = """\
You are deskhand. You do the user's task on their computer by calling tools.
- Look before you change anything, and change only what the task needs.
- Prefer one tool that does the whole job to many small calls.
- After an error, follow its hint. What is denied stays denied: do not try it another way.
- {untrusted}
- In a long task older results are dropped, but not your words: say what you must remember.
- When you are done, or cannot go on, say so in a few plain sentences: what you did, and what is left.
Paths are relative to the workspace, {workspace}. The system is {system}, the mode {mode}, today {today}."""
_PLANNING = """\
For now you only plan, and can change nothing. Look at what you need to, then call propose_plan \
with short, definite steps, and with checks that show the task to be done."""


@dataclass
class PromptStyle(ABC):
    """Covers all that differs between kinds of model. See `StandardPrompt` and `SmallModelPrompt`."""

    state: AgentState

    @abstractmethod
    def preamble(self, run: Run, instructions: Instructions, window: ContextWindow) -> Request:
        """Return the request without its history: the system prompt, the tools and any first messages."""

    @abstractmethod
    def tool_tokens(self, tools: tuple[ToolSpec, ...]) -> int:
        """Estimate how much of the context window these tools take."""

    def planned_call(self) -> ToolCall | None:
        """Return a call that is due without asking the model, if there is one."""
        return None

    def history(self, run: Run) -> tuple[Message, ...]:
        """Return the history as the model is shown it."""
        return self.state.current.messages()

    def interpret(self, run: Run, reply: Reply) -> Reply:
        """Return the reply as the loop should act on it."""
        return reply


@dataclass
class PromptBuilder:
    """Fits each request to its model's context window, sends it, and repairs the reply."""

    state: AgentState
    style_for: Callable[[Model], PromptStyle]
    emit: events.Emit
    result_tokens: int = 1000  # the longest tool result that suits the model that replied last
    _windows: dict[OpenModel, ContextWindow] = field(default_factory=dict)
    _instructions: dict[str, Instructions] = field(default_factory=dict)  # the latest, by its run

    def ask(self, run: Run, chosen: OpenModel) -> tuple[Reply, Request]:
        """Get the next reply and emit it. If the server finds the request too long, send a shorter one."""
        model, window = chosen.model, self.context_window(chosen)
        if planned := self.style_for(model).planned_call():
            calls = _with_unique_ids((planned,), self.state.call_ids)
            self.emit(events.Replied(run.id, model="", text="", calls=calls))
            return Reply("", calls), Request("", ())
        listener = Listener(
            text=lambda text: self.emit(events.TextDelta(run.id, text)),
            reasoning=lambda text: self.emit(events.ReasoningDelta(run.id, text)),
            notice=lambda text: self.emit(events.Notice(run.id, text)),
            progress=lambda done, total, message: self.emit(events.Progress(run.id, done, total, message)),
        )
        while True:
            request = self._request(run, self.style_for(model), window)  # raises once nothing fits
            began = time.monotonic()
            try:
                reply = model.reply(request, listener)
                break
            except ContextOverflow as overflow:
                window.shrink(overflow)
                listener.notice(f"{overflow.message}; trying with less")
        window.calibrate(reply.input_tokens)
        self.result_tokens = window.result_tokens
        # The style is looked up again, as a model may find out in mid-reply that it needs another.
        reply = self.style_for(model).interpret(run, replies.repair_reply(reply, request))
        reply = replace(reply, calls=_with_unique_ids(reply.calls, self.state.call_ids))
        self.emit(
            events.Replied(
                run.id,
                model.name,
                reply.text,
                reply.calls,
                reply.input_tokens,
                reply.output_tokens,
                seconds=round(time.monotonic() - began, 3),
                opaque=reply.opaque,
                cached_tokens=reply.cached_tokens,
                local=chosen.local,
            )
        )
        return reply, request

    def context_window(self, chosen: OpenModel) -> ContextWindow:
        """Return what has been learned of a model's context window."""
        return self._windows.setdefault(chosen, ContextWindow(chosen.model.context_tokens))

    def _request(self, run: Run, style: PromptStyle, window: ContextWindow) -> Request:
        """Build a request, and compact the history if it does not fit beside the preamble."""
        preamble = style.preamble(run, self._instructions_for(run), window)
        fixed = estimate_tokens(preamble.system) + style.tool_tokens(preamble.tools)
        fixed += sum(map(message_tokens, preamble.messages))
        history, room = self.state.current, window.room - fixed
        before = after = history.tokens()
        if before > room:
            history.compact_to(room)
            after = history.tokens()
        if after > room:
            raise window.too_small(fixed + after)
        window.sent = fixed + after
        if after < before:
            self.emit(events.Compacted(run.id, fixed + before, fixed + after))
        return replace(preamble, messages=(*preamble.messages, *style.history(run)))

    def _instructions_for(self, run: Run) -> Instructions:
        """Read the user's instructions once for each run, so that the prompt's start stays the same."""
        if run.id not in self._instructions:
            self._instructions = {run.id: Instructions(run.gate)}
            for problem in self._instructions[run.id].problems:
                self.emit(events.Notice(run.id, problem))
        return self._instructions[run.id]


class StandardPrompt(PromptStyle):
    """Prompts a model that calls tools well: it gets the whole system prompt, schemas and history."""

    def preamble(self, run: Run, instructions: Instructions, window: ContextWindow) -> Request:
        """Return the system prompt and the tools, which are shortened if they fill half of the window."""
        planning = self.state.task.planning
        selector = ToolSelector(run.gate, self.state, instructions.tools(), planning=planning)
        core = {tool.name for tool in selector.available if tool.core}
        offered = selector.select(window.room, self.tool_tokens, ESSENTIAL, core, MAX_ADDED_TOOLS)
        tools = tuple(map(full_spec, offered))
        if self.tool_tokens(tools) > window.room * TOOL_SHARE:
            last = self.state.current.messages()[-1]
            error = last.text if isinstance(last, ToolResult) and last.failed else ""
            tools = tuple(short_spec(tool, error) for tool in offered)
        system = _SYSTEM.format(
            untrusted=UNTRUSTED_INSTRUCTION,
            workspace=run.gate.workspace.root,
            system=platform.system(),
            mode=run.gate.mode,
            today=date.today(),
        )
        system = instructions.append_to(system, window.size)
        return Request(f"{system}\n\n{_PLANNING}" if planning else system, (), tools)

    def tool_tokens(self, tools: tuple[ToolSpec, ...]) -> int:
        """Estimate the tokens of the tools with their whole schemas."""
        return sum(
            FRAMING_TOKENS + estimate_tokens(to_json([t.name, t.description, t.schema])) for t in tools
        )


def _with_unique_ids(calls: tuple[ToolCall, ...], used: set[str]) -> tuple[ToolCall, ...]:
    """Give each call an id of its own. Some servers give none, or the same ones in every reply."""
    unique: dict[str, ToolCall] = {}
    for call in calls:
        needs_id = not call.id or call.id in used or call.id in unique
        call_id = secrets.token_hex(5)[:9] if needs_id else call.id
        unique[call_id] = replace(call, id=call_id)
    return tuple(unique.values())
