"""Reads the XLS workbooks of Excel 2 to 2003, with xlrd."""

import io
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from struct import pack, unpack_from
from typing import Any

import xlrd
from xlrd.compdoc import SIGNATURE, CompDoc

from deskhand.i18n import msg
from deskhand.tables.grid import CellGrid, MergedRange, Sheet
from deskhand.tables.workbooks.number_formats import BUILT_IN
from deskhand.tables.workbooks.refusals import has_password, never_calculated
from deskhand.tables.workbooks.speller import ERRORS, CellSpeller, Run, look_of, truth

_FORMULA, _END_OF_SHEET, _PASSWORD, _STRINGS, _STRING_CELL = 0x06, 0x0A, 0x2F, 0xFC, 0xFD
_PLACEHOLDERS = (bytes(8), b"\3\0\0\0\0\0\xff\xff")  # zero, and an empty text


def xls_sheets(data: bytes, name: str, speller: CellSpeller, encoding: str | None) -> list[Sheet]:
    """List a workbook's sheets. `encoding` is for a file from before Excel 97 that names a wrong one."""
    streams: set[str] = set()
    if data.startswith(SIGNATURE):
        # PHP's writers let two streams share a sector, which xlrd takes for corruption.
        document: Any = CompDoc(data, logfile=io.StringIO(), ignore_workbook_corruption=True)
        streams = {entry.name for entry in document.dirlist}
        if "EncryptedPackage" in streams:
            raise has_password(name)
        data = _workbook_stream(document)
    book: Any = xlrd.open_workbook(
        file_contents=_with_strings_counted(data, name),
        formatting_info=True,
        ragged_rows=True,
        on_demand=True,
        encoding_override=encoding,
        logfile=io.StringIO(),
    )
    # Every spreadsheet program writes a summary. The libraries that cannot calculate write none.
    may_lack_results = book.biff_version >= 50 and "\5SummaryInformation" not in streams
    return [
        Sheet(
            title, not book._sheet_visibility[at], partial(_read, book, at, name, speller, may_lack_results)
        )
        for at, title in enumerate(book.sheet_names())
    ]


def _workbook_stream(document: Any) -> bytes:
    for stream_name in ("Workbook", "Book"):
        memory, start, size = document.locate_named_stream(stream_name)
        if memory:
            return bytes(memory[start : start + size])
    raise ValueError(msg("it is another kind of Office file"))


def _records(stream: bytes, at: int = 0) -> Iterator[tuple[int, int]]:
    """Yield the type of each record, and where its body starts."""
    while at + 4 <= len(stream):
        kind, size = unpack_from("<HH", stream, at)
        if not kind and not size:  # the padding after the last sheet
            return
        yield kind, at + 4
        at += 4 + size


def _with_strings_counted(stream: bytes, name: str) -> bytes:
    """Set the count of shared strings to as many as the cells use. Some writers store a wrong one."""
    count_at, count = 0, 0
    for kind, at in _records(stream):
        if kind == _STRING_CELL:
            count = max(count, unpack_from("<I", stream, at + 6)[0] + 1)
        elif kind == _STRINGS:
            count_at = count_at or at + 4
        elif kind == _PASSWORD:
            raise has_password(name)
    return stream[:count_at] + pack("<I", count) + stream[count_at + 4 :] if count_at else stream


def _read(book: Any, index: int, name: str, speller: CellSpeller, may_lack_results: bool) -> CellGrid:
    sheet = book.sheet_by_index(index)
    if may_lack_results and (cell := _first_placeholder(book.mem, book._sh_abs_posn[index])):
        raise never_calculated(name, *cell)
    return CellGrid(
        _rows(book, sheet, speller),
        merges=[MergedRange(top + 1, end, left, right - 1) for top, end, left, right in sheet.merged_cells],
        hidden_rows={at + 1 for at, row in sheet.rowinfo_map.items() if row.hidden},
        hidden_columns={at for at, column in sheet.colinfo_map.items() if column.hidden},
    )


def _rows(book: Any, sheet: Any, speller: CellSpeller) -> Iterator[tuple[int, list[str]]]:
    codes = {at: _format(book, style.format_key) for at, style in enumerate(book.xf_list)}

    def text(cell: Any, place: tuple[int, int]) -> str:
        if cell.ctype == xlrd.XL_CELL_BOOLEAN:
            return truth(cell.value)
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return ERRORS.get(cell.value, "#N/A")
        code = codes.get(cell.xf_index, "")
        if isinstance(cell.value, str):
            starts = sheet.rich_text_runlist_map.get(place)
            return speller.text(speller.runs(_runs(book, cell, starts)) if starts else cell.value, code)
        return speller.numbers(code, bool(book.datemode))(cell.value)

    for row, cells in enumerate(sheet.get_rows()):
        yield row + 1, [text(cell, (row, column)) for column, cell in enumerate(cells)]


def _runs(book: Any, cell: Any, starts: list[tuple[int, int]]) -> Iterator[Run]:
    """Yield the parts of a text, given where each font starts. The cell's own font comes before those."""
    edges = [(0, book.xf_list[cell.xf_index].font_index), *starts, (len(cell.value), 0)]
    for (start, index), (end, _) in pairwise(edges):
        font = book.font_list[index if index < len(book.font_list) else 0]
        yield cell.value[start:end], look_of(font.struck_out, font.escapement == 1)


def _format(book: Any, number: int) -> str:
    known = book.format_map.get(number)
    return str((known and known.format_str) or BUILT_IN.get(number, ""))


def _first_placeholder(stream: bytes, start: int) -> tuple[int, int] | None:
    """Return the row and column of a sheet's first formula, if none of them has a real result."""
    first = None
    for kind, at in _records(stream, start):
        if kind == _END_OF_SHEET:
            break
        if kind == _FORMULA:
            row, column, _, result = unpack_from("<HHH8s", stream, at)
            if result not in _PLACEHOLDERS:
                return None
            first = first or (row + 1, column)
    return first
