"""Reads XLSX and XLS workbooks as their owners see them, with hidden rows and merged cells.

It uses openpyxl and xlrd because they tell a cell's number format, which keeps 007 as 007.
"""

import io
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple
from xml.parsers import expat

from deskhand.errors import Code, DeskhandError
from deskhand.tables.cells import cell_text, plain_text
from deskhand.tables.table import GridLine, Table, arrange, header_index, is_number, lines_of

MAX_UNPACKED_BYTES = 2**30

# Built-in formats of Chinese, Japanese and Korean Excel, which openpyxl does not know to be dates.
_EAST_ASIAN_DATES = frozenset((*range(27, 37), *range(50, 59)))
_ESCAPED = re.compile(r"_x(00[01][0-9A-F])_")

_Grid = Iterator[tuple[int, list[str]]]
_Spell = Callable[[object, str], str]  # gives the text of a value that has this number format


class _MergedRange(NamedTuple):
    """Holds a merged range. Rows count from 1 and columns from 0, and both ends are included."""

    top: int
    bottom: int
    left: int
    right: int


class _SheetLayout(NamedTuple):
    """Holds what a sheet shows beside its cells' values."""

    hidden_rows: set[int]
    merges: list[_MergedRange]


class _Sheet(NamedTuple):
    """Stands for a sheet of either format. Its cells and layout are read only when they are asked for."""

    name: str
    visible: bool
    grid: Callable[[], _Grid]
    layout: Callable[[], _SheetLayout]


def is_workbook(data: bytes) -> bool:
    """Tell by their first bytes whether data may be an XLSX or XLS file."""
    return data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def read_workbook(
    data: bytes, name: str, sheet: str | None, dates: str | None, header_row: int | None, include_hidden: bool
) -> Table:
    """Read the sheet with this name or number, or else the first visible one that is no cover page."""
    with _open_sheets(data, name, partial(cell_text, dates=dates)) as sheets:
        found = Table([], [])
        for each in [_find_sheet(sheets, sheet, name)] if sheet else (s for s in sheets if s.visible):
            table = _read_sheet(each, name, header_row, include_hidden)
            if _substance(table) > _substance(found) or found.sheet is None:
                found = table
            if all(_substance(found)):
                break
        return replace(found, sheets=[each.name for each in sheets])


def read_plain_sheet(data: bytes, name: str, sheet: str, dates: str | None) -> Table:
    """Read a sheet without its layout, and its numbers without the text that their formats add."""
    with _open_sheets(data, name, partial(plain_text, dates=dates)) as sheets:
        return arrange(lines_of(_find_sheet(sheets, sheet, name).grid(), name), name)


def every_row(data: bytes, name: str) -> Iterator[tuple[str, int, list[str]]]:
    """Yield each row that is not empty, hidden or not, with its sheet's name and its number."""
    with _open_sheets(data, name, partial(cell_text, dates=None)) as sheets:
        for sheet in sheets:
            yield from ((sheet.name, number, cells) for number, cells in sheet.grid() if any(cells))


@contextmanager
def _open_sheets(data: bytes, name: str, spell: _Spell) -> Iterator[list[_Sheet]]:
    """Yield a workbook's sheets, and turn any failure in reading them into UNREADABLE."""
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            yield (_xlsx_sheets if data.startswith(b"PK") else _xls_sheets)(data, name, spell)
    except DeskhandError:
        raise
    except Exception as error:  # both libraries let through whatever a damaged file sets off
        raise DeskhandError(
            Code.UNREADABLE,
            f"{name} is damaged, has a password, or is not an XLSX or XLS workbook ({error})",
            "open it in a spreadsheet program and save it as XLSX or CSV, with no password",
        ) from error


def _read_sheet(sheet: _Sheet, name: str, header_row: int | None, include_hidden: bool) -> Table:
    """Read a sheet as its owner sees it."""
    lines, layout = lines_of(sheet.grid(), name), sheet.layout()
    if header_row is None:
        lines = _join_header(lines, layout.merges)
    notes = []
    if filled := _fill_merged(lines, layout.merges):
        notes.append(f"{filled} cells repeat the value of a merged cell above them; count such a number once")
    left_out = set() if include_hidden else layout.hidden_rows - {header_row}
    shown = [line for line in lines if line.number not in left_out]
    if hidden := len(lines) - len(shown):
        notes.append(
            f"{hidden} hidden or filtered rows are left out; read_table with include_hidden gives them"
        )
    table = arrange(shown, name, header_row)
    return replace(table, sheet=sheet.name, notes=notes + table.notes)


