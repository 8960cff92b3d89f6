"""Adds rows to a CSV file and sets its cells, in the file's own separator, encoding and line ends."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice

from deskhand import text
from deskhand.errors import Code, DeskhandError
from deskhand.tables.addresses import Position
from deskhand.tables.cell_types import CellValue, as_text
from deskhand.tables.csv_writer import csv_line
from deskhand.tables.delimited import separator_of
from deskhand.tables.formula_guard import unguard
from deskhand.tables.header_match import HEADER_SAMPLE_ROWS, match_header

_DECLARATION = re.compile(r'"?sep=(.)"?\1*(\r\n|\r|\n)', re.I)  # Excel does not count this line as a row
_QUOTED = re.compile(r' *"((?:[^"]++|"")*+)"')
_DECIMALS = re.compile(r"-?[\d. ]*\d([.,])\d\d?")


class CsvFile:
    """Holds a CSV file's text. Every byte that a change does not name stays as it was."""

    def __init__(self, data: bytes, name: str, default_separator: str) -> None:
        self.name, self.notes = name, list[str]()
        self._data, self._decoded = data, text.read(data, None, name)
        self._text = self._decoded.text
        found = separator_of(self._text[: 2**20])
        self._separator = found if found.isprintable() or found == "\t" else default_separator
        declaration = _DECLARATION.match(self._text)
        self._start = declaration.end() if declaration else 0
        plain = rf"[^{re.escape(self._separator)}\r\n]*+"
        field = rf' *+"(?:[^"]++|"")*+"{plain}|(?! *+"){plain}'
        self._field = re.compile(rf"({field}){re.escape(self._separator)}")
        self._record = re.compile(
            rf"((?:{field})(?:{re.escape(self._separator)}(?:{field}))*+)(\r\n|\r|\n|\Z)"
        )
        first = list(islice(self._records(), HEADER_SAMPLE_ROWS))
        self._line_end = (first[0][2] if first else "") or "\r\n"
        self._sample = [self._fields(record[1]) for record in first]
        amounts = (_DECIMALS.fullmatch(_cell(field)) for fields in self._sample for field in fields)
        self._has_decimal_comma = {amount[1] for amount in amounts if amount} == {","}

    @property
    def is_blank(self) -> bool:
        """Tell whether the file has no header to add rows under."""
        return not self._text[self._start :].strip(f"{self._separator} \r\n")

    def with_rows(self, columns: Sequence[str] | None, rows: Sequence[Sequence[CellValue]]) -> bytes:
        """Return the file with rows after its last one. Their columns are matched to its own by name."""
        texts = [{at: cell for at, cell in enumerate(map(_cell, row), 1) if cell} for row in self._sample]
        numbered = {number: row for number, row in enumerate(texts, 1) if row}
        header = match_header(numbered or {1: {1: ""}}, columns, self.name)
        width = max(len(self._sample[max(header.row - 1, 0)]), *header.places)
        lines = []
        for cells in header.placed(rows):
            lines.append(self._line(cells.get(at) for at in range(1, width + 1)) + self._line_end)
        content = self._text.removesuffix("\x1a")  # the end-of-file mark of DOS programs
        end = 0
        for record in self._records(content):
            end = record.end() if record[1].strip(f"{self._separator} ") else end
        added = ("" if content[end - 1] in "\r\n" else self._line_end) + "".join(lines)
        kept = len(self._data) - len(self._text[end:].encode(self._decoded.encoding))
        return self._data[:kept] + self._encoded(added)

    def with_cells(self, cells: Mapping[Position, CellValue]) -> bytes:
        """Return the file with some cells set. Rows and columns count as a spreadsheet program shows them."""
        if self._decoded.bom + self._text.encode(self._decoded.encoding, "replace") != self._data:
            raise DeskhandError(
                Code.UNSUPPORTED,
                f"{self.name} has characters that would change if it were written again",
                "use edit_file, or convert_encoding to utf-8 first",
            )
        last = max(row for row, _ in cells)
        records = list(islice(self._records(), last))
        rest = self._text[records[-1].end() :] if records else ""
        lines, ends = [record[1] for record in records], [record[2] for record in records]
        if missing := last - len(records):
            lines += [self._separator * (max(map(len, self._sample), default=1) - 1)] * missing
            ends = [end or self._line_end for end in ends] + [self._line_end] * missing
        for (row, column), value in cells.items():
            fields = self._fields(lines[row - 1])
            fields += [""] * (column - len(fields))
            fields[column - 1] = self._line([value])
            self._encoded(fields[column - 1])
            lines[row - 1] = self._separator.join(fields)
        changed = self._text[: self._start] + "".join(map(str.__add__, lines, ends)) + rest
        return self._decoded.bom + changed.encode(self._decoded.encoding)

    def _records(self, content: str | None = None) -> Iterator[re.Match[str]]:
        content, at = self._text if content is None else content, self._start
        while at < len(content):
            if not (record := self._record.match(content, at)):
                line = content.count("\n", 0, at) + 1
                raise DeskhandError(
                    Code.UNREADABLE,
                    f"{self.name}, line {line}: a quote is never closed, and would swallow what follows",
                    "close it with edit_file",
                )
            yield record
            at = record.end()

    def _fields(self, line: str) -> list[str]:
        return self._field.findall(line + self._separator)

    def _line(self, values: Iterable[CellValue]) -> str:
        if self._has_decimal_comma:
            values = (as_text(it).replace(".", ",") if isinstance(it, float) else it for it in values)
        return csv_line(values, self._separator)

    def _encoded(self, added: str) -> bytes:
        """Encode new text, and say so if that may not be how the file's readers expect it."""
        if not (added.isascii() or self.notes):
            self.notes += text.guess_warnings(self._text, self._decoded.encoding)
            if self._data.isascii() and self._decoded.encoding == "utf-8":
                self.notes.append("the file is now UTF-8; for Excel, convert_encoding to utf-8-sig")
        return text.encode(added, self._decoded.encoding)


def _cell(field: str) -> str:
    quoted = _QUOTED.fullmatch(field)
    return unguard(quoted[1].replace('""', '"') if quoted else field).strip()
