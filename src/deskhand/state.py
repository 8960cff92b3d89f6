"""`state.db`: one SQLite file, in which each area keeps and migrates its own tables."""

import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from deskhand.errors import Code, DeskhandError

BUSY_SECONDS = 30


@dataclass(frozen=True)
class Schema:
    """An area's tables. Its version is its number of migrations, so only ever append to them."""

    area: str
    migrations: tuple[str, ...]


class State:
    """A connection that threads may share."""

    def __init__(self, home: Path) -> None:
        self.path = home / "state.db"
        self._lock = threading.RLock()
        self._current: set[str] = set()
        with self._explained():
            self._db = sqlite3.connect(
                self.path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
            self._db.row_factory = sqlite3.Row
            self._enter_wal_mode()
            self._db.execute("PRAGMA synchronous = NORMAL")
            self._db.execute("CREATE TABLE IF NOT EXISTS versions (area TEXT PRIMARY KEY, version INTEGER)")

    def require(self, schema: Schema) -> None:
        """Create the area's tables, or bring them up to date."""
        if schema.area in self._current:
            return
        if self._version(schema) < len(schema.migrations):
            with self.transaction() as db:
                for migration in schema.migrations[self._version(schema) :]:
                    for statement in migration.split(";"):
                        db.execute(statement)
                db.execute("REPLACE INTO versions VALUES (?, ?)", (schema.area, len(schema.migrations)))
        self._current.add(schema.area)

    def query(self, sql: str, values: Sequence[Any] = ()) -> list[sqlite3.Row]:
        """Run one statement, of any kind, and return its rows."""
        with self._lock, self._explained():
            return self._db.execute(sql, values).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock, self._explained():
            self._db.execute("BEGIN IMMEDIATE")
            with self._db:
                yield self._db

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def _version(self, schema: Schema) -> int:
        rows = self.query("SELECT version FROM versions WHERE area = ?", (schema.area,))
        version: int = rows[0]["version"] if rows else 0
        if version > len(schema.migrations):
            message = f"{self.path} was written by a newer deskhand"
            raise DeskhandError(Code.UNSUPPORTED, message, "upgrade deskhand, or set another DESKHAND_HOME")
        return version

    def _enter_wal_mode(self) -> None:
        # SQLite skips its busy handler here, so processes that create the file together must retry.
        deadline = time.monotonic() + BUSY_SECONDS
        while True:
            try:
                self._db.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
            raise
        except sqlite3.DatabaseError as error:
            hint = (
                "check that its disk has room; if the file is damaged, move it aside to start a new history"
            )
            raise DeskhandError(Code.FAILED, f"{self.path}: {error}", hint) from error
