"""Shows a chat at a terminal: reasoning and Markdown as they stream, each call, and what each changed."""

import time
from contextlib import suppress
from dataclasses import dataclass

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from deskhand import events
from deskhand.agent.event_text import describe_event
from deskhand.cli import run_view
from deskhand.cli.chat.keyboard import Keyboard
from deskhand.cli.chat.markdown import MarkdownBlocks, split_complete
from deskhand.cli.columns import width_of
from deskhand.cli.output import printable
from deskhand.cli.progress_bar import ProgressBar
from deskhand.errors import DeskhandError
from deskhand.gate.gate import Gate
from deskhand.gate.intent import Effect
from deskhand.gate.undo import diffs, summary
from deskhand.i18n import msg, t

DIFF_LINES = 24  # for each step
OUTPUT_LINES = 12  # of a command that is still running
TYPED_LINES = 3  # of what waits for the next step
REDRAWS_PER_SECOND = 10
TYPED_MARK = "» "  # starts what was typed during a turn

_SHOWN_AS_A_QUESTION = ("ask_user", "propose_plan")
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


class ChatView:
    """Draws the agent's events with Rich."""

    def __init__(self, gate: Gate) -> None:
        self.keyboard = Keyboard(self._redraw)
        self._previewed = ""  # by the last question, so that its diff is not shown twice
        self._calls: dict[str, events.CallStarted] = {}  # under way, and not yet printed for good
        self._gate = gate
        self._console = Console(highlight=False, markup=False, emoji=False)
        self._live: Live | None = None
        self._showing: RenderableType = ""
        self._text: list[str] = []  # of the reply, not yet printed for good
        self._reasoning: list[str] = []  # likewise
        self._split_at = 0.0
        self._after_a_call = False
        self._bar = ProgressBar()
        self._usage = run_view.TurnUsage()

    def __call__(self, event: events.Event) -> None:
        """Show one event at the terminal."""
        if isinstance(event, events.TextDelta):
            self._stream(event.text)
        elif isinstance(event, events.ReasoningDelta):
            self._stream_reasoning(event.text)
        elif isinstance(event, events.CommandOutput):
            self._show_output(event.text)
        elif isinstance(event, events.Progress):
            self._show_spinner(self._bar.line(event.done, event.total, event.message))
        else:
            self._usage.add(event)
            self.pause()
            self._show_event(event)
            self._after_a_call = isinstance(event, events.CallEnded)

    def before_question(self, preview: str) -> None:
        """Name the calls under way without their arguments, as the question shows what they would do."""
        self.pause()
        self._previewed = preview
        calls, self._calls = self._calls, {}
        for call in calls.values():
            self._console.print(_call_line(call.tool))

    def show_working(self) -> None:
        """Show that work goes on, and what is typed meanwhile."""
        self._show_spinner(msg("working…"))

    def pause(self) -> None:
        """Print what is held back, and leave the terminal to someone else."""
        text, self._text = "".join(self._text), []
        reasoning, self._reasoning = "".join(self._reasoning), []
        self._stop_animation()
        if reasoning.strip():
            self._console.print(_ReasoningLines([reasoning.rstrip()]))
            self._console.line()
        self.show_markdown(text)

    def show(self, text: str, style: str = "") -> None:
        """Print plain text in a style. A unified diff is coloured by line."""
        is_diff = "\n@@ " in text
        for line in printable(text).split("\n"):
            colour = _DIFF_STYLES.get(line[:1], style) if is_diff else style
            self._console.print(Text(line, colour), soft_wrap=True)

    def show_markdown(self, text: str) -> None:
        """Render Markdown and print it for good."""
        if text.strip():
            self._console.print(MarkdownBlocks(text))

    def _show_event(self, event: events.Event) -> None:
        match event:
            case events.CallStarted() | events.CallEnded(outcome="ok") if event.tool in _SHOWN_AS_A_QUESTION:
                return
            case _ if run_view.is_shown_by_a_later_event(event):
                pass
            case events.CallStarted():
                self._previewed = ""
                self._calls[event.id] = event
                self.show_working()
            case events.Resumed(midway=True):
                self.show(f"{TYPED_MARK}{event.correction}", "bold")
            case events.Attached() if event.kind == "file":
                self.show(msg("Attached {name}", name=event.name), "dim")
            case events.Attached() | events.Rewound():
                return
            case events.CallEnded():
                self._show_result(event)
            case events.Finished():
                self._calls = {}
                self.show(str(self._usage), "dim")
                self._usage = run_view.TurnUsage()
            case _ if not run_view.is_dialogue(event) and (described := describe_event(event)):
                self.show(str(described), "yellow" if described.intervention else "dim")
        if run_view.precedes_thinking(event) or isinstance(event, events.Attached):
            self._show_spinner(msg("thinking…"))

    def _show_result(self, event: events.CallEnded) -> None:
        changes = self._changes(event)
        # A file tool's arguments and result say no more than its changes do.
        is_edit = changes and event.outcome == "ok" and self._gate.find(event.tool)[0].effect == Effect.WRITE
        if call := self._calls.pop(event.id, None):
            self._console.print(
                _call_line(call.tool, "" if is_edit else run_view.format_arguments(call.args))
            )
        if not is_edit:
            for line in printable(run_view.result_excerpt(event)).split("\n"):
                style = "dim" if event.outcome == "ok" else "red"
                self._console.print(Text(line, style), no_wrap=event.outcome == "ok", overflow="ellipsis")
        for line, style in changes[:DIFF_LINES]:
            self._console.print(Text(f"  {printable(line)}", style), no_wrap=True, overflow="ellipsis")
        if len(changes) > DIFF_LINES:
            self.show("  … " + msg("/diff shows the rest"), "dim")

    def _changes(self, event: events.CallEnded) -> list[tuple[str, str]]:
        """Return the lines that show what a call changed, each with its style."""
        if not event.step:
            return []
        lines = []
        with suppress(DeskhandError):  # most steps change nothing
            journal, masker = self._gate.journal, self._gate.masker
            for change in diffs.diff(journal, masker, event.run, event.step)["changes"]:
                lines.append((summary.format_line(change), "dim" if "files" in change else "yellow"))
                if (diff := change.get("diff", "")) not in self._previewed:
                    body = diff.split("\n")[2:] if diff.startswith("--- ") else diff.split("\n")
                    lines += [(line, _DIFF_STYLES.get(line[:1], "dim")) for line in body]
        return lines

    def _stream(self, piece: str) -> None:
        if self._reasoning:
            self.pause()
            self._split_at = 0.0
        self._leave_call()
        self._text.append(piece)
        # Parsing on every piece would make a long block take quadratic time.
        if time.monotonic() - self._split_at > 1 / REDRAWS_PER_SECOND:
            whole, rest = split_complete("".join(self._text))
            self._text = [rest]
            if whole.strip():
                self._stop_animation()
                self.show_markdown(whole)
            self._animate(_UnfinishedBlock(self._text, self._free_height))
            self._split_at = time.monotonic()

    def _stream_reasoning(self, piece: str) -> None:
        """Show reasoning. A paragraph is printed for good once it is whole."""
        if self._text:
            self.pause()
        self._leave_call()
        begins = not self._reasoning
        self._reasoning.append(piece)
        if begins or "\n" in piece:
            text = "".join(self._reasoning)
            whole, _, _ = text.rstrip().rpartition("\n\n")
            self._reasoning = [text[len(whole) + 2 :] if whole else text]
            if whole.strip():
                self._stop_animation()
                self._console.print(_ReasoningLines([f"{whole.rstrip()}\n"]))
            self._animate(_ReasoningLines(self._reasoning, self._free_height))

    def _leave_call(self) -> None:
        """Leave an empty line between a call's result and what the model says next."""
        if self._after_a_call:
            self._after_a_call = False
            self._stop_animation()
            self._console.line()

    def _show_output(self, output: str) -> None:
        """Show the last lines of a running command. Its result takes their place."""
        lines = printable(output).split("\n")[-max(min(OUTPUT_LINES, self._console.height - 8), 1) :]
        shown = (Text(f"  {line}", "dim", no_wrap=True, overflow="ellipsis") for line in lines)
        self._animate(Group(*shown, Spinner("dots", Text(t("running…"), "dim"))))

    def _show_spinner(self, text: str) -> None:
        self._animate(Spinner("dots", Text(" ".join(printable(text).split()), "dim")))

    def _animate(self, what: RenderableType) -> None:
        self._showing = what
        if self._live is None:
            self._live = Live(
                console=self._console,
                get_renderable=self._live_area,
                refresh_per_second=REDRAWS_PER_SECOND,
                transient=True,
            )
            self._live.start(refresh=True)

    def _stop_animation(self) -> None:
        """Clear what is redrawn. If it changed height during a print, Rich would leave some of it behind."""
        if live := self._live:
            self._live = None
            live.stop()

    def _live_area(self) -> Group:
        """Return what is redrawn: the calls under way, the work at hand, and what the user is typing."""
        calls = [_call_line(it.tool, run_view.format_arguments(it.args)) for it in list(self._calls.values())]
        return Group(*calls, self._showing, *(self._typed_lines() if self.keyboard.is_listening else ()))

    def _typed_lines(self) -> list[Text]:
        def line(mark: str, typed: str, style: str) -> Text:
            end = Text(printable(typed[-self._console.width :]).replace("\n", "↵"), style, no_wrap=True)
            while end and end.cell_len > self._console.width - width_of(mark) - 2:
                end = end[1:]
            return Text(mark, "cyan") + end

        lines = [line(t("for the next step:") + " ", it, "dim") for it in self.keyboard.queued[-TYPED_LINES:]]
        if draft := self.keyboard.draft:
            return [*lines, line(TYPED_MARK, f"{draft}▏", "")]
        return [*lines, Text(t("Esc interrupts. You can type meanwhile."), "dim", no_wrap=True)]

    def _redraw(self) -> None:
        if live := self._live:
            live.refresh()

    @property
    def _free_height(self) -> int:
        return max(self._console.height - 3 - TYPED_LINES, 1)


def _call_line(tool: str, arguments: str = "") -> Text:
    return Text.assemble(("● ", "cyan"), (printable(tool), "bold"), printable(f" {arguments}".rstrip()))


@dataclass
class _UnfinishedBlock:
    """Renders the end of a block that is still being written, as it is at each redraw."""

    pieces: list[str]
    height: int

    def __rich__(self) -> MarkdownBlocks:
        lines = "".join(self.pieces).split("\n")
        # The first line says what kind of block it is.
        return MarkdownBlocks("\n".join([lines[0], *lines[1:][-self.height :]]), self.height)


@dataclass
class _ReasoningLines:
    """Renders reasoning as dim, plain text behind a margin. With `height`, only the last lines are shown."""

    pieces: list[str]
    height: int | None = None

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        text = printable("".join(self.pieces)).lstrip("\n")
        width = max(options.max_width - len(run_view.REASONING_MARGIN), 1)
        if self.height:  # wrapping all of a long paragraph at each redraw would take quadratic time
            text = text[-2 * self.height * width :]
        lines = list(Text(text).wrap(console, width))
        for line in lines[-self.height :] if self.height else lines:
            yield Text(f"{run_view.REASONING_MARGIN}{line.plain}".rstrip(), "dim")
