"""Opens a file as a table. The content decides how it is read, as names often lie."""

import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TextIO

from deskhand import text
from deskhand.documents.reader import holds_tables, is_document, is_picture, read_tables
from deskhand.errors import Code, DeskhandError
from deskhand.files.read import DETECTED_BYTES, open_regular, open_text, read_bytes
from deskhand.i18n import msg
from deskhand.tables.cells import Raw, date_pattern
from deskhand.tables.delimited import delimited_rows
from deskhand.tables.grid import split_area
from deskhand.tables.sheets import open_sheet
from deskhand.tables.table import MAX_BYTES, MAX_TEXT_BYTES, OpenTable, Table
from deskhand.tables.workbooks import is_workbook, open_sheets

_START_BYTES = 2**16  # by which a file's format is told
_HTML_CELL = re.compile(rb"<t[dh][\s>]", re.I)


@contextmanager
def open_table(
    path: Path,
    name: str,
    *,
    sheet: str | None = None,
    header: int | None = None,
    include_hidden: bool = False,
    raw: Raw = False,
    date_format: str | None = None,
    encoding: str | None = None,
    checkpoint: Callable[[], None] = lambda: None,
) -> Iterator[OpenTable]:
    """Open a table of any format. A text file is streamed, so its rows must be read inside the `with`.

    `name` is for messages. `sheet` may end in a range, as in `May!B3:F20`. `header` is its row, 0 for none,
    or None to find it. With `raw`, a workbook's numbers are not rounded as the sheet shows them.
    """
    dates = date_pattern(date_format)
    with open_regular(path) as file:
        start = file.read(_START_BYTES)
    if is_workbook(start) or is_document(start[:1024]) or is_picture(start):
        data = read_bytes(path, MAX_BYTES)
        if holds_tables(data):
            from deskhand.tables.document_tables import open_document_table

            yield open_document_table(read_tables(data, name, checkpoint), name, sheet, header)
            return
        with open_sheets(data, name, dates=dates, raw=raw, encoding=encoding) as sheets:
            table = open_sheet(sheets, name, sheet, header, include_hidden)
        table.stores_numbers = start.startswith(b"PK") or not _HTML_CELL.search(start.replace(b"\0", b""))
        yield table
        return
    if (size := path.stat().st_size) > MAX_TEXT_BYTES:
        raise DeskhandError(
            Code.LIMIT,
            msg(
                "{name} has {size:,} bytes; the limit is {limit:,}",
                name=name,
                size=size,
                limit=MAX_TEXT_BYTES,
            ),
            msg("split the file"),
        )
    stream, used = open_text(path, encoding or _late_encoding(path, name))
    with stream:
        try:
            yield _open_text_table(stream, used, name, sheet, header)
        except UnicodeDecodeError as error:
            raise text.undecodable(name, used) from error


def parse_table(
    data: bytes,
    name: str,
    *,
    sheet: str | None = None,
    header: int | None = None,
    include_hidden: bool = False,
    date_format: str | None = None,
    encoding: str | None = None,
) -> Table:
    """Read the whole of a workbook or a text table that is in memory. The arguments are `open_table`'s."""
    dates = date_pattern(date_format)
    if is_workbook(data[:_START_BYTES]):
        with open_sheets(data, name, dates=dates, encoding=encoding) as sheets:
            return open_sheet(sheets, name, sheet, header, include_hidden).read()
    decoded = text.read(data, encoding, name)
    return _open_text_table(
        io.StringIO(decoded.text, newline=""), decoded.encoding, name, sheet, header
    ).read()


def _open_text_table(
    stream: TextIO, encoding: str, name: str, sheet: str | None, header: int | None
) -> OpenTable:
    table = OpenTable(delimited_rows(stream, name), name, header, split_area(sheet)[1])
    table.encoding = encoding
    return table


def _late_encoding(path: Path, name: str) -> str | None:
    """Return the encoding of a long file that starts as plain ASCII, going by the first part that is not."""
    with open_regular(path) as file:
        start = file.read(DETECTED_BYTES)
        if not start.isascii() or b"\0" in start:
            return None
        parts = iter(partial(file.read, 2**20), b"")
        telling = next((part for part in parts if not part.isascii()), None)
        return (
            telling and text.read(telling + file.readline(2**20), None, name, whole=False).encoding
        ) or None
