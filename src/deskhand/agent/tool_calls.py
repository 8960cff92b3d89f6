"""Makes a model's tool calls through the gate, and words each outcome for the model."""

import json
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from typing import Any

from deskhand import events
from deskhand.agent import parallel_reads
from deskhand.agent.context import MessageHistory
from deskhand.agent.indirect_calls import CALL_TOOL
from deskhand.agent.long_results import LongResults
from deskhand.agent.parallel_reads import ReadThread
from deskhand.agent.repair.replies import describe_unreadable
from deskhand.agent.tool_selection import nearest_tool
from deskhand.envelope import to_json
from deskhand.errors import Code, DeskhandError, ResumableError
from deskhand.gate.intent import Effect
from deskhand.gate.run import Run
from deskhand.gate.tool import ArgumentsError, Data, Tool, error_text
from deskhand.i18n import msg
from deskhand.models.messages import ToolCall
from deskhand.models.schemas import plain_schema

WARN_AT_FAILURES = 2
STOP_AT_FAILURES = 5

_MIDWAY = msg("INTERRUPTED: this call was cut off midway. Check what it did before you repeat it.")
_NEVER_STARTED = msg("INTERRUPTED: this call was never started, and changed nothing.")
_ALREADY_MADE = (
    "CONFLICT: this very call was made before the run stopped, and worked, so it was not made again. "
    "Go on with what is left. If you do mean to do it twice, call it once more."
)


