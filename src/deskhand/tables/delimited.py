"""Reads CSV and other text tables, whichever of the usual separators they have."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from deskhand.errors import Code, DeskhandError
from deskhand.tables.table import SAMPLE_LINES, GridLine, Table, arrange, first_index, is_number, lines_of

# In order of preference where two fit as well: a comma is the likeliest to be part of a cell.
_SEPARATORS = "\t;,|"
_DECLARED = re.compile(r'"?sep=(.)"?\1*[\r\n]', re.IGNORECASE)
_MARKUP = re.compile(r"\s*<(!doctype|html|table|\?xml|[a-z!][^<>]*>.*<(table|tr)\b)", re.I | re.S)
_NO_SEPARATOR = "\x1f"


def read_delimited(text: str, name: str, header_row: int | None = None) -> Table:
    """Parse text as a table, with the separator that it declares or else the one that fits best."""
    if _MARKUP.match(text[:5000]):
        raise DeskhandError(
            Code.UNREADABLE,
            f"{name} holds HTML or XML, not a table",
            "open it in a spreadsheet program and save it as XLSX",
        )
    text = text.removesuffix("\x1a")  # the end-of-file mark of DOS programs
    if declared := _DECLARED.match(text):
        separator, text = declared[1], text[declared.end() - 1 :]
    else:
        separator = max((_NO_SEPARATOR, *_SEPARATORS), key=lambda candidate: _score(text, candidate))
    lines = lines_of(_records(text, separator, name), name)
    if header_row != 0:
        _refuse_overflow(lines[first_index(lines, header_row, name) :], text, separator, name)
    return arrange(lines, name, header_row)


def _score(text: str, separator: str) -> tuple[int, int]:
    """Score a separator by how many of the first lines it splits alike, and whether it splits the first."""
    records: list[list[str]] = []
    with suppress(csv.Error):
        reader = csv.reader(io.StringIO(text[: 2**20], newline=""), delimiter=separator, strict=True)
        records.extend(itertools.islice(filter(None, reader), SAMPLE_LINES))
    widths = Counter(len(record) for record in records if len(record) > 1)
    if not widths:
        return 0, 0
    score = widths.total() + max(widths.values())
    if len(records[0]) > 1:
        return score, 1
    # Either a title comes first, or there is one column, of values such as `1,50` or `Smith, Sons`.
    header = next(record for record in records if len(record) > 1)
    titled = not is_number("".join(header)) and not any(cell.startswith(" ") for cell in header)
    return (score, 0) if titled and widths.total() > 1 else (0, 0)


def _records(text: str, separator: str, name: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each record with the number of the line that it starts on."""
    padded = re.match(rf"[^\r\n{re.escape(separator)}]+({re.escape(separator)} [^\r\n]+)[\r\n]", text)
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, strict=True, skipinitialspace=bool(padded)
    )
    number = 1
    try:
        for record in reader:
            yield number, record
            number = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise DeskhandError(
                Code.LIMIT,
                f"{name}, line {number}: a cell has more than {csv.field_size_limit():,} characters",
                "close a quote that opens there, or shorten it",
            ) from None
        raise DeskhandError(
            Code.UNREADABLE,
            f"{name}, line {number}: {error}",
            'close the quote that opens there; inside quotes, write a quote twice: "27"" screen"',
        ) from None


def _refuse_overflow(lines: list[GridLine], text: str, separator: str, name: str) -> None:
    """Refuse a row that is wider than the header, as an unquoted separator has shifted its cells."""
    if all(len(line.cells) <= len(lines[0].cells) for line in lines):
        return
    width = next(len(cells) for number, cells in _records(text, separator, name) if number == lines[0].number)
    for line in lines:
        if len(line.cells) > width:
            raise DeskhandError(
                Code.UNREADABLE,
                f"{name}, line {line.number}: {len(line.cells)} cells under a header of {width}",
                f"put quotes around the cell that holds {separator!r}, or name the extra column",
            )
