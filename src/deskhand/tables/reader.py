"""Parses a file's bytes as a table. The content decides how they are read, as names often lie."""

from dataclasses import replace

from deskhand import text
from deskhand.tables.cells import date_pattern
from deskhand.tables.delimited import read_delimited
from deskhand.tables.table import Table
from deskhand.tables.workbooks import is_workbook, read_workbook


def parse_table(
    data: bytes,
    name: str,
    *,
    sheet: str | None = None,
    date_format: str | None = None,
    encoding: str | None = None,
    header: int | None = None,
    include_hidden: bool = False,
) -> Table:
    """Read a workbook or a text table. `header` is its row, 0 for none, or None to detect it."""
    dates = date_pattern(date_format)
    if is_workbook(data):
        return read_workbook(data, name, sheet, dates, header, include_hidden)
    decoded = text.read(data, encoding, name)
    return replace(read_delimited(decoded.text, name, header), encoding=decoded.encoding)
