"""Writes a table as a whole sheet, row by row, with a bold header that stays in view and fitting widths."""

import shutil
import tempfile
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from typing import IO

from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg
from deskhand.tables.addresses import MAX_COLUMNS, MAX_ROWS, CellArea, column_letters
from deskhand.tables.cell_types import GENERAL, CellValue, TypedCell, as_text, holds_codes, typed
from deskhand.tables.xlsx_editor import markup
from deskhand.tables.xlsx_editor.sheet import value_xml
from deskhand.tables.xlsx_editor.styles import CellStyles
from deskhand.tables.xlsx_editor.workbook import EditableWorkbook, SheetEntry

SAMPLE_ROWS = 1000  # by which a column is judged to hold codes

_MIN_WIDTH, _MAX_WIDTH = 9, 60
_LINE_POINTS, _MAX_ROW_POINTS = 15, 409
_IN_MEMORY_BYTES = 8 * 2**20
_KINDS = {"n": "", "b": ' t="b"', "s": ' t="inlineStr"'}
_FROZEN_HEADER = (
    '<sheetViews><sheetView workbookViewId="0">'
    '<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/></sheetView></sheetViews>'
)


def write_sheet(
    book: EditableWorkbook, entry: SheetEntry, columns: Sequence[str], rows: Iterable[Sequence[CellValue]]
) -> int:
    """Fill a sheet with a table, in the place of all that it had. Returns the number of rows."""
    if len(columns) > MAX_COLUMNS:
        raise over_limit(msg("{limit:,} columns", limit=MAX_COLUMNS))
    widths = [text_width(name) + 1 for name in columns]  # bold letters are wider
    # The widths come before the rows in the XML, and are known only after them.
    with tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES) as body:
        count = _write_rows(body, book, columns, rows, widths)
        sheet = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115 - saving closes it
        sheet.write(_head(book, columns, widths, count).encode())
        body.seek(0)
        shutil.copyfileobj(body, sheet)
    sheet.write(b"</sheetData></worksheet>")
    book.replace_sheet(entry, sheet)
    return count


def style_for(styles: CellStyles, base: int, cell: TypedCell, number_format: str | None) -> int:
    """Return a style like `base` in which a cell's lines show, and its text stays text when it is edited."""
    is_text = cell.kind == "s"
    wrap, quote = is_text and "\n" in cell.stored, is_text and cell.stored[0] in "=+-@"
    return styles.variant(base, number_format, wrap=wrap, quote=quote)


def in_date_system(book: EditableWorkbook, cell: TypedCell) -> TypedCell:
    """Count a date's days as the workbook does. Those of old Macs start in 1904."""
    if book.day_offset and cell.number_format.startswith("yyyy"):
        return cell._replace(stored=repr(float(cell.stored) - book.day_offset))
    return cell


def text_width(text: str) -> int:
    """Return the width of the longest line, in digits. A Chinese character is as wide as two."""
    if "\n" in text:
        return max(map(text_width, text.split("\n")))
    if text.isascii():
        return len(text)
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in text[:_MAX_WIDTH])


def column_width(digits: int) -> float:
    """Return the width of a column that shows so many digits."""
    return round(min(max(digits * 1.1 + 2, _MIN_WIDTH), _MAX_WIDTH), 1)


def over_limit(limit: str) -> DeskhandError:
    """Return the error for a table that is larger than a sheet."""
    return DeskhandError(
        Code.LIMIT,
        msg("a sheet holds at most {limit}, and this table has more", limit=limit),
        msg("write a .csv file instead"),
    )


def _write_rows(
    body: IO[bytes],
    book: EditableWorkbook,
    columns: Sequence[str],
    rows: Iterable[Sequence[CellValue]],
    widths: list[int],
) -> int:
    """Write the rows under the header, and widen `widths` to fit them."""
    remaining = iter(rows)
    sample = list(islice(remaining, SAMPLE_ROWS))
    codes = [holds_codes(name, [row[at] for row in sample]) for at, name in enumerate(columns)]
    letters = [column_letters(at + 1) for at in range(len(columns))]
    number = 1
    for number, row in enumerate(chain(sample, remaining), 2):
        if number > MAX_ROWS:
            raise over_limit(msg("{limit:,} rows under its header", limit=MAX_ROWS - 1))
        cells, lines = [], 1
        for at, value in enumerate(row):
            cell = in_date_system(book, typed(value, is_code=codes[at]))
            if not cell.kind:
                continue
            style = style_for(book.styles, 0, cell, cell.number_format)
            attributes = f' s="{style}"{_KINDS[cell.kind]}' if style else _KINDS[cell.kind]
            cells.append(f'<c r="{letters[at]}{number}"{attributes}>{value_xml(cell)}</c>')
            if len(text := as_text(value)) * 2 > widths[at]:
                widths[at] = max(widths[at], text_width(text))
            if "\n" in text:
                lines = max(lines, text.count("\n") + 1)
        # Calc may show only the last line of a row that states no height.
        height = f' ht="{min(lines * _LINE_POINTS, _MAX_ROW_POINTS)}"' if lines > 1 else ""
        body.write(f'<row r="{number}"{height}>{"".join(cells)}</row>'.encode())
    return number - 1


def _head(book: EditableWorkbook, columns: Sequence[str], widths: list[int], count: int) -> str:
    """Return the sheet's XML up to the end of its header row."""
    sizes = "".join(
        f'<col min="{at}" max="{at}" width="{column_width(width)}" customWidth="1"/>'
        for at, width in enumerate(widths, 1)
    )
    header = "".join(
        f'<c r="{column_letters(at)}1" s="{book.styles.variant(0, GENERAL, bold=True, wrap=chr(10) in name)}"'
        f' t="inlineStr">{value_xml(TypedCell(name, "s"))}</c>'
        for at, name in enumerate(columns, 1)
    )
    view = _FROZEN_HEADER if "workbookView" in book.xml else ""
    return (
        f'{markup.DECLARATION}<worksheet xmlns="{book.namespace}">'
        f'<dimension ref="{CellArea(1, 1, count + 1, len(columns))}"/>{view}<cols>{sizes}</cols>'
        f'<sheetData><row r="1">{header}</row>'
    )
