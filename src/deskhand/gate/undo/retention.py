"""Holds the store to its age and size limits by dropping whole runs, and carries out `deskhand prune`."""

import logging
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from typing_extensions import TypedDict

from deskhand.config import UndoLimits
from deskhand.database import Schema
from deskhand.errors import Code, DeskhandError
from deskhand.files import previews, volumes
from deskhand.gate.undo.change_log import ChangeLog
from deskhand.gate.undo.locks import StepLocks
from deskhand.gate.undo.store import Store
from deskhand.gate.undo.tree_scans import digests_in_use
from deskhand.i18n import joined, msg, plural
from deskhand.text import name_some

logger = logging.getLogger(__name__)

_DAY = 86_400
_RECENT = 7 * _DAY
_IDLE_SECONDS = 3600
_RECHECK_SECONDS = 60  # within one run
_LARGE_SHARE = 100  # a run is large if it takes a hundredth of the limit

SCHEMA = Schema("undo expiry", ("CREATE TABLE undo_notices (run TEXT PRIMARY KEY, expires REAL NOT NULL)",))


_MAX_LISTED = 10


class StoredRun(TypedDict):
    """Describes a run that the store holds, as `deskhand prune --json` prints it."""

    run: str
    workspace: str
    bytes: int  # at most: runs share the copies of small files


class Pruned(TypedDict):
    """Holds the runs that were dropped, and the largest of those that are left."""

    dropped: list[str]
    largest: list[StoredRun]  # of the runs that are left


class RetainedRun(NamedTuple):
    """Holds what decides whether a run stays: when it was last used, and its size."""

    run: str
    workspace: bytes
    last_used: float
    size: int  # an upper bound: runs share the copies of small files