class ToolRunner:
    """Makes the calls of one run, and stops a model that repeats a failing call or a finished change."""

    def __init__(self, run: Run, past: list[events.Event], results: LongResults, emit: events.Emit) -> None:
        self.shorten = results.shorten  # cuts a text to the length of a result
        self._results = results
        self._run = run
        self._emit = emit
        self._made_before = _changes_made(run, past)
        self._failures: Counter[str] = Counter()  # of each call, since anything last changed
        self._stuck = False

    def call_all(self, calls: Sequence[ToolCall], *, cut_off: bool) -> Iterator[tuple[ToolCall, Data]]:
        """Make a reply's calls, and yield each that worked and ran alone. Reads in a row run side by side."""
        for may_overlap, group in groupby(calls, lambda call: not cut_off and self._may_overlap(call)):
            batch = list(group)
            if may_overlap and len(batch) > 1:
                self._read_side_by_side(batch)
                continue
            for call in batch:
                if (data := self.call(call, cut_off=cut_off)) is not None:
                    yield call, data

    def call(self, call: ToolCall, *, cut_off: bool) -> Data | None:
        """Make a call, and emit its start and its end. Return the tool's data, or None if it failed."""
        run, gate = self._run, self._run.gate
        self._emit(events.CallStarted(run.id, call.id, call.name, call.args))
        if (key := _change_key(call.name, call.args)) in self._made_before:
            self._made_before.remove(key)  # it is refused only once
            self._emit(events.CallEnded(run.id, call.id, call.name, Code.CONFLICT, _ALREADY_MADE))
            return None
        self._stuck = False
        if isinstance(call.args, str) or (cut_off and not call.args):
            self._report_error(call, self._unreadable_error(call, cut_off), step=None)
            return None
        if call.name == CALL_TOOL.name and not self._find_tool(call.name):
            message = "`tool` must be a tool's name and `arguments` an object, so nothing was run"
            self._report_error(call, DeskhandError(Code.INVALID_ARGS, message, self._how_to_call(call)), None)
            return None
        try:
            data = run.invoke(
                call.name,
                call.args,
                on_progress=self._report_progress,
                on_output=lambda lines: self._emit(events.CommandOutput(run.id, call.id, lines)),
            )
        except DeskhandError as error:
            if error.code == Code.INVALID_ARGS and not self._find_tool(call.name):
                error.hint = self._how_to_call(call)
            self._report_error(call, error, gate.audit.last_step(run.id))
            return None
        self._report_result(call, data, gate.audit.last_step(run.id))
        return data

    def close_open_calls(self, history: MessageHistory) -> None:
        """Give a result to each call that has none, as providers refuse a history with one missing."""
        for call in list(history.open_calls.values()):
            text = _MIDWAY if call.id == history.running else _NEVER_STARTED
            self._emit(events.CallEnded(self._run.id, call.id, call.name, Code.INTERRUPTED, text))

    def take_stuck(self) -> bool:
        """Return, once, whether the latest call failed again after a warning. A denial does not count."""
        stuck, self._stuck = self._stuck, False
        return stuck

    def forget_failures(self) -> None:
        """Count from zero again, as for the next item of a job."""
        self._failures.clear()
        self._stuck = False

    def _may_overlap(self, call: ToolCall) -> bool:
        tool = self._find_tool(call.name)
        return tool is not None and parallel_reads.may_overlap(tool, call)

    def _read_side_by_side(self, calls: list[ToolCall]) -> None:
        """Begin each read without waiting for those before it, and report them in order."""
        self._stuck = False
        begun: deque[ReadThread] = deque()
        with parallel_reads.questions_in_this_thread(self._run):
            try:
                for call in calls:
                    begun.append(ReadThread(self._run, call))
                    begun[-1].begin()
                    # The answer to a question may cover the next call, which therefore waits for it.
                    while begun and (begun[-1].is_asking or len(begun) >= parallel_reads.MAX_AT_ONCE):
                        self._report_oldest(begun)
                while begun:
                    self._report_oldest(begun)
            finally:
                self._stop_reads(begun)

    def _report_oldest(self, begun: deque[ReadThread]) -> None:
        """Wait for the oldest read, and report it. If the wait is interrupted, it stays among `begun`."""
        thread, call = begun[0], begun[0].call
        self._emit(events.CallStarted(self._run.id, call.id, call.name, call.args))
        try:
            data = thread.result(self._report_progress)
        except DeskhandError as error:
            self._report_error(call, error, begun.popleft().step)
        else:
            self._report_result(call, data, begun.popleft().step)

    def _stop_reads(self, begun: deque[ReadThread]) -> None:
        """Stop the reads that an interruption has left. One that ended is reported, as it counts as seen."""
        for thread in begun:
            thread.cancel()
        for thread in begun:
            call = thread.call
            if (data := thread.data_if_any()) is not None:
                if not thread.is_announced:
                    self._emit(events.CallStarted(self._run.id, call.id, call.name, call.args))
                self._report_result(call, data, thread.step)
            else:
                self._emit(events.CallEnded(self._run.id, call.id, call.name, Code.INTERRUPTED, _MIDWAY))

    def _report_result(self, call: ToolCall, data: Data, step: int) -> None:
        """Emit a call's result. A command that exits with an error counts as a failing call."""
        run, gate = self._run, self._run.gate
        tool, key = gate.find(call.name)[0], to_json([call.name, call.args])
        shown, cut = self._results.render(tool, data)
        text = (shown or msg("done")) + _repair_note(call)
        exit_code = data["exit_code"] if call.name == "execute_command" else None
        notes = "\n".join(data.get("notes", ())) if tool.render else ""
        found_nothing = call.name in ("query_table", "search_files") and not (
            any(map(any, data.get("rows", ()))) or data.get("matches") or data.get("output")
        )
        ended = events.CallEnded(
            run.id, call.id, call.name, "ok", text, step, _picture(data), exit_code, notes, cut, found_nothing
        )
        if exit_code:
            output = data["output"].replace(data.get("output_id", ""), "")  # that id is new each time
            self._count_failure(ended, key + output, msg("exit code {exit_code}", exit_code=exit_code))
            return
        if tool.effect != Effect.READ:
            self._failures.clear()
        self._failures.pop(key, None)
        self._emit(ended)

    def _report_error(self, call: ToolCall, error: DeskhandError, step: int | None) -> None:
        tool = self._find_tool(call.name)
        shown, cut = self.shorten(error_text(tool, error, self._run.gate.masker))
        advice = _advice(error) if tool and step is not None else ""
        ended = events.CallEnded(
            self._run.id,
            call.id,
            call.name,
            error.code,
            shown + _repair_note(call),
            step,
            advice=advice,
            cut=cut,
        )
        if error.code == Code.INTERRUPTED:  # the user took the mouse or pressed Esc, which stops the task
            self._emit(ended)
            raise error
        self._count_failure(ended, to_json([call.name, call.args]), error.message)

    def _count_failure(self, ended: events.CallEnded, key: str, reason: str) -> None:
        """Emit a failure, with a warning if the same call has failed before. Raise LIMIT after too many."""
        self._failures[key] += 1
        count = self._failures[key]
        self._stuck = count > WARN_AT_FAILURES and ended.outcome != Code.DENIED
        warning = f"\nThis same call has failed {count} times. Do something else, or tell the user why not."
        self._emit(replace(ended, text=ended.text + warning) if count >= WARN_AT_FAILURES else ended)
        if count >= STOP_AT_FAILURES:
            raise ResumableError(
                Code.LIMIT,
                msg(
                    "the model made the same failing call to {tool} {count} times: {reason}",
                    tool=ended.tool,
                    count=count,
                    reason=reason,
                ),
                msg(
                    'correct it with `deskhand run --resume {run} "…"`, or try a stronger model',
                    run=ended.run,
                ),
            )

    def _report_progress(self, done: int, total: int | None, message: str) -> None:
        self._emit(events.Progress(self._run.id, done, total, message))

    def _unreadable_error(self, call: ToolCall, cut_off: bool) -> DeskhandError:
        if cut_off:
            return DeskhandError(
                Code.LIMIT,
                msg("the call was cut off at the limit on a reply's length, and was not run"),
                msg("send less at a time, for example by appending to a file"),
            )
        message = "the arguments are not a JSON object, so the call was not run"
        detail = describe_unreadable(str(call.args))
        return DeskhandError(Code.INVALID_ARGS, f"{message}: {detail}", self._how_to_call(call))

    def _how_to_call(self, call: ToolCall) -> str:
        """Return a hint with the schema of the tool that was meant. A guess at the tool is never run."""
        if tool := self._find_tool(call.name):
            advice = "send them again"
        elif call.name == CALL_TOOL.name:
            return f"call it again with this schema: {to_json(CALL_TOOL.schema)}"
        else:
            tool = nearest_tool(call, self._run.gate.all_tools())
            advice = f"did you mean {tool.name}? {tool.description[:300]} Call it"
        return f"{advice} with this schema: {to_json(plain_schema(tool.input_schema))}"

    def _find_tool(self, name: str) -> Tool | None:
        with suppress(DeskhandError):
            return self._run.gate.find(name)[0]
        return None


