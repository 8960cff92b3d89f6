"""Writes CSV and TSV text in which every value stays one cell, and none is run as a formula."""

import codecs
import re
from collections.abc import Iterable, Sequence
from typing import BinaryIO

from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg
from deskhand.tables.cell_types import CellValue, as_text
from deskhand.tables.formula_guard import guard

# Each usual separator is quoted, as the program that opens the file may split at another than ours.
_NEEDS_QUOTES = re.compile(r'[",;\t|\r\n]|^ ')
_DECIMAL_COMMA = re.compile(r"-?\d+,\d+")


def write_csv(
    file: BinaryIO, columns: Sequence[str], rows: Iterable[Sequence[CellValue]], separator: str
) -> int:
    """Write a table as UTF-8, and return the number of rows."""
    file.write(codecs.BOM_UTF8)  # without it, Excel reads the file in the system's old encoding
    file.write(f"{csv_line(columns, separator)}\r\n".encode())
    count = 0
    for row in rows:
        file.write(f"{csv_line(row, separator)}\r\n".encode())
        count += 1
    return count


def csv_line(values: Iterable[CellValue], separator: str) -> str:
    """Join values into one record, with no line end."""
    line = separator.join([quoted(guard(as_text(value)), separator) for value in values])
    if "\0" in line:
        raise DeskhandError(
            Code.INVALID_ARGS,
            msg("a cell holds a NUL character, with which programs take a CSV file for a binary one"),
            msg("leave it out, or write an .xlsx file"),
        )
    return line


def quoted(text: str, separator: str, *, always: bool = False) -> str:
    """Put a cell's text in quotes if it needs them."""
    if always or separator in text or (_NEEDS_QUOTES.search(text) and not _DECIMAL_COMMA.fullmatch(text)):
        return '"' + text.replace('"', '""') + '"'
    return text
