"""Shows an agent's run as it happens: what the model says on stdout, its steps on stderr."""

import os
import re
import shutil
import sys
from dataclasses import dataclass, field

from deskhand import event_log, events
from deskhand.agent.event_text import describe_event, plan_in_words, result_lines
from deskhand.cli import output
from deskhand.cli.approval import has_terminal, paint
from deskhand.cli.columns import fitted
from deskhand.cli.progress_bar import ProgressBar
from deskhand.envelope import to_json
from deskhand.i18n import joined, msg, t, translate

RESULT_LINES = 6
ARGUMENT_CHARACTERS = 200
REASONING_MARGIN = "│ "  # sets reasoning apart also where there is no colour

_BOLD, _DIM, _RED = "1", "2", "31"


@dataclass
class TurnUsage:
    """Counts the calls and the tokens of one turn."""

    _model_calls: list[events.Event] = field(default_factory=list)
    _tool_calls: int = 0

    def add(self, event: events.Event) -> None:
        """Count an event if it is a model call or a tool call."""
        if isinstance(event, events.CallStarted):
            self._tool_calls += 1
        elif isinstance(event, events.Replied | events.Consulted) and event.model:
            self._model_calls.append(event)

    def __str__(self) -> str:
        models = event_log.usage_by_model(self._model_calls)
        counts = {
            name: msg("{input:,} in and {output:,} out", input=it.input_tokens, output=it.output_tokens)
            for name, it in models.items()
            if it.input_tokens
        }
        named = (msg("{tokens} for {model}", tokens=it, model=name) for name, it in counts.items())
        tokens = joined("; ", named if len(models) > 1 else counts.values())
        line = msg(
            "model calls: {model}, tool calls: {tool}", model=len(self._model_calls), tool=self._tool_calls
        )
        return msg("{line}, tokens: {tokens}", line=line, tokens=tokens) if tokens else line


@dataclass
class _ReasoningPrinter:
    """Prints reasoning on stderr, behind a margin."""

    _in_line: bool = False

    def end(self) -> None:
        """End the line."""
        if self._in_line:
            print(file=sys.stderr, flush=True)

    def add(self, text: str) -> None:
        """Print a piece."""
        for line in re.findall(r".*\n|.+", output.printable(text)):
            margin = "" if self._in_line else REASONING_MARGIN
            self._in_line = not line.endswith("\n")
            shown = paint(margin + line.removesuffix("\n"), _DIM)
            print(shown, end="" if self._in_line else "\n", file=sys.stderr, flush=True)


