"""Streams the rows of CSV and other text tables, whichever of the usual separators they have."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import accumulate, islice, repeat
from operator import add
from typing import TextIO

from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg
from deskhand.tables.body import TableBody
from deskhand.tables.column_names import is_column_name
from deskhand.tables.column_split import split_columns
from deskhand.tables.formula_guard import unguard
from deskhand.tables.grid import Block
from deskhand.tables.header import SAMPLE_LINES
from deskhand.tables.row_count import count_records
from deskhand.tables.table import ColumnTaker, RowSource

CHUNK_CHARACTERS = 2**16
MAX_LINE_CHARACTERS = 2**24

# In order of preference where two fit as well: a comma is the likeliest to be part of a cell.
_SEPARATORS = "\t;,|"
_DECLARED = re.compile(r'"?sep=(.)"?\1*[\r\n]', re.IGNORECASE)
_MARKUP = re.compile(r"\s*<(!doctype|html|table|\?xml|[a-z!][^<>]*>.*<(table|tr)\b)", re.I | re.S)
_JSON = re.compile(r'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:')
_NUMBER = re.compile(r"[-+]?[\d.,]+")
_GUARDED = re.compile(r"'\s*[-+=@]")
_SCORED_CHARACTERS = 10_000  # among which a stray quote does not count against a separator
_NO_SEPARATOR = "\x1f"
_MOST_QUOTED_LINES = 50  # by which a chunk is lengthened to end outside quotes, before it is parsed


def delimited_rows(stream: TextIO, name: str, *, keep_guards: bool = False) -> RowSource:
    """Open text as a grid of cells. `keep_guards` keeps the apostrophe that stops a formula from running."""
    reader = _ChunkReader(stream, name)
    return RowSource(
        reader.blocks(keep_guards),
        separator=reader.separator,
        overflow_error=reader.overflow_error,
        skip=reader.skip,
        split=reader.split,
    )


def separator_of(text: str) -> str:
    """Return the separator that the start of a table declares, or else the one that fits it best."""
    if declared := _DECLARED.match(text):
        return declared[1]
    return max((_NO_SEPARATOR, *_SEPARATORS), key=lambda candidate: _score(text, candidate))


class _ChunkReader:
    """Reads text in chunks of whole records, each of which is parsed, split into columns or only counted."""

    def __init__(self, stream: TextIO, name: str) -> None:
        self._stream, self._name = stream, name
        self._number = 1  # of the line that `_chunk` starts on
        text = self._read()
        if (is_json := _JSON.match(text[:5000])) or _MARKUP.match(text[:5000]):
            raise DeskhandError(
                Code.UNREADABLE,
                msg("{name} holds JSON, not a table", name=name)
                if is_json
                else msg("{name} holds HTML or XML, not a table", name=name),
                msg("read_file shows it as text, and read_config reads JSON"),
            )
        separator = separator_of(text)
        if separator == _NO_SEPARATOR and _is_aligned(text):
            raise DeskhandError(
                Code.UNREADABLE,
                msg(
                    "{name} has columns that are lined up with spaces, and no separator between them",
                    name=name,
                ),
                msg("open it in a spreadsheet program as fixed width and save it as CSV, or use read_file"),
            )
        if declared := _DECLARED.match(text):
            text = text[declared.end() - 1 :]
        mark = re.escape(separator)
        self.separator = separator
        self._is_padded = bool(re.match(rf"[^\r\n{mark}]+({mark} [^\r\n]+)[\r\n]", text))
        self._chunk, self._next = text, self._read()

    def blocks(self, keep_guards: bool) -> Iterator[Block]:
        """Yield each chunk's records, with the numbers of the lines that they start on."""
        while self._chunk:
            rows, lines = self._parse()
            if not keep_guards and _has_guards(self._chunk):
                rows = [[unguard(cell) for cell in row] for row in rows]
            block = Block(self._line_numbers(rows, lines), rows)
            self._advance(lines)
            yield block

    def skip(self, body: TableBody) -> int:
        """Pass over the next chunks while they hold only ordinary records, and count those."""
        total = 0
        while self._next and (found := count_records(self._chunk, self.separator, body)):
            total += found.records
            self._advance(found.lines)
        return total

    def split(self, take: ColumnTaker, body: TableBody) -> int:
        """Give the next chunks to `take` as columns while they are plain, and count their records."""
        total = 0
        while self._next and not self._is_padded and len(self._chunk) < csv.field_size_limit():
            columns = None if _has_guards(self._chunk) else split_columns(self._chunk, self.separator, body)
            if not (columns and take(columns)):
                break
            total += len(columns[0])
            self._advance(len(columns[0]))
        return total

    def overflow_error(self, number: int, count: int, width: int) -> DeskhandError:
        """Refuse a row that is wider than the header, as an unquoted separator has shifted its cells."""
        return DeskhandError(
            Code.UNREADABLE,
            msg(
                "{name}, line {number}: {count} cells under a header of {width}",
                name=self._name,
                number=number,
                count=count,
                width=width,
            ),
            msg(
                "put quotes around the cell that holds {separator!r}, or name the extra column; "
                "if the header is another row, pass its number as `header`, or header=0 for none",
                separator=self.separator,
            ),
        )

    def _line_numbers(self, rows: list[list[str]], lines: int) -> Sequence[int]:
        """Return the line that each of the chunk's records starts on."""
        numbers = range(self._number, self._number + len(rows))
        if lines == len(rows):
            return numbers
        texts = list(map(" ".join, rows))
        breaks = list(map(str.count, texts, repeat("\n")))
        if len(rows) + sum(breaks) != lines:
            breaks = list(map(_line_breaks, texts))
        return list(map(add, numbers, accumulate(breaks, initial=0)))

    def _advance(self, lines: int) -> None:
        self._number += lines
        self._chunk, self._next = self._next, self._read()

    def _read(self) -> str:
        """Read a chunk that ends with a line, and outside quotes as far as their number tells."""
        text = self._stream.read(CHUNK_CHARACTERS)
        quotes = text.count('"') if '"' in text else 0
        lines = []
        for _ in range(_MOST_QUOTED_LINES):
            lines.append(line := self._stream.readline(MAX_LINE_CHARACTERS))
            if len(line) == MAX_LINE_CHARACTERS:
                raise DeskhandError(
                    Code.LIMIT,
                    msg(
                        "{name} has a line of more than {limit:,} characters",
                        name=self._name,
                        limit=MAX_LINE_CHARACTERS,
                    ),
                    msg("check that it is a table, with a line for each row"),
                )
            quotes += line.count('"')
            if quotes % 2 == 0 or not line:
                break
        return (text + "".join(lines)).removesuffix("\x1a")  # the end-of-file mark of DOS programs

    def _parse(self) -> tuple[list[list[str]], int]:
        """Parse the chunk, and count its lines. If it ends inside quotes, the next one is added to it."""
        text, is_mended = self._chunk, False
        while True:
            reader = csv.reader(
                io.StringIO(text, newline=""),
                delimiter=self.separator,
                strict=True,
                skipinitialspace=self._is_padded,
            )
            rows: list[list[str]] = []
            try:
                rows.extend(reader)
            except csv.Error as error:
                if "end of data" in str(error) and self._next:
                    self._chunk, self._next = self._chunk + self._next, self._read()
                    text, is_mended = self._chunk, False
                elif "expected after" in str(error) and not is_mended:
                    text, is_mended = _mend_quotes(text, self.separator, self._is_padded), True
                else:
                    number = self._number + sum(1 + _line_breaks(" ".join(row)) for row in rows)
                    raise _parse_error(
                        msg("{name}, line {number}", name=self._name, number=number), error
                    ) from None
            else:
                return rows, reader.line_num


