"""Runs a job's rows, and keeps what became of them: for the sheet of results, and for the run's report."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from deskhand.automation.input_table import InputTable
from deskhand.automation.job_log import JobLog, JobRecord, RowFault
from deskhand.automation.results_sheet import RowVerdict, SheetStatus, verdicts_of
from deskhand.automation.row_loop import Destination, RowLoop, TableRow
from deskhand.database import StorageError
from deskhand.errors import Code, DeskhandError, explain
from deskhand.gate.run import Call
from deskhand.gate.tool import Data
from deskhand.i18n import msg
from deskhand.tools.jobs.results_file import ResultsFile

MAX_PICTURES = 100  # For each call.
MAX_FAULTS = 500  # In the report. The sheet of results has them all.

_NOTHING_TO_SEE = (Code.INTERRUPTED, Code.DENIED, Code.CONFLICT, Code.NEEDS_FOREGROUND)


class JobOutcome:
    """Collects one call's refusals, and writes the results however the job ends."""

    def __init__(
        self, call: Call, data: Path, table: InputTable, options: dict[str, Any], results: Path | None
    ) -> None:
        self._call, self._data, self._table = call, data, table
        self._file = results and ResultsFile(call, results, data, table, options)
        self._refused: dict[int, str] = {}
        self._skipped: dict[int, str] = {}
        self._images: dict[int, str | None] = {}

    def run(
        self, loop: RowLoop, destination: Destination, take_picture: Callable[[], str | None] = lambda: None
    ) -> Data:
        """Enter the table's rows, and return the job's result. An error has the same in its details."""

        def keep_picture(number: int, error: DeskhandError) -> None:
            if number not in self._images and len(self._images) < MAX_PICTURES:
                self._images[number] = error.details.get("screenshot") or take_picture()

        def note_refusal(row: TableRow, error: DeskhandError) -> None:
            self._refused[row.number] = error.message
            if not row.fault:  # The program has not seen such a row.
                keep_picture(row.number, error)

        def note_skip(row: TableRow, reason: str) -> None:
            self._skipped[row.number] = reason

        loop = replace(loop, on_refusal=note_refusal, on_skip=note_skip)
        try:
            result: Data = loop.run(self._table.rows, destination)
        except DeskhandError as error:
            row = error.details.get("row")
            if (
                row
                and "rows" in error.details
                and row not in self._refused
                and error.code not in _NOTHING_TO_SEE
            ):
                keep_picture(row, error)
            error.details |= self._conclude(loop, error.details, {row: error.message} if row else {})
            if "results" in error.details:
                self._call.notes.append(
                    msg("{results} says what became of each row", results=error.details["results"])
                )
            raise
        return result | self._conclude(loop, result, {})

    def _conclude(self, loop: RowLoop, result: Data, stopped: dict[int, str]) -> Data:
        """Write the sheet and store the record. Neither may take the place of the job's own outcome."""
        doubts = {it["row"]: it["detail"] for it in result.get("rows", ()) if it["status"] == "unverified"}
        found = verdicts_of(self._table, loop.ledger, self._refused, stopped | doubts, self._skipped)
        verdicts = [
            RowVerdict(status, reason and self._call.gate.redacted(reason)) for status, reason in found
        ]
        written = self._write(verdicts)
        record = JobRecord(
            self._call.step,
            self._call.workspace.show(self._data),
            dict(Counter(str(verdict.status) for verdict in verdicts)),
            result.get("saved", 0),
            written,
            self._faults(verdicts),
        )
        sheet, digest = (self._file.path, self._file.digest) if self._file else (None, "")
        with suppress(StorageError):
            JobLog(self._call.gate.database).add(self._call.run.id, record, sheet, digest)
        return {"results": written} if written else {}

    def _write(self, verdicts: list[RowVerdict]) -> str | None:
        """Write the sheet if one was asked for. Returns its name if that worked."""
        if not self._file:
            return None
        name = self._call.workspace.show(self._file.path)
        try:
            self._file.write(verdicts)
        except (DeskhandError, OSError) as error:
            self._call.notes.append(
                msg(
                    "the results were not written to {name}: {reason}. Running this again writes them, "
                    "and enters no row twice",
                    name=name,
                    reason=explain(error).message,
                )
            )
            return None
        return name

    def _faults(self, verdicts: list[RowVerdict]) -> list[RowFault]:
        """List the rows that someone has to look at."""
        faults = []
        for row in self._table.rows:
            status, reason = verdicts[row.number - 1]
            if status in (SheetStatus.REFUSED, SheetStatus.UNKNOWN) or row.number in self._images:
                label = self._call.gate.redacted(row.label)
                faults.append(RowFault(row.number, label, status, reason, self._images.get(row.number)))
        return faults[:MAX_FAULTS]
