"""Changes a CSV file's rows and cells, in the file's own separator, encoding and line ends."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice

from deskhand import text
from deskhand.errors import Code, DeskhandError, suppress_codes
from deskhand.i18n import msg
from deskhand.tables.addresses import Position
from deskhand.tables.cell_types import CellValue, as_text
from deskhand.tables.csv_writer import csv_line
from deskhand.tables.delimited import separator_of
from deskhand.tables.formula_guard import unguard
from deskhand.tables.header_match import HEADER_SAMPLE_ROWS, match_header
from deskhand.tables.totals import is_total

MAX_CELLS = 50_000_000  # of a file that gets a new column

_DECLARATION = re.compile(r'"?sep=(.)"?\1*(\r\n|\r|\n)', re.I)  # Excel does not count this line as a row
_QUOTED = re.compile(r' *"((?:[^"]++|"")*+)"')
_RARE_ENCODING = re.compile(r"mac|cp(4|7|8[56])\d")  # of old Macs and DOS, often guessed in error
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
        end, last = 0, ""
        for record in self._records(content):
            if record[1].strip(f"{self._separator} "):
                end, last = record.end(), record[1]
        if len(numbered) > 1 and is_total([*map(_cell, self._fields(last))]):
            self.notes.append(msg("the row above the new ones looks like a total, and does not count them"))
        added = ("" if content[end - 1] in "\r\n" else self._line_end) + "".join(lines)
        kept = len(self._data) - len(self._text[end:].encode(self._decoded.encoding))
        return self._data[:kept] + added.encode(self._encoding_for(added))

    def with_table(self, columns: Sequence[str], rows: Iterable[Sequence[CellValue]]) -> bytes:
        """Return the file with another table in it. It becomes UTF-8 if its encoding cannot hold that."""
        lines = "".join(self._line(row) + self._line_end for row in (columns, *rows))
        content = self._text[: self._start] + lines
        if content.isascii() or not self._data.isascii() or self._decoded.encoding != "utf-8":
            with suppress_codes(Code.UNSUPPORTED):
                return self._decoded.bom + content.encode(self._encoding_for(content))
            self.notes.append(
                msg(
                    "the file is now UTF-8, as {encoding} cannot hold the new text",
                    encoding=self._decoded.encoding,
                )
            )
        return content.encode("utf-8-sig")

    def with_cells(self, cells: Mapping[Position, CellValue]) -> bytes:
        """Return the file with some cells set. Rows and columns count as a spreadsheet program shows them."""
        if self._decoded.bom + self._text.encode(self._decoded.encoding, "replace") != self._data:
            raise DeskhandError(
                Code.UNSUPPORTED,
                msg("{name} has characters that would change if it were written again", name=self.name),
                msg("use edit_file, or convert_encoding to utf-8 first"),
            )
        last, width = map(max, zip(*cells, strict=True))
        old_width = max(map(len, self._sample), default=1)
        records = list(islice(self._records(), last if width <= old_width else None))
        rest = self._text[records[-1].end() :] if records else ""
        lines, ends = [record[1] for record in records], [record[2] for record in records]
        if (missing := last - len(records)) > 0:
            lines += [self._separator * (old_width - 1)] * missing
            ends = [end or self._line_end for end in ends] + [self._line_end] * missing
        if width > old_width:  # readers expect rows of one width
            if width * len(lines) > MAX_CELLS:
                message = msg("{name} would have more than {limit:,} cells", name=self.name, limit=MAX_CELLS)
                raise DeskhandError(Code.LIMIT, message, msg("check the cells' addresses"))
            lines = [line and line + self._separator * (width - len(self._fields(line))) for line in lines]
        for (row, column), value in cells.items():
            fields = self._fields(lines[row - 1])
            fields += [""] * (column - len(fields))
            fields[column - 1] = self._line([value])
            lines[row - 1] = self._separator.join(fields)
        changed = self._text[: self._start] + "".join(map(str.__add__, lines, ends)) + rest
        encoding = self._encoding_for("".join(map(as_text, cells.values())))
        return self._decoded.bom + changed.encode(encoding)

    def _records(self, content: str | None = None) -> Iterator[re.Match[str]]:
        content, at = self._text if content is None else content, self._start
        while at < len(content):
            if not (record := self._record.match(content, at)):
                line = content.count("\n", 0, at) + 1
                raise DeskhandError(
                    Code.UNREADABLE,
                    msg(
                        "{name}, line {line}: a quote is never closed, and would swallow what follows",
                        name=self.name,
                        line=line,
                    ),
                    msg("close it with edit_file"),
                )
            yield record
            at = record.end()

    def _fields(self, line: str) -> list[str]:
        return self._field.findall(line + self._separator)

    def _line(self, values: Iterable[CellValue]) -> str:
        if self._has_decimal_comma:
            values = (as_text(it).replace(".", ",") if isinstance(it, float) else it for it in values)
        return csv_line(values, self._separator)

    def _encoding_for(self, added: str) -> str:
        """Return the file's encoding, or refuse new text that it would garble."""
        guess = self._decoded.encoding
        new = sorted(each for each in set(added) if not each.isascii() and each not in self._text)
        if new and self._data.isascii() and guess == "utf-8":
            self.notes.append(msg("the file is now UTF-8; for Excel, convert_encoding to utf-8-sig"))
        if not new or guess.startswith("utf"):
            return guess
        if _RARE_ENCODING.match(guess):
            message = msg(
                "{name} seems to be in {guess}, but that guess is too weak to write {character!r} by",
                name=self.name,
                guess=guess,
                character=new[0],
            )
        else:
            # Words such as Müller have the same bytes in several encodings, and the guess is any of those.
            reads_alike = self._data.decode("cp1252", "replace") == self._text
            for encoding in (guess, "cp1252") if reads_alike else (guess,):
                if not (lost := [each for each in new if not each.encode(encoding, "ignore")]):
                    self.notes.append(
                        msg("the new text is in {encoding}, which the file seems to be in", encoding=encoding)
                    )
                    return encoding
            message = msg(
                "{name} is in {guess}, which cannot hold {character!r}",
                name=self.name,
                guess=guess,
                character=lost[0],
            )
        raise DeskhandError(
            Code.UNSUPPORTED, message, msg("convert_encoding to utf-8-sig first, and try again")
        )


def _cell(field: str) -> str:
    quoted = _QUOTED.fullmatch(field)
    return unguard(quoted[1].replace('""', '"') if quoted else field).strip()