def _has_guards(text: str) -> bool:
    return bool("'" in text and _GUARDED.search(text)) or ("=" in text and '="' in text)


def _is_aligned(text: str) -> bool:
    """Tell whether half the lines are padded with spaces to the same place, as fixed-width columns are."""
    lines = [line for line in text.splitlines()[:SAMPLE_LINES] if line.strip()]
    padding = (re.finditer(r"(?<=\S) {2,}(?=\S)", line) for line in lines)
    ends = Counter(found.end() for each in padding for found in each)
    return max(ends.values(), default=0) >= max(2, len(lines) / 2)


def _line_breaks(text: str) -> int:
    return text.count("\n") + text.count("\r") - text.count("\r\n")


def _mend_quotes(text: str, separator: str, is_padded: bool = False) -> str:
    """Quote the cells that only start with a quote, such as `"Bob" Smith`, so that they read as typed."""
    mark = re.escape(separator)
    end = rf"(?![^{mark}\r\n])"
    cell = re.compile(
        rf"(?<![^{mark}\r\n]){' *' if is_padded else ''}"
        rf'(?:"(?:[^"]|"")*+"{end}'
        rf'|"(?P<escaped>(?:[^"\\\r\n]|\\.)*+)"{end}'
        rf'|(?P<loose>"(?:[^"\r\n]|"")*+(?<!{mark})"[^{mark}\r\n]+))'
    )

    def mend(found: re.Match[str]) -> str:
        if found["escaped"] is not None:
            inner = found["escaped"].replace('\\"', '"')
        elif not (inner := found["loose"]):
            return found[0]
        elif re.fullmatch(r'"(?:[^"]|"")*+" +', inner):
            return inner.rstrip()
        elif inner.endswith('"') and (inner.count('"') % 2 or re.match(r'"[^"]* "\S', inner)):
            inner = inner[1:-1]  # The writer quoted the cell, and did not double the quotes in it.
        return '"' + inner.replace('"', '""') + '"'

    return cell.sub(mend, text)


def _parse_error(place: str, error: csv.Error) -> DeskhandError:
    if "field limit" in str(error):
        return DeskhandError(
            Code.LIMIT,
            msg(
                "{place}: a cell has more than {limit:,} characters",
                place=place,
                limit=csv.field_size_limit(),
            ),
            msg("close a quote that opens there, or shorten it"),
        )
    return DeskhandError(
        Code.UNREADABLE,
        msg("{subject}: {detail}", subject=place, detail=error),
        msg('close the quote that opens there; inside quotes, write a quote twice: "27"" screen"'),
    )


def _score(text: str, separator: str) -> tuple[bool, int, int]:
    """Score a separator by whether it splits all first lines alike, how many, and whether the very first."""
    records: list[list[str]] = []
    with suppress(csv.Error):
        mended = _mend_quotes(text[:_SCORED_CHARACTERS], separator) + text[_SCORED_CHARACTERS:]
        reader = csv.reader(io.StringIO(mended, newline=""), delimiter=separator, strict=True)
        records.extend(islice(filter(None, reader), SAMPLE_LINES))
    widths = Counter(len(record) for record in records if len(record) > 1)
    if not widths:
        return False, 0, 0
    score = widths.total() + max(widths.values())
    if len(records[0]) > 1:
        return widths[len(records[0])] == len(records) > 1, score, 1
    # Either a title comes first, or there is one column, of values such as `1,50` or `Smith, Sons`.
    header, *others = (record for record in records if len(record) > 1)
    titled = not _NUMBER.fullmatch("".join(header).strip()) and not any(it.startswith(" ") for it in header)
    has_names = any(sum(map(is_column_name, it)) > 1 for it in (header, *others[:10]))
    return False, score if has_names or (titled and others) else 0, 0
