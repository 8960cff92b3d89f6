"""Lets one step at a time change a folder, across processes.

A lock is a locked file and a row in the database. The system unlocks the file when its process ends, so a
row whose file can be locked shows a crash, and the work saved with it tells what was left undone.
"""

import json
import logging
import os
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from deskhand.database import Database
from deskhand.errors import Code, DeskhandError
from deskhand.gate.undo.changes import within
from deskhand.i18n import msg, translate

logger = logging.getLogger(__name__)

MAX_WAIT_SECONDS = 900
_SILENT_WAIT_SECONDS = 5
_WEEK_SECONDS = 7 * 86_400
_POLL_SECONDS = 0.02
_BEAT_SECONDS = 0.1
MISSED_BEATS_SECONDS = 0.5
_EVERYWHERE = [""]
_SHARED_PREFIX = "job-"
_BECAME_SHARED = -1  # in the place of a lender's process id: the step goes on as a job, and blocks no other
_FOLDER = "undo/claims"  # in the home


def has_locks(home: Path) -> bool:
    """Tell whether any step holds a lock or has died with one, without opening the journal."""
    return any((home / _FOLDER).glob("*"))


class StepLock:
    """Holds some folders for one step, for as long as its file is locked."""

    def __init__(self, database: Database, file: Path, descriptor: int, roots: list[str]) -> None:
        self.name = file.name
        self.roots = roots
        self._database = database
        self.file = file
        self._descriptor = descriptor

    def save_work(self, key: str, work: Any) -> None:
        """Write down, before doing it, what recovery would have to finish. None strikes it out."""
        if work is None:
            self._database.query("DELETE FROM undo_work WHERE claim = ? AND key = ?", (self.name, key))
        else:
            self._database.query(
                "REPLACE INTO undo_work VALUES (?, ?, ?)", (self.name, key, json.dumps(work))
            )

    def saved_work(self, key: str) -> Any:
        """Return what `save_work` wrote under this key, or None."""
        rows = self._database.query(
            "SELECT work FROM undo_work WHERE claim = ? AND key = ?", (self.name, key)
        )
        return json.loads(rows[0][0]) if rows else None

    def has_work(self) -> bool:
        """Tell whether any saved work is still to be finished."""
        return bool(self._database.query("SELECT 1 FROM undo_work WHERE claim = ?", (self.name,)))

    def hand_over(self) -> "StepLock":
        """Turn the lock into a background job's, and return that. Releasing this one then does nothing."""
        self._database.query("UPDATE undo_claims SET lender = ? WHERE name = ?", (_BECAME_SHARED, self.name))
        descriptor, self._descriptor = self._descriptor, -1
        return StepLock(self._database, self.file, descriptor, self.roots)

    def died_by(self) -> int:
        """Return the time, in ns, by which a dead holder had surely stopped."""
        return os.stat(self.file).st_mtime_ns + int(MISSED_BEATS_SECONDS * 1e9)

    def finish(self) -> None:
        """Remove the lock and its saved work, as all of that is done."""
        with self._database.transaction() as db:
            db.execute("DELETE FROM undo_work WHERE claim = ?", (self.name,))
            db.execute("DELETE FROM undo_claims WHERE name = ?", (self.name,))
        self.release()
        with suppress(OSError):
            self.file.unlink()

    def release(self) -> None:
        """Unlock the file. Unless the lock was finished, the next command recovers its work."""
        if self._descriptor >= 0:
            os.close(self._descriptor)
            self._descriptor = -1


class Heartbeat:
    """Touches the files of held locks, so that recovery can tell a dead step's changes from later ones."""

    def __init__(self) -> None:
        self._files: list[Path] = []  # one is there twice while a step becomes a job
        self._mutex = threading.Lock()
        self._running = False

    @contextmanager
    def keep_fresh(self, lock: StepLock) -> Iterator[None]:
        """Keep touching a lock's file, from a background thread, for the length of a `with` block."""
        os.utime(lock.file)
        with self._mutex:
            self._files.append(lock.file)
            if not self._running:
                self._running = True
                threading.Thread(target=self._beat, name="undo heartbeat", daemon=True).start()
        try:
            yield
        finally:
            with self._mutex:
                self._files.remove(lock.file)

    def _beat(self) -> None:
        while True:
            time.sleep(_BEAT_SECONDS)
            with self._mutex:
                if not self._files:
                    self._running = False
                    return
                for file in self._files:
                    with suppress(OSError):
                        os.utime(file)


