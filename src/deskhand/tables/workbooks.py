"""XLSX and XLS. Their readers are the ones that tell a cell's number format, which keeps 007 as 007."""

import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from deskhand.errors import Code, DeskhandError
from deskhand.tables.cells import cell_text
from deskhand.tables.table import Table, arrange, lines_of

MAX_UNPACKED_BYTES = 2**30

# Built-in formats of Chinese, Japanese and Korean Excel, which openpyxl does not know to be dates.
_EAST_ASIAN_DATES = frozenset((*range(27, 37), *range(50, 59)))
_ESCAPED = re.compile(r"_x(00[01][0-9A-F])_")

Grid = Iterator[tuple[int, list[str]]]


class Sheet(NamedTuple):
    name: str
    visible: bool
    grid: Callable[[], Grid]


def is_workbook(data: bytes) -> bool:
    return data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def read_workbook(data: bytes, name: str, sheet: str | None, dates: str | None) -> Table:
    """The sheet with this name or number; else the first visible one that is more than a cover page."""
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            sheets = (_xlsx if data.startswith(b"PK") else _xls)(data, name, dates)
            found = Table([], [])
            for each in [_named(sheets, sheet, name)] if sheet else (s for s in sheets if s.visible):
                table = replace(arrange(lines_of(each.grid(), name), name), sheet=each.name)
                if _substance(table) > _substance(found) or found.sheet is None:
                    found = table
                if all(_substance(found)):
                    break
            return replace(found, sheets=[each.name for each in sheets])
    except DeskhandError:
        raise
    except Exception as error:  # both libraries let through whatever a damaged file sets off
        raise DeskhandError(
            Code.UNREADABLE,
            f"{name} is damaged, has a password, or is not an XLSX or XLS workbook ({error})",
            "open it in a spreadsheet program and save it as XLSX or CSV, with no password",
        ) from error


def _substance(table: Table) -> tuple[bool, bool, bool]:
    return bool(table.columns), bool(table.rows), len(table.columns) > 1


def _named(sheets: list[Sheet], wanted: str, name: str) -> Sheet:
    for sheet in sheets:
        if sheet.name.strip().casefold() == wanted.strip().casefold():
            return sheet
    if wanted in map(str, range(1, len(sheets) + 1)):
        return sheets[int(wanted) - 1]
    names = [sheet.name for sheet in sheets]
    hint = f"its sheets are: {', '.join(names)}"
    raise DeskhandError(Code.NOT_FOUND, f"{name} has no sheet {wanted!r}", hint, {"sheets": names})


def _xlsx(data: bytes, name: str, dates: str | None) -> list[Sheet]:
    import openpyxl
    from openpyxl.utils.datetime import from_excel

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise DeskhandError(Code.LIMIT, f"{name} unpacks to more than 1 GB", "save the sheet as CSV")
    book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, keep_links=False)

    def rows(source: Any, title: str) -> Iterator[tuple[int, tuple[Any, ...]]]:
        source[title].reset_dimensions()  # many programs write a wrong size
        return enumerate(source[title].iter_rows(), 1)

    def text(cell: Any) -> str:
        value = cell.value
        if value is None or isinstance(value, str):
            return _ESCAPED.sub(lambda code: chr(int(code[1], 16)), value or "")
        if cell.data_type == "n" and cell.style_array.numFmtId in _EAST_ASIAN_DATES:
            value = from_excel(value, book.epoch)
        return cell_text(value, cell.number_format, dates)

    def computed(formula: Any, result: Any) -> str:
        if result.value is None and result.data_type == "n":
            message = f"{name}: the formula in {formula.coordinate} has never been calculated"
            raise DeskhandError(Code.UNREADABLE, message, "open it in a spreadsheet program and save it")
        return text(result)

    def grid(title: str) -> Grid:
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

    return [Sheet(s.title, s.sheet_state == "visible", partial(grid, s.title)) for s in book.worksheets]


def _xls(data: bytes, _name: str, dates: str | None) -> list[Sheet]:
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
        return cell_text(value, number_format, dates)

    def grid(sheet: Any) -> Grid:
        return ((number, [text(cell) for cell in cells]) for number, cells in enumerate(sheet.get_rows(), 1))

    return [Sheet(sheet.name, not sheet.visibility, partial(grid, sheet)) for sheet in book.sheets()]
