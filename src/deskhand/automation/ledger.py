"""Which rows of a table have gone into a form. Written before each row is sent, it outlives a crash."""

import hashlib
import json
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from enum import StrEnum

from deskhand.errors import Code, DeskhandError
from deskhand.state import Schema, State

SCHEMA = Schema(
    "ledger",
    (
        """
        CREATE TABLE ledger (
            source TEXT, target TEXT, row TEXT, fate TEXT NOT NULL, run TEXT, at REAL,
            PRIMARY KEY (source, target, row)
        ) WITHOUT ROWID;
        CREATE TABLE ledger_aliases (
            source TEXT, alias TEXT, target TEXT NOT NULL, PRIMARY KEY (source, alias)
        ) WITHOUT ROWID
        """,
    ),
)


class Fate(StrEnum):
    SENT = "sent"  # and no answer was seen
    SAVED = "saved"


def row_keys(rows: Iterable[Mapping[str, str]]) -> Iterator[str]:
    """A row is known by its content and occurrence, so that a table may be edited or sorted.

    Keys are stored: changing how they are made would enter every row again.
    """
    seen: Counter[str] = Counter()
    for row in rows:
        cells = sorted((column.casefold(), cell.strip()) for column, cell in row.items() if cell.strip())
        digest = hashlib.sha256(json.dumps(cells).encode()).hexdigest()[:32]
        seen[digest] += 1
        yield f"{digest}-{seen[digest]}"


class Ledger:
    """The rows of one `source`, such as a sheet, that went to one `target`, such as a form."""

    def __init__(self, state: State, run: str, source: str, target: str) -> None:
        state.require(SCHEMA)
        self._state = state
        self._run = run
        known = state.query(
            "SELECT target FROM ledger_aliases WHERE source = ? AND alias = ?", (source, target)
        )
        self._job = (source, known[0]["target"] if known else target)
        self._names = {target, self._job[1]}

    def fates(self) -> dict[str, Fate]:
        rows = self._state.query("SELECT row, fate FROM ledger WHERE source = ? AND target = ?", self._job)
        return {row["row"]: Fate(row["fate"]) for row in rows}

    def mark(self, key: str, fate: Fate) -> None:
        values = (*self._job, key, fate, self._run, time.time())
        self._state.query("REPLACE INTO ledger VALUES (?, ?, ?, ?, ?, ?)", values)

    def forget(self, key: str) -> None:
        self._state.query("DELETE FROM ledger WHERE source = ? AND target = ? AND row = ?", (*self._job, key))

    def clear(self) -> None:
        self._state.query("DELETE FROM ledger WHERE source = ? AND target = ?", self._job)

    def also_called(self, alias: str) -> None:
        """The target goes by another name now, as a window does whose title shows the last save."""
        if alias not in self._names:
            self._names.add(alias)
            source, target = self._job
            self._state.query("REPLACE INTO ledger_aliases VALUES (?, ?, ?)", (source, alias, target))


@contextmanager
def exclusive(state: State, name: str, busy: str) -> Iterator[None]:
    """Keep a second job away from `name`. The system frees the lock if this process dies."""
    import filelock

    digest = hashlib.sha256(name.encode()).hexdigest()[:16]
    try:
        held = filelock.FileLock(state.path.parent / "locks" / f"rows-{digest}", blocking=False).acquire()
    except filelock.Timeout:
        raise DeskhandError(Code.CONFLICT, busy, "wait until it has finished") from None
    with held:
        yield