class RunView:
    """Prints each event as plain lines.

    `streamed` is False when the events come from the event log, which keeps a reply only whole.
    """

    def __init__(self, *, streamed: bool = True) -> None:
        self._live = sys.stderr.isatty() and os.getenv("TERM") != "dumb"
        self._streamed = streamed
        self._waits_for_whole_reply = not streamed
        self._in_text = False
        self._reasoning: _ReasoningPrinter | None = None
        self._status_shown = False
        self._bar = ProgressBar()
        self._tenth: tuple[int, int] | None = None
        self._usage = TurnUsage()
        self._proposal: events.Proposed | None = None
        self._call: events.CallStarted | None = None  # shown only as the status, since a question may follow

    def __call__(self, event: events.Event) -> None:
        """Print one event: the model's words on stdout, and the rest on stderr."""
        if call := self._call:
            self._call = None
            self._line(_call_line(call), _BOLD)
        if isinstance(event, events.TextDelta):
            if not self._waits_for_whole_reply:
                self._print_reply(event.text)
            return
        if isinstance(event, events.ReasoningDelta):
            self._print_reasoning(event.text)
            return
        if isinstance(event, events.CommandOutput):
            self._status("  " + event.text.rstrip("\r").rpartition("\n")[2].rpartition("\r")[2])
            return
        if isinstance(event, events.Replied) and event.text and self._waits_for_whole_reply:
            self._print_reply(event.text)
        if self._streamed and not sys.stdout.isatty():
            # A reply may yet end in an error, and its start must not reach a file or a pipe as an answer.
            self._waits_for_whole_reply = not isinstance(event, events.Finished)
        self._usage.add(event)
        self.pause()
        self._show_unreviewed(event)
        self._show(event)

    def before_question(self) -> None:
        """Name the call under way without its arguments, as the question shows what it would do."""
        self.pause()
        if call := self._call:
            self._call = None
            self._line(f"> {call.tool}", _BOLD)

    def pause(self) -> None:
        """Leave the cursor at the start of an empty line, as before a question."""
        self._clear_status()
        self._end_reasoning()
        if self._in_text:
            print(flush=True)
            self._in_text = False

    def _print_reply(self, text: str) -> None:
        self._clear_status()
        self._end_reasoning()
        print(output.printable(text), end="", flush=True)
        self._in_text = not text.endswith("\n")

    def _print_reasoning(self, text: str) -> None:
        if self._reasoning is None:
            self._clear_status()
            if self._in_text:
                self.pause()
            self._reasoning = _ReasoningPrinter()
        self._reasoning.add(text)

    def _end_reasoning(self) -> None:
        if reasoning := self._reasoning:
            self._reasoning = None
            reasoning.end()

    def _show(self, event: events.Event) -> None:
        match event:
            case events.Started() | events.Resumed():
                self._line(msg("run {run}, with {model}", run=event.run, model=event.model), _DIM)
            case _ if is_shown_by_a_later_event(event):
                pass
            case events.CallStarted() if self._live and self._streamed:
                self._call = event
                self._status(_call_line(event))
            case events.CallStarted():
                self._line(_call_line(event), _BOLD)
            case events.Progress():
                self._progress(event)
            case events.CallEnded():
                self._line(result_excerpt(event), _DIM if event.outcome == "ok" else _RED)
            case events.Finished():
                self._line(str(self._usage), _DIM)
                self._usage = TurnUsage()
            case _ if not (self._streamed and is_dialogue(event)) and (described := describe_event(event)):
                self._line(str(described), _DIM)
        if precedes_thinking(event):
            self._status(msg("thinking…"))

    def _show_unreviewed(self, event: events.Event) -> None:
        """Print a plan that nobody was there to approve, as it is all that the run has to show."""
        if isinstance(event, events.Finished) and self._proposal and not has_terminal():
            self._print_reply(translate(plan_in_words(self._proposal.brief)) + "\n")
        if isinstance(event, events.Proposed | events.Briefed | events.Declined | events.Finished):
            self._proposal = event if isinstance(event, events.Proposed) else None

    def _progress(self, event: events.Progress) -> None:
        text = (f"  {event.done}/{event.total} " if event.total else "  ") + event.message
        tenth = (event.total, event.done * 10 // event.total) if event.total else None
        if self._live:
            self._status(
                msg("thinking…")
                if event.done == event.total
                else "  " + self._bar.line(event.done, event.total, event.message)
            )
        elif tenth is None or tenth != self._tenth:  # a log gets ten lines, not thousands
            self._line(text, _DIM)
        self._tenth = tenth

    def _line(self, text: str, style: str) -> None:
        self._clear_status()
        print(paint(output.printable(text), style), file=sys.stderr, flush=True)

    def _status(self, text: str) -> None:
        """Show a line that the next output replaces."""
        if self._live:
            shown = fitted(
                " ".join(output.printable(text).split("\n")), shutil.get_terminal_size().columns - 1
            )
            print(f"\r\x1b[K{shown}", end="", file=sys.stderr, flush=True)
            self._status_shown = True

    def _clear_status(self) -> None:
        if self._status_shown:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
            self._status_shown = False


def _call_line(call: events.CallStarted) -> str:
    return f"> {call.tool} {format_arguments(call.args)}"


def is_dialogue(event: events.Event) -> bool:
    """Tell whether the user at the terminal has just seen this event as a question, or typed it."""
    if isinstance(event, events.Briefed):
        return event.source == "approval"
    return isinstance(event, events.Asked | events.Answered | events.Declined | events.Resumed)


def is_shown_by_a_later_event(event: events.Event) -> bool:
    """Tell whether an event is of a call that only leads to a to-do list or to a helper's work."""
    match event:
        case events.CallStarted() | events.CallEnded(outcome="ok"):
            return event.tool in ("update_todos", "ask_helper")
    return False


def precedes_thinking(event: events.Event) -> bool:
    """Tell whether the model is called after this event, so that a view can show that it waits."""
    kinds = events.Started | events.Resumed | events.CallEnded | events.Answered | events.Declined
    if isinstance(
        event, events.TodosUpdated | events.HelperStarted | events.HelperEnded | events.ItemStarted
    ):
        return True
    return isinstance(event, kinds | events.Reminded | events.Compacted | events.Escalated | events.Notice)


def format_arguments(args: dict[str, object] | str) -> str:
    """Format a call's arguments on one line, each cut to a readable length."""
    if isinstance(args, str):
        return clipped(args)
    return " ".join(f"{name}={clipped(to_json(value))}" for name, value in args.items())


def result_excerpt(event: events.CallEnded) -> str:
    """Return a few indented lines of a call's result."""
    lines = result_lines(event)
    if (extra := len(lines) - RESULT_LINES) > 0:
        head = 2 if event.tool == "execute_command" else RESULT_LINES  # a command says how it went last
        lines[head : head + extra] = ["… " + t("{extra} more lines", extra=extra)]
    return "\n".join(f"  {clipped(line)}" for line in lines)


def clipped(text: str) -> str:
    """Cut an argument or a line of a result to a readable length."""
    return text if len(text) <= ARGUMENT_CHARACTERS else f"{text[:ARGUMENT_CHARACTERS]}…"
