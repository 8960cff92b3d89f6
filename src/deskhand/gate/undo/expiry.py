"""Holds the store to its age and size limits, by dropping whole runs."""

import os
import time
from typing import NamedTuple

from deskhand.config import UndoLimits
from deskhand.gate.undo.log import Log
from deskhand.gate.undo.scanning import digests_in_use
from deskhand.gate.undo.store import Store

DAY = 86_400


class Stored(NamedTuple):
    run: str
    workspace: bytes
    last_used: float
    large_bytes: int
    small_bytes: int  # an upper bound: runs share copies


class Expiry:
    def __init__(self, log: Log, store: Store, limits: UndoLimits) -> None:
        self._log = log
        self._store = store
        self._max_age = limits.max_days * DAY
        self.max_bytes = limits.max_megabytes * 1_000_000

    def expires(self, run: str) -> float | None:
        used = self._log.last_used(run)
        return used and used + self._max_age

    def is_oversized(self, run: str) -> bool:
        sql = "SELECT total(size) FROM undo_files WHERE run = ?"
        return bool(self._log.state.query(sql, (run,))[0][0] > self.max_bytes)

    def is_due(self) -> bool:
        old = time.time() - self._max_age
        sql = (
            "SELECT 1 FROM undo_entries AS e WHERE at < ?1 "
            "AND NOT EXISTS (SELECT 1 FROM undo_entries WHERE run = e.run AND +at >= ?1) LIMIT 1"
        )
        stale_tree = self._store.db.query("SELECT 1 FROM trees WHERE scanned < ?", (old,))
        return bool(stale_tree or self._log.state.query(sql, (old,))) or self._size() > self.max_bytes

    def enforce(self, workspace: str) -> None:
        """The caller must hold every workspace, since a step under way has copies that nothing lists yet."""
        now = time.time()
        runs = self._runs()
        self._drop([it for it in runs if it.last_used < now - self._max_age])
        self._forget_trees("scanned < ?", now - self._max_age)
        self._sweep()
        # A workspace's newest run gets a day's grace, even if it deleted more than the store may hold.
        runs = self._runs()
        spared = [it for it in {it.workspace: it for it in runs}.values() if it.last_used > now - DAY]
        limit = self.max_bytes + sum(it.large_bytes for it in spared if it.large_bytes > self.max_bytes)
        waiting = sorted(
            set(runs) - set(spared), key=lambda it: (it.large_bytes <= self.max_bytes, it.last_used)
        )
        if self._size() > limit:
            # Other workspaces' scans are only a cache, but one that is slow to fill again.
            crowded = self._store.database_bytes() > self.max_bytes / 2
            self._forget_trees(
                "scanned < ? AND root != ?", now if crowded else now - DAY, os.fsencode(workspace)
            )
            self._sweep()
        while waiting and (excess := self._size() - limit) > 0:
            doomed = []
            while waiting and excess > 0:
                doomed.append(waiting.pop(0))
                excess -= doomed[-1].large_bytes + doomed[-1].small_bytes
            self._drop(doomed)
            self._sweep()

    def _size(self) -> int:
        sql = "SELECT total(size) FROM undo_files"
        return int(self._log.state.query(sql)[0][0]) + self._store.database_bytes()

    def _runs(self) -> list[Stored]:
        """Oldest first."""
        large = dict(map(tuple, self._log.state.query("SELECT run, sum(size) FROM undo_files GROUP BY run")))
        sql = "SELECT run, workspace, max(at), sum(bytes) FROM undo_entries GROUP BY run ORDER BY 3"
        rows = self._log.state.query(sql)
        return [Stored(run, workspace, at, large.get(run, 0), small) for run, workspace, at, small in rows]

    def _drop(self, runs: list[Stored]) -> None:
        with self._log.state.transaction() as db:
            for run, *_ in runs:
                entries = "SELECT id FROM undo_entries WHERE run = ?"
                db.execute(f"DELETE FROM undo_changes WHERE entry IN ({entries})", (run,))
                db.execute("DELETE FROM undo_entries WHERE run = ?", (run,))
                db.execute("DELETE FROM undo_files WHERE run = ?", (run,))
                db.execute("REPLACE INTO undo_expired VALUES (?, ?)", (run, time.time()))

    def _forget_trees(self, where: str, *values: float | bytes) -> None:
        with self._store.db.transaction() as db:
            db.execute(f"DELETE FROM listings WHERE root IN (SELECT root FROM trees WHERE {where})", values)
            db.execute(f"DELETE FROM trees WHERE {where}", values)

    def _sweep(self) -> None:
        """Remove the content that no run and no scan refers to."""
        query = self._log.state.query
        contents = "SELECT json_extract({}, '$[6]') FROM undo_changes"
        logged = query(f"{contents.format('before')} UNION {contents.format('after')}")
        self._store.drop_copies_except({row[0] for row in logged} | digests_in_use(self._store))
        held = {os.fsdecode(row[0]) for row in query("SELECT place FROM undo_files")}
        self._store.drop_files(set(self._store.kept_files()) - held)
