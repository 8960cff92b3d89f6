"""Reads XLSB workbooks, whose parts are lists of binary records, as Microsoft's [MS-XLSB] describes."""

from collections.abc import Iterator
from enum import IntEnum
from functools import cached_property, partial
from struct import unpack_from

from deskhand.i18n import msg
from deskhand.tables.grid import CellGrid, MergedRange, Sheet
from deskhand.tables.workbooks.number_formats import BUILT_IN
from deskhand.tables.workbooks.package import OfficePackage
from deskhand.tables.workbooks.sparse import SparseSheet
from deskhand.tables.workbooks.speller import ERRORS, CellSpeller, truth


class _XlsbRecord(IntEnum):
    """Names the records that are read, other than cells."""

    ROW = 0
    SHARED_STRING = 19
    FORMAT = 44
    STYLE = 47
    COLUMNS = 60
    SETTINGS = 153
    SHEET = 156
    MERGE = 176
    CELL_STYLES = 617


# The cells by what they store. A formula's record starts with its result, in the same form.
_COMPACT, _ERROR, _TRUTH, _NUMBER, _TEXT, _SHARED, _RICH_TEXT = (
    (2,),
    (3, 11),
    (4, 10),
    (5, 9),
    (6, 8),
    (7,),
    (62,),
)
_CELLS = frozenset((*range(1, 12), *_RICH_TEXT))
_SHORT_CELLS = range(12, 19)  # like 1 to 7, but with no column: each follows the cell before it
_HIDDEN_ROW = 0x10


class XlsbWorkbook:
    """Holds what the sheets of a binary workbook share."""

    def __init__(self, package: OfficePackage, path: str, name: str, speller: CellSpeller) -> None:
        self._package, self._path, self._name, self._speller = package, path, name, speller
        self._is_1904 = False

    def sheets(self) -> list[Sheet]:
        """List the sheets that have cells."""
        links, sheets = self._package.links(self._path), []
        for kind, body in self._records(self._path):
            if kind == _XlsbRecord.SETTINGS:
                self._is_1904 = bool(body[0] & 1)
            elif kind == _XlsbRecord.SHEET and unpack_from("<i", body, 8)[0] > 0:
                link_id = _string(body, 8)
                title, link = _string(body, 12 + 2 * len(link_id)), links[link_id]
                if link.kind not in ("chartsheet", "dialogsheet"):
                    sheets.append(Sheet(title, body[0] == 0, partial(self._read, link.path)))
        return sheets

    @cached_property
    def _strings(self) -> list[str]:
        records = self._records(self._package.linked(self._path, "sharedStrings"))
        return [_string(body, 1) for kind, body in records if kind == _XlsbRecord.SHARED_STRING]

    @cached_property
    def _formats(self) -> dict[int, str]:
        """Return the number format of each style."""
        codes, numbers = dict(BUILT_IN), list[int]()
        for kind, body in self._records(self._package.linked(self._path, "styles")):
            if kind == _XlsbRecord.FORMAT:
                codes[unpack_from("<H", body)[0]] = _string(body, 2)
            elif kind == _XlsbRecord.CELL_STYLES:  # the records before this were for named styles
                numbers.clear()
            elif kind == _XlsbRecord.STYLE:
                numbers.append(unpack_from("<H", body, 2)[0])
        return {style: codes.get(number, "") for style, number in enumerate(numbers)}

    def _read(self, path: str) -> CellGrid:
        sheet, row, column = SparseSheet(self._name), 0, -1
        for kind, body in self._records(path):
            if kind in _CELLS:
                column = unpack_from("<I", body)[0]
                sheet.put(row, column, self._cell(kind, body[4:]))
            elif kind in _SHORT_CELLS:
                column += 1
                sheet.put(row, column, self._cell(kind - 11, body))
            elif kind == _XlsbRecord.ROW:
                row, column = unpack_from("<I", body)[0] + 1, -1
                if body[11] & _HIDDEN_ROW:
                    sheet.hidden_rows.add(row)
            elif kind == _XlsbRecord.MERGE:
                top, bottom, left, right = unpack_from("<4I", body)
                sheet.merges.append(MergedRange(top + 1, bottom + 1, left, right))
            elif kind == _XlsbRecord.COLUMNS and body[16] & 1:
                first, last = unpack_from("<2I", body)
                sheet.hide_columns(first, last + 1)
        return sheet.grid()

    def _cell(self, kind: int, body: bytes) -> str:
        """Return the text of a cell, given its record from the style on."""
        code = self._formats.get(int.from_bytes(body[:3], "little"), "")
        if kind in _SHARED:
            return self._speller.text(self._strings[unpack_from("<I", body, 4)[0]], code)
        if kind in _COMPACT or kind in _NUMBER:
            value = unpack_from("<d", body, 4)[0] if kind in _NUMBER else _compact_number(body[4:8])
            return self._speller.numbers(code, self._is_1904)(value)
        if kind in _TEXT or kind in _RICH_TEXT:
            return self._speller.text(_string(body, 4 if kind in _TEXT else 5), code)
        if kind in _TRUTH:
            return truth(body[4])
        return ERRORS.get(body[4], "#N/A") if kind in _ERROR else ""

    def _records(self, path: str | None) -> Iterator[tuple[int, bytes]]:
        """Yield the type and the body of each record of a part."""
        if path is None:
            return
        with self._package.open(path) as stream:
            data = stream.read()
        at = 0
        while at < len(data):
            kind, at = _variable_integer(data, at)
            size, at = _variable_integer(data, at)
            if at + size > len(data):
                raise ValueError(msg("its part {path} is cut short", path=path))
            yield kind, data[at : at + size]
            at += size


def _variable_integer(data: bytes, at: int) -> tuple[int, int]:
    """Read an integer of up to four bytes with seven bits in each, and return where it ends too."""
    value = shift = 0
    while data[at] & 0x80 and shift < 21:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
    return value | data[at] << shift, at + 1


def _string(body: bytes, at: int) -> str:
    length = unpack_from("<I", body, at)[0]
    return body[at + 4 : at + 4 + 2 * length].decode("utf-16-le", "replace")


def _compact_number(data: bytes) -> float:
    """Read an RK number: an integer or the top of a float, which its lowest bit may divide by 100."""
    bits = int.from_bytes(data, "little", signed=True)
    value: float = (
        bits >> 2 if bits & 2 else unpack_from("<d", bytes(4) + bytes([data[0] & 0xFC]) + data[1:])[0]
    )
    return value / 100 if bits & 1 else value
