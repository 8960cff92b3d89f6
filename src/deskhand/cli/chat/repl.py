"""Opens the chat and runs its loop of reading and answering, at a terminal or through a pipe."""

import codecs
import os
import signal
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from deskhand import config, events, text
from deskhand.agent.conversation import Conversation, keep_mode_of, last_chat
from deskhand.agent.plans import User
from deskhand.bootstrap import open_gate
from deskhand.cli import agent_questions, approval, output
from deskhand.cli.approval import ReadAnswer
from deskhand.cli.chat.keyboard import Keyboard
from deskhand.cli.chat.line_editor import LineEditor, echoing, read_answer
from deskhand.cli.chat.session import ChatOutput, ChatSession, command_help, is_for_model
from deskhand.cli.chat.view import TYPED_MARK, ChatView
from deskhand.cli.run_view import RunView
from deskhand.errors import Code, DeskhandError, ResumableError
from deskhand.gate.policy.approval import Question
from deskhand.gate.policy.decisions import Mode
from deskhand.i18n import msg, t
from deskhand.models.roles import RunOptions

TURNS_RECALLED = 3

_STOPPED = msg("Type a correction, or just Enter to go on. Ctrl+C drops the task.")

QuestionT = TypeVar("QuestionT")
AnswerT = TypeVar("AnswerT")


def chat(
    choices: RunOptions, reopen: bool, workspace: str | None, mode: str | None, mcp_config: str | None
) -> int:
    """Run the chat, after set-up if this is the first time, and return the exit status."""
    is_interactive = approval.has_terminal()
    folder: str | Path | None = workspace
    if is_interactive and not (
        reopen or choices.model or os.getenv("DESKHAND_MODEL") or config.path().exists()
    ):
        from deskhand.cli.setup.wizard import set_up

        folder = set_up(workspace or os.getenv("DESKHAND_WORKSPACE"))
    with open_gate(folder, mode, approval.approver(), default_mode=Mode.ASK, mcp_config=mcp_config) as gate:
        drawable = is_interactive and sys.stdout.isatty() and os.getenv("TERM") != "dumb"
        view = ChatView(gate) if drawable else PlainView()
        keyboard = view.keyboard if isinstance(view, ChatView) else Keyboard() if is_interactive else None
        gate.approve = _as_question(view, keyboard, approval.ask) if keyboard else None
        conversation = Conversation(gate, "chat", choices, view, _user(view, keyboard) if keyboard else None)
        session = ChatSession(gate, conversation, view)
        if reopen:
            if not (run := last_chat(gate)):
                message = msg("there is no chat in {root} to continue", root=gate.workspace.root)
                raise DeskhandError(
                    Code.NOT_FOUND, message, msg("start one with `deskhand`, or name its --workspace")
                )
            if not mode:
                keep_mode_of(gate, run)
            conversation.reopen(run)
            session.stopped = is_interactive and conversation.unfinished
        return _chat_at_terminal(session, view, keyboard) if keyboard else _chat_piped(session)


class PlainView(RunView):
    """Shows the chat with no styles or redrawing: answers on stdout, and steps on stderr."""

    def show(self, text: str, style: str = "") -> None:
        """Print the text as it is."""
        output.print_text(text)

    def show_working(self) -> None:
        """Show nothing, as each step has its line."""

    def show_markdown(self, text: str) -> None:
        """Print the Markdown's source."""
        output.print_text(text)


def _chat_piped(session: ChatSession) -> int:
    """Take each line of stdin as a message, and return the status of the first failure.

    A line continues the task before it only if the model has just asked a question.
    """
    status = 0
    for message in filter(None, map(str.strip, _stdin_lines())):
        try:
            failure = session.handle(message)
        except EOFError:
            break
        if failure:
            output.print_error(failure, as_json=False)
            if failure.code == Code.INTERRUPTED:
                return failure.exit_status
            session.stopped &= failure.code == Code.NEEDS_ANSWER
            status = status or (0 if session.stopped else failure.exit_status)
    return status or int(session.stopped)


def _stdin_lines() -> Iterator[str]:
    """Yield the lines as they come, since whoever writes them may wait for each answer."""
    for line in sys.stdin.buffer if sys.stdin else ():
        if line.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # its line breaks are not one byte
            yield from text.decode(line + sys.stdin.buffer.read()).split("\n")
        else:
            yield text.decode(line)


def _user(view: ChatOutput, keyboard: Keyboard) -> User:
    return User(
        _as_question(view, keyboard, agent_questions.answer),
        _as_question(view, keyboard, agent_questions.review),
        _as_question(view, keyboard, agent_questions.go_on),
    )


