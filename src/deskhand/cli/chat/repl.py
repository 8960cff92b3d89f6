"""Opens the chat, after set-up if this is the first time."""

import codecs
import os
import signal
import sys
from collections.abc import Callable, Iterator
from dataclasses import fields, replace
from pathlib import Path
from typing import TypeVar

from deskhand import events, text
from deskhand.agent.conversation import Conversation, keep_mode_of, last_chat
from deskhand.agent.plans import User
from deskhand.assemble import open_gate
from deskhand.cli import agent_questions, approval, output
from deskhand.cli.chat.line_editor import LineEditor, discard_typed_ahead, echoing
from deskhand.cli.chat.session import ChatOutput, ChatSession, purposes
from deskhand.cli.chat.view import ChatView
from deskhand.cli.run_view import RunView
from deskhand.errors import Code, DeskhandError
from deskhand.gate.policy.approval import Answer, Approver, Question
from deskhand.gate.policy.decisions import Mode
from deskhand.models.roles import RunOptions
from deskhand.places import home


class PlainView(RunView):
    def say(self, text: str, style: str = "") -> None:
        output.print_text(text)

    def say_markdown(self, text: str) -> None:
        output.print_text(text)


def _chat_piped(session: ChatSession) -> int:
    """Returns the first failure's status. Only after the model's question is a line part of its task."""
    status = 0
    for message in filter(None, map(str.strip, _stdin_lines())):
        try:
            failure = session.hear(message)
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
    """As they come, since whoever writes them may wait for each answer."""
    for line in sys.stdin.buffer if sys.stdin else ():
        if line.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # its line breaks are not one byte
            yield from text.decode(line + sys.stdin.buffer.read()).split("\n")
        else:
            yield text.decode(line)


TURNS_RECALLED = 3

_STOPPED = "Type a correction, or just Enter to go on. Ctrl+C drops the task."

Asked = TypeVar("Asked")
Said = TypeVar("Said")


def _approver(screen: ChatOutput) -> Approver:
    def ask(question: Question) -> Answer:
        if isinstance(screen, ChatView):
            screen.previewed = question.preview
        return approval.ask(question)

    return _with_the_terminal(screen, ask)


def _person(screen: ChatOutput) -> User:
    plain = agent_questions.at_terminal() or User()
    prompts = {field.name: getattr(plain, field.name) for field in fields(plain)}
    return replace(plain, **{name: _with_the_terminal(screen, ask) for name, ask in prompts.items() if ask})


def _chat_at_terminal(session: ChatSession, screen: ChatOutput) -> int:
    ending = _ExitSignals()
    screen.say(f"deskhand, in {session.gate.workspace.root}. /help lists the commands.", "dim")
    _recall(session, screen)
    keyboard = LineEditor(session.gate, purposes(), session.status)
    while not ending.signalled:
        try:
            screen.say("")
            message = keyboard.read("correction › " if session.stopped else "› ").strip()
            with echoing(False):
                failure = session.hear(message)
            if failure:
                _show(failure, session, screen)
        except EOFError:
            return 0
        except KeyboardInterrupt:
            screen.pause()
            screen.say(
                "Dropped. /undo takes back what it changed." if session.stopped else "Ctrl+D leaves.", "dim"
            )
            session.stopped = False
    return 130


class _ExitSignals:
    """Ctrl+C stops a step. These signals stop it too, and then the chat."""

    def __init__(self) -> None:
        self.signalled = False
        for name in ("SIGTERM", "SIGHUP"):
            if number := getattr(signal, name, None):
                signal.signal(number, self._handle)

    def _handle(self, number: int, _frame: object) -> None:
        if number != signal.SIGTERM:  # the terminal has gone, and writing to it would fail
            for stream in (sys.stdout, sys.stderr):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if not self.signalled:
            self.signalled = True
            raise KeyboardInterrupt


def _with_the_terminal(screen: ChatOutput, ask: Callable[[Asked], Said]) -> Callable[[Asked], Said]:
    def paused(question: Asked) -> Said:
        screen.pause()
        discard_typed_ahead()
        with echoing(True):
            return ask(question)

    return paused


def _show(failure: DeskhandError, session: ChatSession, screen: ChatOutput) -> None:
    if failure.code == Code.INTERRUPTED:
        screen.say(f"Stopped. {_STOPPED}" if session.stopped else "Stopped.", "yellow")
        return
    screen.say(f"{failure.code}: {failure.message}", "red")
    if failure.hint and "--resume" not in failure.hint:
        screen.say(f"hint: {failure.hint}", "dim")
    if session.stopped:
        screen.say(_STOPPED, "yellow")


def _recall(session: ChatSession, screen: ChatOutput) -> None:
    tasks = {event.run: event.task for event in session.talk.events if isinstance(event, events.Started)}
    endings = {event.run: event for event in session.talk.events if isinstance(event, events.Finished)}
    if len(tasks) > TURNS_RECALLED:
        screen.say(f"\n… {len(tasks) - TURNS_RECALLED:,} earlier turn(s)", "dim")
    for number, (run, task) in enumerate(list(tasks.items())[-TURNS_RECALLED:]):
        screen.say(f"› {task}" if number else f"\n› {task}", "bold")
        if (ending := endings.get(run)) and ending.outcome == "ok":
            screen.say_markdown(ending.text)
    if session.stopped:
        screen.say(f"That task is not finished. {_STOPPED}", "yellow")


def chat(
    choices: RunOptions, reopen: bool, workspace: str | None, mode: str | None, mcp_config: str | None
) -> int:
    attended = approval.has_terminal()
    folder: str | Path | None = workspace
    if attended and not (
        reopen or choices.model or os.getenv("DESKHAND_MODEL") or (home() / "config.toml").exists()
    ):
        from deskhand.cli.setup.wizard import set_up

        folder = set_up(workspace or os.getenv("DESKHAND_WORKSPACE"))
    with open_gate(folder, mode, approval.approver(), default_mode=Mode.ASK, mcp_config=mcp_config) as gate:
        drawable = attended and sys.stdout.isatty() and os.getenv("TERM") != "dumb"
        view = ChatView(gate) if drawable else PlainView()
        gate.approve = _approver(view) if attended else None
        talk = Conversation(gate, "chat", choices, view, _person(view) if attended else None)
        session = ChatSession(gate, talk, view)
        if reopen:
            if not (run := last_chat(gate)):
                message = f"there is no chat in {gate.workspace.root} to continue"
                raise DeskhandError(
                    Code.NOT_FOUND, message, "start one with `deskhand`, or name its --workspace"
                )
            if not mode:
                keep_mode_of(gate, run)
            talk.reopen(run)
            session.stopped = attended and talk.unfinished
        return _chat_at_terminal(session, view) if attended else _chat_piped(session)
