"""Connects the page's chat to a conversation, which is the same as the terminal's."""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import Field

from deskhand import config
from deskhand.agent.conversation import MAX_MESSAGE_CHARACTERS, Conversation, keep_mode_of, last_chat
from deskhand.errors import Code, DeskhandError, explain
from deskhand.gate.gate import Gate
from deskhand.gate.policy.decisions import Mode
from deskhand.i18n import msg
from deskhand.page.session import PageSession
from deskhand.page.transcript import PageTranscript


@dataclass
class _OpenChat:
    """Holds a conversation with its own gate, since the agent adds tools to that and has another mode."""

    gate: Gate
    conversation: Conversation
    transcript: PageTranscript
    is_stopped: bool = False  # A task is unfinished, and the next message goes on with it.


@dataclass
class ChatActions:
    """Holds the actions of the chat. The board has its state under `chat`."""

    _session: PageSession
    _chat: _OpenChat | None = None
    _mode: Mode | None = None  # As it was chosen on the page.
    _waiting: list[str] = field(default_factory=list)  # What was typed while the model worked.
    _is_in_turn: bool = False
    _lock: threading.Lock = field(default_factory=threading.Lock)
    _closing: ExitStack = field(default_factory=ExitStack)

    def __post_init__(self) -> None:
        self._session.on_each_folder(self._begin_folder)

    def send(self, text: Annotated[str, Field(max_length=MAX_MESSAGE_CHARACTERS)], files: list[str]) -> None:
        """Start a task, go on with one that has stopped, or add to the one that runs."""
        message = "\n".join([text.strip(), *(f"@{path}" for path in files)]).strip()
        with self._lock:
            if self._is_in_turn:
                self._waiting.append(message)
            else:
                self._session.worker.start("chat", lambda: self._take_turns(message))
        self._publish()

    def drop_task(self) -> None:
        """Give up the task that has stopped, so that the next message starts a new one."""
        if self._chat:
            self._chat.is_stopped = False
        self._publish()

    def new_chat(self) -> None:
        """Start a new conversation, and forget what was allowed for this one."""
        self._start(self._close)

    def reopen_chat(self) -> None:
        """Take up the folder's last chat, whether it was held here or in a terminal."""
        if not (run := last_chat(self._session.gate)):
            raise DeskhandError(Code.NOT_FOUND, msg("This folder has no earlier chat."))

        def reopen() -> None:
            self._close()
            chat = self._open()
            if not (self._mode or self._session.options.mode):
                keep_mode_of(chat.gate, run)
            chat.conversation.reopen(run)
            chat.is_stopped = chat.conversation.awaits_correction
            for event in chat.conversation.events:
                chat.transcript.add(event)

        self._start(reopen)

    def set_mode(self, mode: Mode) -> None:
        """Set what may run unasked."""

        def change() -> None:
            self._mode = mode
            if self._chat:
                self._chat.gate.mode = mode

        self._start(change)

    def use_stored_model(self) -> None:
        """End the conversation, since its gate has read the settings of the model before."""
        self._close()
        self._publish()

    def _start(self, change: Callable[[], None]) -> None:
        """Make a change as a task, so that it cannot meet a turn."""

        def work() -> None:
            try:
                change()
            finally:
                self._publish()

        self._session.worker.start("chat", work)

    def _take_turns(self, message: str) -> None:
        """Act on a message, and then on whatever was typed too late for that turn."""
        self._is_in_turn = True
        try:
            self._take_turn(message)
            while message := self._take_waiting(is_last=True):
                self._take_turn(message)
        finally:
            if unsent := self._take_waiting(is_last=True):  # After a stop, it is the user's to send.
                self._give_back(unsent)
                self._is_in_turn = False
            self._publish()

    def _take_turn(self, message: str) -> None:
        before = len(self._chat.conversation.events) if self._chat else 0
        try:
            chat = self._open()
            (chat.conversation.go_on if chat.is_stopped else chat.conversation.say)(message, attach=True)
            chat.is_stopped = False
        except BaseException as error:
            if self._chat and len(self._chat.conversation.events) > before:
                self._chat.is_stopped = self._chat.conversation.awaits_correction
                self._chat.transcript.add_hint(explain(error))
                self._session.worker.report(began=True)  # So the transcript has the error.
            else:
                self._give_back(message)
            raise

    def _take_waiting(self, *, is_last: bool = False) -> str:
        """Return what was typed meanwhile. With `is_last`, a later message starts a task if there is none."""
        with self._lock:
            message, self._waiting = "\n\n".join(self._waiting).strip(), []
            self._is_in_turn &= bool(message) or not is_last
        if message:
            self._publish()
        return message

    def _give_back(self, message: str) -> None:
        """Put words that the model never got back into the box, before what has been typed since."""
        draft = (self._session.board.get("draft/chat") or {}).get("value", {})
        text = f"{message}\n{draft.get('text', '')}".strip()
        self._session.board.put("draft/chat", {"tab": None, "value": draft | {"text": text}})

    def _open(self) -> _OpenChat:
        if not self._chat:
            session = self._session
            gate = self._closing.enter_context(session.open_gate(session.gate.workspace.root, Mode.ASK))
            gate.mode = self._mode or gate.mode
            transcript = PageTranscript(session.board, gate)
            conversation = Conversation(
                gate, "chat", session.options.models, transcript.add, session.questions.user
            )
            conversation.typed_meanwhile = self._take_waiting
            self._chat = _OpenChat(gate, conversation, transcript)
        return self._chat

    def _close(self) -> None:
        self._chat = None
        self._session.board.clear("item/")
        self._closing.close()

    def _begin_folder(self) -> None:
        self._mode = None
        self._session.with_folder.callback(self._close)
        self._publish()

    def _publish(self) -> None:
        session, chat = self._session, self._chat
        mode = (
            chat.gate.mode if chat else self._mode or session.options.mode or config.load().mode or Mode.ASK
        )
        state = {"mode": mode, "stopped": bool(chat and chat.is_stopped), "waiting": list(self._waiting)}
        session.board.put("chat", state | {"can_reopen": not chat and bool(last_chat(session.gate))})
