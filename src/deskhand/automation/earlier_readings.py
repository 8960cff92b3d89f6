"""Reads a job's table as earlier releases did, so that the ledger still knows the rows that they entered."""

import hashlib
import io
import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from deskhand import text
from deskhand.automation.input_table import Column, InputTable, occurrences
from deskhand.documents.reader import holds_tables
from deskhand.errors import DeskhandError
from deskhand.files.read import read_bytes
from deskhand.tables.cells import cell_text, date_pattern, plain_text
from deskhand.tables.delimited import delimited_rows
from deskhand.tables.formula_guard import guard
from deskhand.tables.reader import open_table
from deskhand.tables.sheets import open_sheet
from deskhand.tables.table import MAX_BYTES, OpenTable, Table
from deskhand.tables.workbooks import is_workbook, open_sheets

_FIRST_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-16-le", "utf-32", "utf-32-be", "utf-32-le"),
    *("gb18030", "big5hkscs", "cp932", "cp949", "euc_jis_2004", "iso2022_jp_2"),
    *(f"cp{page}" for page in (850, 874, *range(1250, 1259))),
    *("koi8-r", "koi8-u", "mac-roman"),
)


@dataclass
class EarlierReadings:
    """Gives other spellings of a table's rows. It reads the file only when the ledger asks for them.

    `options` are the job's arguments to `read_table`.
    """

    path: Path
    options: dict[str, Any]

    def columns(self) -> list[dict[str, Column]]:
        """Return the table's columns once for each other way in which their cells may have been entered."""
        table = self._table
        if table.encoding:
            others = [self._read(encoding=each) for each in self._encodings()]
        elif self._is_workbook:
            others = [
                self._spelled(cell_text, self.options).read(),
                self._read(raw=False),
                self._read(raw=True),
            ]
        else:
            return []
        spellings = [each.rows for each in others if each.line_numbers == table.line_numbers]
        if table.encoding:  # The apostrophe before a formula used to be read as a part of the cell.
            spellings.append([[guard(cell) for cell in row] for row in table.rows])
        return [
            InputTable.of(table.columns, rows, None, self.options.get("date_format")).columns
            for rows in spellings
            if rows != table.rows and len(rows[0]) == len(table.columns)
        ]

    def version_1_keys(self) -> dict[str, int]:
        """Return each row's number by its key in a version 1 ledger, a digest of its cells and their names.

        That release may have taken any line down to the first row for the header, so each is tried.
        A line that is no longer a row, such as a filtered one, has the number 0.
        """
        numbers = {line: number for number, line in enumerate(self._table.line_numbers, 1)}
        keys: dict[str, int] = {}
        for positions, grid in self._version_1_grids() if numbers else ():
            for start in (at for at, line in enumerate(grid.line_numbers) if line <= min(numbers)):
                names = [
                    cell.strip() or f"column {at + 1}"
                    for at, cell in zip(positions, grid.rows[start], strict=True)
                ]
                found = zip(
                    _version_1_keys(names, grid.rows[start + 1 :]),
                    grid.line_numbers[start + 1 :],
                    strict=True,
                )
                keys |= {key: numbers.get(line, 0) for key, line in found}
        return keys

    @cached_property
    def _table(self) -> Table:
        return self._read()

    @cached_property
    def _data(self) -> bytes:
        return read_bytes(self.path, MAX_BYTES)

    @property
    def _is_workbook(self) -> bool:
        return self._table.sheet is not None and is_workbook(self._data) and not holds_tables(self._data)

    def _read(self, **changes: Any) -> Table:
        """Read the table with other arguments. If that fails, no job can have read it so."""
        try:
            with open_table(self.path, self.path.name, **self.options | changes) as table:
                return table.read()
        except DeskhandError:
            if not changes:
                raise
            return Table([], [])

    def _spelled(self, spell: Callable[..., str], options: dict[str, Any]) -> OpenTable:
        """Open a workbook's table with its numbers written by an earlier release's function."""
        spell = partial(spell, dates=date_pattern(options.get("date_format")))
        with open_sheets(self._data, self.path.name, spell=spell, encoding=options.get("encoding")) as sheets:
            sheet, header, hidden = map(options.get, ("sheet", "header", "include_hidden"))
            return open_sheet(sheets, self.path.name, sheet, header, bool(hidden))

    def _encodings(self) -> set[str]:
        """Return the encodings that earlier releases may have guessed for a text file."""
        if self.options.get("encoding") or self._data.isascii():
            return set()
        import chardet

        data = self._data
        found = chardet.detect(
            data, max_bytes=len(data), compat_names=False, include_encodings=_FIRST_ENCODINGS
        )
        guess = str(found["encoding"] or "utf-8")
        return {guess, "iso8859-2", "cp1252"} if guess in ("cp1250", "cp1257") else {guess}

    def _version_1_grids(self) -> Iterator[tuple[list[int], Table]]:
        """Yield every line of the file as version 1 spelled it, with the positions of the columns."""
        if self._is_workbook:
            whole = {"sheet": self._table.sheet, "header": 0, "include_hidden": True}
            table = self._spelled(plain_text, self.options | whole)
            grid = table.read()
            for row, column in table.merged_copies:
                grid.rows[row][column] = ""
            yield table.positions, grid
        elif self._table.encoding:
            for encoding in {self._table.encoding, *self._encodings()}:
                with suppress(DeskhandError):
                    stream = io.StringIO(text.read(self._data, encoding).text, newline="")
                    table = OpenTable(delimited_rows(stream, "", keep_guards=True), "", header=0)
                    yield table.positions, table.read()


def _version_1_keys(names: list[str], rows: list[list[str]]) -> list[str]:
    """Key each row by all its cells, and by its count among equal rows."""
    digests = []
    for row in InputTable.of(names, rows, None, None).rows:
        cells = sorted((name.casefold(), cell.strip()) for name, cell in row.cells.items() if cell.strip())
        digests.append(hashlib.sha256(json.dumps(cells).encode()).hexdigest()[:32])
    return [f"{digest}-{nth}" for digest, nth in occurrences(digests)]