def _chat_at_terminal(session: ChatSession, view: ChatOutput, keyboard: Keyboard) -> int:
    """Read and handle messages until the user leaves or a signal ends the chat."""
    exit_signals = _ExitSignals()
    view.show(msg("deskhand, in {root}. /help lists the commands.", root=session.gate.workspace.root), "dim")
    _show_recent_turns(session, view)
    editor = LineEditor(session.gate, command_help(), session.status)

    def typed_meanwhile() -> str:
        messages = keyboard.take(is_for_model)
        for message in messages:
            editor.remember(message)
        return "\n\n".join(messages)

    session.working = keyboard.listening
    session.conversation.typed_meanwhile = typed_meanwhile
    while not exit_signals.received:
        try:
            view.show("")
            message = _next_message(session, view, keyboard, editor)
            with echoing(False):
                failure = session.handle(message)
            if failure:
                _show_failure(failure, session, view, asks=not keyboard.queued)
        except EOFError:
            return 0
        except KeyboardInterrupt:
            view.pause()
            view.show(
                msg("Dropped. /undo takes back what it changed.")
                if session.stopped
                else msg("Ctrl+D leaves."),
                "dim",
            )
            session.stopped = False
    return 130


def _next_message(session: ChatSession, view: ChatOutput, keyboard: Keyboard, editor: LineEditor) -> str:
    """Return the oldest message that the last turn did not take, or else prompt for one."""
    if keyboard.queued:
        editor.remember(message := keyboard.queued.pop(0))
        view.show(f"{TYPED_MARK}{message}", "bold")
        return message
    draft, keyboard.draft = keyboard.draft, ""
    return editor.read(t("correction") + " › " if session.stopped else "› ", draft).strip()


class _ExitSignals:
    """Notes SIGTERM and SIGHUP. Like Ctrl+C they stop the current step, but they also end the chat."""

    def __init__(self) -> None:
        self.received = False
        for name in ("SIGTERM", "SIGHUP"):
            if number := getattr(signal, name, None):
                signal.signal(number, self._handle)

    def _handle(self, number: int, _frame: object) -> None:
        if number != signal.SIGTERM:  # the terminal has gone, and writing to it would fail
            for stream in (sys.stdout, sys.stderr):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if not self.received:
            self.received = True
            raise KeyboardInterrupt


def _as_question(
    view: ChatOutput, keyboard: Keyboard, ask: Callable[[QuestionT, ReadAnswer], AnswerT]
) -> Callable[[QuestionT], AnswerT]:
    """Wrap a question so that it has the terminal to itself, and no earlier keys can answer it."""

    def paused(question: QuestionT) -> AnswerT:
        with keyboard.paused(), echoing(True):
            view.pause()
            if isinstance(view, ChatView) and isinstance(question, Question):
                view.before_question(question.preview)
            answer = ask(question, read_answer if isinstance(view, ChatView) else approval.read_answer)
        view.show_working()
        return answer

    return paused


def _show_failure(failure: DeskhandError, session: ChatSession, view: ChatOutput, *, asks: bool) -> None:
    """Show what went wrong. `asks` is false if the user has typed what comes next already."""
    asks &= session.stopped
    if failure.code == Code.INTERRUPTED:
        view.show(msg("Stopped. {stopped}", stopped=_STOPPED) if asks else msg("Stopped."), "yellow")
        return
    view.show(f"{failure.code}: " + failure.message, "red")
    if failure.hint and not isinstance(failure, ResumableError):  # here, the next message resumes
        view.show(msg("hint: {hint}", hint=failure.hint), "dim")
    if asks:
        view.show(_STOPPED, "yellow")


def _show_recent_turns(session: ChatSession, view: ChatOutput) -> None:
    past = session.conversation.events
    tasks = {event.run: event.task for event in past if isinstance(event, events.Started)}
    endings = {event.run: event for event in past if isinstance(event, events.Finished)}
    if len(tasks) > TURNS_RECALLED:
        view.show("\n… " + msg("{count:,} earlier turn(s)", count=len(tasks) - TURNS_RECALLED), "dim")
    for number, (run, task) in enumerate(list(tasks.items())[-TURNS_RECALLED:]):
        view.show(f"› {task}" if number else f"\n› {task}", "bold")
        if (finished := endings.get(run)) and finished.outcome == "ok":
            view.show_markdown(finished.text)
    if session.stopped:
        view.show(msg("That task is not finished. {stopped}", stopped=_STOPPED), "yellow")
