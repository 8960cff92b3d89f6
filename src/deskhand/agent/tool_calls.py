"""Makes a model's calls through the gate, and words each outcome for it."""

import json
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from deskhand import events
from deskhand.agent.context import MessageHistory
from deskhand.agent.repair.loose_json import Unreadable
from deskhand.agent.repair.replies import read_arguments
from deskhand.agent.tool_selection import nearest
from deskhand.envelope import to_json
from deskhand.errors import Code, DeskhandError
from deskhand.gate.intent import Effect
from deskhand.gate.run import Run
from deskhand.gate.tool import Data, Tool, error_text, result_text
from deskhand.models.messages import ToolCall
from deskhand.models.schemas import plain_schema

Shorten = Callable[[str], str]

WARN_AT_FAILURES = 2
STOP_AT_FAILURES = 5

_MIDWAY = "INTERRUPTED: this call was cut off midway. Check what it did before you repeat it."
_NEVER_STARTED = "INTERRUPTED: this call was never started, and changed nothing."


class ToolRunner:
    def __init__(self, run: Run, emit: Callable[[events.Event], None]) -> None:
        self._run = run
        self._emit = emit
        self._failures: Counter[str] = Counter()  # of each call, since anything last changed
        self.stuck = False  # the latest call has failed again after the warning, and not by a denial

    def make(self, call: ToolCall, shorten: Shorten, *, cut_off: bool) -> Data | None:
        """The tool's data, or None if the call failed."""
        run, gate, self.stuck = self._run, self._run.gate, False
        self._emit(events.CallStarted(run.id, call.id, call.name, call.args))
        if isinstance(call.args, str) or (cut_off and not call.args):
            self._failed(call, self._unreadable(call, cut_off), None, shorten)
            return None
        try:
            data = run.invoke(call.name, call.args, on_progress=self._progress)
        except DeskhandError as error:
            if error.code == Code.INVALID_ARGS and not self._tool(call.name):
                error.hint = self._how_to_call(call)
            self._failed(call, error, gate.record.last_step(run.id), shorten)
            return None
        tool, step = gate.find(call.name)[0], gate.record.last_step(run.id)
        text = (shorten(result_text(tool, data, gate.masker)) or "done") + _mended(call)
        ended = events.CallEnded(run.id, call.id, call.name, "ok", text, step, _picture(data))
        if call.name == "execute_command" and data["exit_code"]:
            self._count(ended, _key(call) + data["output"], f"exit code {data['exit_code']}")
            return data
        if tool.effect != Effect.READ:
            self._failures.clear()
        self._failures.pop(_key(call), None)
        self._emit(ended)
        return data

    def settle(self, history: MessageHistory) -> None:
        """Give a result to each call that has none, as providers refuse a history with one missing."""
        for call in list(history.open_calls.values()):
            text = _MIDWAY if call.id == history.running else _NEVER_STARTED
            self._emit(events.CallEnded(self._run.id, call.id, call.name, Code.INTERRUPTED, text))

    def _failed(self, call: ToolCall, error: DeskhandError, step: int | None, shorten: Shorten) -> None:
        run = self._run
        text = shorten(error_text(self._tool(call.name), error, run.gate.masker)) + _mended(call)
        ended = events.CallEnded(run.id, call.id, call.name, error.code, text, step)
        if error.code == Code.INTERRUPTED:  # the user took the mouse or pressed Esc: that stops the task
            self._emit(ended)
            raise error
        self._count(ended, _key(call), error.message)

    def _count(self, ended: events.CallEnded, key: str, reason: str) -> None:
        self._failures[key] += 1
        count = self._failures[key]
        self.stuck = count > WARN_AT_FAILURES and ended.outcome != Code.DENIED
        warning = f"\nThis same call has failed {count} times. Do something else, or tell the user why not."
        self._emit(replace(ended, text=ended.text + warning) if count >= WARN_AT_FAILURES else ended)
        if count >= STOP_AT_FAILURES:
            message = f"the model made the same failing call to {ended.tool} {count} times: {reason}"
            hint = f'correct it with `deskhand run --resume {ended.run} "…"`, or try a stronger model'
            raise DeskhandError(Code.LIMIT, message, hint)

    def _unreadable(self, call: ToolCall, cut_off: bool) -> DeskhandError:
        if cut_off:
            message = "the call was cut off at the limit on a reply's length, and was not run"
            return DeskhandError(
                Code.LIMIT, message, "send less at a time, for example by appending to a file"
            )
        message = f"the arguments are not a JSON object, so the call was not run: {str(call.args)[:200]}"
        try:
            read_arguments(str(call.args))
        except Unreadable as fault:
            message += f"\nWhat is wrong: {fault}"
        return DeskhandError(Code.INVALID_ARGS, message, self._how_to_call(call))

    def _how_to_call(self, call: ToolCall) -> str:
        """A guess at the tool is never run: the model gets what it needs to make the call itself."""
        tool = self._tool(call.name)
        meant = tool or nearest(call, self._run.gate.all_tools())
        opening = (
            "send them again" if tool else f"did you mean {meant.name}? {meant.description[:300]} Call it"
        )
        return f"{opening} with this schema: {to_json(plain_schema(meant.input_schema))}"

    def _tool(self, name: str) -> Tool | None:
        with suppress(DeskhandError):
            return self._run.gate.find(name)[0]
        return None

    def _progress(self, done: int, total: int | None, message: str) -> None:
        self._emit(events.Progress(self._run.id, done, total, message))


def _key(call: ToolCall) -> str:
    return to_json([call.name, call.args])


def _mended(call: ToolCall) -> str:
    if not call.repairs:
        return ""
    return (
        f"\nnote: your call was repaired ({'; '.join(call.repairs)}). Make real tool calls, in strict JSON."
    )


def _picture(data: Data) -> str | None:
    image = data.get("image")
    return image if isinstance(image, str) and image.endswith(".png") else None


_ALREADY = (
    "CONFLICT: this very call was made before the run stopped, and worked, so it was not made again. "
    "Go on with what is left. If you do mean to do it twice, call it once more."
)


class Repeats:
    def __init__(self, run: Run, happened: list[events.Event]) -> None:
        self._run = run
        self._done: set[str] = set()
        own = [event for event in happened if event.run == run.id]
        calls = {event.id: event for event in own if isinstance(event, events.CallStarted)}
        effects = {call.step: call.effect for call in run.gate.record.calls(run.id) if call.parent is None}
        for ended in (event for event in own if isinstance(event, events.CallEnded)):
            if ended.outcome == "ok" and ended.step and self._changed(ended.step, effects.get(ended.step)):
                self._done.add(_change_key(calls[ended.id].tool, calls[ended.id].args))

    def refusal(self, call: events.ToolCall) -> list[events.Event]:
        """The events that stand in for the call, if it is one of those; each is refused only once."""
        if (key := _change_key(call.name, call.args)) not in self._done:
            return []
        self._done.remove(key)
        return [
            events.CallStarted(self._run.id, call.id, call.name, call.args),
            events.CallEnded(self._run.id, call.id, call.name, Code.CONFLICT, _ALREADY),
        ]

    def _changed(self, step: int, effect: str | None) -> bool:
        logged = self._run.gate.journal.log.of_run(self._run.id, step)
        if logged or effect == Effect.COMMAND:
            return bool(logged) and not any(it.undone for it in logged)
        return effect not in (Effect.READ, Effect.WEB)


def _change_key(tool: str, args: Any) -> str:
    return json.dumps([tool, args], sort_keys=True)
