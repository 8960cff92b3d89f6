"""Builds each request, of instructions, tools and as much history as the window holds, and sends it."""

import platform
import secrets
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import date
from functools import partial

from deskhand import events
from deskhand.agent import control_tools
from deskhand.agent.context import ContextWindow, estimate_tokens, message_tokens, tool_tokens
from deskhand.agent.instructions import Instructions, read_skill
from deskhand.agent.long_results import LongResults, read_result
from deskhand.agent.repair import replies
from deskhand.agent.small_model import prompt
from deskhand.agent.small_model.prompt import SmallModelPrompt, without_broken_replies
from deskhand.agent.state import AgentState
from deskhand.agent.summaries import summarize
from deskhand.agent.tool_selection import TOOL_SHARE, ToolSelector, full_spec, short_spec
from deskhand.gate.gate import Gate
from deskhand.gate.intent import Effect
from deskhand.gate.run import Run
from deskhand.gate.tool import UNTRUSTED_INSTRUCTION, Tool
from deskhand.models.messages import ContextOverflow, Listener, Reply, Request, ToolCall, ToolResult
from deskhand.models.roles import OpenModel
from deskhand.schedule.when import speaks_of_repeating

_OWN_TOOLS = (
    *(control_tools.ask_user, control_tools.for_each, control_tools.propose_plan, control_tools.replan),
    *(summarize, read_result, read_skill),
)

_FULL = """\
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


class PromptBuilder:
    def __init__(self, gate: Gate, emit: Callable[[events.Event], None]) -> None:
        gate.add(tool for tool in _OWN_TOOLS if tool.name not in gate.tools)
        self.offer = ToolSelector(gate)
        self._emit = emit
        self._course = gate.resource(AgentState)
        self._guide = SmallModelPrompt(self.offer)
        self._windows: dict[OpenModel, ContextWindow] = {}
        self._guidance: tuple[str, Instructions] | None = None

    def window(self, member: OpenModel) -> ContextWindow:
        return self._windows.setdefault(member, ContextWindow(member.model.context_tokens))

    def ask(self, run: Run, member: OpenModel) -> tuple[Reply, Request]:
        window, model = self.window(member), member.model
        if model.guided and (due := prompt.due_call(self._course)):
            calls = _with_unique_ids((due,), self._course.call_ids)
            self._emit(events.Replied(run.id, "", "", calls, 0, 0, 0, {}))
            return Reply("", calls), Request("", ())
        listener = Listener(
            lambda text: self._emit(events.TextDelta(run.id, text)),
            lambda text: self._emit(events.Notice(run.id, text)),
            lambda done, total, message: self._emit(events.Progress(run.id, done, total, message)),
        )
        while True:
            request = self._request(run, window, model.guided)  # raises once the window is too small for any
            began = time.monotonic()
            try:
                reply = model.reply(request, listener)
                break
            except ContextOverflow as overflow:
                window.shrink(overflow)
                listener.notice(f"{overflow.message}; trying with less")
        window.observe(reply.input_tokens)
        run.gate.resource(LongResults).limit = window.result_tokens
        reply = replies.repair_reply(reply, request)
        if model.guided and self._course.task.planning:
            reply = prompt.as_plan(run, self._course.task.text, reply)
        reply = replace(reply, calls=_with_unique_ids(reply.calls, self._course.call_ids))
        counts = reply.input_tokens, reply.output_tokens, round(time.monotonic() - began, 3)
        said = run.id, model.name, reply.text, reply.calls
        self._emit(events.Replied(*said, *counts, reply.opaque, reply.cached_tokens, member.local))
        return reply, request

    def _request(self, run: Run, window: ContextWindow, guided: bool) -> Request:
        history, frame = self._course.current, self._frame(run, window, guided)
        fixed = estimate_tokens(frame.system) + sum(map(message_tokens, frame.messages))
        fixed += tool_tokens(frame.tools, guided=guided)
        room = window.room - fixed
        before = after = history.tokens()
        if before > room:
            history.fold(room)
            after = history.tokens()
        if after > room:
            raise window.too_small(fixed + after)
        window.sent = fixed + after
        if after < before:
            self._emit(events.Compacted(run.id, fixed + before, fixed + after))
        said = without_broken_replies(run, history.messages()) if guided else history.messages()
        return replace(frame, messages=(*frame.messages, *said))

    def _frame(self, run: Run, window: ContextWindow, guided: bool) -> Request:
        guidance, planning = self._guidance_for(run), self._course.task.planning and not guided
        self.offer.admits = partial(self._admits, only_reading=planning)
        due = {
            control_tools.propose_plan.name: planning,
            control_tools.replan.name: control_tools.may_replan(self._course),
            "schedule": speaks_of_repeating(self._course.task.text),
            read_result.name: self._course.has_cut_result,
        }
        self.offer.pinned = guidance.tools() | {name for name, is_due in due.items() if is_due}
        history, room = self._course.current, window.room
        frame = self._guide.frame(run, history, room) if guided else self._for_capable(run, room)
        parts = frame.system, guidance.text(window.size), _PLANNING if planning else ""
        return replace(frame, system="\n\n".join(filter(None, parts)))

    def _for_capable(self, run: Run, room: int) -> Request:
        system = _FULL.format(
            untrusted=UNTRUSTED_INSTRUCTION,
            workspace=run.gate.workspace.root,
            system=platform.system(),
            mode=run.gate.mode,
            today=date.today(),
        )
        offered = self.offer.tools(room, guided=False)
        tools = tuple(map(full_spec, offered))
        if tool_tokens(tools, guided=False) > room * TOOL_SHARE:
            last = self._course.current.messages()[-1]
            error = last.text if isinstance(last, ToolResult) and last.failed else ""
            tools = tuple(short_spec(tool, error) for tool in offered)
        return Request(system, (), tools)

    def _guidance_for(self, run: Run) -> Instructions:
        if self._guidance is None or self._guidance[0] != run.id:
            self._guidance = run.id, Instructions(run.gate)
            for problem in self._guidance[1].problems:
                self._emit(events.Notice(run.id, problem))
        return self._guidance[1]

    def _admits(self, tool: Tool, only_reading: bool) -> bool:
        course = self._course
        if tool is control_tools.propose_plan or tool is control_tools.replan:
            return tool.name in self.offer.pinned
        if tool is control_tools.for_each:
            return not (only_reading or course.item)
        return tool.effect == Effect.READ or not only_reading


def _with_unique_ids(calls: tuple[ToolCall, ...], used: set[str]) -> tuple[ToolCall, ...]:
    """Some servers give no ids, or the same ones in every reply."""
    unique: dict[str, ToolCall] = {}
    for call in calls:
        taken = not call.id or call.id in used or call.id in unique
        call_id = secrets.token_hex(5)[:9] if taken else call.id
        unique[call_id] = replace(call, id=call_id)
    return tuple(unique.values())
