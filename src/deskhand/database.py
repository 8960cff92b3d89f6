"""Opens `state.db`, the one SQLite file in which each area keeps and migrates its own tables."""

import errno
import os
import sqlite3
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from deskhand.errors import FULL_DISK_HINT, Code, DeskhandError, explain
from deskhand.i18n import msg

BUSY_SECONDS = 30
RESERVE_BYTES = 1_000_000
_PROBE_BYTES = 65_536
_WORKING_BYTES = 400_000  # the room that it takes to record and to cover one call


class StorageError(DeskhandError):
    """Says that a database could not be read or written."""

    before_call = False  # whether the message says that the call did not run


class DiskFullError(StorageError):
    """Says that a database could not be written, as its disk is full."""


def is_disk_full(error: BaseException) -> bool:
    """Return whether an error means that a disk or a quota is full."""
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    return isinstance(error, DiskFullError)


@contextmanager
def before_running() -> Iterator[None]:
    """Make a failure to store something say that the call did not run."""
    try:
        yield
    except (StorageError, OSError) as error:
        if not isinstance(error, StorageError) and not is_disk_full(error):
            raise
        if isinstance(error, StorageError) and error.before_call:
            raise
        cause = explain(error)
        kind = DiskFullError if is_disk_full(error) else StorageError
        refusal = kind(
            Code.FAILED,
            msg("the call did not run, and nothing was changed: {message}", message=cause.message),
            cause.hint,
        )
        refusal.before_call = True
        raise refusal from error


class Reserve:
    """Holds some disk space back, so that a call which frees space can be recorded on a full disk."""

    def __init__(self, home: Path) -> None:
        self._path = home / "reserve"

    def fill(self) -> None:
        """Grow the reserve to its full size, if the disk has room to spare."""
        with suppress(OSError):
            missing = RESERVE_BYTES - (self._path.stat().st_size if self._path.exists() else 0)
            if missing > 0 and _free_bytes(self._path.parent) > 3 * RESERVE_BYTES:
                with self._path.open("ab") as file:
                    file.write(os.urandom(missing))  # zeros would be compressed away

    def make_room(self) -> None:
        """Give up as much of the reserve as it takes to store one call."""
        with suppress(OSError):
            if (lacking := _WORKING_BYTES - _free_bytes(self._path.parent)) > 0:
                self.release(lacking)

    def release(self, size: int = _WORKING_BYTES) -> None:
        """Give up `size` bytes of the reserve."""
        with suppress(OSError):
            os.truncate(self._path, max(0, self._path.stat().st_size - size))


def _free_bytes(folder: Path) -> int:
    if sys.platform == "win32":
        import shutil

        return shutil.disk_usage(folder).free
    usage = os.statvfs(folder)
    return usage.f_bavail * usage.f_frsize if usage.f_blocks else sys.maxsize


@dataclass(frozen=True)
class Schema:
    """Lists the migrations of one area's tables. Their number is its version, so only ever append."""

    area: str
    migrations: tuple[str, ...]


class Database:
    """Runs statements on `state.db`. Threads may share it, and its errors say what to do."""

    def __init__(self, folder: Path, reserve: Reserve | None = None) -> None:
        self.path = folder / "state.db"
        self._reserve = reserve or Reserve(folder)
        self._reserve.fill()
        self._reserve.make_room()
        self._lock = threading.RLock()
        self._current: set[str] = set()
        with self._explained():
            self._db = sqlite3.connect(
                self.path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
            self._db.row_factory = sqlite3.Row
            self._enter_wal_mode()
            self._db.execute("PRAGMA synchronous = NORMAL")
            self._db.execute("PRAGMA secure_delete = ON")  # or an erased password would stay in the file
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
            if not (self._db.in_transaction or sql.startswith("SELECT")):
                self._reserve.make_room()
            return self._db.execute(sql, values).fetchall()

    def insert(self, sql: str, values: Sequence[Any]) -> int:
        """Run one INSERT, and return the new row's id. That is quicker than `RETURNING`."""
        with self._lock, self._explained():
            if not self._db.in_transaction:
                self._reserve.make_room()
            return self._db.execute(sql, values).lastrowid or 0

    def query_each(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        """Run one statement for each row of values."""
        with self._lock, self._explained():
            self._db.executemany(sql, rows)

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Hold the write lock for a block. Its changes are committed together, or not at all."""
        with self._lock, self._explained():
            self._reserve.make_room()
            self._db.execute("BEGIN IMMEDIATE")
            with self._db:
                yield self._db

    @contextmanager
    def durable(self) -> Iterator[None]:
        """Have the changes that are made meanwhile reach the disk, so that they outlive a power cut."""
        with self._lock:
            self.query("PRAGMA synchronous = FULL")
            try:
                yield
            finally:
                self.query("PRAGMA synchronous = NORMAL")

    def close(self) -> None:
        """Close the connection."""
        with self._lock:
            self._db.close()

    def _version(self, schema: Schema) -> int:
        rows = self.query("SELECT version FROM versions WHERE area = ?", (schema.area,))
        version: int = rows[0]["version"] if rows else 0
        if version > len(schema.migrations):
            message = msg("{path} was written by a newer deskhand", path=self.path)
            raise DeskhandError(
                Code.UNSUPPORTED, message, msg("upgrade deskhand, or set another DESKHAND_HOME")
            )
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
        """Turn SQLite's errors into `StorageError`, except those that a fault in deskhand causes."""
        try:
            yield
        except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
            raise
        except sqlite3.DatabaseError as error:
            raise self._error_for(error) from error

    def _error_for(self, error: sqlite3.DatabaseError) -> StorageError:
        message = f"{self.path}: {error}"
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return StorageError(
                Code.FAILED, message, msg("the file is damaged; move it aside to start a new history")
            )
        if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            return StorageError(
                Code.FAILED, message, msg("another program has it locked; close that, or try again")
            )
        if code == sqlite3.SQLITE_FULL or self._is_out_of_room():
            self._reserve.release()  # a quota does not show as a lack of free space
            with suppress(sqlite3.Error, AttributeError):  # what was half written takes room too
                self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            return DiskFullError(
                Code.FAILED, msg("{path} cannot be written: the disk is full", path=self.path), FULL_DISK_HINT
            )
        hint = msg("check that you may write to {parent}, and that its disk works", parent=self.path.parent)
        return StorageError(Code.FAILED, message, hint)

    def _is_out_of_room(self) -> bool:
        """Try a write, since SQLite reports some failures on a full disk only as an I/O error."""
        import tempfile

        try:
            with tempfile.TemporaryFile(dir=self.path.parent, buffering=0) as file:
                return file.write(bytes(_PROBE_BYTES)) < _PROBE_BYTES
        except OSError as error:
            return is_disk_full(error)
