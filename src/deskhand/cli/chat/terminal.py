"""The chat at a terminal."""

import os
import signal
import sys
from collections.abc import Callable
from dataclasses import fields, replace
from typing import TypeVar

from deskhand import events
from deskhand.agent.plans import User
from deskhand.cli import asking, person
from deskhand.cli.chat import commands
from deskhand.cli.chat.session import Screen, Session
from deskhand.cli.chat.typing_in import Keyboard, discard_typed_ahead, echoing
from deskhand.cli.chat.view import ChatView
from deskhand.errors import Code, DeskhandError
from deskhand.gate.policy.approval import Answer, Approver, Question

TURNS_RECALLED = 3

_STOPPED = "Type a correction, or just Enter to go on. Ctrl+C drops the task."

Asked = TypeVar("Asked")
Said = TypeVar("Said")


def approver(screen: Screen) -> Approver:
    def ask(question: Question) -> Answer:
        if isinstance(screen, ChatView):
            screen.previewed = question.preview
        return asking.ask(question)

    return _with_the_terminal(screen, ask)


def attendant(screen: Screen) -> User:
    plain = person.at_terminal() or User()
    prompts = {field.name: getattr(plain, field.name) for field in fields(plain)}
    return replace(plain, **{name: _with_the_terminal(screen, ask) for name, ask in prompts.items() if ask})


def converse(chat: Session, screen: Screen) -> int:
    ending = _Ending()
    screen.say(f"deskhand, in {chat.gate.workspace.root}. /help lists the commands.", "dim")
    _recall(chat, screen)
    keyboard = Keyboard(chat.gate, commands.purposes(), chat.status)
    while not ending.signalled:
        try:
            screen.say("")
            message = keyboard.read("correction › " if chat.stopped else "› ").strip()
            with echoing(False):
                failure = chat.hear(message)
            if failure:
                _show(failure, chat, screen)
        except EOFError:
            return 0
        except KeyboardInterrupt:
            screen.pause()
            screen.say(
                "Dropped. /undo takes back what it changed." if chat.stopped else "Ctrl+D leaves.", "dim"
            )
            chat.stopped = False
    return 130


class _Ending:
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


def _with_the_terminal(screen: Screen, ask: Callable[[Asked], Said]) -> Callable[[Asked], Said]:
    def paused(question: Asked) -> Said:
        screen.pause()
        discard_typed_ahead()
        with echoing(True):
            return ask(question)

    return paused


def _show(failure: DeskhandError, chat: Session, screen: Screen) -> None:
    if failure.code == Code.INTERRUPTED:
        screen.say(f"Stopped. {_STOPPED}" if chat.stopped else "Stopped.", "yellow")
        return
    screen.say(f"{failure.code}: {failure.message}", "red")
    if failure.hint and "--resume" not in failure.hint:
        screen.say(f"hint: {failure.hint}", "dim")
    if chat.stopped:
        screen.say(_STOPPED, "yellow")


def _recall(chat: Session, screen: Screen) -> None:
    tasks = {event.run: event.task for event in chat.talk.events if isinstance(event, events.Started)}
    endings = {event.run: event for event in chat.talk.events if isinstance(event, events.Finished)}
    if len(tasks) > TURNS_RECALLED:
        screen.say(f"\n… {len(tasks) - TURNS_RECALLED:,} earlier turn(s)", "dim")
    for number, (run, task) in enumerate(list(tasks.items())[-TURNS_RECALLED:]):
        screen.say(f"› {task}" if number else f"\n› {task}", "bold")
        if (ending := endings.get(run)) and ending.outcome == "ok":
            screen.say_markdown(ending.text)
    if chat.stopped:
        screen.say(f"That task is not finished. {_STOPPED}", "yellow")
