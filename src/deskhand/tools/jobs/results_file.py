"""Writes a job's sheet of results, and never over anything that is the user's."""

import hashlib
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from deskhand.automation.input_table import RESULT_COLUMNS, InputTable
from deskhand.automation.job_log import JobLog
from deskhand.automation.results_sheet import RowVerdict, SheetStatus, find_status_column
from deskhand.errors import Code, DeskhandError
from deskhand.files.write import write_atomically
from deskhand.gate.intent import Access, Effect, Intent, PathUse
from deskhand.gate.run import Call
from deskhand.i18n import msg, translate
from deskhand.tables.addresses import address
from deskhand.tables.reader import open_table
from deskhand.tables.revisions import edited, require_table_suffix, write_new_table

_MAY_BE_IN = (SheetStatus.SAVED, SheetStatus.UNVERIFIED, SheetStatus.UNKNOWN)


class ResultsFile:
    """Holds the path that a job's results go to. Making it raises if they could not be written there.

    An existing file is taken in two cases. If it is the job's own table, given back, its two columns are
    brought up to date. If an earlier call of this job wrote it, and nobody has changed it, it is replaced.
    """

    def __init__(
        self, call: Call, path: Path, data: Path, table: InputTable, options: dict[str, Any]
    ) -> None:
        require_table_suffix(path.name)
        self.path = path
        self.digest = ""  # Of the bytes that `write` wrote, if the next call may replace them.
        self._call, self._table, self._options = call, table, options
        self._name = call.workspace.show(path)
        self._is_source = path.exists() and path.samefile(data)
        self._before = self._read()
        if self._before is not None and not self._may_take(self._before):
            raise DeskhandError(
                Code.CONFLICT,
                msg("{name} already exists", name=self._name),
                msg("choose another name for `results`, or delete it"),
            )
        if self._is_source:  # A workbook that cannot be edited is refused before any row goes in.
            self._updated([RowVerdict(SheetStatus.NOT_ENTERED)] * len(table.source))

    def write(self, verdicts: Sequence[RowVerdict]) -> None:
        """Write the file as a step that can be undone. It does so even if the call has been cancelled."""
        verdicts = [RowVerdict(status, translate(reason)) for status, reason in verdicts]
        data = self._updated(verdicts) if self._is_source else self._new(verdicts)
        is_new = self._before is None
        intent = Intent(Effect.WRITE, (PathUse(self.path, Access.CREATE if is_new else Access.WRITE),))
        with self._call.gate.journal.cover(self._call, intent, is_built_in=True):
            self._require_unchanged()
            write_atomically(self.path, data, replace=not is_new)
        self.digest = "" if self._is_source else _digest(data)

    def _read(self) -> bytes | None:
        return self.path.read_bytes() if self.path.exists() else None

    def _require_unchanged(self) -> None:
        if self._read() != self._before:
            raise DeskhandError(Code.CONFLICT, msg("{name} was changed while the job ran", name=self._name))

    def _may_take(self, data: bytes) -> bool:
        """Return whether the existing file can be written with nothing lost."""
        if self._is_source:
            return self._table.status_column is not None
        if not JobLog(self._call.gate.database).has_written(self.path, _digest(data)):
            return False
        with open_table(self.path, self._name, header=1) as opened:
            rows = opened.read().rows
        present = {tuple(map(str.strip, row)) for row in self._table.source}
        return all(tuple(map(str.strip, row[:-2])) in present for row in rows if row[-2] in _MAY_BE_IN)

    def _new(self, verdicts: Sequence[RowVerdict]) -> bytes:
        file = io.BytesIO()
        rows = ([*row, *map(str, verdict)] for row, verdict in zip(self._table.source, verdicts, strict=True))
        write_new_table(file, self.path.name, [*self._table.header, *RESULT_COLUMNS], rows)
        return file.getvalue()

    def _updated(self, verdicts: Sequence[RowVerdict]) -> bytes:
        """Set the two cells of each row, so that filtered rows, other sheets and the user's notes stay."""
        self._require_unchanged()
        with open_table(self.path, self._name, **self._options) as opened:
            table = opened.read()
        at = find_status_column(table.columns, table.rows) or 0
        cells = {
            address(line, opened.positions[at + offset] + 1): f"'{text}"
            if text.startswith("=")
            else str(text)
            for line, verdict in zip(table.line_numbers, verdicts, strict=True)
            for offset, text in enumerate(verdict)
        }
        before = self._before or b""
        return edited(before, self._name, table.sheet, cells).data if cells else before


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
