"""Erases a password from what was stored before it was known to be one.

The user's task, a model's reply and the text put on the clipboard are all recorded before anything goes
into a password field.
"""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from deskhand import event_log
from deskhand.envelope import to_json
from deskhand.files.write import write_atomically
from deskhand.passwords import Passwords
from deskhand.state import State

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
