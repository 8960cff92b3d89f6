"""Reads XLSX and XLS workbooks as their owners see them, with hidden rows and merged cells.

It uses openpyxl and xlrd because they tell a cell's number format, which keeps 007 as 007.
"""

import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple
from xml.parsers import expat

from deskhand.errors import Code, DeskhandError
from deskhand.tables.cells import cell_text, plain_text
from deskhand.tables.grid import Grid, MergedRange, Sheet

MAX_UNPACKED_BYTES = 2**30

# Built-in formats of Chinese, Japanese and Korean Excel, which openpyxl does not know to be dates.
_EAST_ASIAN_DATES = frozenset((*range(27, 37), *range(50, 59)))
_ESCAPED = re.compile(r"_x(00[01][0-9A-F])_")

_Grid = Iterator[tuple[int, list[str]]]
_Spell = Callable[[object, str], str]  # gives the text of a value that has this number format


class _SheetLayout(NamedTuple):
    """Holds what a sheet shows beside its cells' values."""

    hidden_rows: set[int]
    merges: list[MergedRange]


class _Sheet(NamedTuple):
    """Stands for a sheet of either format. Its cells and layout are read only when they are asked for."""

    name: str
    visible: bool
    grid: Callable[[], _Grid]
    layout: Callable[[], _SheetLayout]


def is_workbook(data: bytes) -> bool:
    """Tell by their first bytes whether data may be an XLSX or XLS file."""
    return data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


@contextmanager
def open_sheets(
    data: bytes,
    name: str,
    *,
    dates: str | None = None,
    raw: bool | str = False,
    encoding: str | None = None,
    spell: _Spell | None = None,
) -> Iterator[list[Sheet]]:
    """Yield a workbook's sheets. With `raw`, a number that is shown as a code is only that number."""

    def read(sheet: _Sheet) -> Grid:
        layout = sheet.layout()
        return Grid(sheet.grid(), layout.merges, layout.hidden_rows)

    with _open_sheets(
        data, name, spell or partial(plain_text if raw is True else cell_text, dates=dates)
    ) as sheets:
        yield [Sheet(each.name, each.visible, partial(read, each)) for each in sheets]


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
                layout.merges.append(MergedRange(top, bottom, left - 1, right - 1))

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
            [MergedRange(top + 1, end, left, right - 1) for top, end, left, right in sheet.merged_cells],
        )

    return [
        _Sheet(it.name, not it.visibility, partial(grid, it), partial(layout, it)) for it in book.sheets()
    ]
