"""Asks the model, makes the calls it asks for, and goes round until it answers."""

import secrets
import time
from collections.abc import Callable
from dataclasses import replace

from deskhand import events
from deskhand.agent import repair
from deskhand.agent.budget import cut
from deskhand.agent.calls import Caller
from deskhand.agent.history import History
from deskhand.agent.offer import Offer
from deskhand.agent.prompt import Prompt
from deskhand.errors import Code, DeskhandError, explain
from deskhand.event_log import EventLog, masked
from deskhand.gate.gate import Gate
from deskhand.gate.run import Run
from deskhand.models.messages import ContextOverflow, Listener, Model, Reply, Request, ToolCall

MAX_REMINDERS = 3  # in a row


class Loop:
    """One conversation. Each `work` is a run of the gate, and sees the history of those before it."""

    def __init__(self, gate: Gate, model: Model, on_event: Callable[[events.Event], None]) -> None:
        self.history = History()
        self._gate = gate
        self._model = model
        self._on_event = on_event
        self._log = EventLog(gate.state)
        self._offer = Offer(gate)
        self._prompt = Prompt(model, self.history, self._offer)

    def recall(self, past: list[events.Event]) -> None:
        for event in past:
            self._apply(event)

    def work(self, run: Run, text: str, max_steps: int) -> str:
        """The answer. `text` is a new task or, while one is unfinished, a correction, which may be empty."""
        caller = Caller(run, self._emit)
        try:
            caller.settle(self.history)  # what a crash left open
            if self.history.answer is not None and not text:
                self._emit(events.TextDelta(run.id, f"{self.history.answer}\n"))
                return self.history.answer
            unfinished = self.history.orders and self.history.answer is None
            opening = events.Resumed if unfinished else events.Started
            self._emit(opening(run.id, text, self._model.name, self._model.base_url))
            answer = self._steps(run, caller, max_steps)
        except BaseException as error:
            caller.settle(self.history)
            failure = explain(error)
            failure.run = run.id
            self._emit(events.Finished(run.id, failure.code, failure.message))
            raise
        self._emit(events.Finished(run.id, "ok", answer))
        return self._gate.masker.text(answer)

    def _steps(self, run: Run, caller: Caller, max_steps: int) -> str:
        reminders = 0
        for _ in range(max_steps):
            reply, request = self._ask(run)
            for call in reply.calls:
                caller.make(
                    call, lambda text: cut(text, self._prompt.window.result_tokens), cut_off=reply.cut_off
                )
            if reply.calls:
                reminders = 0
            elif (reminder := repair.reminder(reply, request)) is None:
                return reply.text.strip()
            elif (reminders := reminders + 1) > MAX_REMINDERS:
                message = f"{self._model.name} gave neither a call nor an answer {reminders} times running"
                hint = f'it was told "{reminder}" Check that the model and its server support tool calls'
                raise DeskhandError(Code.MODEL_ERROR, message, hint)
            else:
                self._emit(events.Reminded(run.id, reminder))
        hint = f"go on with `deskhand run --resume {run.id}`, or raise --max-steps"
        raise DeskhandError(Code.LIMIT, f"the task is not done after {max_steps} step(s)", hint)

    def _ask(self, run: Run) -> tuple[Reply, Request]:
        listener = Listener(
            lambda text: self._emit(events.TextDelta(run.id, text)),
            lambda text: self._emit(events.Notice(run.id, text)),
            lambda done, total, message: self._emit(events.Progress(run.id, done, total, message)),
        )
        while True:
            request, compacted = self._prompt.request(run)  # raises once the window is too small for any
            if compacted:
                self._emit(compacted)
            began = time.monotonic()
            try:
                reply = self._model.reply(request, listener)
                break
            except ContextOverflow as overflow:
                self._prompt.window.shrink(overflow)
                listener.notice(f"{overflow.message}; trying with less")
        self._prompt.window.observe(reply.input_tokens)
        reply = repair.mended(reply, request)
        reply = replace(reply, calls=_with_unique_ids(reply.calls, self.history.call_ids))
        counts = reply.input_tokens, reply.output_tokens, round(time.monotonic() - began, 3)
        self._emit(events.Replied(run.id, self._model.name, reply.text, reply.calls, *counts, reply.opaque))
        return reply, request

    def _emit(self, event: events.Event) -> None:
        event = masked(event, self._gate.masker)
        self._log.add(event)
        self._apply(event)
        self._on_event(event)

    def _apply(self, event: events.Event) -> None:
        self.history.apply(event)
        if isinstance(event, events.CallStarted):
            self._offer.note(ToolCall(event.id, event.tool, event.args))


def _with_unique_ids(calls: tuple[ToolCall, ...], used: set[str]) -> tuple[ToolCall, ...]:
    """Some servers give no ids, or the same ones in every reply."""
    unique: dict[str, ToolCall] = {}
    for call in calls:
        taken = not call.id or call.id in used or call.id in unique
        call_id = secrets.token_hex(5)[:9] if taken else call.id
        unique[call_id] = replace(call, id=call_id)
    return tuple(unique.values())