def _changes_made(run: Run, past: list[events.Event]) -> set[str]:
    """Return the keys of the calls that changed something before this run stopped and was resumed."""
    own = [event for event in past if event.run == run.id]
    arguments = {event.id: event.args for event in own if isinstance(event, events.CallStarted)}
    effects = {call.step: call.effect for call in run.gate.audit.calls(run.id) if call.parent is None}
    worked = (event for event in own if isinstance(event, events.CallEnded) and event.outcome == "ok")
    return {
        _change_key(ended.tool, arguments[ended.id])
        for ended in worked
        if ended.step and _is_lasting_change(run, ended.step, effects.get(ended.step))
    }


def _is_lasting_change(run: Run, step: int, effect: str | None) -> bool:
    """Return whether a step changed something that has not been undone."""
    if logged := run.gate.journal.log.of_run(run.id, step):
        return not any(it.undone for it in logged)
    return effect not in (Effect.READ, Effect.WEB, Effect.COMMAND)


def _change_key(tool: str, args: Any) -> str:
    return json.dumps([tool, args], sort_keys=True)


def _advice(error: DeskhandError) -> str:
    """Return what an error says about calling again, without a list of all the tool's arguments."""
    message = error.message if error.code == Code.INVALID_ARGS else ""
    hint = "" if isinstance(error, ArgumentsError) else error.hint
    return "\n".join([message, hint, *error.details.get("notes", ())]).strip()


def _repair_note(call: ToolCall) -> str:
    repairs = "; ".join(call.repairs)
    return (
        f"\nnote: your call was repaired ({repairs}). Make real tool calls, in strict JSON."
        if repairs
        else ""
    )


def _picture(data: Data) -> str | None:
    image = data.get("image")
    return image if isinstance(image, str) and image.endswith(".png") else None
