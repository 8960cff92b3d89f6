"""Builds each request from instructions, tools and as much history as the context window holds."""

import secrets
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace

from deskhand import events
from deskhand.agent.context import ContextWindow, estimate_tokens, message_tokens
from deskhand.agent.deltas import DeltaEmitter
from deskhand.agent.instructions import Instructions
from deskhand.agent.repair import replies
from deskhand.agent.state import AgentState, FixedPrompt
from deskhand.agent.tool_selection import first_sentence
from deskhand.gate.run import Review, Run
from deskhand.gate.tool import Tool
from deskhand.i18n import msg
from deskhand.models.messages import (
    ContextOverflow,
    Message,
    Model,
    Reply,
    Request,
    ToolCall,
    ToolSpec,
)
from deskhand.models.roles import OpenModel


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

    def new_prompt(self) -> FixedPrompt | None:
        """Return the latest request's system prompt and tools, if later requests are to keep them."""
        return None

    def history(self, run: Run) -> tuple[Message, ...]:
        """Return the history as the model is shown it."""
        return self.state.current.messages()

    def describe_found(self, tool: Tool) -> str:
        """Return what `find_tools` says of a tool."""
        return first_sentence(tool)

    def callable_tools(self, run: Run, request: Request) -> tuple[ToolSpec, ...]:
        """Return the tools that a reply to this request may call, for repairing its calls."""
        return request.tools

    def interpret(self, run: Run, reply: Reply) -> Reply:
        """Return the reply as the loop should act on it."""
        return reply

    def review(self, run: Run) -> Review | None:
        """Return what gives more reasons to ask about the latest reply's calls, if anything does."""
        return None

    def require_done(self, run: Run) -> None:
        """Raise if the record shows that the model's answer cannot end the task."""
        return


@dataclass
class PromptBuilder:
    """Fits each request to its model's context window, sends it, and repairs the reply."""

    state: AgentState
    style_for: Callable[[Model], PromptStyle]
    emit: events.Emit
    result_tokens: int = 1000  # the longest tool result that suits the model that replied last
    describe_found: Callable[[Tool], str] = first_sentence  # as suits that model
    require_done: Callable[[Run], None] = lambda _: None  # likewise
    _windows: dict[OpenModel, ContextWindow] = field(default_factory=dict)
    _instructions: dict[str, Instructions] = field(default_factory=dict)  # the latest, by its run

    def ask(self, run: Run, chosen: OpenModel) -> tuple[Reply, Request]:
        """Get the next reply and emit it. If the server finds the request too long, send a shorter one."""
        model, window = chosen.model, self.context_window(chosen)
        if planned := self.style_for(model).planned_call():
            run.review = self.style_for(model).review(run)
            calls = _with_unique_ids((planned,), self.state.call_ids)
            self.emit(events.Replied(run.id, model="", text="", calls=calls))
            return Reply("", calls), Request("", ())
        deltas = DeltaEmitter(run.id, run.gate.masker, self.emit)
        while True:
            window.output_tokens = model.max_output_tokens or 0  # a refusal may have lowered it
            request = self._request(run, model, window)  # raises once nothing fits
            began = time.monotonic()
            try:
                reply = model.reply(request, deltas.listener)
                break
            except ContextOverflow as overflow:
                window.shrink(overflow)
                deltas.listener.notice(msg("{message}; trying with less", message=overflow.message))
            finally:
                deltas.flush()
        window.calibrate(reply.input_tokens)
        self.result_tokens = window.result_tokens
        style = self.style_for(model)  # again, as a model may find out in mid-reply that it needs another
        self.describe_found, self.require_done = style.describe_found, style.require_done
        request = replace(request, tools=style.callable_tools(run, request))
        reply = style.interpret(run, replies.repair_reply(reply, request))
        run.review = style.review(run)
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
                prompt=asdict(prompt) if (prompt := style.new_prompt()) else None,
            )
        )
        return reply, request

    def context_window(self, chosen: OpenModel) -> ContextWindow:
        """Return what has been learned of a model's context window."""
        return self._windows.setdefault(chosen, ContextWindow(chosen.model.context_tokens))

    def _request(self, run: Run, model: Model, window: ContextWindow) -> Request:
        """Build a request, and compact the history if it does not fit beside the preamble."""
        style = self.style_for(model)
        preamble = style.preamble(run, self._instructions_for(run), window)
        fixed = estimate_tokens(preamble.system) + style.tool_tokens(preamble.tools)
        fixed += sum(map(message_tokens, preamble.messages))
        history = self.state.current
        needed = fixed + history.tokens()
        if needed > window.room:
            # The event makes the change, so that a resumed run has the very same history.
            compaction = events.Compacted(run.id, needed, needed, limit=window.room - fixed)
            needed = fixed + history.tokens_after(compaction)
            if needed > window.room:
                raise window.too_small(needed)
            self.emit(replace(compaction, tokens_after=needed))
        window.sent = needed
        messages = (_without_foreign_reasoning(message, model.name) for message in style.history(run))
        return replace(preamble, messages=(*preamble.messages, *messages))

    def _instructions_for(self, run: Run) -> Instructions:
        """Read the user's instructions once for each run."""
        if run.id not in self._instructions:
            self._instructions = {run.id: Instructions(run.gate)}
            for problem in self._instructions[run.id].problems:
                self.emit(events.Notice(run.id, problem))
        return self._instructions[run.id]


def _without_foreign_reasoning(message: Message, model: str) -> Message:
    """Leave out the reasoning and signatures of another model, which this one cannot read or verify."""
    if not isinstance(message, Reply) or message.model == model:
        return message
    return replace(message, opaque={}, calls=tuple(replace(call, opaque={}) for call in message.calls))


def _with_unique_ids(calls: tuple[ToolCall, ...], used: set[str]) -> tuple[ToolCall, ...]:
    """Give each call an id of its own. Some servers give none, or the same ones in every reply."""
    unique: dict[str, ToolCall] = {}
    for call in calls:
        needs_id = not call.id or call.id in used or call.id in unique
        call_id = secrets.token_hex(5)[:9] if needs_id else call.id
        unique[call_id] = replace(call, id=call_id)
    return tuple(unique.values())
