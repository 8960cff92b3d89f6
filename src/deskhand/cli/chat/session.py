"""One chat: takes each message as a command, a new task, or a correction of a task that has stopped."""

from collections.abc import Callable
from typing import Protocol

from deskhand import events
from deskhand.agent.conversation import Conversation
from deskhand.cli.chat import commands
from deskhand.errors import Code, DeskhandError, explain
from deskhand.gate.gate import Gate

MAX_MESSAGE_CHARACTERS = 1_000_000


class Screen(Protocol):
    def pause(self) -> None: ...

    def say(self, text: str, style: str = "") -> None: ...

    def say_markdown(self, text: str) -> None: ...


class Session:
    def __init__(self, gate: Gate, talk: Conversation, screen: Screen) -> None:
        self.gate = gate
        self.talk = talk
        self.stopped = False  # a task is unfinished, and the next message goes on with it
        self._screen = screen

    def hear(self, message: str) -> DeskhandError | None:
        """Act on a message, and return what went wrong. Raises EOFError if the user leaves."""
        try:
            if len(message) > MAX_MESSAGE_CHARACTERS:
                reason = f"the message is over {MAX_MESSAGE_CHARACTERS:,} characters"
                raise DeskhandError(Code.LIMIT, reason, "put it in a file, and name that")
            if commands.is_command(message):
                if said := commands.perform(self, message):
                    self._screen.say(said)
            elif self.stopped:
                self._work(lambda: self.talk.go_on(message))
            elif message:
                self.begin(message)
        except EOFError:
            raise
        except (Exception, KeyboardInterrupt) as error:
            return explain(error)
        finally:
            self._screen.pause()
        return None

    def begin(self, task: str, *, plan: bool = False) -> None:
        self._work(lambda: self.talk.say(task, plan=plan))

    def clear(self) -> None:
        self.talk.clear()
        self.stopped = False

    def status(self) -> str:
        used, window = self.talk.context()
        return f"{self.talk.model} · {self.gate.mode} mode · context {used:,} of {window:,} tokens"

    def _work(self, turn: Callable[[], object]) -> None:
        before = len(self.talk.events)
        try:
            turn()
        finally:
            for last in self.talk.events[before:][-1:]:  # a turn that never began changes nothing
                rejected = isinstance(last, events.Finished) and last.outcome == Code.DENIED
                self.stopped = self.talk.unfinished and not rejected
