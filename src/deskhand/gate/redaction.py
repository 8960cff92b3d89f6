"""Keeps the passwords that one call handles out of its record, its question, its result and its error."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from deskhand import event_log
from deskhand.envelope import to_json
from deskhand.errors import Code, DeskhandError
from deskhand.files.write import write_atomically
from deskhand.gate.intent import Effect, Intent
from deskhand.gate.tool import Data, Tool, TypedArgument
from deskhand.redaction import passwords
from deskhand.redaction.passwords import Passwords
from deskhand.state import State

if TYPE_CHECKING:
    from deskhand.gate.call import Call

SECRET = "[secret]"
_OF_UNKNOWN_TOOL = TypedArgument("value", lambda text: [text], lambda _call: None)

# Programs read these parts of a result, so they stay as they are even if a password is the same word.
_NOT_QUOTED = (
    "status",
    "checked",
    "delivery",
    "found_by",
    "mapping",
    "repair",
    "rule",
    "screenshot",
    "id",
    "tool",
)


class TypedText:
    """The text that a call types. It is held back from the record until its field is known to be ordinary."""

    def __init__(self, typing: TypedArgument, text: str) -> None:
        self._typing = typing
        self.argument = typing.argument
        self.text = text
        self.is_password: bool | None = None  # None until the field has been seen

    @classmethod
    def of(cls, name: str, tool: Tool | None, args: Any) -> "TypedText | None":
        """Find the text of a call, also where the caller got the tool's name or the argument's wrong."""
        typing = tool.types if tool else _OF_UNKNOWN_TOOL if name.startswith("ui_") else None
        if not (typing and isinstance(args, dict)):
            return None
        if args.get(typing.argument) is None:
            known = tool.input_schema["properties"] if tool else ("target", "window")
            stray = next((key for key in args if key not in known and isinstance(args[key], str)), "")
            typing = replace(_OF_UNKNOWN_TOOL, argument=stray)
        given = args.get(typing.argument)
        return cls(typing, str(given)) if given is not None and typing.texts(str(given)) else None

    def settle(self, call: "Call", is_password: bool | None) -> None:
        self.is_password = is_password
        if is_password:
            call.args = call.args | {self.argument: SECRET}
            call.redact(self._typing.texts(self.text))

    def look(self, call: "Call") -> None:
        """Look at the field, for a call that is asked about or has failed before it got there."""
        if self.is_password is None:
            self.settle(call, self._typing.look(call))

    def record(self, call: "Call") -> None:
        """Complete the record once the call has ended. A text that may be a password is left out."""
        if self.is_password is False:
            call.gate.record.complete_arguments(call.id, call.args)
        elif call.run.can_resume:
            erase_argument(call.gate.state, call.run.id, self.text)


def hide_in_result(call: "Call", tool: Tool, data: Data) -> Data:
    """A desktop's or a flow's result quotes programs. A file, a page or a command's output is given whole."""
    if not call.has_passwords or call.parent or tool.effect not in (Effect.DESKTOP, Effect.OTHER):
        return data
    hidden: Data = call.gate.passwords.data(data, _NOT_QUOTED)
    return hidden


def hide_in_error(call: "Call", error: DeskhandError) -> None:
    if call.typed and error.code not in (Code.INTERRUPTED, Code.TIMEOUT):
        call.typed.look(call)
    if call.parent:  # the call that made this one may need the error as it is, and then hides them itself
        return
    hide = call.gate.passwords.text if call.has_passwords else passwords.hide_credentials
    error.message, error.hint = hide(error.message), hide(error.hint)
    if call.has_passwords:
        error.details = call.gate.passwords.data(error.details, _NOT_QUOTED)
    error.args = (error.code, error.message, error.hint, error.details)


def hide_in_preview(call: "Call", intent: Intent, preview: str) -> str:
    """In code that would run, a password that happens to be one of its words must not hide that word."""
    if call.has_passwords and intent.effect in (Effect.WEB, Effect.DESKTOP) and intent.command is None:
        return call.gate.passwords.text(preview)
    return passwords.hide_credentials(preview, in_a_command=True)


RECENT_SECONDS = 3600  # other runs are searched this far back, since each command line is a run of its own
CHAT_HISTORY = "chat-history"


def erase(state: State, home: Path, run: str, values: list[str]) -> None:
    """Erase passwords from the run's conversation, from other recent runs and from the chat's history."""
    passwords = Passwords()
    passwords.add(values)
    state.require(event_log.SCHEMA)
    runs = list(_conversation(state, run))
    since = time.time() - RECENT_SECONDS
    recent = state.query("SELECT id FROM runs WHERE coalesce(ended, started) > ?", (since,))
    among = "IN (SELECT value FROM json_each(?))"
    given = to_json([*runs, *(row["id"] for row in recent)])

    def in_json(hide: Callable[[Any], Any]) -> Callable[[str], str]:
        def change(stored: str) -> str:
            return to_json(hide(json.loads(stored))) if passwords.within(stored) else stored

        return change

    changed = _rewrite(state, "runs", "task", f"id {among}", given, passwords.text)
    changed += _rewrite(state, "calls", "args", f"run {among}", given, in_json(passwords.data))
    changed += _rewrite(state, "calls", "message", f"run {among}", given, passwords.text)
    hide_event = in_json(lambda event: event_log.for_storing(event, passwords))
    changed += _rewrite(state, "events", "event", f"run {among}", given, hide_event)
    if state.query("SELECT 1 FROM sqlite_master WHERE name = 'results'"):
        began = f"at >= (SELECT min(started) FROM runs WHERE id {among})"
        changed += _rewrite(
            state, "results", "text", began, given, lambda it: passwords.text(it.decode()).encode()
        )
    if changed:
        _drop_old_pages(state)
    with suppress(FileNotFoundError):
        typed = (home / CHAT_HISTORY).read_bytes().decode(errors="replace")
        if (hidden := passwords.text(typed)) != typed:
            write_atomically(home / CHAT_HISTORY, hidden.encode())


def erase_argument(state: State, run: str, value: str) -> None:
    """Erase a text that may be a password from a model's last reply, and leave it everywhere else."""
    state.require(event_log.SCHEMA)
    passwords = Passwords()
    passwords.add([value])
    last_reply = "SELECT max(id) FROM events WHERE run = ?1 AND json_extract(event, '$.type') = 'replied'"

    def change(stored: str) -> str:
        return to_json(event_log.for_storing(json.loads(stored), passwords))

    if _rewrite(state, "events", "event", f"run = ?1 AND id >= ({last_reply})", run, change):
        _drop_old_pages(state)


def _conversation(state: State, run: str | None) -> Iterator[str]:
    """Give a run, and the turns before it."""
    sql = "SELECT json_extract(event, '$.previous') FROM events WHERE run = ? ORDER BY id LIMIT 1"
    while run:
        yield run
        run = next((row[0] for row in state.query(sql, (run,))), None)


def _rewrite(
    state: State, table: str, column: str, where: str, given: str, change: Callable[[Any], Any]
) -> int:
    rows = state.query(f"SELECT id, {column} FROM {table} WHERE {where} AND {column} NOT NULL", (given,))
    updates = [(new, key) for key, old in rows if (new := change(old)) != old]
    if updates:
        with state.transaction() as db:
            db.executemany(f"UPDATE {table} SET {column} = ? WHERE id = ?", updates)
    return len(updates)


def _drop_old_pages(state: State) -> None:
    """The write-ahead log still holds each page as it was. `secure_delete` takes care of the main file."""
    state.query("PRAGMA wal_checkpoint(TRUNCATE)")
