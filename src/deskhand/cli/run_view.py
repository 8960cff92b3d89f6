"""Shows an agent's run as it happens: what the model says on stdout, its steps on stderr."""

import os
import shutil
import sys

from deskhand import events
from deskhand.cli import output
from deskhand.envelope import to_json

RESULT_LINES = 6
ARGUMENT_CHARACTERS = 200

_BOLD, _DIM, _RED = "1", "2", "31"


class RunView:
    def __init__(self) -> None:
        self._live = sys.stderr.isatty() and os.getenv("TERM") != "dumb"
        self._in_text = False
        self._status_shown = False
        self._tenth: tuple[int, int] | None = None
        self._replies: list[events.Replied] = []
        self._calls = 0

    def __call__(self, event: events.Event) -> None:
        if isinstance(event, events.TextDelta):
            self._clear_status()
            print(output.printable(event.text), end="", flush=True)
            self._in_text = not event.text.endswith("\n")
            return
        if self._in_text:
            print(flush=True)
            self._in_text = False
        self._show(event)

    def _show(self, event: events.Event) -> None:
        match event:
            case events.Started() | events.Resumed():
                self._line(f"run {event.run}, with {event.model}", _DIM)
                self._status("thinking…")
            case events.Replied():
                self._replies.append(event)
            case events.CallStarted():
                self._calls += 1
                self._line(f"> {event.tool} {_arguments(event.args)}", _BOLD)
            case events.Progress():
                self._progress(event)
            case events.CallEnded():
                self._line(_excerpt(event), _DIM if event.outcome == "ok" else _RED)
                self._status("thinking…")
            case events.Notice() | events.Reminded():
                self._line(event.text, _DIM)
            case events.Compacted():
                self._line(f"history shortened to about {event.tokens_after:,} tokens", _DIM)
            case events.Finished():
                self._line(self._totals(), _DIM)

    def _totals(self) -> str:
        read = sum(reply.input_tokens for reply in self._replies)
        written = sum(reply.output_tokens for reply in self._replies)
        line = f"model calls: {len(self._replies)}, tool calls: {self._calls}"
        return line + (f", tokens: {read:,} in and {written:,} out" if read else "")

    def _progress(self, event: events.Progress) -> None:
        text = f"  {event.done}/{event.total} {event.message}" if event.total else f"  {event.message}"
        tenth = (event.total, event.done * 10 // event.total) if event.total else None
        if self._live:
            self._status("thinking…" if event.done == event.total else text)
        elif tenth is None or tenth != self._tenth:  # a log gets ten lines, not thousands
            self._line(text, _DIM)
        self._tenth = tenth

    def _line(self, text: str, style: str) -> None:
        self._clear_status()
        shown = output.printable(text)
        coloured = self._live and not os.getenv("NO_COLOR")
        print(f"\x1b[{style}m{shown}\x1b[0m" if coloured else shown, file=sys.stderr, flush=True)

    def _status(self, text: str) -> None:
        """A line that the next output replaces."""
        if self._live:
            shown = " ".join(output.printable(text).split("\n"))[: shutil.get_terminal_size().columns - 1]
            print(f"\r\x1b[K{shown}", end="", file=sys.stderr, flush=True)
            self._status_shown = True

    def _clear_status(self) -> None:
        if self._status_shown:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
            self._status_shown = False


def _arguments(args: dict[str, object] | str) -> str:
    if isinstance(args, str):
        return _clipped(args)
    return " ".join(f"{name}={_clipped(to_json(value))}" for name, value in args.items())


def _excerpt(event: events.CallEnded) -> str:
    lines = [line for line in event.text.rstrip().split("\n") if not line.endswith("untrusted-data>")]
    more = [f"… {len(lines) - RESULT_LINES} more lines"] if len(lines) > RESULT_LINES else []
    return "\n".join(f"  {_clipped(line.rstrip())}" for line in [*lines[:RESULT_LINES], *more])


def _clipped(text: str) -> str:
    return text if len(text) <= ARGUMENT_CHARACTERS else f"{text[:ARGUMENT_CHARACTERS]}…"
