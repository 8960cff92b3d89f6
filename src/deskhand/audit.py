"""Stores every run and every tool call. `deskhand history` and `deskhand audit` read them."""

import json
import os
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from deskhand.database import Database, Schema
from deskhand.envelope import to_json
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import edited, msg, outline, restore
from deskhand.redaction.keys import MASK, Masker
from deskhand.redaction.passwords import Passwords, names_fields, secret_arguments

MAX_ARGUMENT_CHARACTERS = 100_000
MAX_MESSAGE_CHARACTERS = 2_000
MAX_DEPTH = 100
CUT = "[cut from the record]"

APPROVED = msg(", approved")  # stored after the rule of a call that the user approved

SCHEMA = Schema(
    "record",
    (
        """
        CREATE TABLE runs (
            id TEXT PRIMARY KEY, way TEXT NOT NULL, workspace BLOB NOT NULL, mode TEXT NOT NULL,
            task TEXT NOT NULL, pid INTEGER NOT NULL, started REAL NOT NULL, ended REAL, outcome TEXT
        ) WITHOUT ROWID;
        CREATE INDEX runs_by_workspace ON runs (workspace, started);
        CREATE TABLE calls (
            id INTEGER PRIMARY KEY, run TEXT NOT NULL, step INTEGER NOT NULL, parent INTEGER,
            tool TEXT NOT NULL, args TEXT NOT NULL, started REAL NOT NULL,
            ended REAL, effect TEXT, rule TEXT, outcome TEXT, message TEXT
        );
        CREATE INDEX calls_by_run ON calls (run, step)
        """,
        "ALTER TABLE calls ADD COLUMN outline TEXT",  # of `rule` and `message`, by which they are translated
    ),
)


@dataclass(frozen=True)
class RunRecord:
    """Holds one stored run: a task, a chat turn, or a command that called tools."""

    id: str
    way: str
    workspace: Path
    mode: str
    task: str
    pid: int
    started: float
    ended: float | None
    outcome: str | None  # "ok", an error's code, or None while it runs and after a crash


@dataclass(frozen=True)
class CallRecord:
    """Holds one stored tool call, with the rule that decided it and its outcome."""

    id: int
    run: str
    way: str
    step: int
    parent: int | None  # the call that made this one; they share a step
    tool: str
    args: Any
    started: float
    ended: float | None
    effect: str | None
    rule: str | None
    outcome: str | None
    message: str | None

    @property
    def approved_rule(self) -> str | None:
        """Return the rule that asked about this call, if the user then approved it."""
        if self.rule and self.rule.endswith(APPROVED):
            return edited(self.rule, lambda it: it.replace(APPROVED, ""))
        return None


