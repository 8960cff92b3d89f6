"""Works out a table's file after its records are sorted, deleted or computed anew by SQL."""

import io
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg, without_suffix
from deskhand.redaction.keys import MASK
from deskhand.tables import revisions
from deskhand.tables.addresses import CellArea, address
from deskhand.tables.cell_types import CellValue
from deskhand.tables.columns import KEEPS_TOTALS, ReadOptions, TableFile, column_key
from deskhand.tables.csv_editor import CsvFile
from deskhand.tables.non_records import RecordFilter
from deskhand.tables.query.engine import run_query
from deskhand.tables.reader import open_table
from deskhand.tables.revisions import TableRevision
from deskhand.tables.xlsx_editor import rearrange
from deskhand.tables.xlsx_editor.sheet import SheetXml
from deskhand.tables.xlsx_editor.workbook import EditableWorkbook, open_workbook
from deskhand.text import name_some

MAX_CELLS = 2_000_000

_LINE_END = re.compile(r"\r\n|\r|\n")


class CsvRows(CsvFile):
    """Adds to a CSV file the changes that move its rows and columns. Each cell keeps its spelling."""

    def row_numbers(self) -> dict[int, int]:
        """Return each row's number by the line that it starts on. A quoted cell may span lines."""
        numbers, line = {}, 1 + len(_LINE_END.findall(self._text[: self._start]))
        for row, record in enumerate(self._records(), 1):
            numbers[line] = row
            line += len(_LINE_END.findall(record[0]))
        return numbers

    def rearranged(
        self, sources: Mapping[int, int | None], area: CellArea, without: Sequence[int] = ()
    ) -> bytes:
        """Return the file with the rows of `sources` replaced or deleted, and `without` some columns."""
        self.with_cells(
            {(area.top, area.left): None}
        )  # it refuses a file that cannot be written back as it is
        records, lines = list(self._records()), []
        for row, record in enumerate(records, 1):
            if source := sources.get(row, row):
                fields = enumerate(self._fields(records[source - 1][1]), 1)
                kept = (
                    text for column, text in fields if not (column in without and area.holds(row, column))
                )
                lines.append(self._separator.join(kept) + record[2])
        return self._decoded.bom + (self._text[: self._start] + "".join(lines)).encode(self._decoded.encoding)