def _substance(table: Table) -> tuple[bool, bool, bool]:
    """Rank a table by whether it has columns, rows, and more than one column."""
    return bool(table.columns), bool(table.rows), len(table.columns) > 1


def _find_sheet(sheets: list[_Sheet], wanted: str, name: str) -> _Sheet:
    for sheet in sheets:
        if sheet.name.strip().casefold() == wanted.strip().casefold():
            return sheet
    if wanted in map(str, range(1, len(sheets) + 1)):
        return sheets[int(wanted) - 1]
    names = [sheet.name for sheet in sheets]
    raise DeskhandError(
        Code.NOT_FOUND,
        f"{name} has no sheet {wanted!r}",
        f"its sheets are: {', '.join(names)}",
        {"sheets": names},
    )


def _open_xlsx(data: bytes, name: str) -> tuple[Any, tuple[int | None, ...]]:
    """Return the workbook, and the results that stand for a formula that was never calculated."""
    import openpyxl

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise DeskhandError(Code.LIMIT, f"{name} unpacks to more than 1 GB", "save the sheet as CSV")
        main = archive.read("xl/workbook.xml") if "xl/workbook.xml" in archive.namelist() else b""
    book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, keep_links=False)
    if not book.sheetnames:  # openpyxl finds none in a Strict Open XML workbook
        raise DeskhandError(
            Code.UNREADABLE,
            f"{name} has no sheet that can be read; it may be a Strict Open XML workbook",
            "save it as an ordinary Excel workbook, or as CSV",
        )
    # A library that cannot calculate stores 0 for each formula, and asks for a calculation on opening.
    return book, (None, 0) if re.search(rb'fullCalcOnLoad="(1|true)"', main) else (None,)


def _xlsx_sheets(data: bytes, name: str, spell: _Spell) -> list[_Sheet]:
    import openpyxl
    from openpyxl.utils.datetime import from_excel

    book, placeholders = _open_xlsx(data, name)

    def rows(source: Any, title: str) -> Iterator[tuple[int, tuple[Any, ...]]]:
        source[title].reset_dimensions()  # many programs write a wrong size
        return enumerate(source[title].iter_rows(), 1)

    def text(cell: Any) -> str:
        value = cell.value
        if value is None or isinstance(value, str):
            return _ESCAPED.sub(lambda code: chr(int(code[1], 16)), value or "")
        if cell.data_type == "n" and cell.style_array.numFmtId in _EAST_ASIAN_DATES:
            value = from_excel(value, book.epoch)
        return spell(value, cell.number_format)

    def computed(formula: Any, result: Any) -> str:
        if result.value in placeholders and result.data_type == "n":
            raise DeskhandError(
                Code.UNREADABLE,
                f"{name}: the formula in {formula.coordinate} has never been calculated",
                "open it in a spreadsheet program, recalculate (Ctrl+Shift+F9 in Calc), and save it",
            )
        return text(result)

    def grid(title: str) -> _Grid:
        results = None  # a second pass over the sheet, begun at its first formula
        for number, cells in rows(book, title):
            if not any(cell.data_type == "f" for cell in cells):
                yield number, [text(cell) for cell in cells]
                continue
            if results is None:
                results = rows(openpyxl.load_workbook(io.BytesIO(data), True, data_only=True), title)
            values = next(row for at, row in results if at == number)
            pairs = zip(cells, values, strict=True)
            yield number, [computed(c, value) if c.data_type == "f" else text(c) for c, value in pairs]

    return [
        _Sheet(s.title, s.sheet_state == "visible", partial(grid, s.title), partial(_xlsx_layout, s))
        for s in book.worksheets
    ]


def _xlsx_layout(sheet: Any) -> _SheetLayout:
    """Read the hidden rows and merged cells, which openpyxl passes over when it streams a sheet."""
    from openpyxl.utils.cell import range_boundaries

    layout, number = _SheetLayout(set(), []), 0

    def note(tag: str, attributes: dict[str, str]) -> None:
        nonlocal number
        if tag.endswith(" row"):
            number = int(float(attributes.get("r", number + 1)))
            if attributes.get("hidden") in ("1", "true"):
                layout.hidden_rows.add(number)
        elif tag.endswith(" mergeCell"):
            left, top, right, bottom = range_boundaries(attributes["ref"])
            if left and top and right and bottom:
                layout.merges.append(_MergedRange(top, bottom, left - 1, right - 1))

    parser = expat.ParserCreate(namespace_separator=" ")
    parser.StartElementHandler = note
    with sheet._get_source() as source:
        parser.ParseFile(source)
    return layout