class AuditLog:
    """Writes and reads runs and calls. Keys and passwords are masked before anything is stored."""

    def __init__(self, database: Database, masker: Masker, passwords: Passwords | None = None) -> None:
        database.require(SCHEMA)
        self._database = database
        self._masker = masker
        self._passwords = passwords or Passwords()

    def start_run(self, run: str, way: str, workspace: Path, mode: str, task: str) -> None:
        """Record a new run, or reopen one that is resumed."""
        self._database.query(
            "INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, NULL, NULL) "
            "ON CONFLICT DO UPDATE SET pid = excluded.pid, ended = NULL, outcome = NULL",
            (run, way, os.fsencode(workspace), mode, self._storable(task), os.getpid(), time.time()),
        )

    def end_run(self, run: str, outcome: str) -> None:
        """Store when a run ended, and its outcome: "ok" or an error code."""
        self._database.query(
            "UPDATE runs SET ended = ?, outcome = ? WHERE id = ?", (time.time(), outcome, run)
        )

    def start_call(self, run: str, step: int, parent: int | None, tool: str, args: Any) -> int:
        """Store a call before it runs, and return its id."""
        stored = self._storable_arguments(args)
        return self._database.insert(
            "INSERT INTO calls (run, step, parent, tool, args, started) VALUES (?, ?, ?, ?, ?, ?)",
            (run, step, parent, _encodable(self._masker.text(tool[:200])), stored, time.time()),
        )

    def complete_arguments(self, call: int, args: Any) -> None:
        """Record the arguments again, once a text that was held back has turned out to be no password."""
        self._database.query("UPDATE calls SET args = ? WHERE id = ?", (self._storable_arguments(args), call))

    def end_call(self, call: int, effect: str | None, rule: str, error: DeskhandError | None) -> None:
        """Store a call's outcome, with the rule that allowed or denied it."""
        outcome = error.code if error else "ok"
        rule, message = self._storable(rule), None
        if error:
            message = edited(self._storable(error.message), lambda it: it[:MAX_MESSAGE_CHARACTERS])
        marks = to_json(outline({"rule": rule, "message": message}))
        self._database.query(
            "UPDATE calls SET ended = ?, effect = ?, rule = ?, outcome = ?, message = ?, outline = ? "
            "WHERE id = ?",
            (time.time(), effect, rule, outcome, message, marks, call),
        )

    def run(self, run: str) -> RunRecord:
        """Return the run with this id, or raise NOT_FOUND."""
        rows = self._database.query("SELECT * FROM runs WHERE id = ?", (_encodable(run),))
        if not rows:
            raise DeskhandError(
                Code.NOT_FOUND,
                msg("there is no run {run!r}", run=run),
                msg("`deskhand history` lists the runs"),
            )
        return _run(rows[0])

    def runs(self, workspace: Path, limit: int) -> list[RunRecord]:
        """Return a workspace's runs, newest first. The audit alone has `doctor`'s and the page's looks."""
        sql = (
            "SELECT * FROM runs WHERE workspace = ? AND way NOT IN ('doctor', 'preview') "
            "ORDER BY started DESC LIMIT ?"
        )
        return [_run(row) for row in self._database.query(sql, (os.fsencode(workspace), limit))]

    def calls(
        self, run: str | None = None, limit: int = -1, workspace: Path | None = None
    ) -> list[CallRecord]:
        """Return the last `limit` calls of one run, one workspace or all, oldest first."""
        filters = {"calls.run": run, "workspace": workspace and os.fsencode(workspace)}
        values = [value for value in filters.values() if value]
        where = " AND ".join(["WHERE 1", *(f"{column} = ?" for column, value in filters.items() if value)])
        rows = self._database.query(
            f"SELECT calls.*, way FROM calls JOIN runs ON runs.id = calls.run {where} "
            "ORDER BY calls.id DESC LIMIT ?",
            (*values, limit),
        )
        return [_call(row) for row in reversed(rows)]

    def last_real_call(self, tool: str, argument: str, value: str) -> CallRecord | None:
        """Return a tool's newest call that has this value for an argument, and was no dry run."""
        rows = self._database.query(
            "SELECT calls.*, way FROM calls JOIN runs ON runs.id = calls.run WHERE tool = ? "
            "AND json_extract(args, ?) = ? AND json_extract(args, '$.dry_run') IS NOT 1 "
            "ORDER BY calls.id DESC LIMIT 1",
            (tool, f"$.{argument}", _encodable(value)),
        )
        return _call(rows[0]) if rows else None

    def last_step(self, run: str) -> int:
        """Return the number of a run's last step, or 0 if it has made no call."""
        return int(self._database.query("SELECT max(step) FROM calls WHERE run = ?", (run,))[0][0] or 0)

    def _storable_arguments(self, args: Any) -> str:
        return to_json(self._passwords.data(self._masker.data(_for_the_record(args))))

    def _storable(self, text: str) -> str:
        return text and edited(self._passwords.text(self._masker.text(text)), _encodable)


def _encodable(text: str) -> str:
    return text.encode("utf-8", "backslashreplace").decode()


def _run(row: Any) -> RunRecord:
    values: dict[str, Any] = dict(row) | {"workspace": Path(os.fsdecode(row["workspace"]))}
    return RunRecord(**values)


def _call(row: Any) -> CallRecord:
    values = dict(row) | {"args": json.loads(row["args"])}
    marks = json.loads(values.pop("outline") or "null")
    return CallRecord(**restore(values, marks))


def _for_the_record(args: Any, depth: int = 0, holds_labels: bool = False) -> Any:
    """Return the arguments with secret ones masked, and with very long or deep ones cut."""
    if depth > MAX_DEPTH:
        return CUT
    if isinstance(args, list | tuple):
        return [_for_the_record(item, depth + 1) for item in args]
    if isinstance(args, dict):
        secret = set() if holds_labels else secret_arguments(args)
        return {
            str(name): MASK if name in secret else _for_the_record(value, depth + 1, names_fields(args, name))
            for name, value in args.items()
        }
    if isinstance(args, str) and len(args) > MAX_ARGUMENT_CHARACTERS:
        return args[:MAX_MESSAGE_CHARACTERS] + CUT
    return args
