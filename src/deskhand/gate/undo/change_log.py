"""Stores in the database what each step changed, and whether that has been undone."""

import json
import os
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple, cast

from deskhand.database import Database, Schema
from deskhand.gate.undo.changes import Change, FileInfo, alike, from_json, origins

# An entry with no step is an undo. It holds what the undo displaced, and redo takes it back.
SCHEMA = Schema(
    "undo",
    (
        """
        CREATE TABLE undo_entries (
            id INTEGER PRIMARY KEY AUTOINCREMENT, workspace BLOB NOT NULL, run TEXT NOT NULL, step INTEGER,
            at REAL NOT NULL, heads TEXT NOT NULL, visible INTEGER NOT NULL, bytes INTEGER NOT NULL
        );
        CREATE INDEX undo_entries_by_run ON undo_entries (run);
        CREATE INDEX undo_entries_by_workspace ON undo_entries (workspace, id);
        CREATE INDEX undo_entries_by_age ON undo_entries (at);
        CREATE TABLE undo_changes (
            id INTEGER PRIMARY KEY, entry INTEGER NOT NULL, path BLOB NOT NULL, before TEXT, after TEXT,
            attributed INTEGER NOT NULL, lost INTEGER NOT NULL, visible INTEGER NOT NULL, origin BLOB,
            undone_by INTEGER
        );
        CREATE INDEX undo_changes_by_entry ON undo_changes (entry);
        CREATE INDEX undo_changes_by_path ON undo_changes (path);
        CREATE INDEX undo_changes_by_undo ON undo_changes (undone_by) WHERE undone_by IS NOT NULL;
        CREATE TABLE undo_files (
            place BLOB NOT NULL, run TEXT NOT NULL, size INTEGER NOT NULL, PRIMARY KEY (place, run)
        );
        CREATE TABLE undo_expired (run TEXT PRIMARY KEY, at REAL NOT NULL);
        CREATE TABLE undo_claims (name TEXT PRIMARY KEY, lender INTEGER, roots TEXT NOT NULL);
        CREATE TABLE undo_work (claim TEXT, key TEXT, work TEXT NOT NULL, PRIMARY KEY (claim, key));
        CREATE TABLE undo_jobs (workspace BLOB NOT NULL, run TEXT, step INTEGER, pid INTEGER, started REAL);
        CREATE TABLE undo_uncovered (workspace BLOB PRIMARY KEY)
        """,
        # Version 1 noted where git's HEAD was. Undo keeps the repository's own files instead.
        "ALTER TABLE undo_entries DROP COLUMN heads",
    ),
)


class StepId(NamedTuple):
    """Identifies a step of a run, or with no number an undo of that run."""

    workspace: str
    run: str
    number: int | None  # None for an undo


class LoggedChange(NamedTuple):
    """Holds a change with its place in the log. Sorting puts them in the order in which they were logged."""

    id: int
    entry: int
    step: StepId
    change: Change
    origin: str | None  # where the file was moved from
    undone: bool


