"""Keeps the ledger of which rows have gone where, so that a job can resume and enters no duplicate.

The ledger is written before each row is sent, so it outlives a crash.
A job is known by its rows and by their target, never by the name of the table's file. Cells are stored
as digests, one for each field, so that a table is still recognised when a column is added or left out.
"""

import hashlib
import json
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cache, cached_property
from itertools import product
from typing import Any

from deskhand.database import Database, Schema
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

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
        # A job of version 1 has no labels and no constants, and each of its rows has one digest.
        """
        CREATE TABLE ledger_jobs (id INTEGER PRIMARY KEY AUTOINCREMENT, labels TEXT, constants TEXT);
        CREATE TABLE ledger_targets (
            form TEXT, document TEXT, place TEXT, job INTEGER, PRIMARY KEY (form, document, place, job)
        ) WITHOUT ROWID;
        CREATE TABLE ledger_rows (
            id INTEGER PRIMARY KEY, job INTEGER NOT NULL, cells TEXT NOT NULL, status TEXT NOT NULL,
            run TEXT, at REAL, process TEXT NOT NULL DEFAULT '', list_name TEXT NOT NULL DEFAULT ''
        );
        CREATE INDEX ledger_rows_by_job ON ledger_rows (job);
        CREATE TABLE ledger_drafts (program TEXT PRIMARY KEY, draft TEXT NOT NULL) WITHOUT ROWID;
        CREATE TEMP TABLE old_jobs AS SELECT DISTINCT source, target FROM ledger;
        INSERT INTO ledger_jobs (id) SELECT rowid FROM old_jobs;
        INSERT INTO ledger_targets SELECT target, '', '', rowid FROM old_jobs;
        INSERT OR IGNORE INTO ledger_targets
            SELECT alias, '', '', old_jobs.rowid FROM ledger_aliases JOIN old_jobs USING (source, target);
        INSERT INTO ledger_rows (job, cells, status, run, at)
            SELECT old_jobs.rowid, row, fate, run, at FROM ledger JOIN old_jobs USING (source, target);
        DROP TABLE old_jobs;
        DROP TABLE ledger;
        DROP TABLE ledger_aliases
        """,
    ),
)

# Under this label, a record with lines has its key. That tells a changed record, and never pairs rows.
KEY_LABEL = "*key"


class RowStatus(StrEnum):
    """Says what the ledger knows of a row. The values are stored."""

    SENT = "sent"  # It was submitted, and no answer was seen.
    UNSAVED = "unsaved"  # The program took it, into a document that was not saved yet.
    UNVERIFIED = "unverified"  # The program did not refuse it, and gave no proof of a save.
    SAVED = "saved"
    REPEAT = "repeat"  # Another job had saved it, and this one was told to skip it.


@dataclass(frozen=True)
class JobTarget:
    """Says where a job's rows go."""

    program: str  # What the name of each of its forms starts with.
    form: str  # The program and the form's title, or a flow's file.
    document: str = ""  # Empty where it is not known.
    place: str = ""  # The document's path or address, which is empty too where it is not known.
    constants: Mapping[str, str] = field(default_factory=dict)
    process: str = ""  # Which start of the program it is.
    version_1_form: str = ""  # The form's name in a ledger of version 1, where that differs.


@dataclass
class LedgerEntry:
    """Holds the ledger's line for one row."""

    id: int
    job: int
    cells: str
    status: RowStatus
    at: float
    process: str = ""
    list_name: str = ""  # The program's list in which the row was found.


@dataclass
class _LedgerJob:
    """Holds an earlier job, as it was loaded from the ledger."""

    id: int
    labels: list[str] | None
    is_here: bool  # It went into this document.
    entries: list[LedgerEntry]

    @property
    def sent(self) -> list[LedgerEntry]:
        """List the entries that this job sent itself, and did not skip as repeats."""
        return [entry for entry in self.entries if entry.status != RowStatus.REPEAT]


def digest(text: str) -> str:
    """Stand in for a cell, which is not stored itself."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]


def _digests_of(cells: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    return {label: [*map(digest, cells[label])] for label in sorted(cells)}


def _index_rows(
    spellings: Iterable[Mapping[str, Sequence[str]]], labels: tuple[str, ...]
) -> dict[tuple[str, ...], list[int]]:
    """Index the rows' numbers by their digests under these labels, in each spelling."""
    index = defaultdict(list)
    for digests in spellings:
        for number, key in enumerate(zip(*(digests[label] for label in labels), strict=True), 1):
            index[key].append(number)
    return index