class Retention:
    """Decides which runs expire, and removes their content. A recent run gets a day's notice.

    Content is removed only while every workspace is locked, since a step that is under way has copies that
    nothing lists yet.
    """

    def __init__(self, log: ChangeLog, store: Store, locks: StepLocks, limits: UndoLimits) -> None:
        log.database.require(SCHEMA)
        self._log = log
        self._store = store
        self._locks = locks
        self._enforced_for = ""  # the run in which the limits were last checked
        self._enforced_at = 0.0
        self._max_age = limits.max_days * _DAY
        self._max_bytes = limits.max_megabytes * 1_000_000

    def expires(self, run: str) -> float | None:
        """Return when a run's undo expires, or None if the store has nothing of it."""
        used = self._log.last_used(run)
        return used and min(used + self._max_age, self._notices().get(run, float("inf")))

    def is_announced(self, run: str) -> bool:
        """Tell whether the run expires early, because the store is over its size."""
        return run in self._notices()

    def announce(self) -> list[str]:
        """Set the day on which each recent run that the store has no room for expires.

        Returns the notices.
        """
        now, notices = time.time(), self._notices()
        news = [it for it in self._surplus() if it.run not in notices and it.last_used > now - _RECENT]
        if not news:
            return []
        with self._log.database.transaction() as db:
            db.executemany("REPLACE INTO undo_notices VALUES (?, ?)", [(it.run, now + _DAY) for it in news])
        named = name_some(
            [
                msg(
                    "{run} ({size}, in {workspace})",
                    run=it.run,
                    size=previews.size_in_words(it.size),
                    workspace=os.fsdecode(it.workspace),
                )
                for it in news
            ]
        )
        moment = time.strftime("%Y-%m-%d %H:%M", time.localtime(now + _DAY))
        return [
            msg(
                "the undo store is over its limit, so the undo of run {runs} expires on {moment}. "
                "To keep it, the user can raise `max_megabytes` under [undo] in config.toml",
                runs=named,
                moment=moment,
            )
        ]

    def enforce(self, workspace: str, run: str = "") -> None:
        """Drop what is over the limits, unless a step is under way somewhere. A failure is only logged."""
        if run and run == self._enforced_for and time.monotonic() < self._enforced_at + _RECHECK_SECONDS:
            return
        try:
            if self._is_due(workspace):
                with self._locks.everywhere() as is_locked:
                    if not is_locked:
                        return
                    self._trim(workspace)
            self._enforced_for, self._enforced_at = run, time.monotonic()
        except (OSError, DeskhandError) as error:
            logger.warning("the undo store could not be trimmed: %s", error)

    def prune(self, runs: Sequence[str] | None) -> Pruned:
        """Drop the undo of these runs, or with None of all runs, and all that only makes a scan faster."""
        with self._locks.everywhere() as is_locked:
            if not is_locked:
                raise DeskhandError(
                    Code.CONFLICT,
                    msg("a run is changing files, or was killed on a drive that is not connected now"),
                    msg("wait for it, or connect the drive"),
                )
            stored = [it.run for it in self._runs()]
            dropped = stored if runs is None else list(runs)
            if unknown := [run for run in dropped if run not in stored]:
                raise DeskhandError(
                    Code.NOT_FOUND,
                    msg("the undo store holds nothing of run {run!r}", run=unknown[0]),
                    msg("nothing was dropped; `deskhand prune` lists runs"),
                )
            self._drop_copies(self._idle_copies(0))
            self._drop(dropped)
            self._sweep()  # large files go first, which on a full disk makes room for the rest
            if not self._jobs_need_scans():
                self._forget_trees([root for (root,) in self._store.db.query("SELECT root FROM trees")])
                self._sweep()
        left = sorted(self._runs(), key=lambda it: -it.size)[:_MAX_LISTED]
        largest = [StoredRun(run=it.run, workspace=os.fsdecode(it.workspace), bytes=it.size) for it in left]
        return Pruned(dropped=dropped, largest=largest)

    def _is_due(self, workspace: str) -> bool:
        """Tell, without locking anything, whether there is something to drop."""
        old = time.time() - self._max_age
        sql = (
            "SELECT 1 FROM undo_entries AS e WHERE at < ?1 "
            "AND NOT EXISTS (SELECT 1 FROM undo_entries WHERE run = e.run AND +at >= ?1) LIMIT 1"
        )
        if self._log.database.query(sql, (old,)) or self._stale_trees(workspace) or self._idle_copies(_DAY):
            return True
        surplus = self._surplus()
        return bool(self._overdue(surplus) or self._notices().keys() - {it.run for it in surplus})

    def _trim(self, workspace: str) -> None:
        """Drop the old runs, scans and copies, and then the runs that there is no room for."""
        self._drop(it.run for it in self._runs() if it.last_used < time.time() - self._max_age)
        self._forget_trees(self._stale_trees(workspace))
        self._drop_copies(self._idle_copies(_DAY))
        self._sweep()
        surplus = self._surplus()
        for run in self._notices().keys() - {it.run for it in surplus}:  # there is room for it again
            self._log.database.query("DELETE FROM undo_notices WHERE run = ?", (run,))
        if overdue := self._overdue(surplus):
            self._drop(overdue)
            self._sweep()

    def _runs(self) -> list[RetainedRun]:
        """Return the runs that can be undone or redone, oldest first."""
        large = dict(
            map(tuple, self._log.database.query("SELECT run, sum(size) FROM undo_files GROUP BY run"))
        )
        sql = "SELECT run, workspace, max(at), sum(bytes) FROM undo_entries GROUP BY run ORDER BY 3"
        return [
            RetainedRun(run, workspace, at, large.get(run, 0) + small)
            for run, workspace, at, small in self._log.database.query(sql)
        ]

    def _surplus(self) -> list[RetainedRun]:
        """Return the runs that newer ones have crowded out. Small runs never crowd out a large one."""
        file_bytes = self._log.database.query("SELECT total(size) FROM undo_files")[0][0]
        if file_bytes + self._store.database_bytes() <= self._max_bytes:
            return []
        runs, threshold = self._runs(), self._max_bytes / _LARGE_SHARE
        large = self._crowded_out([it for it in runs if it.size >= threshold])
        return [*large, *self._crowded_out([it for it in runs if it.size < threshold])]

    def _crowded_out(self, runs: list[RetainedRun]) -> Iterator[RetainedRun]:
        newer = 0
        for run in reversed(runs):
            if newer + run.size > self._max_bytes and newer >= min(run.size, self._max_bytes / 2):
                yield run
            else:
                newer += run.size

    def _overdue(self, surplus: list[RetainedRun]) -> list[str]:
        """Return the surplus runs whose notice has run out, or that are too old to need one."""
        now, notices = time.time(), self._notices()
        return [it.run for it in surplus if notices.get(it.run, it.last_used + _RECENT) <= now]

    def _notices(self) -> dict[str, float]:
        return dict(map(tuple, self._log.database.query("SELECT run, expires FROM undo_notices")))

    def _stale_trees(self, workspace: str) -> list[bytes]:
        """Return the roots whose scans can go. A scan is only a cache, but it is slow to make again."""
        is_crowded = self._store.database_bytes() > self._max_bytes / 2 and not self._jobs_need_scans()
        sql = "SELECT root FROM trees WHERE scanned < ? OR (scanned < ? AND root != ?)"
        now = time.time()
        values = (now - self._max_age, now - _IDLE_SECONDS if is_crowded else 0, os.fsencode(workspace))
        return [root for (root,) in self._store.db.query(sql, values)]

    def _idle_copies(self, seconds: float) -> list[Path]:
        """Return the folders of copies that no step has used for so long, or that lie on a full volume."""
        idle = []
        for folder in self._store.copy_folders():
            with suppress(OSError):
                is_idle = folder.stat().st_mtime <= time.time() - seconds
                if (is_idle or volumes.is_nearly_full(str(folder))) and any(folder.iterdir()):
                    idle.append(folder)
        return [] if idle and self._jobs_need_scans() else idle

    def _jobs_need_scans(self) -> bool:
        """Tell whether a background job may have made changes that only the last scan can bring back."""
        workspaces = {row[0] for row in self._log.database.query("SELECT workspace FROM undo_jobs")}
        return any(self._store.db.query("SELECT 1 FROM trees WHERE root = ?", (it,)) for it in workspaces)

    def _drop_copies(self, folders: list[Path]) -> None:
        self._store.drop_files([str(copy) for folder in folders for copy in folder.iterdir()])

    def _drop(self, runs: Iterable[str]) -> None:
        with self._log.database.transaction() as db:
            for run in list(runs):
                entries = "SELECT id FROM undo_entries WHERE run = ?"
                db.execute(f"DELETE FROM undo_changes WHERE entry IN ({entries})", (run,))
                for table in ("undo_entries", "undo_files", "undo_notices"):
                    db.execute(f"DELETE FROM {table} WHERE run = ?", (run,))
                db.execute("REPLACE INTO undo_expired VALUES (?, ?)", (run, time.time()))

    def _forget_trees(self, roots: list[bytes]) -> None:
        with self._store.db.transaction() as db:
            for table in ("listings", "trees"):
                db.executemany(f"DELETE FROM {table} WHERE root = ?", [(root,) for root in roots])

    def _sweep(self) -> None:
        """Remove the content that no run and no scan refers to."""
        query = self._log.database.query
        held = {os.fsdecode(row[0]) for row in query("SELECT place FROM undo_files")}
        self._store.drop_files(set(self._store.kept_files()) - held)
        contents = "SELECT json_extract({}, '$[6]') FROM undo_changes"
        logged = query(f"{contents.format('before')} UNION {contents.format('after')}")
        self._store.drop_copies_except({row[0] for row in logged} | digests_in_use(self._store))


def as_text(result: Pruned) -> str:
    """Render the result of a prune for a terminal."""
    count = len(result["dropped"])
    lines = (
        [plural("Dropped the undo of {count:,} run.", "Dropped the undo of {count:,} runs.", count)]
        if count
        else []
    )
    if not result["largest"]:
        return joined("\n", [*lines, msg("The undo store is empty.")])
    lines.append(msg("The largest runs in the undo store, which `deskhand prune RUN` drops for good:"))
    lines += (
        f"{it['run']}  {previews.size_in_words(it['bytes']):>9}  {it['workspace']}"
        for it in result["largest"]
    )
    return joined("\n", lines)
