"""Works out the new bytes of a CSV file or a workbook: written anew, with more rows, or edited."""

import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import PurePath
from typing import BinaryIO

from deskhand import text
from deskhand.errors import Code, DeskhandError, suppress_codes
from deskhand.i18n import msg
from deskhand.tables.addresses import Position, address, parse_address
from deskhand.tables.cell_types import CellValue
from deskhand.tables.csv_editor import CsvFile
from deskhand.tables.csv_writer import write_csv
from deskhand.tables.header_match import match_header, require_width
from deskhand.tables.xlsx_editor import append, edit
from deskhand.tables.xlsx_editor.new_sheet import write_sheet
from deskhand.tables.xlsx_editor.sheet import SheetXml
from deskhand.tables.xlsx_editor.workbook import EditableWorkbook, blank_workbook, open_workbook

GivenRows = Sequence[Sequence[CellValue]]

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_DEFAULT_SHEET = "Sheet1"
_MAX_VALUES = 100  # of new formulas, in a result


@dataclass(frozen=True)
class TableRevision:
    """Holds a file's new bytes, and what to tell of the change."""

    data: bytes
    sheet: str | None = None
    notes: list[str] = field(default_factory=list)
    values: dict[str, str] = field(default_factory=dict)  # what each new formula gives, by its address


def write_new_table(
    file: BinaryIO,
    name: str,
    columns: Sequence[str],
    rows: Iterable[Sequence[CellValue]],
    sheet: str | None = None,
) -> int:
    """Write a table in the format that the suffix of `name` says, and return the number of rows."""
    require_table_suffix(name)
    with _whole_characters():
        if separator := _SEPARATORS.get(_suffix(name)):
            return write_csv(file, columns, _padded(columns, rows), separator)
        book = blank_workbook(name)
        count = write_sheet(
            book, book.add_sheet(sheet or _DEFAULT_SHEET), columns or [""], _padded(columns, rows)
        )
        book.save(file)
        return count


def require_table_suffix(name: str) -> None:
    """Refuse a name that does not say in which format to write a new table."""
    if _suffix(name) not in (*_SEPARATORS, ".xlsx"):
        stem = PurePath(name).stem
        raise DeskhandError(
            Code.UNSUPPORTED,
            msg("{name} cannot be written: a new table is an .xlsx, .csv or .tsv file", name=name),
            msg("name it {stem}.xlsx or {stem}.csv", stem=stem),
        )


def overwritten(
    data: bytes, name: str, sheet: str | None, columns: Sequence[str] | None, rows: GivenRows
) -> TableRevision:
    """Replace a file's table, or make a new file if there is no `data`. A workbook keeps its other sheets."""
    with suppress_codes(Code.UNREADABLE):  # a file that cannot be read has no style to keep
        if (table := _csv_file(data, name, sheet)) and not table.is_blank and _suffix(name) in _SEPARATORS:
            header = _required(columns)
            with _whole_characters():
                return TableRevision(table.with_table(header, _padded(header, rows)), notes=table.notes)
    if not data.startswith(b"PK") or _suffix(name) in _SEPARATORS:
        return _new_file(name, sheet, columns, rows)
    with _changed_workbook(data, name) as book:
        if not sheet and len(book.entries) > 1:
            raise DeskhandError(
                Code.INVALID_ARGS,
                msg("{name} has several sheets, and overwriting it would lose all but one", name=name),
                msg(
                    "pass the `sheet` to replace ({sheet_names}), or delete the file",
                    sheet_names=text.name_some(book.sheet_names, 20),
                ),
            )
        sheet = sheet or book.entries[0].name
        if len(book.entries) == 1 and book.entry(sheet) and _suffix(name) == ".xlsx":
            return _new_file(name, sheet, columns, rows)
        return _with_sheet(book, sheet, columns, rows)


def appended(
    data: bytes, name: str, sheet: str | None, columns: Sequence[str] | None, rows: GivenRows
) -> TableRevision:
    """Add rows to a table, or start the file or the sheet that is not there yet."""
    if not data:
        return _new_file(name, sheet, columns, rows)
    if table := _csv_file(data, name, sheet):
        if table.is_blank:
            return _new_file(name, None, columns, rows)
        with _whole_characters():
            return TableRevision(table.with_rows(columns, rows), notes=table.notes)
    with _changed_workbook(data, name) as book:
        if sheet and not book.entry(sheet):
            return _with_sheet(book, sheet, columns, rows)
        target = book.sheet(sheet) if sheet else _default_sheet(book, columns)
        if append.first_rows(book, target):
            append.append_rows(book, target, columns, rows)
        else:
            append.start_table(book, target, _required(columns), rows)
        return _saved(book, target.name)