@dataclass
class TableChanger:
    """Finds a table's records in its file, and makes one change to them.

    The records are those that `query_table` sees, so totals and hidden rows stay as they are.
    """

    file: TableFile
    data: bytes
    checkpoint: Callable[[], None]
    mask: Callable[[str], str]
    notes: list[str] = field(default_factory=list)
    count: int = 0  # of the rows or columns that were changed

    def __post_init__(self) -> None:
        path, name, sheet = self.file
        with open_table(path, name, sheet=sheet, raw="amounts", checkpoint=self.checkpoint) as table:
            records, every, self._rows = RecordFilter(table.columns), list[int](), list[int]()
            for numbers, rows in table.blocks:
                kept = set(map(id, records.records(rows)))
                every += numbers
                self._rows += [number for number, row in zip(numbers, rows, strict=True) if id(row) in kept]
                if len(every) * len(table.columns) > MAX_CELLS:
                    hint = msg("write the result to a new file with query_table")
                    raise DeskhandError(
                        Code.LIMIT, msg("{name} has over {limit:,} cells", name=name, limit=MAX_CELLS), hint
                    )
        if not (self._rows and table.header_rows):
            message = (
                msg("{name} has no header", name=name) if self._rows else msg("{name} has no rows", name=name)
            )
            raise DeskhandError(Code.INVALID_ARGS, message, msg("use write_table or edit_table"))
        self._has_subtotals = every.index(self._rows[-1]) - every.index(self._rows[0]) >= len(self._rows)
        self._sheet, self._names = table.sheet, table.columns
        self._columns = [at + 1 for at in table.positions]
        self._csv = CsvRows(self.data, name, table.separator) if table.separator else None
        self._header, last = table.header_rows, every[-1]
        if self._csv:
            row_of = self._csv.row_numbers()
            self._rows, self._header = [row_of[it] for it in self._rows], [row_of[it] for it in self._header]
            last = row_of[last]
        self._area = CellArea(self._header[0], self._columns[0], last, self._columns[-1])

    def sorted(self, order: str) -> TableRevision:
        """Sort the records by an ORDER BY clause."""
        found = self._select_rows("", f"ORDER BY {order}, _rowid_")
        if len(found) != len(self._rows):
            raise DeskhandError(
                Code.INVALID_ARGS, msg("`sort_by` leaves out rows"), msg("give only columns and DESC")
            )
        if self._has_subtotals:
            message = msg(
                "{name} has subtotals among its rows, which sorting would make wrong", name=self.file.name
            )
            raise DeskhandError(Code.UNSUPPORTED, message, msg("write a sorted copy with query_table"))
        sources, self.count = dict(zip(self._rows, found, strict=True)), len(found)
        if self._csv:
            return TableRevision(self._csv.rearranged(sources, self._area))
        area = self._area._replace(top=self._rows[0], bottom=self._rows[-1])
        return self._in_workbook(lambda book, sheet: rearrange.sort_rows(book, sheet, sources, area))

    def without_rows(self, condition: str) -> TableRevision:
        """Delete the records that fit a WHERE clause."""
        rows = self._select_rows("", f"WHERE {condition}")
        self.count = len(rows)
        if self._csv:
            return TableRevision(self._csv.rearranged(dict.fromkeys(rows), self._area))
        return self._in_workbook(
            lambda book, sheet: rearrange.remove(book, sheet, self._area, list(rows), ())
        )

    def without_columns(self, names: Sequence[str]) -> TableRevision:
        """Delete columns, with their headers."""
        self._require_columns(names)
        columns = list(set(map(self._column, names)))
        self.count = len(columns)
        if self._csv:
            return TableRevision(self._csv.rearranged({}, self._area, columns))
        return self._in_workbook(lambda book, sheet: rearrange.remove(book, sheet, self._area, (), columns))

    def with_names(self, names: Mapping[str, str]) -> TableRevision:
        """Give columns new headers. `names` has each by its old one."""
        self._require_columns(list(names))
        self.count = len(names)
        cells = {address(self._header[-1], self._column(old)): _as_plain_value(names[old]) for old in names}
        return revisions.edited(self.data, self.file.name, self._sheet, cells)

    def with_values(self, expressions: Mapping[str, str], condition: str | None) -> TableRevision:
        """Set columns to SQL expressions, in the records that fit. A column that is not there is added."""
        rows = self._select_rows(", " + ", ".join(expressions.values()), f"WHERE {condition or 1}")
        fitting = self._select_rows("", f"WHERE {condition or 1}")
        if rows.keys() != fitting.keys() or any(len(row) != len(expressions) for row in rows.values()):
            hint = msg("a sum of all rows goes in brackets, as in (SELECT SUM(price) FROM t)")
            raise DeskhandError(Code.INVALID_ARGS, msg("`set` needs one value for each row and column"), hint)
        cells: dict[str, CellValue] = {}
        last = self._area.right
        for at, name in enumerate(expressions):
            if not (column := self._column(name)):
                column = last = last + 1
                self._require_empty(column)
                cells[address(self._header[-1], column)] = _as_plain_value(name)
            cells |= {address(row, column): _as_plain_value(values[at]) for row, values in rows.items()}
        self.count = len(rows)
        return revisions.edited(self.data, self.file.name, self._sheet, cells)

    def with_rows(self, select: str) -> TableRevision:
        """Add the rows of a SELECT at the end. Their cells go in the order of the table's columns."""
        if not (rows := list(self._query(select))):
            raise DeskhandError(
                Code.NOT_FOUND, msg("the SELECT gives no rows"), msg("try it with query_table")
            )
        self.count = len(rows)
        return revisions.appended(self.data, self.file.name, self._sheet, self._names, rows)

    def _column(self, name: str) -> int:
        """Return the place of a column in the file, or 0 if there is none of that name."""
        places = zip(self._names, self._columns, strict=True)
        return next((at for own, at in places if column_key(own) == column_key(name)), 0)

    def _require_columns(self, names: Sequence[str]) -> None:
        if unknown := [name for name in names if not self._column(name)]:
            hint = msg("its columns are {columns}", columns=name_some(self._names, 50))
            raise DeskhandError(
                Code.NOT_FOUND,
                msg("{name} has no column {column!r}", name=self.file.name, column=unknown[0]),
                hint,
            )

    def _require_empty(self, column: int) -> None:
        """Refuse to add a column over something that stands beside the table."""
        if self._csv:
            return
        with open_workbook(self.data, self.file.name) as book:
            sheet = book.sheet(self._sheet or book.sheet_names[0])
            for row in range(self._area.top, self._area.bottom + 1):
                if not book.is_empty(sheet.cell(row, column)):
                    message = msg(
                        "the new column would go over {cell}, which is not empty", cell=address(row, column)
                    )
                    raise DeskhandError(
                        Code.CONFLICT, message, msg("set the cells elsewhere with edit_table")
                    )

    def _query(self, sql: str) -> Iterator[list[str | Decimal]]:
        files = {"t": [self.file], self.file.path.stem: [self.file]}
        with run_query(sql, files, ReadOptions(), self.checkpoint, self.mask) as result:
            for row in result.rows:
                if any(MASK in cell for cell in result.as_text(row)):
                    raise DeskhandError(
                        Code.DENIED, msg("a new value holds a hidden key"), msg("leave that column out")
                    )
                yield result.for_file(row)
            # Totals are never records here, so the advice on how to include them does not hold.
            self.notes += [without_suffix(it, KEEPS_TOTALS) for it in result.notes()]

    def _select_rows(self, values: str, clause: str) -> dict[int, list[str | Decimal]]:
        """Return some values of each record that a clause selects, by its row in the file and in order."""
        found = list(self._query(f"SELECT _rowid_{values} FROM t {clause}"))
        if not (found and found[0][0]):
            hint = msg("look at the rows with query_table; = heeds the letter case, and LIKE does not")
            raise DeskhandError(Code.NOT_FOUND, msg("no row of {name} fits", name=self.file.name), hint)
        return {self._rows[int(row[0]) - 1]: row[1:] for row in found}

    def _in_workbook(self, change: Callable[[EditableWorkbook, SheetXml], None]) -> TableRevision:
        with open_workbook(self.data, self.file.name) as book:
            change(book, book.sheet(self._sheet or book.sheet_names[0]))
            book.save(file := io.BytesIO())
            return TableRevision(file.getvalue(), self._sheet, book.notes)


def _as_plain_value(value: str | Decimal) -> CellValue:
    """Mark text that starts with `=`, which would otherwise be set as a formula."""
    return f"'{value}" if isinstance(value, str) and re.match("'*=", value) else value or None
