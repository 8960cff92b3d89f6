"""Counts the records in a piece of a text table without parsing them, where that is sure to be right."""

import csv
import re
from functools import cache
from typing import NamedTuple

from deskhand.tables.body import TableBody


class RecordCount(NamedTuple):
    """Holds how many records a piece of text has, and on how many lines."""

    records: int
    lines: int


def count_records(text: str, separator: str, body: TableBody) -> RecordCount | None:
    """Count the rows that are not empty, in text that starts and ends with a record of this table.

    Returns None if the text must be parsed: it has a row of another width, a stray quote, the header,
    or something other than a record at either end or after an empty row.
    """
    if not separator.isascii() or not text.endswith(("\n", "\r")) or _repeats(text, separator, body.names):
        return None
    data = text.encode(errors="replace")
    marks = data.translate(None, _all_but(f'{separator}"\r\n'))
    lines = marks.count(b"\n")
    bare_returns = b"\r" in marks and marks.count(b"\r") - data.count(b"\r\n")
    if bare_returns or body.is_spaced:
        lines += bare_returns
        text = text.replace("\r\n", "\n").replace("\r", "\n")
        text = text.replace("\n\n", "\n") if body.is_spaced else text
        data = text.encode(errors="replace")
        marks = data.translate(None, _all_but(f'{separator}"\n'))
    outline = _outside_quotes(data, marks.replace(b"\r", b""), separator)
    if outline is None:
        return None
    rows = outline.count(b"\n")
    gaps = _find_gaps(f"\n{text}", separator, body, has_quoted_breaks=rows != marks.count(b"\n"))
    if gaps is None or not set(gaps) <= {0, body.width - 1}:
        return None
    # Taking out each row of the right width must leave just the empty rows that have no separator.
    bare = gaps.count(0) if body.width > 1 else 0
    if outline.replace(separator.encode() * (body.width - 1) + b"\n", b"") != b"\n" * bare:
        return None
    return RecordCount(rows - len(gaps), lines)


def _find_gaps(text: str, separator: str, body: TableBody, *, has_quoted_breaks: bool) -> list[int] | None:
    """Count the separators in each empty row. Returns None unless records start, end and follow them."""
    if has_quoted_breaks and re.search(rf'\n[ "{re.escape(separator)}]*" *\r?\n\s*"', text):
        return None  # A cell that holds only a line break may leave its row empty.
    gaps: list[int] = []
    starts = {1, _last_start(text, has_quoted_breaks)}
    quotes = counted = 0
    for gap in _gaps(separator).finditer(text):
        if has_quoted_breaks:
            quotes, counted = quotes + text.count('"', counted, gap.start()), gap.start()
        if quotes % 2 == 0:
            gaps += [line.count(separator) for line in gap[0].split("\n")[1:]]
            if gap.start() == 0:
                starts.discard(1)
            starts.add(gap.end() + 1)
    records = (_record_at(text, start, separator) for start in starts)
    return (
        gaps if all(cells and "".join(cells).strip() and body.is_record(cells) for cells in records) else None
    )


def _outside_quotes(data: bytes, marks: bytes, separator: str) -> bytes | None:
    """Return the separators and line ends that are outside quotes, or None if a quote is out of place."""
    if b'"' not in (plain := marks.replace(b'""', b"")):
        return plain  # Every cell closes its quotes, and none holds a separator or a line break.
    outline = b"".join(plain.split(b'"')[::2])
    if outline.count(b"\n") == marks.count(b"\n"):
        return outline  # Every line closes its quotes, so even a stray one cannot join two rows.
    parts = data.split(b'"')
    outside = b'"'.join(parts[::2])
    shape = outside.translate(_others_as_x(f'{separator}"\r\n'))
    if len(parts) % 2 == 0 or b'x"' in shape or b'"x' in shape:
        return None
    return outside.translate(None, _all_but(f"{separator}\n"))


def _repeats(text: str, separator: str, names: list[str]) -> bool:
    """Tell whether the text may hold the header again."""
    words = [re.escape(word) for name in names for word in name.split('"')[0].split()][:3]
    return bool(words and re.search(rf'[\s"{re.escape(separator)}]+'.join(words), text))


def _last_start(text: str, has_quoted_breaks: bool) -> int:
    """Return where the last record that is not a bare line end starts."""
    start = text.rfind("\n", 0, len(text.rstrip()))
    while has_quoted_breaks and text.count('"', start) % 2:
        start = text.rfind("\n", 0, start)
    return start + 1


def _record_at(text: str, start: int, separator: str) -> list[str] | None:
    end = text.find("\n", start)
    while end >= 0 and text.count('"', start, end) % 2:
        end = text.find("\n", end + 1)
    try:
        return next(csv.reader([text[start:end]], delimiter=separator, strict=True), [])
    except csv.Error:
        return None


@cache
def _gaps(separator: str) -> re.Pattern[str]:
    """Match each run of empty rows, from the line end before it."""
    mark = re.escape(separator)
    empty = rf'(?:{mark}|[^\S\n]|"[^\S\n]*"(?!"))*+(?=\n)'
    return re.compile(rf'\n(?![^\s"{mark}]){empty}(?:\n{empty})*')


@cache
def _all_but(kept: str) -> bytes:
    return bytes(set(range(256)) - set(kept.encode()))


@cache
def _others_as_x(kept: str) -> bytes:
    return bytes(byte if byte in kept.encode() else ord("x") for byte in range(256))