class Ledger:
    """Holds what is known of one table's rows at one target. Rows are numbered from 1.

    `cells` has each label's cells, spelled by `Column.identities`. `version_1_keys` gives the rows' numbers
    by their keys in a ledger of version 1, and is called only if there is such a job.
    `other_cells` gives the same cells in other spellings, such as an earlier release's, and is called only if
    the ledger has rows that this table seems to lack.
    With `again`, earlier jobs of this table are forgotten. With `dry_run`, changes are kept in memory only.
    """

    def __init__(
        self,
        database: Database,
        run: str,
        target: JobTarget,
        cells: Mapping[str, Sequence[str]],
        version_1_keys: Callable[[], Mapping[str, int]],
        *,
        other_cells: Callable[[], Iterable[Mapping[str, Sequence[str]]]] = list,
        again: bool = False,
        dry_run: bool = False,
    ) -> None:
        database.require(SCHEMA)
        self._database, self._run, self._target, self._dry_run = database, run, target, dry_run
        self._read_version_1_keys = version_1_keys
        self._read_other_cells = other_cells
        self._digests = _digests_of(cells)
        self._constants = digest(json.dumps(sorted(target.constants.items())))
        self._names = {(target.form, target.document, target.place)}
        self._keys = cache(lambda labels: _index_rows([self._digests], labels))
        self._other_keys = cache(lambda labels: _index_rows(self._other_digests, labels))
        self._continued: list[int] = []  # The jobs whose saved rows are all in this table.
        self._job: int | None = None  # The one that new rows are added to.
        self.entries: dict[int, LedgerEntry] = {}  # The rows that the continued jobs sent.
        self.repeats: dict[int, LedgerEntry] = {}  # The rows that other tables' jobs sent.
        # These rows went into the program's other documents or forms.
        self.elsewhere: dict[int, LedgerEntry] = {}
        self.unknown_reasons: dict[int, str] = {}  # Why a row that was saved may no longer be there.
        self.saved_status = RowStatus.SAVED  # What a row is once the program has taken it.
        self._match_jobs(self._load_jobs())
        if again:
            self._start_again()

    def status(self, number: int) -> RowStatus | None:
        """Return a row's status, or None if it has not been sent."""
        if number in self.unknown_reasons:
            return RowStatus.SENT
        return self.entries[number].status if number in self.entries else None

    def mark(self, number: int, status: RowStatus) -> None:
        """Set a row's status."""
        entry = self.entries.get(number)
        if self.unknown_reasons.pop(number, None) and entry:
            self.found_in_list([number], "")
        if entry:
            entry.status = status
            self._write("UPDATE ledger_rows SET status = ? WHERE id = ?", (status, entry.id))
            return
        entry = LedgerEntry(
            0, self._own_job(), self._cells(number), status, time.time(), self._target.process
        )
        entry.id = self._write(
            "INSERT INTO ledger_rows (job, cells, status, run, at, process) VALUES (?, ?, ?, ?, ?, ?)",
            (entry.job, entry.cells, status, self._run, entry.at, entry.process),
            durable=True,  # Otherwise a power cut could make the next run enter the row again.
        )
        self.entries[number] = entry

    def found_in_list(self, numbers: Collection[int], name: str) -> None:
        """Note the program's list that shows these rows, so that a later run can look there."""
        entries = [self.entries[number] for number in numbers if number in self.entries]
        for entry in entries:
            entry.list_name = name
        for number in numbers if name else ():
            if self.status(number) == RowStatus.UNVERIFIED:
                self.mark(number, RowStatus.SAVED)
        self._write(
            "UPDATE ledger_rows SET list_name = ? WHERE id IN (SELECT value FROM json_each(?))",
            (name, json.dumps([entry.id for entry in entries])),
        )

    def forget(self, number: int) -> None:
        """Drop a row that is certainly not in the program."""
        self.unknown_reasons.pop(number, None)
        if entry := self.entries.pop(number, None) or self.repeats.pop(number, None):
            self._write("DELETE FROM ledger_rows WHERE id = ?", (entry.id,))

    def forget_overtaken(self) -> None:
        """Drop the rows since which another job has worked at this target, and may have changed them back."""
        (latest,) = self._database.query(
            """SELECT max(at) FROM ledger_rows WHERE job NOT IN (SELECT value FROM json_each(?))
            AND job IN (SELECT job FROM ledger_targets WHERE form = ? AND document IN ('', ?))""",
            (json.dumps(self._continued), self._target.form, self._target.document),
        )[0]
        for number in [number for number, entry in self.entries.items() if latest and entry.at <= latest]:
            self.forget(number)

    def _start_again(self) -> None:
        """Forget the jobs that this table continues, and take no notice of any other."""
        for job in self._continued:
            for table, column in (("ledger_rows", "job"), ("ledger_targets", "job"), ("ledger_jobs", "id")):
                self._write(f"DELETE FROM {table} WHERE {column} = ?", (job,))
        self._continued, self._job = [], None
        self.entries, self.repeats, self.elsewhere, self.unknown_reasons = {}, {}, {}, {}

    def add_name(self, form: str, document: str, place: str) -> None:
        """Note that the target has another name now, as when a title shows the last save."""
        if (form, document, place) not in self._names:
            self._names.add((form, document, place))
            self._store_names([(form, document, place)])

    def _load_jobs(self) -> list[_LedgerJob]:
        """Load the jobs with these constants that went into this program, the newest first."""
        target = self._target
        found = self._database.query(
            """SELECT id, labels, max(
                form IN (?1, ?2) AND (?3 = '' OR document IN ('', ?3)) AND (?4 = '' OR place IN ('', ?4))
            ) FROM ledger_jobs JOIN ledger_targets ON job = id
            WHERE instr(form, ?5) = 1 AND coalesce(constants, ?6) = ?6 GROUP BY id ORDER BY id DESC""",
            (
                target.form,
                target.version_1_form,
                target.document,
                target.place,
                target.program,
                self._constants,
            ),
        )
        jobs = []
        for id, labels, is_here in found:
            lines = self._database.query(
                "SELECT id, job, cells, status, at, process, list_name FROM ledger_rows "
                "WHERE job = ? ORDER BY id",
                (id,),
            )
            entries = [LedgerEntry(**{**line, "status": RowStatus(line["status"])}) for line in lines]
            jobs.append(_LedgerJob(id, labels and json.loads(labels), bool(is_here), entries))
        return jobs

    def _match_jobs(self, jobs: Sequence[_LedgerJob]) -> None:
        """Sort earlier jobs into those that this table continues, and those that it only overlaps."""
        continued, overlapping = [], []
        for job in jobs:
            pairs = self._pair(job, job.entries)
            paired = {entry.id for entry in pairs.values()}
            left_out = self._left_out(job)
            paired.update(left_out)
            if not job.is_here:
                self.elsewhere |= pairs
            elif pairs and all(each.id in paired for each in job.entries if each.status != RowStatus.SENT):
                if job.labels is None:
                    self._set_aside(job, left_out)
                    self._upgrade(job, pairs)
                continued.append(job)
            elif pairs:
                overlapping.append(job)
        for job in continued:
            self.entries |= self._pair(job, job.sent, self.entries)
        for job in overlapping:
            self.repeats |= self._pair(job, job.sent, self.entries.keys() | self.repeats.keys())
        # A row that was skipped as a repeat is the very row that another job sent, and not a second one.
        for job in continued:
            skipped = [entry for entry in job.entries if entry.status == RowStatus.REPEAT]
            own = [number for number, entry in self.entries.items() if entry.job == job.id]
            self.entries = self._pair(job, skipped, own) | self.entries
        self.repeats = self._changed_records(jobs) | self.repeats
        self.repeats = {number: entry for number, entry in self.repeats.items() if number not in self.entries}
        self._continued = [job.id for job in continued]
        self._job = next((job.id for job in continued if job.labels == list(self._digests)), None)

    def _changed_records(self, jobs: Sequence[_LedgerJob]) -> dict[int, LedgerEntry]:
        """Find the records whose key was entered here before, so that a new line does not double one."""
        found: dict[int, LedgerEntry] = {}
        numbers = self._keys((KEY_LABEL,)) if KEY_LABEL in self._digests else {}
        paired = {entry.id for entry in (self.entries | self.repeats).values()}
        for job in jobs:
            if job.is_here and job.labels and KEY_LABEL in job.labels:
                at = job.labels.index(KEY_LABEL)
                for entry in (each for each in job.sent if each.id not in paired):
                    found |= dict.fromkeys(numbers.get((entry.cells.split()[at],), ()), entry)
        return found

    def _pair(
        self, job: _LedgerJob, entries: Sequence[LedgerEntry], taken: Iterable[int] = ()
    ) -> dict[int, LedgerEntry]:
        """Pair a job's entries with the rows that are equal to them. Equal rows pair off in their order."""
        entered = [label for label in job.labels or () if label != KEY_LABEL]
        shared = tuple(label for label in entered if label in self._digests)
        if job.labels is None:
            keys, places = self._version_1_keys, [0]
        elif not shared or len(shared) * 2 < len(entered):
            return {}
        else:
            keys, places = self._keys(shared), [job.labels.index(label) for label in shared]
        keyed = [(tuple(map(entry.cells.split().__getitem__, places)), entry) for entry in entries]
        remaining: dict[tuple[str, ...], Iterator[int]] = {}
        unavailable = set(taken)
        pairs = {}
        # Other spellings go first, since rounding can make rows equal that were not.
        for key, entry in sorted(keyed, key=lambda pair: pair[0] in keys):
            found = keys.get(key) or (self._other_keys(shared).get(key, []) if shared else [])
            numbers = remaining.setdefault(key, iter(found))
            if number := next((each for each in numbers if each not in unavailable), None):
                pairs[number] = entry
                unavailable.add(number)
        return pairs

    @cached_property
    def _other_digests(self) -> list[dict[str, list[str]]]:
        return [_digests_of(cells) for cells in self._read_other_cells()]

    @cached_property
    def _version_1_keys(self) -> dict[tuple[str, ...], list[int]]:
        return {(key,): [number] for key, number in self._read_version_1_keys().items()}

    def _left_out(self, job: _LedgerJob) -> list[int]:
        """Return the ids of a version 1 job's entries whose lines are in the file, but are not rows now."""
        keys = self._version_1_keys if job.labels is None else {}
        return [entry.id for entry in job.entries if keys.get((entry.cells,)) == [0]]

    def _set_aside(self, job: _LedgerJob, ids: list[int]) -> None:
        """Move entries to a version 1 job of their own, where a filtered row is found if it shows again."""
        if not ids or self._dry_run:
            return
        with self._database.transaction() as db:
            new = db.execute("INSERT INTO ledger_jobs DEFAULT VALUES").lastrowid
            db.execute(
                "INSERT INTO ledger_targets "
                "SELECT form, document, place, ? FROM ledger_targets WHERE job = ?",
                (new, job.id),
            )
            db.execute(
                "UPDATE ledger_rows SET job = ? WHERE id IN (SELECT value FROM json_each(?))",
                (new, json.dumps(ids)),
            )

    def _upgrade(self, job: _LedgerJob, pairs: Mapping[int, LedgerEntry]) -> None:
        """Rewrite a job of version 1, which takes the table that its digests were made from."""
        job.labels, job.entries = list(self._digests), list(pairs.values())
        for number, entry in pairs.items():
            entry.cells = self._cells(number)
        if self._dry_run:
            return
        with self._database.transaction() as db:
            kept = json.dumps([entry.id for entry in job.entries])
            db.execute(
                "DELETE FROM ledger_rows WHERE job = ? AND id NOT IN (SELECT value FROM json_each(?))",
                (job.id, kept),
            )
            db.executemany(
                "UPDATE ledger_rows SET cells = ? WHERE id = ?", [(e.cells, e.id) for e in job.entries]
            )
            db.execute(
                "UPDATE ledger_jobs SET labels = ?, constants = ? WHERE id = ?",
                (json.dumps(job.labels), self._constants, job.id),
            )
            db.execute(
                "UPDATE OR REPLACE ledger_targets SET document = ? WHERE job = ?",
                (self._target.document, job.id),
            )
            db.execute(
                "INSERT OR IGNORE INTO ledger_targets VALUES (?, ?, ?, ?)",
                (self._target.form, self._target.document, self._target.place, job.id),
            )

    def _own_job(self) -> int:
        if self._job is None:
            self._job = self._write(
                "INSERT INTO ledger_jobs (labels, constants) VALUES (?, ?)",
                (json.dumps(list(self._digests)), self._constants),
            )
            self._continued.append(self._job)
            self._store_names(self._names)
        return self._job

    def _store_names(self, names: Iterable[tuple[str, str, str]]) -> None:
        for name, job in product(names, self._continued):
            self._write("INSERT OR IGNORE INTO ledger_targets VALUES (?, ?, ?, ?)", (*name, job))

    def _cells(self, number: int) -> str:
        return " ".join(digests[number - 1] for digests in self._digests.values())

    def _write(self, sql: str, values: Sequence[Any], *, durable: bool = False) -> int:
        """Run one change. Returns the id of the line that it inserted."""
        if self._dry_run:
            return 0
        with self._database.durable() if durable else nullcontext(), self._database.transaction() as db:
            return db.execute(sql, values).lastrowid or 0


@contextmanager
def job_lock(database: Database, name: str, busy: str) -> Iterator[None]:
    """Keep a second job away from `name`. The system frees the lock if this process dies."""
    import filelock

    lock = hashlib.sha256(name.encode()).hexdigest()[:16]
    try:
        held = filelock.FileLock(database.path.parent / "locks" / f"rows-{lock}", blocking=False).acquire()
    except filelock.Timeout:
        raise DeskhandError(Code.CONFLICT, busy, msg("wait until it has finished")) from None
    with held:
        yield