def _xls_sheets(data: bytes, _name: str, spell: _Spell) -> list[_Sheet]:
    import xlrd
    from openpyxl.styles.numbers import is_timedelta_format
    from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel

    book = xlrd.open_workbook(
        file_contents=data, formatting_info=True, ragged_rows=True, logfile=io.StringIO()
    )

    def text(cell: Any) -> str:
        known = book.format_map.get(book.xf_list[cell.xf_index].format_key)
        number_format = (known and known.format_str) or ""
        value = cell.value
        if cell.ctype == xlrd.XL_CELL_DATE:
            epoch = MAC_EPOCH if book.datemode else WINDOWS_EPOCH
            value = from_excel(value, epoch, timedelta=is_timedelta_format(number_format))
        elif cell.ctype == xlrd.XL_CELL_BOOLEAN:
            value = bool(value)
        elif cell.ctype == xlrd.XL_CELL_ERROR:
            value = xlrd.error_text_from_code[value]
        return spell(value, number_format)

    def grid(sheet: Any) -> _Grid:
        return ((number, [text(cell) for cell in cells]) for number, cells in enumerate(sheet.get_rows(), 1))

    def layout(sheet: Any) -> _SheetLayout:
        hidden = {index + 1 for index, row in sheet.rowinfo_map.items() if row.hidden}
        return _SheetLayout(
            hidden,
            [_MergedRange(top + 1, end, left, right - 1) for top, end, left, right in sheet.merged_cells],
        )

    return [
        _Sheet(it.name, not it.visibility, partial(grid, it), partial(layout, it)) for it in book.sheets()
    ]


def _join_header(lines: list[GridLine], merges: list[_MergedRange]) -> list[GridLine]:
    """Make one line of a header such as "Billing" over "Street" and "City"."""
    start = header_index(lines)
    for at in range(max(start - 1, 0), min(start + 1, len(lines) - 1)):
        upper, lower = lines[at : at + 2]
        groups = [it for it in merges if it.top == it.bottom == upper.number and it.right > it.left]
        if groups and lower.number == upper.number + 1 and (names := _joined_names(upper, lower, groups)):
            return [*lines[:at], GridLine(upper.number, names), *lines[at + 2 :]]
    return lines


def _fill_merged(lines: list[GridLine], merges: list[_MergedRange]) -> int:
    """Give each row the value of a cell that is merged down into it, and return how many cells got one."""
    starting = defaultdict(list)
    for merge in merges:
        starting[merge.top].append(merge)
    reaching: list[tuple[_MergedRange, str]] = []
    filled = 0
    for line in lines:  # an empty row is no line, so a record that is two rows high stays one
        reaching = [(merge, value) for merge, value in reaching if merge.bottom >= line.number]
        for merge, value in reaching:
            line.cells.extend([""] * (merge.left + 1 - len(line.cells)))
            line.cells[merge.left] = value
        filled += len(reaching)
        reaching += [(it, value) for it in starting[line.number] if (value := _cell(line, it.left))]
    return filled


def _joined_names(upper: GridLine, lower: GridLine, groups: list[_MergedRange]) -> list[str] | None:
    """Return the columns' names, or None if the lower line may be a record."""
    width = max(len(upper.cells), len(lower.cells))
    group_of = {at: _cell(upper, it.left) for it in groups for at in range(it.left, min(it.right + 1, width))}
    singles = [at for at in range(width) if at not in group_of and _cell(upper, at)]
    has_subheadings = all(_cell(lower, at) and not is_number(_cell(lower, at)) for at in group_of)
    if not (singles and has_subheadings) or any(_cell(lower, at) for at in singles):
        return None
    return [f"{group_of.get(at, _cell(upper, at))} {_cell(lower, at)}".strip() for at in range(width)]


def _cell(line: GridLine, column: int) -> str:
    return line.cells[column] if column < len(line.cells) and line.cells[column].strip() else ""