class ChangeLog:
    """Reads and writes the log's entries, each of which holds the changes of a step or of an undo.

    The methods that write expect the caller's transaction, so that a lock's saved work changes with them.
    """

    def __init__(self, database: Database) -> None:
        database.require(SCHEMA)
        self.database = database

    def add(self, step: StepId, changes: Sequence[Change]) -> int:
        """Log changes as a new entry, and return its id."""
        copied = sum(info.size for it in changes for info in (it.before, it.after) if info and info.content)
        visible = any(change.visible for change in changes)
        values = (os.fsencode(step.workspace), step.run, step.number, time.time(), visible, copied)
        sql = "INSERT INTO undo_entries VALUES (NULL, ?, ?, ?, ?, ?, ?) RETURNING id"
        entry: int = self.database.query(sql, values)[0][0]
        moved = {path: os.fsencode(origin) for path, origin in origins(changes).items()}
        rows = (
            (
                entry,
                os.fsencode(it.path),
                it.before and json.dumps(it.before),
                it.after and json.dumps(it.after),
                it.attributed,
                it.lost,
                it.visible,
                moved.get(it.path),
            )
            for it in changes
        )
        self.database.query_each("INSERT INTO undo_changes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, NULL)", rows)
        return entry

    def mark_undone(self, changes: Iterable[LoggedChange], undo: int) -> None:
        """Note that the undo with this entry took these changes back."""
        self.database.query_each(
            "UPDATE undo_changes SET undone_by = ? WHERE id = ?", ((undo, it.id) for it in changes)
        )

    def remove_undo(self, undo: int) -> None:
        """Delete an undo's entry, and put the changes that it took back in force again."""
        self.database.query("UPDATE undo_changes SET undone_by = NULL WHERE undone_by = ?", (undo,))
        self.database.query("DELETE FROM undo_changes WHERE entry = ?", (undo,))
        self.database.query("DELETE FROM undo_entries WHERE id = ?", (undo,))

    def hold(self, run: str, files: dict[str, int]) -> None:
        """Note that a run needs these kept files, each given with its size."""
        rows = ((os.fsencode(place), run, size) for place, size in files.items())
        self.database.query_each("REPLACE INTO undo_files VALUES (?, ?, ?)", rows)

    def release(self, run: str, places: Iterable[str]) -> list[str]:
        """Give up a run's hold on kept files, and return those that no other run needs."""
        unneeded = []
        for place in places:
            self.database.query(
                "DELETE FROM undo_files WHERE place = ? AND run = ?", (os.fsencode(place), run)
            )
            if not self.database.query("SELECT 1 FROM undo_files WHERE place = ?", (os.fsencode(place),)):
                unneeded.append(place)
        return unneeded

    def of_run(self, run: str, step: int | None = None) -> list[LoggedChange]:
        """Return the changes of a run's steps, or of one step, whether they are undone or not."""
        return self._select("e.run = ? AND e.step = coalesce(?, e.step)", run, step)

    def displaced_by(
        self, run: str, besides: Collection[LoggedChange] = (), redone: int | None = None
    ) -> set[str]:
        """Return the identities of the files that a run destroyed, in the steps that will be in force."""
        where = "e.run = ? AND e.step AND (c.undone_by IS NULL OR c.undone_by = ?)"
        changes = set(self._select(where, run, redone)) - set(besides)
        remaining = {(it.entry, info.identity) for it in changes if (info := it.change.after)}
        before = {(it.entry, info.identity) for it in changes if (info := it.change.before)}
        return {identity for _, identity in before - remaining}

    def of_path(self, path: str) -> list[LoggedChange]:
        """Return every step's changes to one path, oldest first."""
        return self._select("c.path = ? AND e.step", os.fsencode(path))

    def made(self, run: str, path: str, info: FileInfo) -> bool:
        """Tell whether a file is as the run left it, and traces back to its creation by that run."""
        where = "c.path = ? AND +e.run = ? AND e.step AND c.undone_by IS NULL AND +e.id < ?"
        entry = 2**62
        while history := self._select(where, os.fsencode(path), run, entry):
            last = history[-1]
            if not (last.change.attributed and alike(last.change.after, info)):
                return False
            if last.origin:
                path = last.origin
            elif last.change.before is None:
                return True
            else:
                info = last.change.before
            entry = last.entry
        return False

    def of_entry(self, entry: int) -> list[LoggedChange]:
        """Return the changes of one entry, which may be an undo's."""
        return self._select("e.id = ?", entry)

    def unseen_after(self, workspace: str, entry: int) -> list[LoggedChange]:
        """Return the changes of later steps that only moved folders' times, and are never undone alone."""
        where = "e.workspace = ? AND e.id > ? AND e.step AND NOT e.visible AND c.undone_by IS NULL"
        return self._select(where, os.fsencode(workspace), entry)

    def left_since(self, moment: float) -> dict[str, FileInfo | None]:
        """Return what the steps and undos since then left at each path that they changed."""
        return {it.change.path: it.change.after for it in self._select("e.at > ?", moment)}

    def newest(self, workspace: str, runs: Sequence[str] | None = None) -> StepId | None:
        """Return the step that began last of those still to be undone, unless an undo passed over it."""
        rows = self.database.query(
            "SELECT run, step FROM undo_entries AS e WHERE workspace = ?1 AND step "
            "AND (?2 = 'null' OR run IN (SELECT value FROM json_each(?2))) "
            # A background job adds entries to the step that started it.
            "AND NOT EXISTS (SELECT 1 FROM undo_entries WHERE run = e.run AND step = e.step AND id < e.id) "
            "AND EXISTS (SELECT 1 FROM undo_entries AS own CROSS JOIN undo_changes AS c ON c.entry = own.id "
            "WHERE own.run = e.run AND own.step = e.step AND c.visible AND c.undone_by IS NULL AND "
            "(c.attributed OR NOT EXISTS (SELECT 1 FROM undo_entries WHERE run = e.run AND step IS NULL))) "
            "ORDER BY id DESC LIMIT 1",
            (os.fsencode(workspace), json.dumps(runs)),
        )
        return StepId(workspace, *rows[0]) if rows else None

    def newest_runs(self, workspace: str, limit: int) -> list[str]:
        """Return the ids of the runs that changed files in a workspace, newest first."""
        sql = "SELECT run FROM undo_entries WHERE workspace = ? AND step AND visible GROUP BY run"
        rows = self.database.query(f"{sql} ORDER BY max(id) DESC LIMIT ?", (os.fsencode(workspace), limit))
        return [run for (run,) in rows]

    def newest_undo(self, workspace: str) -> tuple[int, str] | None:
        """Return the entry and the run of the workspace's last undo, which redo would take back."""
        sql = "SELECT id, run FROM undo_entries WHERE workspace = ? AND step IS NULL ORDER BY id DESC LIMIT 1"
        rows = self.database.query(sql, (os.fsencode(workspace),))
        return (rows[0]["id"], rows[0]["run"]) if rows else None

    def time_of(self, entry: int) -> float:
        """Return when an entry was logged, in seconds since the epoch."""
        return float(self.database.query("SELECT at FROM undo_entries WHERE id = ?", (entry,))[0][0])

    def last_used(self, run: str) -> float | None:
        """Return when a run last changed files or was undone, or None if the log has nothing of it."""
        sql = "SELECT max(at) FROM undo_entries WHERE run = ?"
        return cast(float | None, self.database.query(sql, (run,))[0][0])

    def has_expired(self, run: str) -> bool:
        """Tell whether a run was dropped from the store, rather than never having changed files."""
        return bool(self.database.query("SELECT 1 FROM undo_expired WHERE run = ?", (run,)))

    def _select(self, where: str, *values: Any) -> list[LoggedChange]:
        sql = (
            "SELECT c.*, e.workspace, e.run, e.step "
            f"FROM undo_changes AS c JOIN undo_entries AS e ON e.id = c.entry WHERE {where}"
        )
        return sorted(_from_rows(self.database.query(sql, values)))


def _from_rows(rows: Iterable[Any]) -> Iterator[LoggedChange]:
    """Rebuild the changes. To save memory they share their step, and a move's two ends their `FileInfo`."""
    step_of = cache(lambda workspace, run, number: StepId(os.fsdecode(workspace), run, number))
    info_of = cache(lambda stored: from_json(stored and json.loads(stored)))
    for row in rows:
        before, after = info_of(row["before"]), info_of(row["after"])
        yield LoggedChange(
            row["id"],
            row["entry"],
            step_of(row["workspace"], row["run"], row["step"]),
            Change(os.fsdecode(row["path"]), before, after, bool(row["attributed"]), bool(row["lost"])),
            row["origin"] and os.fsdecode(row["origin"]),
            row["undone_by"] is not None,
        )