def edited(data: bytes, name: str, sheet: str | None, cells: Mapping[str, CellValue]) -> TableRevision:
    """Set cells by their addresses."""
    placed: dict[Position, CellValue] = {parse_address(cell): value for cell, value in cells.items()}
    formulas = [position for position, value in placed.items() if edit.is_formula(value)]
    if table := _csv_file(data, name, sheet):
        if formulas:
            table.notes.append(msg("a CSV file holds no formulas, so what starts with = was written as text"))
        texts = {position: edit.without_text_mark(value) for position, value in placed.items()}
        with _whole_characters():
            return TableRevision(table.with_cells(texts), notes=table.notes)
    with _changed_workbook(data, name) as book:
        target = book.sheet(sheet) if sheet else _default_sheet(book, None)
        edit.set_cells(book, target, placed)
        revision = _saved(book, target.name)
        revision.values.update(
            {address(*at): book.text(target.cell(*at)) for at in islice(formulas, _MAX_VALUES)}
        )
        return revision


def _new_file(name: str, sheet: str | None, columns: Sequence[str] | None, rows: GivenRows) -> TableRevision:
    file = io.BytesIO()
    write_new_table(file, name, _required(columns), rows, sheet)
    return TableRevision(file.getvalue(), None if _suffix(name) in _SEPARATORS else sheet or _DEFAULT_SHEET)


def _with_sheet(
    book: EditableWorkbook, sheet: str, columns: Sequence[str] | None, rows: GivenRows
) -> TableRevision:
    header = _required(columns)
    return _saved(book, edit.replace_sheet(book, sheet, header, list(_padded(header, rows))))


def _saved(book: EditableWorkbook, sheet: str) -> TableRevision:
    file = io.BytesIO()
    book.save(file)
    return TableRevision(file.getvalue(), sheet, book.notes)


def _csv_file(data: bytes, name: str, sheet: str | None) -> CsvFile | None:
    """Open a file as CSV, unless its name or its content says that it is a workbook."""
    if _suffix(name) not in (*_SEPARATORS, ".txt", ".tab") or data.startswith(b"PK\3\4"):
        return None
    table = CsvFile(data, name, _SEPARATORS.get(_suffix(name), "\t"))
    if sheet:
        table.notes.append(msg("a CSV file has no sheets, so `sheet` was not used"))
    return table


def _default_sheet(book: EditableWorkbook, columns: Sequence[str] | None) -> SheetXml:
    """Choose the first visible sheet that has these columns, or else the one that `read_table` would read."""
    names = [each.name for each in book.entries if each.has_cells and each.is_visible] or book.sheet_names
    samples = {name: append.first_rows(book, book.sheet(name)) for name in names}
    for name, rows in samples.items():
        with suppress_codes(Code.INVALID_ARGS):
            if columns and rows and match_header(rows, columns, name):
                return book.sheet(name)

    def substance(name: str) -> tuple[bool, bool, bool]:
        rows = samples[name].values()
        return bool(rows), len(rows) > 1, any(len(cells) > 1 for cells in rows)

    return book.sheet(max(names, key=substance))


def _required(columns: Sequence[str] | None) -> Sequence[str]:
    if not columns:
        raise DeskhandError(
            Code.INVALID_ARGS, msg("a new table needs a header"), msg("pass its names as `columns`")
        )
    return columns


def _padded(columns: Sequence[str], rows: Iterable[Sequence[CellValue]]) -> Iterator[Sequence[CellValue]]:
    width = len(columns)
    for number, row in enumerate(rows, 1):
        if len(row) == width:
            yield row
        else:
            require_width(row, number, width)
            yield [*row, *[None] * (width - len(row))]


def _suffix(name: str) -> str:
    return PurePath(name).suffix.lower()


@contextmanager
def _changed_workbook(data: bytes, name: str) -> Iterator[EditableWorkbook]:
    with open_workbook(data, name) as book, _whole_characters():
        yield book


@contextmanager
def _whole_characters() -> Iterator[None]:
    try:
        yield
    except UnicodeEncodeError:
        raise DeskhandError(
            Code.INVALID_ARGS,
            msg("a cell holds half of a surrogate pair, which is no character"),
            msg("leave it out"),
        ) from None
