"""Stores what became of each job's rows, for the report of its run."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from deskhand.database import Database, Schema
from deskhand.envelope import to_json
from deskhand.i18n import outline, restore

SCHEMA = Schema(
    "jobs",
    (
        """
        CREATE TABLE row_jobs (
            id INTEGER PRIMARY KEY, run TEXT NOT NULL, job TEXT NOT NULL, sheet BLOB, sheet_digest TEXT
        );
        CREATE INDEX row_jobs_by_run ON row_jobs (run)
        """,
    ),
)


@dataclass(frozen=True)
class RowFault:
    """Holds a row that was refused, or at which a job stopped."""

    row: int
    label: str  # Its first cell.
    status: str
    reason: str
    image: str | None = None  # A picture of the program at that moment.


@dataclass(frozen=True)
class JobRecord:
    """Holds the outcome of one call that entered a table."""

    step: int
    table: str
    counts: dict[str, int]  # The table's rows by their status, those of earlier calls included.
    entered: int  # The rows or records that this call saved.
    results: str | None = None
    faults: list[RowFault] = field(default_factory=list)


class JobLog:
    """Writes and reads the records of jobs."""

    def __init__(self, database: Database) -> None:
        database.require(SCHEMA)
        self._database = database

    def add(self, run: str, job: JobRecord, sheet: Path | None, digest: str) -> None:
        """Store a job, with the sheet of results that it wrote and the digest of that file's bytes."""
        stored = asdict(job)
        if messages := outline(stored):
            stored["outline"] = messages
        self._database.query(
            "INSERT INTO row_jobs (run, job, sheet, sheet_digest) VALUES (?, ?, ?, ?)",
            (run, to_json(stored), sheet and os.fsencode(sheet), digest),
        )

    def of_run(self, run: str) -> list[JobRecord]:
        """Return a run's jobs in their order."""
        rows = self._database.query("SELECT job FROM row_jobs WHERE run = ? ORDER BY id", (run,))
        return [_from_stored(json.loads(row["job"])) for row in rows]

    def has_written(self, sheet: Path, digest: str) -> bool:
        """Return whether a job wrote this file with just these bytes."""
        sql = "SELECT 1 FROM row_jobs WHERE sheet = ? AND sheet_digest = ?"
        return bool(self._database.query(sql, (os.fsencode(sheet), digest)))


def _from_stored(stored: dict[str, Any]) -> JobRecord:
    messages = stored.pop("outline", None)
    job = restore(stored, messages)
    return JobRecord(**job | {"faults": [RowFault(**each) for each in job["faults"]]})