class StepLocks:
    """Hands out the locks of one home, and calls `recover` for each dead one that it meets."""

    def __init__(self, database: Database, home: Path, recover: Callable[[StepLock], None]) -> None:
        self._database = database
        self._folder = home / _FOLDER
        self._folder.mkdir(mode=0o700, exist_ok=True)
        self._recover = recover

    def try_acquire(
        self, roots: list[str], own: Collection[str] = (), *, inheritable: bool = False
    ) -> StepLock | None:
        """Lock the roots, or return None if a living step holds one of them.

        The locks named in `own` are the caller's, and do not conflict. An `inheritable` lock also covers
        the calls of child processes.
        """
        for name, held in self._overlapping(roots):
            if self._is_shared(name):
                self._recover_if_dead(name, held)
        while True:
            lock = self._new_lock("step-", roots)
            try:
                with self._database.transaction() as db:
                    others = dict(self._conflicts(roots, own))
                    if not others:
                        values = (lock.name, os.getpid() if inheritable else None, json.dumps(roots))
                        db.execute("INSERT INTO undo_claims VALUES (?, ?, ?)", values)
            except BaseException:
                lock.release()
                raise
            if not others:
                return lock
            lock.finish()
            if not all(self._recover_if_dead(name, held) for name, held in others.items()):
                return None

    def acquire(
        self,
        roots: list[str],
        own: Collection[str] = (),
        *,
        inheritable: bool = False,
        checkpoint: Callable[[], None] = lambda: None,
    ) -> StepLock:
        """Lock the roots, waiting for any other step that holds one of them."""
        started = time.monotonic()
        has_warned = False
        while (lock := self.try_acquire(roots, own, inheritable=inheritable)) is None:
            while not all(self._recover_if_dead(*it) for it in self._conflicts(roots, own)):
                checkpoint()
                waited = time.monotonic() - started
                if waited > _SILENT_WAIT_SECONDS and not has_warned:
                    logger.warning(translate(msg("waiting for another run that is changing these files")))
                    has_warned = True
                if waited > MAX_WAIT_SECONDS:
                    raise DeskhandError(
                        Code.TIMEOUT,
                        msg(
                            "another run has been changing {folder} for {minutes} minutes",
                            folder=roots[0],
                            minutes=MAX_WAIT_SECONDS // 60,
                        ),
                        msg("wait for it or stop it; see `deskhand history`"),
                    )
                time.sleep(_POLL_SECONDS)
        return lock

    @contextmanager
    def everywhere(self) -> Iterator[bool]:
        """Lock every workspace, so that content can leave the store. Yields False if a step holds one."""
        lock = None if self._has_stranded_lock() else self.try_acquire(_EVERYWHERE)
        try:
            yield lock is not None
        finally:
            if lock:
                lock.finish()

    def share(self, roots: list[str]) -> StepLock:
        """Make a background job's lock. It blocks no step, but keeps content from leaving the store."""
        lock = self._new_lock(_SHARED_PREFIX, roots)
        self._database.query("INSERT INTO undo_claims VALUES (?, NULL, ?)", (lock.name, json.dumps(roots)))
        return lock

    def is_held_by_parent(self, roots: list[str]) -> bool:
        """Tell whether a parent process has locked the roots and waits for us, its MCP server."""
        for name, holder, held in self._database.query("SELECT * FROM undo_claims WHERE lender IS NOT NULL"):
            if all(any(within(root, outer) for outer in json.loads(held)) for root in roots):
                import psutil

                if holder in (parent.pid for parent in psutil.Process().parents()):
                    return not self._recover_if_dead(name, json.loads(held))
        return False

    def recover(self, roots: list[str]) -> None:
        """Finish what dead steps left in these roots, without waiting for living ones."""
        for name, held in self._overlapping(roots):
            self._recover_if_dead(name, held)
        for file in self._folder.iterdir():
            with suppress(FileNotFoundError, PermissionError):
                # A file with no row is from a process that died as it began or ended, or is just beginning.
                if _age(file) > 60 and not self._exists(file.name):
                    file.unlink()

    def _has_stranded_lock(self) -> bool:
        """Tell whether a recent lock cannot be recovered yet, as its drive is unplugged."""
        for name, roots in self._overlapping(_EVERYWHERE):
            with suppress(FileNotFoundError):
                if not os.path.isdir(roots[0]) and _age(self._folder / name) < _WEEK_SECONDS:
                    return True
        return False

    def _conflicts(self, roots: list[str], own: Collection[str]) -> Iterator[tuple[str, list[str]]]:
        for name, held in self._overlapping(roots):
            if name not in own and (roots == _EVERYWHERE or not self._is_shared(name)):
                yield name, held

    def _is_shared(self, name: str) -> bool:
        handed_over = "SELECT 1 FROM undo_claims WHERE name = ? AND lender = ?"
        return name.startswith(_SHARED_PREFIX) or bool(
            self._database.query(handed_over, (name, _BECAME_SHARED))
        )

    def _overlapping(self, roots: list[str]) -> Iterator[tuple[str, list[str]]]:
        for name, stored in self._database.query("SELECT name, roots FROM undo_claims"):
            held = json.loads(stored)
            if any(within(one, other) or within(other, one) for one in roots for other in held):
                yield name, held

    def _exists(self, name: str) -> bool:
        return bool(self._database.query("SELECT 1 FROM undo_claims WHERE name = ?", (name,)))

    def _recover_if_dead(self, name: str, roots: list[str]) -> bool:
        """Recover and remove a lock whose holder has died. Returns False if the holder lives."""
        if (lock := self._try_lock(name, roots)) is None:
            return False
        try:
            if self._exists(name):
                self._recover(lock)
            lock.finish()
        finally:
            lock.release()
        return True

    def _new_lock(self, prefix: str, roots: list[str]) -> StepLock:
        lock = self._try_lock(prefix + os.urandom(8).hex(), roots)
        assert lock is not None  # nobody else knows its name
        return lock

    def _try_lock(self, name: str, roots: list[str]) -> StepLock | None:
        file = self._folder / name
        descriptor = os.open(file, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            _lock_without_waiting(descriptor)
        except (BlockingIOError, PermissionError):
            os.close(descriptor)
            return None
        return StepLock(self._database, file, descriptor, roots)


def _age(file: Path) -> float:
    return time.time() - file.stat().st_mtime


def _lock_without_waiting(descriptor: int) -> None:
    if sys.platform == "win32":
        import msvcrt

        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
    else:
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
